"""The loops that provably end after a few iterations, whatever else they do.

Such a loop has one entry. Every cycle through its header passes a test `i < n` that leaves it, and
its one write to `i`, which adds 1. The bound is a small literal, or a variable that is only ever
given a masked value. Only small loops are looked at, so the cost is linear.
"""

from collections import defaultdict

from ..ir import Block, Branch, Compute, Const, Instruction, Module, Op, Operand, results
from .loops import NO_LOOP, Graph, LoopForest

MOST_TRIPS = 256
"""The most iterations that a nest of counted loops may make in all."""
_LARGEST_BOUND = 64
_MOST_BLOCKS = 200
_TESTS = (Op.LT, Op.SLT, Op.LE, Op.SLE)


def counted_loops(body: Module, graph: Graph, forest: LoopForest) -> set[int]:
    """The headers of the counted loops."""
    return _Search(body, graph, forest).run() if forest.parent else set()


class _Search:
    def __init__(self, body: Module, graph: Graph, forest: LoopForest) -> None:
        self.blocks, self.graph, self.forest = body.blocks, graph, forest
        self.writes: dict[Operand, list[tuple[int, Instruction]]] = defaultdict(list)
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
        entered_aside = {target for _, target in forest.side_entries}
        too_large = set[int]()
        for loop, outer in forest.parent.items():
            if loop in too_large or len(members[loop]) > _MOST_BLOCKS:
                too_large.add(outer)
                continue
            bound = None if members[loop] & entered_aside else self._bound(loop, members[loop])
            if bound is not None and (bound + 1) * trips[loop] <= MOST_TRIPS:
                found.add(loop)
                trips[loop] *= bound + 1
            if outer != NO_LOOP:
                members[outer] |= members[loop]
                trips[outer] = max(trips[outer], trips[loop])
        return found

    def _bound(self, loop: int, members: set[int]) -> int | None:
        """The most iterations that the loop can make, if it is a counted one."""
        for at in members:
            test = _test(self.blocks[at])
            if test is None or self.forest.innermost[at] != loop:
                continue
            leaves = int(test.op in (Op.LT, Op.SLT))
            counter, limit = test.operands if leaves else test.operands[::-1]
            if self.graph[at][leaves] in members or (bound := self._largest(limit, loop)) is None:
                continue
            inside = [(node, step) for node, step in self.writes[counter] if node in members]
            if len(inside) != 1 or not _is_increment(inside[0][1], counter):
                continue
            # Signed, a counter that started far below zero would take long.
            if test.op.signed and self._largest(counter, loop, but=inside[0][1]) is None:
                continue
            stepped = inside[0][0]
            if self.forest.innermost[stepped] == loop and all(
                self._cuts(node, loop, members) for node in {at, stepped}
            ):
                return bound
        return None

    def _largest(self, operand: Operand, loop: int, but: Instruction | None = None) -> int | None:
        """The greatest value that an operand can have at the loop's header, if that is small."""
        values: list[Operand] = [operand]
        if isinstance(operand, str):
            writes = [(at, step) for at, step in self.writes[operand] if step is not but]
            # One of them must come first on every path, or a parameter's own value would count.
            sources = {at for at, _ in writes if at != loop}
            if not sources or not self._all_paths_pass(sources, loop):
                return None
            values = [
                step.operands[-1]
                if isinstance(step, Compute) and step.op in (Op.COPY, Op.AND)
                else operand
                for _, step in writes
            ]
        bounds = [value.value if isinstance(value, Const) else 1 << 64 for value in values]
        return max(bounds) if max(bounds) <= _LARGEST_BOUND else None

    def _all_paths_pass(self, sources: set[int], loop: int) -> bool:
        """Whether every path from the entry to the loop's header passes one of these blocks."""
        seen, work = set(sources), [0]
        while work:
            if (node := work.pop()) not in seen:
                seen.add(node)
                work += self.graph[node]
        return loop not in seen

    def _cuts(self, node: int, loop: int, members: set[int]) -> bool:
        """Whether every cycle through the header passes the node."""
        seen, work = {node}, [] if node == loop else list(self.graph[loop])
        while work:
            if (at := work.pop()) == loop:
                return False
            if at in members and at not in seen:
                seen.add(at)
                work += self.graph[at]
        return True


def _test(block: Block) -> Compute | None:
    """The `i < n` or `n <= i` that the block branches on."""
    if not isinstance(end := block.terminator, Branch):
        return None
    last = next((s for s in reversed(block.instructions) if end.condition in results(s)), None)
    return last if isinstance(last, Compute) and last.op in _TESTS else None


def _is_increment(step: Instruction, counter: Operand) -> bool:
    if not isinstance(step, Compute) or step.op is not Op.ADD:
        return False
    left, right = step.operands
    return left == counter and isinstance(right, Const) and right.value == 1
