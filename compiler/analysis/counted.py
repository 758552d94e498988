"""Finds the counted loops: those that provably end after a few iterations, whatever else they do.

A device gives every other loop an exit for when fuel runs out. A counted loop gets none, so that
the compiler under test can still work out its trip count.

A counted loop has one entry. Every cycle through its header passes a test `i < n` that leaves it,
and its one write to `i`, which adds 1. The bound `n` is a small literal, or a variable that is only
ever given a small literal or a value masked by one.
"""

from collections import defaultdict

from ...base.graph import distances
from ...base.loop_forest import NO_LOOP, LoopForest, NumberedGraph
from ..ir import Block, Branch, Compute, Const, Instruction, Module, Op, Operand, results

MOST_TRIPS = 256
"""The most iterations that a nest of counted loops may make in all. They burn no fuel, so they must
be few beside the 4,095 that the most limited device allows."""
_LARGEST_BOUND = 64
"""The most iterations of one counted loop. Generated ones make at most 7, so this is ample."""
_MOST_BLOCKS = 200
"""Larger loops are not looked at, since each test in a loop costs a walk over its blocks."""
_TESTS = (Op.LT, Op.SLT, Op.LE, Op.SLE)


def counted_loops(body: Module, graph: NumberedGraph, forest: LoopForest) -> set[int]:
    """Returns the headers of the counted loops."""
    return _TripCounter(body, graph, forest).run() if forest.parent else set()


class _TripCounter:
    def __init__(self, body: Module, graph: NumberedGraph, forest: LoopForest) -> None:
        self.blocks, self.graph, self.forest = body.blocks, dict(enumerate(graph)), forest
        self.writes: dict[Operand, list[tuple[int, Instruction]]] = defaultdict(list)
        """For each variable, the instructions that assign it, each with its block."""
        for at, block in enumerate(body.blocks):
            for step in block.instructions:
                for name in results(step):
                    self.writes[name].append((at, step))

    def run(self) -> set[int]:
        forest, found = self.forest, set[int]()
        members: dict[int, set[int]] = defaultdict(set)
        for node in forest.order:
            members[forest.innermost[node]].add(node)
        trips: dict[int, int] = defaultdict(lambda: 1)  # of the counted nests inside each loop
        side_entries = {target for _, target in forest.side_entries}
        too_large = set[int]()
        for loop, outer in forest.parent.items():
            if loop in too_large or len(members[loop]) > _MOST_BLOCKS:
                too_large.add(outer)
                continue
            bound = None if members[loop] & side_entries else self._bound(loop, members[loop])
            if bound is not None and (bound + 1) * trips[loop] <= MOST_TRIPS:
                found.add(loop)
                trips[loop] *= bound + 1
            if outer != NO_LOOP:
                members[outer] |= members[loop]
                trips[outer] = max(trips[outer], trips[loop])
        return found

    def _bound(self, loop: int, members: set[int]) -> int | None:
        """Returns the most iterations that the loop can make, or None if it is not counted."""
        for at in members:
            test = _test(self.blocks[at])
            if test is None or self.forest.innermost[at] != loop:
                continue
            then, otherwise = self.graph[at]
            if test.op in (Op.LT, Op.SLT):  # `i < n` must leave when it is false
                (counter, limit), exit_ = test.operands, otherwise
            else:  # `n <= i` must leave when it is true
                (limit, counter), exit_ = test.operands, then
            inside = [(node, step) for node, step in self.writes[counter] if node in members]
            if exit_ in members or len(inside) != 1:
                continue
            stepping_block, increment = inside[0]
            if not _is_increment(increment, counter):
                continue
            bound = self._largest(limit, loop)
            if bound is None:
                continue
            # A signed counter that started far below zero would take long.
            if test.op.signed and self._largest(counter, loop, ignored=increment) is None:
                continue
            if self.forest.innermost[stepping_block] == loop and all(
                self._is_on_every_cycle(node, loop, members) for node in {at, stepping_block}
            ):
                return bound
        return None

    def _largest(
        self, operand: Operand, loop: int, ignored: Instruction | None = None
    ) -> int | None:
        """Returns the greatest value that an operand can have at the loop's header, or None unless
        that is known to be small. The assignment `ignored` does not count."""
        limits: list[Operand] = [operand]
        if isinstance(operand, str):
            writes = [(at, step) for at, step in self.writes[operand] if step is not ignored]
            # One of them must come first on every path, or a parameter's own value would count.
            sources = {at for at, _ in writes if at != loop}
            if not sources or not self._all_paths_pass(sources, loop):
                return None
            limits = []
            for _, step in writes:
                if not isinstance(step, Compute) or step.op not in (Op.COPY, Op.AND):
                    return None
                limits.append(step.operands[-1])
        values = [limit.value for limit in limits if isinstance(limit, Const)]
        if len(values) < len(limits) or max(values) > _LARGEST_BOUND:
            return None
        return max(values)

    def _all_paths_pass(self, blocks: set[int], loop: int) -> bool:
        """Returns whether every path from the entry to the loop's header passes one of `blocks`."""
        return loop not in distances(self.graph | dict.fromkeys(blocks, ()), [0])

    def _is_on_every_cycle(self, node: int, loop: int, members: set[int]) -> bool:
        """Returns whether every cycle through the loop's header passes the node."""
        if node == loop:
            return True
        others = members - {node}
        inside = {at: [to for to in self.graph[at] if to in others] for at in others}
        return loop not in distances(inside, inside[loop])


def _test(block: Block) -> Compute | None:
    """Returns the `i < n` or `n <= i` that the block branches on, if it does."""
    end = block.terminator
    if not isinstance(end, Branch):
        return None
    last = next((s for s in reversed(block.instructions) if end.condition in results(s)), None)
    return last if isinstance(last, Compute) and last.op in _TESTS else None


def _is_increment(step: Instruction, counter: Operand) -> bool:
    if not isinstance(step, Compute) or step.op is not Op.ADD:
        return False
    left, right = step.operands
    return left == counter and isinstance(right, Const) and right.value == 1
