"""Analyses of a function's graph, for the passes and the formats alike.

A graph maps each label to its successors, and its first key is the entry. Dominators come from
Lengauer and Tarjan's semi-NCA, and loops from a union-find over back edges, innermost first. Both
are iterative and close to linear, however deep the nesting.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Graph: TypeAlias = Mapping[str, Sequence[str]]


def predecessors(graph: Graph) -> dict[str, list[str]]:
    """One entry for each edge, so a parallel edge shows twice."""
    sources: dict[str, list[str]] = {label: [] for label in graph}
    for label, targets in graph.items():
        for target in targets:
            sources[target].append(label)
    return sources


def distances(graph: Graph, roots: Iterable[str]) -> dict[str, int]:
    """The fewest edges from a root to each block that one reaches, nearest first."""
    found = dict.fromkeys(roots, 0)
    queue = deque(found)
    while queue:
        label = queue.popleft()
        for target in graph[label]:
            if target not in found:
                found[target] = found[label] + 1
                queue.append(target)
    return found


def reachable(graph: Graph) -> set[str]:
    return set(distances(graph, [next(iter(graph))]))


def _depth_first(graph: Graph) -> tuple[dict[str, str], list[str]]:
    """Each reachable block's parent, in preorder; and the postorder."""
    entry = next(iter(graph))
    parent, postorder = {entry: entry}, []
    stack = [(entry, iter(graph[entry]))]
    while stack:
        label, targets = stack[-1]
        for target in targets:
            if target not in parent:
                parent[target] = label
                stack.append((target, iter(graph[target])))
                break
        else:
            postorder.append(label)
            stack.pop()
    return parent, postorder


def reverse_postorder(graph: Graph) -> list[str]:
    return _depth_first(graph)[1][::-1]


def _immediate_dominators(graph: Graph, tree: Mapping[str, str]) -> dict[str, str]:
    labels = list(tree)
    number = {label: index for index, label in enumerate(labels)}
    sources: list[list[int]] = [[] for _ in labels]
    for index, label in enumerate(labels):
        for target in graph[label]:
            sources[number[target]].append(index)
    parent = [number[tree[label]] for label in labels]
    ancestor, semi, least = parent[:], list(range(len(labels))), list(range(len(labels)))
    for block in range(len(labels) - 1, 0, -1):
        for source in sources[block]:
            path, node = [], source
            while node > block and ancestor[node] > block:
                path.append(node)
                node = ancestor[node]
            for below in reversed(path):
                least[below] = min(least[below], least[node])
                ancestor[below] = ancestor[node]
                node = below
            semi[block] = min(semi[block], least[source])
        least[block] = semi[block]
    for block in range(1, len(labels)):
        while parent[block] > semi[block]:
            parent[block] = parent[parent[block]]
    return {labels[block]: labels[parent[block]] for block in range(1, len(labels))}


class Dominators:
    """The dominator tree of the reachable blocks."""

    def __init__(self, graph: Graph) -> None:
        tree, postorder = _depth_first(graph)
        self.reverse_postorder = postorder[::-1]
        self.parent = _immediate_dominators(graph, tree)
        self.children: dict[str, list[str]] = {label: [] for label in self.reverse_postorder}
        self._weight = dict.fromkeys(postorder, 1)  # how many blocks each dominates
        for label in postorder[:-1]:
            self._weight[self.parent[label]] += self._weight[label]
        for label in self.reverse_postorder[1:]:
            self.children[self.parent[label]].append(label)
        self.preorder: list[str] = []
        stack = [postorder[-1]]
        while stack:
            self.preorder.append(stack.pop())
            stack += reversed(self.children[self.preorder[-1]])
        self._number = {label: index for index, label in enumerate(self.preorder)}

    def __contains__(self, label: str) -> bool:
        return label in self._number

    def dominates(self, above: str, below: str) -> bool:
        """A block dominates itself. False if either is unreachable."""
        if above not in self._number or below not in self._number:
            return False
        return 0 <= self._number[below] - self._number[above] < self._weight[above]


@dataclass(frozen=True, slots=True)
class Loops:
    """The natural loops. A cycle with several entries is no loop; it has an irreducible edge."""

    back_edges: tuple[tuple[str, str], ...]
    irreducible_edges: tuple[tuple[str, str], ...]  # lead back to a block that does not dominate
    parent: Mapping[str, str | None]  # for each header, outermost first, the header around it
    innermost: Mapping[str, str]  # for each block in a loop, its header; a header has itself
    depth: Mapping[str, int]  # for each header; 1 is outermost

    @property
    def reducible(self) -> bool:
        return not self.irreducible_edges

    def depth_around(self, label: str) -> int:
        """How many loops hold a block, apart from any that it heads."""
        return self.depth.get(self.innermost.get(label, ""), 0) - (label in self.depth)


def find_loops(graph: Graph, dominators: Dominators | None = None) -> Loops:
    dominators = dominators or Dominators(graph)
    rank = {label: index for index, label in enumerate(dominators.reverse_postorder)}
    latches: dict[str, list[str]] = {}
    back, irreducible = [], []
    for label in rank:
        for target in graph[label]:
            if dominators.dominates(target, label):
                back.append((label, target))
                latches.setdefault(target, []).append(label)
            elif rank[target] <= rank[label]:
                irreducible.append((label, target))

    sources = predecessors(graph)
    headers = sorted(latches, key=rank.__getitem__)
    parent: dict[str, str | None] = dict.fromkeys(headers)
    innermost = {header: header for header in headers}
    collapsed: dict[str, str] = {}
    for header in reversed(headers):
        pending = latches[header]
        while pending:
            label = representative(collapsed, pending.pop())
            if label == header or label not in rank:
                continue
            collapsed[label] = header
            if label in parent:
                parent[label] = header
            else:
                innermost[label] = header
            pending += sources[label]
    depth: dict[str, int] = {}
    for header, outer in parent.items():
        depth[header] = 1 if outer is None else depth[outer] + 1
    return Loops(tuple(back), tuple(irreducible), parent, innermost, depth)


def is_reducible(graph: Graph) -> bool:
    return find_loops(graph).reducible


def representative(links: dict[str, str], label: str) -> str:
    """Follows acyclic links to their end, and shortens them on the way."""
    path = []
    while label in links:
        path.append(label)
        label = links[label]
    for step in path:
        links[step] = label
    return label
