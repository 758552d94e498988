"""Two ways to spend tests: on many items at once, and on one move at a time.

`bisect` removes chunks level by level, and halves each that is refused. Where the first half of a
refused chunk goes, the second is to blame, and is halved with no test. For k needed items among n
that takes about 1.5 k log(n / k) tests.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from ..edits import Edit
from ..result import D
from ..search import Search

_FEW = 6  # after a level at which nothing went, chunks up to this size are taken item by item

T = TypeVar("T")
Move: TypeAlias = tuple[Hashable, Callable[[], Edit | tuple[Edit, ...] | None]]
"""A name under which a refusal is remembered, and how to make the edit, or edits in turn."""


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
    """Gives the items that were refused on their own. Tries no chunk under `smallest`.

    Two `chunks` are taken for the halves of something that cannot go as a whole.
    """
    level = _siblings(chunks)
    needed: list[T] = []
    while level:
        refused: list[Sequence[T]] = []
        moves = search.moves
        while level := [entry for entry in level if len(entry[0]) >= smallest]:
            taken = search.first(without(chunk) for chunk, _ in level)
            if taken is None:
                refused += [chunk for chunk, _ in level]
                break
            refused += [chunk for chunk, _ in level[:taken]]
            blamed = level[taken][1]
            refused += [chunk for chunk, _ in level[taken + 1 : taken + 1 + blamed]]
            alive = remaining()
            refused = [[item for item in chunk if item in alive] for chunk in refused]
            level = [
                ([item for item in chunk if item in alive], first)
                for chunk, first in level[taken + 1 + blamed :]
            ]
        needed += [chunk[0] for chunk in refused if len(chunk) == 1]
        level = []
        dense = smallest == 1 and len(refused) > 1 and search.moves == moves
        for chunk in refused:
            if len(chunk) > 1 and dense and len(chunk) <= _FEW:
                level += [([item], False) for item in chunk]
            elif len(chunk) > 1:
                level += _siblings([piece for piece in split(chunk) if len(piece) >= smallest])
    return needed


def _siblings(pieces: Sequence[Sequence[T]]) -> list[tuple[Sequence[T], bool]]:
    """Marks the first of a pair: if it can go, the second is what the test needs, and is not
    tried."""
    is_pair = len(pieces) == 2 and all(pieces)
    return [(piece, is_pair and not index) for index, piece in enumerate(pieces)]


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
    for edit in edits if isinstance(edits, tuple) else (edits,):
        if document is None or edit is None:
            return None
        document = document.apply(edit)
    return document
