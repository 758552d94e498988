"""Structural features: the kinds of decision that a graph puts to a compiler.

An edge's role is how it moves among the loops, and whether it meets other edges. A feature is one
block's ending, its depth, whether it is a join, and the set of roles of its edges: "a switch two
loops deep that can continue or leave both". Counts are capped, so there are finitely many.
Near-linear in the graph.
"""

from collections import Counter

from ...base.graph import NaturalLoops, find_loops
from ..generator import Ending, Topology

_ENDS = {end: number for number, end in enumerate(Ending)}
_INWARD, _ONWARD, _JOINING, _LEAVING, _LEAVING_SEVERAL, _CONTINUING, _CONTINUING_OUTER = range(7)
_IRREDUCIBLE, _PARALLEL, _ROLES = range(7, 10)


def graph_of(topology: Topology) -> dict[str, tuple[str, ...]]:
    return {node.label: tuple(topology[k].label for k in node.successors) for node in topology}


def features_of(topology: Topology) -> frozenset[int]:
    graph = graph_of(topology)
    loops = find_loops(graph)
    back, irreducible = set(loops.back_edges), set(loops.irreducible_edges)
    entering = Counter(target for targets in graph.values() for target in targets)
    features = set()
    for node in topology:
        targets, depth = graph[node.label], _depth(loops, node.label)
        roles = (len(set(targets)) < len(targets)) << _PARALLEL
        for target in targets:
            left = depth - _depth(loops, target)
            if (node.label, target) in irreducible:
                role = _IRREDUCIBLE
            elif (node.label, target) in back:
                role = _CONTINUING_OUTER if left else _CONTINUING
            elif left > 0:
                role = _LEAVING if left == 1 else _LEAVING_SEVERAL
            else:
                role = _INWARD if left else _JOINING if entering[target] > 1 else _ONWARD
            roles |= 1 << role
        position = 2 if node.label in loops.depth else entering[node.label] > 1
        features.add(((_ENDS[node.ending] * 3 + min(depth, 2)) * 3 + position) << _ROLES | roles)
    return frozenset(features)


def _depth(loops: NaturalLoops[str], label: str) -> int:
    header = loops.innermost.get(label)
    return 0 if header is None else loops.depth[header]
