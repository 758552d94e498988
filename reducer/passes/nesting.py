"""Passes over the bracket groups of a text, a level at a time from the outermost."""

from collections.abc import Sequence
from itertools import count
from typing import Protocol, runtime_checkable

from ..edits import Aspect, Cut, Part, Simplify
from ..result import D
from ..search import Search
from .strategies import bisect

_APART = (Cut.LAST_TERM, Cut.FIRST_TERM)  # several at once seldom leave valid syntax


@runtime_checkable
class Nested(Protocol):
    def cuts(self, cut: Cut, depth: int) -> Sequence[Part] | None:
        """What `Simplify` may name as statements at this depth; None below the deepest."""


def cut_levels(kinds: Sequence[Cut], search: Search[D]) -> None:
    for cut in kinds:
        for depth in count():
            if not _cut_level(search, cut, depth):
                break


def _cut_level(search: Search[D], cut: Cut, depth: int) -> bool:
    def offered() -> Sequence[Part] | None:
        return search.best.cuts(cut, depth) if isinstance(search.best, Nested) else None

    def without(parts: Sequence[Part]) -> D | None:
        return search.best.apply(Simplify(Aspect.STATEMENTS, tuple(parts)))

    if (parts := offered()) is None:
        return False
    untried = [part for part in parts if (cut, part) not in search.refused]
    chunks = [[part] for part in untried] if search.thorough or cut in _APART else [untried]
    needed = bisect(search, chunks, without, lambda: set(offered() or ()))
    search.refused.update((cut, part) for part in needed)
    return True
