"""Sets of small numbers, held as the bits of an int."""

from collections.abc import Iterator


def members(bits: int) -> Iterator[int]:
    """Yields the positions of the bits that are set, lowest first: 0 and 2 for 0b101."""
    while bits:
        lowest = bits & -bits  # in two's complement, negation flips every bit above the lowest 1
        yield lowest.bit_length() - 1
        bits ^= lowest
