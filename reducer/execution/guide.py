"""What a module's text says about the inputs that are worth drawing for it."""

import math
import re
import struct
from typing import NamedTuple

_INTEGER = re.compile(
    r"(?:icmp .*, |^[ \t]+i\d+ |@llvm\.[su]m(?:in|ax)\b.* |select .* )(-?\d{2,100})\b", re.MULTILINE
)
_REAL = re.compile(r"fcmp .*, (-?\d\.\d+e[-+]\d+|0x[0-9A-F]{16})\b")
_EXACT_DIVISION = re.compile(r"\b(?:[su]div|([al]shr)) exact i\d+ [^,]*, (\d{1,3})\b")
_USUAL_STRIDES = (1, 4, 8, 8)
"""The sizes of the commonest elements. A stride of 8 keeps any scalar aligned."""
_LONGEST_STRIDE = 4096
"""The longest range of elements of this size still fits a buffer."""


class Guide(NamedTuple):
    """The numbers that a module compares with, which chance would never hit, and the sizes of the
    elements that it counts between two pointers."""

    integers: tuple[int, ...] = ()
    reals: tuple[float, ...] = ()
    strides: tuple[int, ...] = _USUAL_STRIDES


def guide_of(text: str) -> Guide:
    """Reads a guide from the text of a module."""
    reals = {_real(each) for each in _REAL.findall(text)}
    divisors = {1 << int(n) if shift else int(n) for shift, n in _EXACT_DIVISION.findall(text)}
    # Ranges of several types all have a whole number of elements at a common multiple.
    strides = {*divisors, math.lcm(8, *divisors)} if divisors else set()
    return Guide(
        tuple(sorted(set(map(int, _INTEGER.findall(text))))),
        tuple(sorted(filter(math.isfinite, reals))),
        tuple(sorted(each for each in strides if 0 < each <= _LONGEST_STRIDE)) or _USUAL_STRIDES,
    )


def _real(text: str) -> float:
    if text.startswith("0x"):
        return float(struct.unpack(">d", bytes.fromhex(text[2:]))[0])
    return float(text)
