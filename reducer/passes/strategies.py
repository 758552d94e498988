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

T = TypeVar("T")
Move: TypeAlias = tuple[Hashable, Callable[[], Edit | None]]
"""A name under which a refusal is remembered, and how to make the edit."""


def halves(items: Sequence[T]) -> Sequence[Sequence[T]]:
    middle = len(items) // 2
    return (items[:middle], items[middle:])


def bisect(
    search: Search[D],
    chunks: Iterable[Sequence[T]],
    without: Callable[[Sequence[T]], D | None],
    remaining: Callable[[], Container[T]],
    split: Callable[[Sequence[T]], Sequence[Sequence[T]]] = halves,
    smallest: int = 1,
) -> list[T]:
    """Gives the items that were refused on their own. Tries no chunk under `smallest`."""
    level = [(chunk, False) for chunk in chunks]  # with whether it is the first of two halves
    needed: list[T] = []
    while level:
        refused: list[Sequence[T]] = []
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
        for chunk in refused:
            if len(chunk) > 1:
                pieces = [piece for piece in split(chunk) if len(piece) >= smallest]
                level += [(piece, len(pieces) == 2 and piece is pieces[0]) for piece in pieces]
    return needed


def one_by_one(search: Search[D], moves: Callable[[], Iterable[Move]]) -> None:
    """Tries each move that is not yet refused, and lists them afresh after each success."""
    while True:
        offered: list[Hashable] = []
        taken = search.first(_candidates(search, moves(), offered))
        search.refused.update(offered[:taken])
        if taken is None:
            return


def _candidates(
    search: Search[D], moves: Iterable[Move], offered: list[Hashable]
) -> Iterator[D | None]:
    for name, make in moves:
        if name not in search.refused:
            offered.append(name)
            edit = make()
            yield None if edit is None else search.best.apply(edit)
