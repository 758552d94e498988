"""Which instances are at a block together, as far as the graph alone can tell.

Two instances *meet* at a block if they reach it in the same iteration of every loop around it.
`Order` numbers the blocks so that running the least-numbered instances first has just that effect.
`Uniformity` says where that set is the whole workgroup, and where a kernel can work out its mask.

Ways that cannot reach a return are left out: a run that takes one is no test of a compiler.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ..ir import Compute, Load, Module, Op, Return, Role, operand_of, results
from ..ir.groups import CONVERGENT, convergent_in
from .edges import block_graph
from .loops import NO_LOOP, Graph, find_loops


def reaching(graph: Graph, goals: Iterable[int]) -> set[int]:
    """The goals, and the nodes from which one can be reached."""
    sources, work = _reversed(graph), list(goals)
    found = set(work)
    while work:
        work += (new := set(sources[work.pop()]) - found)
        found |= new
    return found


def _reversed(graph: Graph) -> list[list[int]]:
    sources: list[list[int]] = [[] for _ in graph]
    for node, ways in enumerate(graph):
        for way in ways:
            sources[way].append(node)
    return sources


def _dominators(graph: Graph) -> dict[int, int]:
    """The immediate one of each reachable node but the entry, by Cooper, Harvey and Kennedy."""
    order, sources = find_loops(graph).order, _reversed(graph)
    rank, above, changed = {node: k for k, node in enumerate(order)}, {0: 0}, True
    while changed:
        changed = False
        for node in order[1:]:
            best, *others = (source for source in sources[node] if source in above)
            for other in others:
                while best != other:
                    best, other = sorted((best, other), key=rank.__getitem__)
                    other = above[other]
            changed |= above.get(node) != best
            above[node] = best
    del above[0]
    return above


class Order:
    """Edges run forward, each loop's blocks are together, and its latch comes after them."""

    def __init__(self, module: Module) -> None:
        self.graph = block_graph(module.blocks)
        self.forest = forest = find_loops(self.graph)
        self._rank = {node: k for k, node in enumerate(forest.order)}
        self.position: dict[int, int] = {}
        self.latch: dict[int, int] = {}
        self.tangled: set[int] = set()
        """The blocks in a cycle with several entries, whose iterations are not defined."""
        members, entered = defaultdict[int, list[int]](list), set(forest.side_entries.values())
        for node in forest.order:
            members[forest.level(node)].append(node)
            if node in entered or forest.level(node) in self.tangled:
                self.tangled.add(node)
        work = [(node, False) for node in reversed(members[NO_LOOP])]
        while work:
            node, is_latch = work.pop()
            (self.latch if is_latch else self.position)[node] = len(self.position) + len(self.latch)
            if node in forest.parent and not is_latch:
                work += [(node, True), *((member, False) for member in reversed(members[node]))]

    def is_back_edge(self, source: int, target: int) -> bool:
        return self._rank[target] <= self._rank[source]

    def destination(self, source: int, target: int) -> int:
        return self.latch[target] if self.is_back_edge(source, target) else self.position[target]


class Origin(NamedTuple):
    """A block's instances are all of another's, or those of them that take the edge to it."""

    block: int
    is_split: bool


class Uniformity:
    def __init__(self, module: Module) -> None:
        self._module, self.order = module, Order(module)
        self._forest, graph = self.order.forest, self.order.graph
        self._ends = [k for k, b in enumerate(module.blocks) if isinstance(b.terminator, Return)]
        live = reaching(graph, self._ends) & set(self._forest.order)
        self._ways = [
            [way for way in dict.fromkeys(ways) if way in live] * (node in live)
            for node, ways in enumerate(graph)
        ]
        self.blocks = [k for k in self._forest.order if k in live and k not in self.order.tangled]
        """Those at which instances may meet."""

    @cached_property
    def whole(self) -> set[int]:
        """The blocks that a workgroup reaches all together or not at all.

        Everything starts as uniform. A fork that is not splits the blocks that it controls, and a
        split header its loop; what a split block assigns is not uniform.
        """
        blocks, forest, ways = self._module.blocks, self._forest, self._ways
        backwards = [[k + 1 for k in some] for some in (self._ends, *_reversed(ways))]
        after = {node - 1: post - 1 for node, post in _dominators(backwards).items()}
        uniform = {each.name for each in self._module.variables if each.length is None}
        split, settled, before = set(self.order.tangled), set[int](), None
        while before != (before := (len(split), len(uniform))):
            for node in forest.order:
                if forest.level(node) in split:
                    split.add(node)
                if node in settled or node not in after:
                    continue
                if node in split:
                    uniform -= {name for s in blocks[node].instructions for name in results(s)}
                    settled.add(node)
                elif self._decides_alike(node, uniform):
                    continue
                for way in ways[node] if len(ways[node]) > 1 else ():
                    while way != after[node]:
                        split.add(way)
                        way = after[way]
        return set(self.blocks) - split

    def unproven_convergence(self) -> str | None:
        """Says where the graph alone does not show that a meeting is defined, if anywhere."""
        for node in self._forest.order:
            block = self._module.blocks[node]
            ops = set(convergent_in(block))
            if ops and node in self.order.tangled:
                return f"instances meet in a cycle with several entries, at {block.label}"
            if Op.BARRIER in ops and node not in self.whole:
                return f"a workgroup may not reach the barrier together, at {block.label}"
        return None

    def _decides_alike(self, node: int, uniform: set[str]) -> bool:
        """Also takes from `uniform` what the block assigns another value for each instance."""
        block, here = self._module.blocks[node], set(uniform)
        same = {each.name for each in self._module.buffers if each.role is Role.UNIFORM}
        for step in block.instructions:
            if isinstance(step, Compute):
                is_alike = bool(step.operands) and step.op not in CONVERGENT
                inputs = step.operands
            else:
                is_alike = isinstance(step, Load) and step.source in same
                inputs = (step.index,) if isinstance(step, Load) else ()
            if is_alike and all(each in here for each in inputs if isinstance(each, str)):
                here.update(results(step))
            else:
                here.difference_update(results(step))
        uniform &= here
        return not isinstance(choice := operand_of(block.terminator), str) or choice in here

    @cached_property
    def origins(self) -> dict[int, tuple[Origin, ...]]:
        """For the blocks whose masks follow from those of `whole` ones by ballots at forks.

        A whole block has no origin, and a loop's header two: its first iteration's, and the rest's.
        """
        forest, above, sources = self._forest, _dominators(self._ways), _reversed(self._ways)
        found: dict[int, tuple[Origin, ...]] = dict.fromkeys(self.whole, ())
        for node in (k for k in self.blocks if k and k not in found):
            level, first = forest.level(node), above[node]
            latches = [each for each in sources[node] if self.order.is_back_edge(each, node)]
            if latches and [forest.innermost[each] for each in latches] != [node]:
                continue
            later = tuple(Origin(each, len(self._ways[each]) > 1) for each in latches)
            while first and forest.innermost[first] != level:
                first = above[first]
            if forest.innermost[first] != level:
                continue
            if self._all_arrive(first, node):
                found[node] = (Origin(first, False), *later)
            elif set(sources[node]) == {first, *latches}:
                found[node] = (Origin(first, True), *later)
        needs = [[each.block for each in found.get(k, ())] for k in range(len(self._ways))]
        unknown = reaching(needs, (k for k in range(len(needs)) if k not in found))
        return {node: origins for node, origins in found.items() if node not in unknown}

    def _all_arrive(self, start: int, goal: int) -> bool:
        order, seen, work = self.order, {start, goal}, [start]
        while work:
            ways = self._ways[node := work.pop()]
            if not ways or any(order.destination(node, to) > order.position[goal] for to in ways):
                return False
            work += set(ways) - seen
            seen.update(ways)
        return True
