"""Deletes large parts of a graph: dominator subtrees, loops and runs of them.

The blocks are laid out in dominator-tree order, with a loop's body before what follows the loop.
Chunks are then cut where the fewest edges cross, so they tend to be whole constructs.
"""

from collections.abc import Sequence
from itertools import accumulate

from ...base.graph import Graph
from ..outline import Function
from ..result import D
from ..search import Search
from .planning import Planner
from .strategies import bisect

_WORTH_CHUNKS = 10  # blocks; below this, single moves take fewer tests
_SMALLEST_CHUNK = 2
_LARGE_CHUNK = 1000  # blocks


def bulk(search: Search[D]) -> None:
    """Cuts only large chunks from huge functions, where any move that leaves them huge is slow."""
    for function in search.best.outline():
        if len(function.blocks) > 4 * _LARGE_CHUNK:
            _cut(search, function, _LARGE_CHUNK)


def regions(search: Search[D]) -> None:
    for function in sorted(search.best.outline(), key=lambda function: -len(function.blocks)):
        # A refusal holds until the function is half the size.
        name = (regions, function.name, len(function.blocks).bit_length())
        if name not in search.refused and name not in search.refused_before:
            search.refused.add(name)
            _cut(search, function, _SMALLEST_CHUNK)


def _cut(search: Search[D], function: Function, smallest: int) -> None:
    planner = Planner(function)
    order = list(planner.position)
    position = planner.position
    crossing = _crossing(planner.graph, position)

    def without(labels: Sequence[str]) -> D | None:
        if len(planner.graph) < _WORTH_CHUNKS and labels[0] in position:
            return None
        edit = planner.delete(labels)
        return None if edit is None else search.best.apply(edit)

    def remaining() -> Graph:
        nonlocal planner
        found = [other for other in search.best.outline() if other.name == function.name]
        planner = Planner(found[0]) if found else planner
        return planner.graph if found else {}

    def split(labels: Sequence[str]) -> Sequence[Sequence[str]]:
        count = len(labels)
        middle = min(
            range(max(1, (count + 2) // 3), max(2, 2 * count // 3 + 1)),
            key=lambda cut: (crossing[position[labels[cut]]], abs(2 * cut - count)),
        )
        return (labels[middle:], labels[:middle])

    dead = [label for label in planner.graph if label not in position]
    bisect(search, [dead], without, remaining, smallest=smallest)
    if len(order) >= _WORTH_CHUNKS:
        bisect(search, split(order[1:]), without, remaining, split, smallest)


def _crossing(graph: Graph, position: dict[str, int]) -> list[int]:
    """For each position, how many edges cross the gap before it."""
    change = [0] * (len(position) + 1)
    for label, index in position.items():
        for target in graph[label]:
            low, high = sorted((index, position[target]))
            change[low + 1] += 1
            change[high + 1] -= 1
    return list(accumulate(change))
