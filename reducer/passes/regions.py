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

# In a graph with fewer blocks than this, single moves take fewer tests than bisection does.
_FEWEST_BLOCKS = 10
# A chunk of one block is a single move, which `graph_moves` makes in more ways.
_SMALLEST_CHUNK = 2
# `bulk` tries no chunk of fewer blocks than this, so that it spends only a few slow tests.
_LARGE_CHUNK = 1000
# A function counts as huge if it can be halved twice into such chunks.
_HUGE_FUNCTION = 4 * _LARGE_CHUNK


def bulk(search: Search[D]) -> None:
    """Cuts only large chunks from huge functions, where any move that leaves them huge is slow."""
    for function in search.best.outline():
        if len(function.blocks) > _HUGE_FUNCTION:
            _cut(search, function, _LARGE_CHUNK)


def regions(search: Search[D]) -> None:
    """Bisects the blocks of each function, starting with the largest."""
    for function in sorted(search.best.outline(), key=lambda function: -len(function.blocks)):
        # A function is bisected again only once its size has fallen below the next power of two.
        move = (regions, function.name, len(function.blocks).bit_length())
        if not search.was_ever_refused(move):
            search.refused.add(move)
            _cut(search, function, _SMALLEST_CHUNK)


def _cut(search: Search[D], function: Function, smallest: int) -> None:
    """Bisects a function's unreachable blocks and then the others, down to chunks of `smallest`."""
    planner = Planner(function)
    order = list(planner.position)
    position = planner.position
    crossing = _crossing(planner.graph, position)

    def without(labels: Sequence[str]) -> D | None:
        if len(planner.graph) < _FEWEST_BLOCKS and labels[0] in position:
            return None
        edit = planner.delete(labels)
        return None if edit is None else search.best.apply(edit)

    def remaining() -> Graph:
        """Returns the function's graph after an accepted edit, and plans further edits on it."""
        nonlocal planner
        for edited in search.best.outline():
            if edited.name == function.name:
                planner = Planner(edited)
                return planner.graph
        return {}

    def split(labels: Sequence[str]) -> Sequence[Sequence[str]]:
        """Cuts a chunk where the fewest edges cross, within its middle third.

        The later piece is returned first.
        """
        count = len(labels)
        middle = min(
            range(max(1, (count + 2) // 3), max(2, 2 * count // 3 + 1)),
            key=lambda cut: (crossing[position[labels[cut]]], abs(2 * cut - count)),
        )
        return (labels[middle:], labels[:middle])

    dead = [label for label in planner.graph if label not in position]
    bisect(search, [dead], without, remaining, smallest=smallest)
    if len(order) >= _FEWEST_BLOCKS:
        bisect(search, split(order[1:]), without, remaining, split, smallest)


def _crossing(graph: Graph, position: dict[str, int]) -> list[int]:
    """Counts, for each position, the edges that cross the gap before it."""
    change = [0] * (len(position) + 1)
    for label, index in position.items():
        for target in graph[label]:
            low, high = sorted((index, position[target]))
            change[low + 1] += 1
            change[high + 1] -= 1
    return list(accumulate(change))
