"""Many cases as one LLVM module, so that they share one start of `opt` and one of the JIT.

When the tool dies on a batch, the function that its stack dump names has failed, and the rest are
tried again; with no name, the two halves are. Parts are cut from the text, not emitted again.
"""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass

from ..expectation import Expectation
from ..tools.run import Run
from .toolchain import allowance

_ENTITY = re.compile(rb"\n(?=de(?:fine|clare) |@)")
_OWNER = re.compile(rb"define [^@\n]*@(f\d+)\b")
_CULPRIT = re.compile(r"""[io]n function ['"]?@?(f\d+)""")


def function_name(number: int) -> str:
    return f"f{number}"


@dataclass(frozen=True, slots=True)
class Batch:
    source: bytes
    expected: Mapping[str, Expectation]
    """By `function_name`, in the order of the source."""

    @property
    def seconds(self) -> float:
        count = len(self.expected)
        return allowance(len(self.source) // count) * (1 + (count - 1) / 8)

    def only(self, names: Container[str]) -> "Batch":
        expected = {name: each for name, each in self.expected.items() if name in names}
        if len(expected) == len(self.expected):
            return self
        if not expected:
            return Batch(b"", {})
        kept = [
            piece
            for piece in _ENTITY.split(self.source)
            if not (owner := _OWNER.match(piece)) or owner[1].decode() in expected
        ]
        return Batch(b"\n".join(kept), expected)

    def without(self, names: Container[str]) -> "Batch":
        return self.only({name for name in self.expected if name not in names})

    def halves(self) -> list["Batch"]:
        first = set(list(self.expected)[: len(self.expected) // 2])
        return [self.only(first), self.without(first)]

    def culprit(self, run: Run) -> str | None:
        """The function on which a failed run died. One that was only slow may name any."""
        if len(self.expected) == 1:
            return next(iter(self.expected))
        named: list[str] = [name for name in _CULPRIT.findall(run.log) if name in self.expected]
        return named[-1] if named and not run.timed_out else None
