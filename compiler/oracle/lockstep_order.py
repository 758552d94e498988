"""The order in which the lockstep oracle runs blocks, so that instances reconverge.

Instances are together at a block if they reach it in the same iteration of every cycle around it.
To bring that about, the oracle always runs the waiting block that has the least *position*.
Positions are such that every edge runs forward and each loop's blocks are together. A back edge
waits at the very end of its loop, so one iteration is finished before the next begins.

The loops come straight from their definition: they are the strongly connected components, and the
loops inside one are the components that remain without its header. That takes one pass for each
level of nesting. It is done with networkx because this oracle judges the restructurer, and must not
share a mistake with the restructurer's own loop analysis.
"""

from typing import TypeAlias

from ..ir import Module, successors

Position: TypeAlias = tuple[int, ...]
"""The ranks of the headers of the loops around a block, outermost first, and then its own rank. A
rank is a place in reverse postorder. Positions compare as tuples do."""


class LockstepOrder:
    def __init__(self, module: Module) -> None:
        import networkx as nx

        # Successors are listed last first, so that a branch's arms run in their written order.
        edges = {block.label: successors(block.terminator)[::-1] for block in module.blocks}
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(edges)
        graph.add_edges_from((label, to) for label, targets in edges.items() for to in targets)
        postorder = list(nx.dfs_postorder_nodes(graph, module.entry))
        rank = {label: k for k, label in enumerate(reversed(postorder))}
        graph.remove_nodes_from(edges.keys() - rank.keys())
        sources = {label: set(graph.predecessors(label)) for label in rank}

        self._rank = rank
        self._position: dict[str, Position] = dict.fromkeys(rank, ())
        self.irreducible: set[str] = set()
        """The blocks in a cycle with several entries, where "the same iteration" has no meaning."""
        while graph:
            for component in list(nx.strongly_connected_components(graph)):
                header = min(component, key=rank.__getitem__)
                for label in component:
                    self._position[label] += (rank[header],)
                    if label != header and not sources[label] <= component:
                        self.irreducible.update(component)
                graph.remove_node(header)

    def position_after(self, source: str, target: str) -> Position:
        """Returns the position at which an instance waits when it has taken this edge."""
        if self._rank[target] <= self._rank[source]:
            return (*self._position[target], len(self._rank))
        return self._position[target]
