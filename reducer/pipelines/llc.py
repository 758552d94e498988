"""`llc`'s passes. They are fixed, but it can stop after any, and print the module after each."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from .pipeline import Pipeline

_BANNER = re.compile(r"^(# |; )?\*\*\* IR Dump After (.+?)(?: \(([^ ()]+)\))? \*\*\*.*\n", re.M)
_VERIFIERS = ("verify", "machineverifier")


class LlcPass(NamedTuple):
    name: str
    """As an option names it, such as `structurizecfg`. An old `llc` may give none."""
    title: str
    """As a stack dump names it, such as `Structurize control flow`."""
    place: str
    """As `-stop-after` takes it: the name, and which of its runs."""
    reads_ir: bool
    """Whether it is given LLVM IR, and not yet machine IR."""
    dump: str
    """All that was printed between its banner and the next."""


@dataclass(frozen=True)
class LlcPipeline(Pipeline[LlcPass]):
    is_fixed: bool = True

    LISTING = "-print-after-all"

    @classmethod
    def from_log(cls, log: str) -> "LlcPipeline":
        passes, runs, reads_ir = [], Counter[str](), True
        pieces = _BANNER.split(log)
        for start in range(1, len(pieces), 4):
            comment, title, name, dump = (piece or "" for piece in pieces[start : start + 4])
            if name in _VERIFIERS:
                continue
            place = f"{name},{runs[name]}" if runs[name] else name
            passes.append(LlcPass(name, title, place, reads_ir, dump))
            runs[name] += 1
            if comment == "# ":  # as machine IR is commented
                reads_ir = False
        return cls(tuple(passes))

    def options(self) -> tuple[str, ...]:
        return (f"-stop-after={self.passes[-1].place}",)

    def names(self) -> list[str]:
        return [each.name for each in self.passes]
