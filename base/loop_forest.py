"""The loop nesting forest of a graph, in which every cycle is a loop, however many entries it has.

The outermost loops are the strongly connected components. A loop's header is the first of its nodes
that a depth-first search reaches, and its inner loops are the components that remain once the
header is taken out. This is the forest of Havlak, "Nesting of Reducible and Irreducible Loops"
(1997).

On a reducible graph these are the natural loops of `graph.find_loops`. On any other graph neither
answer gives the other. Here node 0 enters the cycle of 1 and 2 at both of them:

    >>> from cfgcut.base.graph import find_loops
    >>> graph = [[1, 2], [2], [1]]
    >>> natural = find_loops(graph)
    >>> natural.innermost, natural.irreducible_edges
    ({}, ((2, 1),))
    >>> forest = loop_forest(graph)
    >>> forest.innermost, forest.side_entries
    ([-1, 2, 2], {(0, 1): 2})

Use natural loops to describe a graph as other compilers see it, since they do not depend on the
order of a search. Use the forest where every cycle must be dealt with, as in restructuring.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

NumberedGraph: TypeAlias = Sequence[Sequence[int]]
"""Lists the successors of nodes 0, 1, 2 and so on. Node 0 is the entry."""

NO_LOOP = -1
"""Stands for the whole graph, as the loop around what is in no loop."""


@dataclass(frozen=True, slots=True)
class LoopForest:
    """The loops of a graph, each named by its header. An unreachable node is in no loop."""

    order: list[int]
    """The reachable nodes in reverse postorder. Only the edges to a header from inside its loop run
    against it."""
    innermost: list[int]
    """For each node, the innermost loop that holds it. A header is in its own loop."""
    parent: dict[int, int]
    """For each loop, the loop around it. Inner loops come first."""
    side_entries: dict[tuple[int, int], int]
    """For each edge that enters a loop elsewhere than at its header, the outermost such loop. The
    graph is reducible if there is none."""

    def level(self, node: int) -> int:
        """Returns the innermost loop that holds a node, apart from the one that it heads."""
        return self.parent.get(node, self.innermost[node])


def loop_forest(graph: NumberedGraph) -> LoopForest:
    """Finds the forest in O(E log V), however deep the loops nest.

    It visits the nodes innermost first, and collapses into each target of a back edge whatever
    reaches that edge. The bound is that of Ramalingam, "Identifying Loops in Almost Linear Time"
    (1999): an edge is hidden until the visit gets to the common ancestor of its ends in the
    depth-first tree. By then, every loop that holds its target but not its source has been
    collapsed, so one look-up tells whether it enters a loop from the side.
    """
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
    graph: NumberedGraph,
) -> tuple[list[int], list[int], dict[int, list[int]], list[list[tuple[int, int]]]]:
    """Searches depth first. Returns the preorder, the postorder, the sources of the back edges to
    each node, and the other edges under the common ancestor of their ends.

    The common ancestors are read off the search's own stack, so `graph.reverse_postorder` would not
    do.
    """
    number = [-1] * len(graph)
    number[0] = 0
    preorder, postorder = [0], []
    latches: dict[int, list[int]] = {}
    hidden: list[list[tuple[int, int]]] = [[] for _ in graph]
    # Last successor first, so that reverse postorder lists arms in the order they were written.
    pending = [reversed(graph[0])]
    path = [0]  # the preorder numbers of the nodes from the entry to the current one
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
