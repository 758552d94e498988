"""A little-endian SPIR-V module as plain words, for code that reads one for every case.

The reducer's reader knows the kind of each operand, and takes several times as long.
"""

import struct
from collections.abc import Iterable
from functools import cache
from typing import TypeAlias

from .binary import HEADER_BYTES, MAGIC
from .grammar import grammar

Instruction: TypeAlias = tuple[str, tuple[int, ...]]
"""Its name without `Op`, and the words after the first."""


@cache
def _names() -> dict[int, str]:
    return {number: entry.name[2:] for number, entry in grammar().by_number.items()}


@cache
def _numbers() -> dict[str, int]:
    return {name: number for number, name in _names().items()}


def instructions(code: bytes) -> list[Instruction]:
    """Raises `ValueError` if they are not whole, or one is unknown."""
    if len(code) % 4 or not code.startswith(MAGIC):
        raise ValueError("not little-endian SPIR-V")
    words, names = struct.unpack(f"<{len(code) // 4}I", code), _names()
    found, at, size = [], HEADER_BYTES // 4, len(words)
    while at < size:
        end, name = at + (words[at] >> 16), names.get(words[at] & 0xFFFF)
        if name is None or not at < end <= size:
            raise ValueError(f"no instruction at word {at}")
        found.append((name, words[at + 1 : end]))
        at = end
    return found


def binary(header: bytes, body: Iterable[Instruction]) -> bytes:
    """With the first five words of `header`."""
    numbers, words = _numbers(), list[int]()
    for name, operands in body:
        words.append(len(operands) + 1 << 16 | numbers[name])
        words += operands
    return header[:HEADER_BYTES] + struct.pack(f"<{len(words)}I", *words)


def text(words: tuple[int, ...]) -> str:
    """The string that starts at the first of them."""
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")
