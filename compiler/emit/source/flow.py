"""A body as a reducible graph of statements, with the idioms that change the graph itself.

Straight lines are joined, and empty blocks bypassed. An edge into the side of a loop becomes a
`goto` or goes through a dispatcher. Branches that share a way become one `&&` or `||`. A loop
gives up its step or its last test, so that going there is a `continue`.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from ... import ir
from ...analysis.convergence import reaching
from ...analysis.edges import block_graph
from ...analysis.liveness import Liveness
from ...analysis.loops import LoopForest, find_loops
from ...ir.groups import convergent_in
from ...recipe import Idiom
from ...structure.draft import Draft
from ...structure.irreducible import DispatchEntries
from .scope import Scope
from .syntax import Apply, Assign, Body, Expression, Goto, Logic, Name, Return, mentions, negated

_MOST_TESTS = 4  # in one condition


@dataclass(slots=True)
class Node:
    """With no targets, its last statement is a return or a goto."""

    statements: Body
    targets: list[int] = field(default_factory=list)
    choice: Expression | None = None
    """The condition or the selector."""
    values: tuple[int, ...] | None = None
    """Of a switch: one for each target but the first, which is the default."""
    unroll: int | None = None
    step: Assign | None = None
    """Of a loop's header: what every back edge does on its way."""
    last_test: int | None = None
    """Of a loop's header: its only latch, which does nothing but test."""

    @property
    def is_branch(self) -> bool:
        return self.choice is not None and self.values is None


def with_single_entries(body: ir.Module) -> ir.Module:
    draft = Draft(body)
    DispatchEntries(draft).run()
    return draft.module


class Flow:
    def __init__(self, body: ir.Module, scope: Scope, idioms: Container[Idiom]) -> None:
        self._scope, self._idioms = scope, idioms
        blocks = _joined(body.blocks)
        graph = block_graph(blocks)
        liveness = Liveness(blocks, graph)
        self.unwritten = {scope.names[name] for name in _unwritten(body, blocks[0], liveness)}
        """What may be read before it is written."""
        self.nodes = [self._node(b, graph[k], liveness.after(k)) for k, b in enumerate(blocks)]
        meeting = [at for at, block in enumerate(blocks) if any(convergent_in(block))]
        self.before_meetings = reaching(graph, meeting) if meeting else set()
        """The nodes from which instances may go on to meet."""
        self.entered: set[int] = set()
        """The nodes that a goto names."""
        if Idiom.EARLY_RETURN not in idioms:
            self._share_return()
        self._cut_side_entries()
        self._bypass()
        if Idiom.LOGIC in idioms:
            self._join_tests()
        self._shape_loops()
        self._bypass()

    def loops(self) -> LoopForest:
        return find_loops([node.targets for node in self.nodes])

    def _node(self, block: ir.Block, targets: list[int], live: Container[str]) -> Node:
        end = block.terminator
        last = () if isinstance(end, ir.Suspend) else ir.reads(end)
        statements, values = self._scope.statements(block.instructions, last, live)
        if not targets:
            return Node(statements + self._scope.returning(values))
        cases = tuple(value for value, _ in end.cases) if isinstance(end, ir.Switch) else None
        return Node(statements, targets, values[0] if values else None, cases, block.unroll)

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _share_return(self) -> None:
        ends, results = [node for node in self.nodes if not node.targets], self._scope.results
        if len(ends) < 2:
            return
        result = self._scope.fresh("result", results[0]) if results else None
        shared = self._add(Node([Return(result)]))
        for node in ends:
            last, node.targets = node.statements.pop(), [shared]
            if isinstance(last, Return) and last.value is not None:
                node.statements.append(Assign(result, last.value))

    def _cut_side_entries(self) -> None:
        """They are no edges of the depth-first tree, so every node stays reachable."""
        for source, target in self.loops().side_entries:
            node, goto = self.nodes[source], self._add(Node([Goto(target)]))
            node.targets = [goto if to == target else to for to in node.targets]
            self.entered.add(target)

    def _bypass(self) -> None:
        forest, onward = self.loops(), dict[int, int]()
        for at in reversed(forest.order):
            node = self.nodes[at]
            node.targets = [onward.get(to, to) for to in node.targets]
            is_kept = node.statements or at in forest.parent or at in self.entered
            if not is_kept and node.choice is None:
                onward[at] = node.targets[0]

    def _join_tests(self) -> None:
        nodes, order = self.nodes, self.loops().order
        ways_in = Counter([0, *self.entered, *(to for at in order for to in nodes[at].targets)])
        tests = dict.fromkeys(order, 1)

        def absorb(at: int, slot: int) -> bool:
            """The test in this slot, if one of its ways is the other slot's."""
            first, inner, shared = nodes[at], nodes[at].targets[slot], nodes[at].targets[1 - slot]
            second = nodes[inner]
            fits = second.is_branch and not second.statements and ways_in[inner] == 1
            if not fits or second.targets.count(shared) != 1:
                return False
            if tests[at] + tests[inner] > _MOST_TESTS:
                return False
            assert first.choice is not None and second.choice is not None
            is_aligned = second.targets[1 - slot] == shared
            right = second.choice if is_aligned else negated(second.choice)
            first.choice = Logic("||" if slot else "&&", (first.choice, right))
            first.targets[slot] = second.targets[slot if is_aligned else 1 - slot]
            tests[at] += tests[inner]
            ways_in[shared] -= 1
            return True

        for at in reversed(order):
            while nodes[at].is_branch and (absorb(at, 0) or absorb(at, 1)):
                pass

    def _shape_loops(self) -> None:
        nodes, forest, idioms = self.nodes, self.loops(), self._idioms
        rank = {at: k for k, at in enumerate(forest.order)}
        latches: dict[int, list[int]] = defaultdict(list)
        for at in forest.order:
            for to in nodes[at].targets:
                if rank[to] <= rank[at]:
                    latches[to].append(at)
        for loop, (at, *others) in latches.items():
            if others or forest.innermost[at] != loop:
                continue
            header, latch = nodes[loop], nodes[at]
            leaves = any(loop not in (to, forest.level(to)) for to in header.targets)
            tests_first = header.is_branch and not header.statements and leaves
            if tests_first and Idiom.FOR in idioms and latch.choice is None:
                header.step = _take_step(latch.statements, header.choice)
            is_while = tests_first and Idiom.WHILE in idioms
            if latch.is_branch and Idiom.DO_WHILE in idioms and not is_while:
                header.last_test = self._add(Node([], latch.targets, latch.choice))
                latch.targets, latch.choice = [header.last_test], None


def _take_step(statements: Body, condition: Expression | None) -> Assign | None:
    match statements[-1:]:
        case [Assign(Name(text), Apply()) as step] if text in mentions(condition):
            statements.pop()
            return step
    return None


def _joined(blocks: Sequence[ir.Block]) -> list[ir.Block]:
    """The reachable blocks, each with those that only it leads to."""
    graph = block_graph(blocks)
    order = find_loops(graph).order
    ways_in = Counter([0, *(to for at in order for to in graph[at])])
    joined, taken = [], set[int]()
    for first in order:
        if first in taken:
            continue
        last, code = first, list(blocks[first].instructions)
        while ways_in[to := graph[last][0] if graph[last] else -1] == 1 and _jumps(blocks[last]):
            taken.add(last := to)
            code += blocks[last].instructions
        end = blocks[last].terminator
        joined.append(replace(blocks[first], instructions=tuple(code), terminator=end))
    return joined


def _jumps(block: ir.Block) -> bool:
    return not isinstance(block.terminator, ir.Branch | ir.Switch)


def _unwritten(body: ir.Module, entry: ir.Block, liveness: Liveness) -> list[str]:
    """An array counts unless the entry fills it before anything reads it."""
    missing = {each.name: set(range(each.length)) for each in body.variables if each.length}
    for step in entry.instructions:
        if isinstance(step, ir.Store) and isinstance(step.index, ir.Const):
            missing.get(step.target, set()).discard(step.index.value)
        elif isinstance(step, ir.Load) and missing.get(step.source):
            missing[step.source].add(-1)
    live = liveness.before(0)
    return [each.name for each in body.variables if each.name in live or missing.get(each.name)]
