"""`opt`'s passes: as `-passes` names them, and as `-opt-bisect-limit` counts their runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from .pipeline import Pipeline

_DEEPEST = 100
"""No real pipeline nests this deep, and writing one is recursive."""
_TOKEN = re.compile(r"((?:[^,()<]|<[^<>]*>)+)(\(?)|\)")
_BISECTED = re.compile(r"BISECT: running pass \(\d+\) (.+?) on ")


class OptPass(NamedTuple):
    text: str
    """Its name and parameters, such as `simplifycfg<no-sink-common-insts>`."""
    adaptors: tuple[tuple[int, str], ...] = ()
    """Those around it, such as `function`, outermost first. Each has its offset in the text."""


@dataclass(frozen=True)
class OptPipeline(Pipeline[OptPass]):
    """The tree that `-passes` describes, as a list of passes that each know their adaptors."""

    @classmethod
    def parse(cls, text: str) -> "OptPipeline":
        """A text that nests too deep gives no passes."""
        passes, adaptors = [], list[tuple[int, str]]()
        for token in _TOKEN.finditer(text.strip()):
            name, opens = token.groups()
            if len(adaptors) > _DEEPEST:
                return cls(())
            if opens:
                adaptors.append((token.start(), name))
            elif name:
                passes.append(OptPass(name, tuple(adaptors)))
            else:
                del adaptors[-1:]
        return cls(tuple(passes))

    def text(self) -> str:
        return _written(self.passes, 0)

    def options(self) -> tuple[str, ...]:
        return (f"-passes={self.text()}",)

    def names(self) -> list[str]:
        return [each.text.partition("<")[0] for each in self.passes]


@dataclass(frozen=True)
class OptRuns(Pipeline[str]):
    """Each run of an optional pass on one function, loop or module.

    An adaptor takes turns among its passes, so only a count of runs can stop between two of them.
    """

    is_fixed: bool = True

    LISTING = "-opt-bisect-limit=-1"
    """With this option, `opt` skips nothing and logs every run."""

    @classmethod
    def from_log(cls, log: str) -> "OptRuns":
        return cls(tuple(_BISECTED.findall(log)))

    def options(self) -> tuple[str, ...]:
        return (f"-opt-bisect-limit={len(self)}",)

    def names(self) -> list[str]:
        return list(self.passes)


def _written(passes: Sequence[OptPass], depth: int) -> str:
    pieces = []
    for adaptor, group in groupby(passes, lambda each: each.adaptors[depth : depth + 1]):
        if adaptor:
            ((_, name),) = adaptor
            pieces.append(f"{name}({_written(list(group), depth + 1)})")
        else:
            pieces += [each.text for each in group]
    return ",".join(pieces)
