"""Delta debugging of a plain list (Zeller and Hildebrandt's ddmin, on complements alone)."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def minimise(items: Sequence[Item], fails: Callable[[list[Item]], bool]) -> list[Item]:
    """Returns some of the items, in order, that still fail and of which no single one can go.

    All of them together must fail. The empty list is never tried. Ever shorter runs of items are
    left out, so finding one item among n costs about two tests for each halving of n.
    """
    kept, length = list(items), len(items)
    while len(kept) > 1:
        length = max(1, min(length, len(kept)) // 2)
        before, start = len(kept), 0
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if rest and fails(rest):
                kept = rest
            else:
                start += length
        if length == 1 and len(kept) == before:
            break
    return kept
