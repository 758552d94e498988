"""Many cases as one LLVM module, so that they share one start of `opt` and one of the JIT.

When the tool dies on a batch, the function that its stack dump names is tried alone, and so are
the two sides of it; with no name, the two halves. Parts are cut from the text, not emitted again.
"""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass

from ..expectation import Expectation
from .toolchain import allowance

_OWNER = re.compile(rb"\n*define [^@\n]*@(f\d+)\b")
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
        kept = [
            piece
            for piece in re.split(rb"(?=\ndefine |\ndeclare |\n@)", self.source)
            if not (owner := _OWNER.match(piece)) or owner[1].decode() in expected
        ]
        return Batch(b"".join(kept), expected)

    def split(self, log: str) -> list["Batch"]:
        names = list(self.expected)
        named = [name for name in _CULPRIT.findall(log) if name in self.expected]
        start = names.index(named[-1]) if named else len(names) // 2
        end = start + bool(named)
        return [self.only(set(part)) for part in (names[:start], names[start:end], names[end:])]
