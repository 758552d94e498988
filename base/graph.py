"""Graph algorithms: orders, reachability, predecessors, dominators and natural loops.

A graph lists each node's successors, and its first node is the entry. It is either a mapping, whose
nodes may be any hashable values, or a list, whose nodes are its positions. Every walk is iterative,
because real programs nest deeper than Python's stack.

To get post-dominators, take the dominators of `reversed_graph`. The other textbook meaning of
"loop", which also covers cycles with several entries, is in `loop_forest`.

The structure verifier and the lockstep oracle must not use this module. They judge the passes that
do, and a mistake that both sides shared would go unseen.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar, cast

Node = TypeVar("Node", bound=Hashable)

Digraph: TypeAlias = Mapping[Node, Sequence[Node]] | Sequence[Sequence[Node]]
Graph: TypeAlias = Mapping[str, Sequence[str]]
"""The usual kind of `Digraph`, whose nodes are the labels of blocks."""


def _as_mapping(graph: Digraph[Node]) -> Mapping[Node, Sequence[Node]]:
    if isinstance(graph, Mapping):
        return graph
    return cast(Mapping[Node, Sequence[Node]], dict(enumerate(graph)))


def predecessors(graph: Digraph[Node]) -> dict[Node, list[Node]]:
    """Returns the sources of the edges into each node. A parallel edge is listed twice."""
    graph = _as_mapping(graph)
    sources: dict[Node, list[Node]] = {node: [] for node in graph}
    for node, targets in graph.items():
        for target in targets:
            sources[target].append(node)
    return sources


def reversed_graph(
    graph: Digraph[Node], exits: Sequence[Node], root: Node
) -> dict[Node, Sequence[Node]]:
    """Returns the graph with every edge turned round, entered at a new node `root` that leads to
    each of the `exits`. Its dominators are the post-dominators of the original."""
    return {root: exits, **predecessors(graph)}


def distances(graph: Digraph[Node], roots: Iterable[Node]) -> dict[Node, int]:
    """Returns the fewest edges from a root to each node that one reaches, nearest first."""
    graph = _as_mapping(graph)
    found = dict.fromkeys(roots, 0)
    queue = deque(found)
    while queue:
        node = queue.popleft()
        for target in graph[node]:
            if target not in found:
                found[target] = found[node] + 1
                queue.append(target)
    return found


def reachable(graph: Digraph[Node]) -> set[Node]:
    """Returns the entry and the nodes that it reaches."""
    graph = _as_mapping(graph)
    return set(distances(graph, [next(iter(graph))]))


def reaching(graph: Digraph[Node], goals: Iterable[Node]) -> set[Node]:
    """Returns the goals and the nodes from which one of them can be reached."""
    return set(distances(predecessors(graph), goals))


def _depth_first(graph: Mapping[Node, Sequence[Node]]) -> tuple[dict[Node, Node], list[Node]]:
    """Returns the depth-first tree, as each node's parent in preorder, and the postorder."""
    entry = next(iter(graph))
    parent, postorder = {entry: entry}, []
    stack = [(entry, iter(graph[entry]))]
    while stack:
        node, targets = stack[-1]
        for target in targets:
            if target not in parent:
                parent[target] = node
                stack.append((target, iter(graph[target])))
                break
        else:
            postorder.append(node)
            stack.pop()
    return parent, postorder


def reverse_postorder(graph: Digraph[Node]) -> list[Node]:
    """Orders the reachable nodes so that only edges which close a cycle run backwards."""
    _, postorder = _depth_first(_as_mapping(graph))
    return postorder[::-1]


def immediate_dominators(graph: Digraph[Node]) -> dict[Node, Node]:
    """Returns the immediate dominator of each reachable node but the entry."""
    graph = _as_mapping(graph)
    tree, _ = _depth_first(graph)
    return _lengauer_tarjan(graph, tree)


def _lengauer_tarjan(
    graph: Mapping[Node, Sequence[Node]], tree: Mapping[Node, Node]
) -> dict[Node, Node]:
    """Finds the immediate dominators in O(E log V), given the depth-first tree.

    This is the simple version of the algorithm in Lengauer and Tarjan, "A Fast Algorithm for
    Finding Dominators in a Flowgraph" (1979). The steps and the names are the paper's.
    """
    # Step 1: number the nodes in preorder. From here on, a node is its number.
    vertex = list(tree)
    number = {node: index for index, node in enumerate(vertex)}
    parent = [number[node] for node in tree.values()]
    pred: list[list[int]] = [[] for _ in vertex]
    for v, node in enumerate(vertex):
        for target in graph[node]:
            pred[number[target]].append(v)
    semi = list(range(len(vertex)))
    label, ancestor, dom = semi.copy(), parent.copy(), parent.copy()
    bucket: dict[int, list[int]] = {}

    def evaluate(v: int, first_linked: int) -> int:
        """EVAL and COMPRESS: returns the node of least semidominator among `v` and its linked
        ancestors. Nodes are linked to their parents from the last to the first, so LINK is no more
        than lowering `first_linked`."""
        path = []
        while ancestor[v] >= first_linked:
            path.append(v)
            v = ancestor[v]
        for below in reversed(path):
            if semi[label[v]] < semi[label[below]]:
                label[below] = label[v]
            ancestor[below] = ancestor[v]
            v = below
        return label[v]

    for w in range(len(vertex) - 1, 0, -1):
        # Step 2: find the semidominator of w.
        for v in pred[w]:
            candidate = v if v <= w else semi[evaluate(v, w + 1)]
            if candidate < semi[w]:
                semi[w] = candidate
        # Step 3: for each node whose semidominator is w's parent, find its immediate dominator,
        # or an earlier node that has the same one. For w itself that is its parent, as it stands.
        if semi[w] != parent[w]:
            bucket.setdefault(semi[w], []).append(w)
        for v in bucket.pop(parent[w], ()):
            u = evaluate(v, w)
            dom[v] = u if semi[u] < semi[v] else parent[w]
    # Step 4: in preorder, settle the nodes that step 3 referred to an earlier one.
    for w in range(1, len(vertex)):
        if dom[w] != semi[w]:
            dom[w] = dom[dom[w]]
    return {vertex[w]: vertex[dom[w]] for w in range(1, len(vertex))}


class Dominators(Generic[Node]):
    """The dominator tree of the reachable nodes, which answers `dominates` in constant time."""

    def __init__(self, graph: Digraph[Node]) -> None:
        graph = _as_mapping(graph)
        tree, postorder = _depth_first(graph)
        self.reverse_postorder = postorder[::-1]
        """The graph's nodes in reverse postorder. `children` are listed in the same order."""
        self.parent = _lengauer_tarjan(graph, tree)
        """The immediate dominator of each node but the entry."""
        self.children: dict[Node, list[Node]] = {node: [] for node in self.reverse_postorder}
        for node in self.reverse_postorder[1:]:
            self.children[self.parent[node]].append(node)
        self.preorder: list[Node] = []
        """A preorder of the dominator tree, in which each subtree is one run of nodes."""
        stack = [postorder[-1]]
        while stack:
            self.preorder.append(stack.pop())
            stack += reversed(self.children[self.preorder[-1]])
        self._number = {node: index for index, node in enumerate(self.preorder)}
        self._subtree_size = dict.fromkeys(postorder, 1)
        for node in postorder[:-1]:
            self._subtree_size[self.parent[node]] += self._subtree_size[node]

    def __contains__(self, node: Node) -> bool:
        return node in self._number

    def dominates(self, above: Node, below: Node) -> bool:
        """Returns whether every path from the entry to `below` passes `above`.

        A node dominates itself. The answer is False if either node is unreachable.
        """
        if above not in self._number or below not in self._number:
            return False
        return 0 <= self._number[below] - self._number[above] < self._subtree_size[above]


@dataclass(frozen=True, slots=True)
class NaturalLoops(Generic[Node]):
    """The natural loops of a graph, each named by its header.

    A back edge leads to a node that dominates its source. That node is a header, and its loop is
    all that reaches one of its back edges without passing it. A cycle with several entries is
    therefore no loop, and shows only in `irreducible_edges`.
    """

    back_edges: tuple[tuple[Node, Node], ...]
    irreducible_edges: tuple[tuple[Node, Node], ...]
    """The edges that close a cycle at a node which does not dominate their source."""
    parent: Mapping[Node, Node | None]
    """For each header, outermost first, the header of the loop around it."""
    innermost: Mapping[Node, Node]
    """For each node in a loop, the header of the innermost one. A header is in its own loop."""
    depth: Mapping[Node, int]
    """For each header, how deep its loop is nested. An outermost loop has depth 1."""

    @property
    def reducible(self) -> bool:
        return not self.irreducible_edges

    def depth_of(self, node: Node) -> int:
        """Returns how many loops hold a node."""
        return self.depth[self.innermost[node]] if node in self.innermost else 0

    def depth_around(self, node: Node) -> int:
        """Returns how many loops hold a node, apart from the one that it heads."""
        return self.depth[node] - 1 if node in self.depth else self.depth_of(node)


def find_loops(
    graph: Digraph[Node], dominators: Dominators[Node] | None = None
) -> NaturalLoops[Node]:
    """Finds the natural loops.

    As in Tarjan, "Testing Flow Graph Reducibility" (1974), it walks backwards from each header's
    back edges, innermost header first, and collapses what it finds into that header with a
    union-find. So no node is walked twice, however deep the loops nest.
    """
    graph = _as_mapping(graph)
    dominators = dominators or Dominators(graph)
    rank = {node: index for index, node in enumerate(dominators.reverse_postorder)}
    latches: dict[Node, list[Node]] = {}
    back, irreducible = [], []
    for node in rank:
        for target in graph[node]:
            if rank[target] > rank[node]:
                continue
            if dominators.dominates(target, node):
                back.append((node, target))
                latches.setdefault(target, []).append(node)
            else:
                irreducible.append((node, target))

    sources = predecessors(graph)
    headers = sorted(latches, key=rank.__getitem__)
    parent: dict[Node, Node | None] = dict.fromkeys(headers)
    innermost = {header: header for header in headers}
    collapsed: dict[Node, Node] = {}
    for header in reversed(headers):
        pending = latches[header]
        while pending:
            node = representative(collapsed, pending.pop())
            if node == header or node not in rank:
                continue
            collapsed[node] = header
            if node in parent:
                parent[node] = header
            else:
                innermost[node] = header
            pending += sources[node]
    depth: dict[Node, int] = {}
    for header, outer in parent.items():
        depth[header] = 1 if outer is None else depth[outer] + 1
    return NaturalLoops(tuple(back), tuple(irreducible), parent, innermost, depth)


def is_reducible(graph: Digraph[Node]) -> bool:
    """Returns whether every reachable cycle has just one entry."""
    return find_loops(graph).reducible


def representative(links: dict[Node, Node], node: Node) -> Node:
    """Follows acyclic links from a node to their end, and shortens them on the way.

    This is the "find" of a union-find, with path compression.
    """
    path = []
    while node in links:
        path.append(node)
        node = links[node]
    for step in path:
        links[step] = node
    return node
