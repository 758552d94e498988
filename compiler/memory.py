"""What an instance's buffers hold when a dispatch starts, on every device."""

from typing import TypeAlias

from .ir import Module, Role

MARKER = 0xC0FFEE11
"""Fills outputs, so that a missing store shows."""

Words: TypeAlias = list[int | None]
"""None is poison."""

_MASK = 0xFFFFFFFF


def input_word(seed: int, instance: int, index: int) -> int:
    """Well-mixed bits, so that instances diverge and each seed gives other truth values."""
    word = (instance * 0x9E3779B1 + index * 0x7FEB352D + seed * 0x846CA68B + 0x2545F491) & _MASK
    word = ((word ^ word >> 16) * 0x85EBCA6B) & _MASK
    word = ((word ^ word >> 13) * 0xC2B2AE35) & _MASK
    return word ^ word >> 16


def initial_memory(module: Module, instance: int, seed: int = 0) -> dict[str, Words]:
    """An input's words depend on the seed, the instance and the index, but not on its name."""
    memory: dict[str, Words] = {}
    for buffer in module.buffers:
        if buffer.role is Role.INPUT:
            memory[buffer.name] = [input_word(seed, instance, k) for k in range(buffer.length)]
        else:
            memory[buffer.name] = [MARKER if buffer.role is Role.OUTPUT else None] * buffer.length
    return memory
