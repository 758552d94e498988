"""Passes over the bracket groups of a text, a level at a time from the outermost."""

from collections.abc import Sequence
from itertools import count
from typing import Protocol, runtime_checkable

from ..edits import Aspect, Cut, Part, Simplify
from ..result import D
from ..search import Search
from .strategies import bisect

# These cuts are tried one at a time, since several at once seldom leave valid syntax.
_TRIED_SINGLY = (Cut.LAST_TERM, Cut.FIRST_TERM)


@runtime_checkable
class Nested(Protocol):
    """A document that is reduced as text, and so has bracket groups."""

    def cuts(self, cut: Cut, depth: int) -> Sequence[Part] | None:
        """Returns the parts for one kind of cut at one depth, or None below the deepest group.

        `Simplify` takes them as statements.
        """


def cut_levels(kinds: Sequence[Cut], search: Search[D]) -> None:
    """Tries each kind of cut at each depth, outermost first, since a group takes its contents
    along.
    """
    for cut in kinds:
        for depth in count():
            if not _cut_level(search, cut, depth):
                break


def _cut_level(search: Search[D], cut: Cut, depth: int) -> bool:
    """Tries one kind of cut at one depth. Returns False if the text has no group that deep."""

    def offered() -> Sequence[Part] | None:
        return search.best.cuts(cut, depth) if isinstance(search.best, Nested) else None

    def without(parts: Sequence[Part]) -> D | None:
        return search.best.apply(Simplify(Aspect.STATEMENTS, tuple(parts)))

    if (parts := offered()) is None:
        return False
    untried = [part for part in parts if (cut, part) not in search.refused]
    chunks = [[part] for part in untried] if search.thorough or cut in _TRIED_SINGLY else [untried]
    needed = bisect(search, chunks, without, lambda: set(offered() or ()))
    search.refused.update((cut, part) for part in needed)
    return True
