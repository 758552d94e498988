"""The loop nesting forest of any graph, reducible or not.

Idea (Havlak's forest, with Ramalingam's bound): visit nodes innermost first, and collapse into
each target of a back edge whatever reaches that edge. An edge is hidden until the visit gets to
the common ancestor of its ends in the depth-first tree. By then, every loop that holds its target
but not its source has been collapsed, so one look-up tells whether it enters a loop from the side.

Cost: O(E log V), however deep the loops nest.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Graph: TypeAlias = Sequence[Sequence[int]]
"""Successors by node. Node 0 is the entry."""

NO_LOOP = -1


@dataclass(frozen=True, slots=True)
class LoopForest:
    """A loop is named by its header. Unreachable nodes are in no loop."""

    order: list[int]
    """The reachable nodes in reverse postorder: only back edges run against it."""
    innermost: list[int]
    """By node, the innermost loop that holds it. A header is held by its own loop."""
    parent: dict[int, int]
    """By loop, the loop around it. Inner loops come first."""
    side_entries: dict[tuple[int, int], int]
    """By edge that enters a loop elsewhere than at its header, the outermost such loop."""

    def level(self, node: int) -> int:
        """The loop in whose body the node stands, a header standing for its whole loop."""
        return self.parent.get(node, self.innermost[node])


def find_loops(graph: Graph) -> LoopForest:
    preorder, postorder, latches, hidden = _search(graph)
    collapsed = list(range(len(graph)))

    def find(node: int) -> int:
        while collapsed[node] != node:
            collapsed[node] = collapsed[collapsed[node]]
            node = collapsed[node]
        return node

    innermost = [NO_LOOP] * len(graph)
    parent: dict[int, int] = {}
    side_entries: dict[tuple[int, int], int] = {}
    sources: list[list[int]] = [[] for _ in graph]
    for node in reversed(preorder):
        for source, target in hidden[node]:
            outermost = find(target)
            sources[outermost].append(source)
            if outermost != target:
                side_entries[source, target] = outermost
        work = latches.get(node, [])
        if work:
            innermost[node], parent[node] = node, NO_LOOP
        while work:
            member = find(work.pop())
            if member != node:
                collapsed[member] = node
                if member in parent:
                    parent[member] = node
                else:
                    innermost[member] = node
                work += sources[member]
    return LoopForest(postorder[::-1], innermost, parent, side_entries)


def _search(
    graph: Graph,
) -> tuple[list[int], list[int], dict[int, list[int]], list[list[tuple[int, int]]]]:
    """Depth first: both orders, back edges by target, and other edges by common ancestor."""
    number = [-1] * len(graph)
    number[0] = 0
    preorder, postorder = [0], []
    latches: dict[int, list[int]] = {}
    hidden: list[list[tuple[int, int]]] = [[] for _ in graph]
    # Last successor first, so that reverse postorder lists arms in the order they were written.
    path, pending = [0], [reversed(graph[0])]
    while path:
        node = preorder[path[-1]]
        for target in pending[-1]:
            if number[target] < 0:
                hidden[node].append((node, target))
                number[target] = len(preorder)
                preorder.append(target)
                path.append(number[target])
                pending.append(reversed(graph[target]))
                break
            ancestor = preorder[path[bisect_right(path, number[target]) - 1]]
            if ancestor == target:
                latches.setdefault(target, []).append(node)
            else:
                hidden[ancestor].append((node, target))
        else:
            postorder.append(node)
            path.pop()
            pending.pop()
    return preorder, postorder, latches, hidden
