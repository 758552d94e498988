"""Two ways to spend tests: on many items at once, and on one move at a time.

`bisect` is a form of delta debugging. It tries to remove chunks level by level, and halves each
chunk that is refused. If the first half of a refused chunk can go, the failure must need the
second, which is then halved with no test of its own. For k needed items among n, that takes about
1.5 k log(n / k) tests.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from ..edits import Edit
from ..result import D
from ..search import Search

# Where most items are needed, halving n of them costs about 2n tests, and trying each alone costs
# n. So up to this many are tried alone. A larger limit would waste tests where few are needed.
FEW_ITEMS = 6

T = TypeVar("T")
Move: TypeAlias = tuple[Hashable, Callable[[], Edit | tuple[Edit, ...] | None]]
"""A name under which a refusal is remembered, and a function that makes the edit or edits."""


class _Chunk(NamedTuple, Generic[T]):
    items: Sequence[T]
    is_first_half: bool = False  # The next chunk is its other half, and the two cannot both go.


def halves(items: Sequence[T]) -> Sequence[Sequence[T]]:
    middle = len(items) // 2
    return (items[:middle], items[middle:])


def bisect(
    search: Search[D],
    chunks: Sequence[Sequence[T]],
    without: Callable[[Sequence[T]], D | None],
    remaining: Callable[[], Container[T]],
    split: Callable[[Sequence[T]], Sequence[Sequence[T]]] = halves,
    smallest: int = 1,
) -> list[T]:
    """Removes all the items that the test allows, and returns those that were refused alone.

    `without` makes the candidate that lacks some items, and `remaining` lists the items that the
    best document still has. No chunk of fewer than `smallest` items is tried. If there are exactly
    two `chunks`, they are taken for the halves of something that cannot go as a whole.
    """
    level = _as_chunks(chunks)
    needed: list[T] = []
    while level:
        accepted_before = search.accepted
        refused = _try_level(search, level, without, remaining, smallest)
        needed += [items[0] for items in refused if len(items) == 1]
        # If none of several chunks could go, the needed items probably lie close together.
        is_dense = smallest == 1 and len(refused) > 1 and search.accepted == accepted_before
        level = []
        for items in refused:
            if len(items) <= 1:
                continue
            if is_dense and len(items) <= FEW_ITEMS:
                level += [_Chunk([item]) for item in items]
            else:
                level += _as_chunks([piece for piece in split(items) if len(piece) >= smallest])
    return needed


def _try_level(
    search: Search[D],
    level: list[_Chunk[T]],
    without: Callable[[Sequence[T]], D | None],
    remaining: Callable[[], Container[T]],
    smallest: int,
) -> list[Sequence[T]]:
    """Tries to remove each chunk in turn, and returns the items of those that must stay."""
    refused: list[Sequence[T]] = []
    while level := [chunk for chunk in level if len(chunk.items) >= smallest]:
        taken = search.first(without(chunk.items) for chunk in level)
        if taken is None:
            return refused + [chunk.items for chunk in level]
        refused += [chunk.items for chunk in level[:taken]]
        later = level[taken + 1 :]
        if level[taken].is_first_half and later:
            refused.append(later.pop(0).items)
        # The accepted edit may have taken items of other chunks along.
        alive = remaining()
        refused = [[item for item in items if item in alive] for items in refused]
        level = [
            _Chunk([item for item in chunk.items if item in alive], chunk.is_first_half)
            for chunk in later
        ]
    return refused


def _as_chunks(pieces: Sequence[Sequence[T]]) -> list[_Chunk[T]]:
    if len(pieces) == 2 and all(pieces):
        return [_Chunk(pieces[0], is_first_half=True), _Chunk(pieces[1])]
    return [_Chunk(piece) for piece in pieces]


def one_by_one(search: Search[D], moves: Callable[[], Iterable[Move]]) -> None:
    """Tries each move that is not yet refused, and lists them afresh after each success."""
    offered: list[Hashable] = []

    def candidates() -> Iterator[D | None]:
        for name, make in moves():
            if name not in search.refused:
                offered.append(name)
                yield _applied(search.best, make())

    while (taken := search.first(candidates())) is not None:
        search.refused.update(offered[:taken])
        offered.clear()
    search.refused.update(offered)


def _applied(document: D | None, edits: Edit | tuple[Edit, ...] | None) -> D | None:
    """Applies the edits in turn. Returns None if there is none, or if one cannot be made."""
    for edit in edits if isinstance(edits, tuple) else (edits,):
        if document is None or edit is None:
            return None
        document = document.apply(edit)
    return document
