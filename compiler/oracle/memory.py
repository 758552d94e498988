"""What an instance's buffers hold when a dispatch starts, on every device."""

from functools import lru_cache
from typing import TypeAlias

from ..ir import Module, Role

MARKER = 0xC0FFEE11
"""Fills outputs, so that a missing store shows."""

Words: TypeAlias = list[int | None]
"""One instance's words of a buffer. None is poison."""

_MASK = 0xFFFFFFFF


@lru_cache(maxsize=4096)
def input_word(seed: int, instance: int, index: int) -> int:
    """Returns a word of input, well mixed so that instances diverge and each seed gives other
    paths.

    The last three lines are MurmurHash3's finaliser. Every stored result depends on these
    constants.
    """
    word = (instance * 0x9E3779B1 + index * 0x7FEB352D + seed * 0x846CA68B + 0x2545F491) & _MASK
    word = ((word ^ (word >> 16)) * 0x85EBCA6B) & _MASK
    word = ((word ^ (word >> 13)) * 0xC2B2AE35) & _MASK
    return word ^ (word >> 16)


def initial_word(role: Role, seed: int, instance: int, index: int) -> int:
    """Returns what one word of a buffer holds at the start.

    Each instance has an equal copy of a uniform buffer, so a device may read whichever suits it.
    """
    if role.is_read_only:
        return input_word(seed, instance if role is Role.INPUT else -1, index)
    return MARKER


def initial_memory(module: Module, instance: int, seed: int = 0) -> dict[str, Words]:
    """Returns an instance's buffers at the start. An input's words depend on the seed, the instance
    and the index, but not on its name."""
    memory: dict[str, Words] = {}
    for buffer in module.buffers:
        role = buffer.role
        if role.is_read_only:
            memory[buffer.name] = [
                initial_word(role, seed, instance, k) for k in range(buffer.length)
            ]
        else:
            memory[buffer.name] = [MARKER if role is Role.OUTPUT else None] * buffer.length
    return memory
