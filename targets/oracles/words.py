"""Compares the words that a run left in its buffers with those that it should have left."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class WrongWord(NamedTuple):
    instance: int
    buffer: str
    position: int
    """Within the instance's own part of the buffer."""
    found: int
    wanted: int

    @property
    def name(self) -> str:
        return f"{self.buffer}[{self.position}]"

    def __str__(self) -> str:
        values = f"is {self.found:#x}, and should be {self.wanted:#x}"
        return f"instance {self.instance}: {self.name} {values}"


def wrong_words(
    found: Mapping[str, Sequence[int]], wanted: Mapping[str, Sequence[int]], instances: int
) -> Iterator[WrongWord]:
    """Yields each difference. A buffer holds the words of one instance after another."""
    for buffer, expected in wanted.items():
        if found[buffer] == expected:
            continue
        length = len(expected) // instances
        for offset, (word, right) in enumerate(zip(found[buffer], expected, strict=True)):
            if word != right:
                yield WrongWord(offset // length, buffer, offset % length, word, right)
