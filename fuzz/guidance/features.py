"""Structural features: the kinds of decision that a graph puts to a compiler.

A campaign keeps the graphs that show a new one, as a fuzzer keeps inputs with new coverage. They
have nothing to do with the generator's `Feature`s.

An edge's *role* is how it moves among the loops, and whether it joins other edges. A feature is one
block's ending, its loop depth, whether it is a join or a header, and the set of its edges' roles:
"a switch two loops deep that can continue or leave both". The depth is capped, so there are
finitely many. Campaigns store them as numbers, so the encoding may not change.
"""

from ...base.control_flow import Ending
from ...base.graph import find_loops, predecessors
from ..generator import Topology

_ENDINGS = {ending: number for number, ending in enumerate(Ending)}
_DEPTHS = 3
"""A block is in no loop, in one, or in several."""
_PLAIN, _JOIN, _HEADER, _KINDS = range(4)
"""The kinds of block, and their count."""
_INWARD, _ONWARD, _JOINING, _LEAVING, _LEAVING_SEVERAL, _CONTINUING, _CONTINUING_OUTER = range(7)
_IRREDUCIBLE, _PARALLEL, _ROLES = range(7, 10)
"""The roles of edges, and their count."""


def features_of(topology: Topology) -> frozenset[int]:
    """Returns the features of all the blocks, each encoded as a number."""
    graph = dict(enumerate(node.successors for node in topology))
    loops, sources = find_loops(graph), predecessors(graph)
    back, irreducible = set(loops.back_edges), set(loops.irreducible_edges)
    depth = [loops.depth_of(at) for at in graph]

    def role(source: int, target: int) -> int:
        loops_left = depth[source] - depth[target]
        if (source, target) in irreducible:
            return _IRREDUCIBLE
        if (source, target) in back:
            return _CONTINUING_OUTER if loops_left else _CONTINUING
        if loops_left > 0:
            return _LEAVING if loops_left == 1 else _LEAVING_SEVERAL
        if loops_left < 0:
            return _INWARD
        return _JOINING if len(sources[target]) > 1 else _ONWARD

    features = set()
    for at, targets in graph.items():
        roles = 0  # a bit for each
        for target in targets:
            roles |= 1 << role(at, target)
        if len(set(targets)) < len(targets):
            roles |= 1 << _PARALLEL
        if at in loops.depth:
            kind = _HEADER
        elif len(sources[at]) > 1:
            kind = _JOIN
        else:
            kind = _PLAIN
        block = _ENDINGS[topology[at].ending] * _DEPTHS + min(depth[at], _DEPTHS - 1)
        features.add(((block * _KINDS + kind) << _ROLES) | roles)
    return frozenset(features)
