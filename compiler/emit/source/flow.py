"""Turns a body into a reducible graph of statements, using the idioms that change the graph.

Straight lines of blocks are joined, and empty blocks are bypassed. An edge into the side of a loop
becomes a `goto`, or goes through a dispatcher. Two branches that share a target become one, on `&&`
or `||`. A loop's step or last test is taken out of its latch, so that to go there is a `continue`.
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
from .syntax import Apply, Assign, Body, Expression, Goto, Logic, Name, Return, names_in, negated
from .translation import Translator

_MOST_TESTS = 4
"""How many tests are joined into one condition. It only keeps a condition readable."""


@dataclass(slots=True)
class Node:
    """A run of statements, and where control goes next.

    A node with no targets ends in a return or a goto.
    """

    statements: Body
    targets: list[int] = field(default_factory=list)
    condition: Expression | None = None
    """The condition of a branch, or the selector of a switch."""
    case_values: tuple[int, ...] | None = None
    """For a switch, a value for each target but the first, which is the default."""
    unroll: int | None = None
    step: Assign | None = None
    """For the header of a `for` loop, the assignment that its back edge makes."""
    last_test: int | None = None
    """For the header of a `do ... while` loop, its only latch, which does nothing but test."""

    @property
    def is_branch(self) -> bool:
        return self.condition is not None and self.case_values is None


def with_single_entries(body: ir.Module) -> ir.Module:
    """Gives each cycle that has several entries a dispatcher as its only one."""
    draft = Draft(body)
    DispatchEntries(draft).run()
    return draft.module


class StatementGraph:
    """The graph of one body. Node 0 is its entry."""

    def __init__(self, body: ir.Module, translator: Translator, idioms: Container[Idiom]) -> None:
        self._translator, self._idioms = translator, idioms
        blocks = _join_straight_lines(body.blocks)
        graph = block_graph(blocks)
        liveness = Liveness(blocks, graph)
        unwritten = _read_before_written(body, blocks[0], liveness)
        self.unwritten = {translator.identifiers[name] for name in unwritten}
        """The variables and arrays that may be read before they are written."""
        self.nodes = [self._node(b, graph[k], liveness.after(k)) for k, b in enumerate(blocks)]
        convergent = [at for at, block in enumerate(blocks) if any(convergent_in(block))]
        self.before_convergent = reaching(graph, convergent) if convergent else set()
        """The nodes from which a convergent operation can be reached."""
        self.goto_targets: set[int] = set()
        if Idiom.EARLY_RETURN not in idioms:
            self._share_one_return()
        self._cut_side_entries()
        self._bypass_empty_nodes()
        if Idiom.LOGIC in idioms:
            self._join_tests()
        self._shape_loops()
        self._bypass_empty_nodes()

    def loops(self) -> LoopForest:
        return find_loops([node.targets for node in self.nodes])

    def _node(self, block: ir.Block, targets: list[int], live: Container[str]) -> Node:
        end = block.terminator
        operands = () if isinstance(end, ir.Suspend) else ir.reads(end)
        statements, values = self._translator.statements(block.instructions, operands, live)
        if not targets:
            return Node(statements + self._translator.returning(values))
        cases = tuple(value for value, _ in end.cases) if isinstance(end, ir.Switch) else None
        return Node(statements, targets, values[0] if values else None, cases, block.unroll)

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _share_one_return(self) -> None:
        """Makes every return a jump to one new node that returns."""
        ends, results = [node for node in self.nodes if not node.targets], self._translator.results
        if len(ends) < 2:
            return
        result = self._translator.fresh("result", results[0]) if results else None
        shared = self._add(Node([Return(result)]))
        for node in ends:
            last = node.statements.pop()
            node.targets = [shared]
            if isinstance(last, Return) and last.value is not None:
                node.statements.append(Assign(result, last.value))

    def _cut_side_entries(self) -> None:
        """Replaces each edge into the side of a loop with a `goto`.

        No such edge is in the depth-first tree, so every node stays reachable without them.
        """
        for source, target in self.loops().side_entries:
            node, goto = self.nodes[source], self._add(Node([Goto(target)]))
            node.targets = [goto if to == target else to for to in node.targets]
            self.goto_targets.add(target)

    def _bypass_empty_nodes(self) -> None:
        """Leads edges past each node that only jumps, unless it heads a loop or has a label."""
        forest, forwarded = self.loops(), dict[int, int]()
        for at in reversed(forest.order):
            node = self.nodes[at]
            node.targets = [forwarded.get(to, to) for to in node.targets]
            is_kept = node.statements or at in forest.parent or at in self.goto_targets
            if not is_kept and node.condition is None:
                forwarded[at] = node.targets[0]

    def _join_tests(self) -> None:
        """Merges a branch into the branch before it, wherever the two share a target.

        `if (a) { if (b) goto X; } goto Y;` becomes `if (a && b) goto X; goto Y;`.
        """
        nodes, order = self.nodes, self.loops().order
        edges = (to for at in order for to in nodes[at].targets)
        in_degree = Counter([0, *self.goto_targets, *edges])
        tests = dict.fromkeys(order, 1)

        def absorb(at: int, slot: int, symbol: str) -> bool:
            """Merges the branch that is target `slot` of this one, and says whether it could."""
            first, other_slot = nodes[at], 1 - slot
            inner, shared = first.targets[slot], first.targets[other_slot]
            second = nodes[inner]
            only_tests = second.is_branch and not second.statements and in_degree[inner] == 1
            if not only_tests or second.targets.count(shared) != 1:
                return False
            if tests[at] + tests[inner] > _MOST_TESTS:
                return False
            assert first.condition is not None and second.condition is not None
            if second.targets[other_slot] == shared:
                right, first.targets[slot] = second.condition, second.targets[slot]
            else:
                right, first.targets[slot] = negated(second.condition), second.targets[other_slot]
            first.condition = Logic(symbol, (first.condition, right))
            tests[at] += tests[inner]
            in_degree[shared] -= 1
            return True

        for at in reversed(order):
            while nodes[at].is_branch and (absorb(at, 0, "&&") or absorb(at, 1, "||")):
                pass

    def _shape_loops(self) -> None:
        """Finds the loops that fit `for` or `do ... while`. Both need a single latch."""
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
            if tests_first and Idiom.FOR in idioms and latch.condition is None:
                header.step = _take_step(latch.statements, header.condition)
            is_while = tests_first and Idiom.WHILE in idioms
            if latch.is_branch and Idiom.DO_WHILE in idioms and not is_while:
                header.last_test = self._add(Node([], latch.targets, latch.condition))
                latch.targets, latch.condition = [header.last_test], None


def _take_step(statements: Body, condition: Expression | None) -> Assign | None:
    """Removes and returns a latch's last statement, if it updates a variable of the condition."""
    match statements[-1:]:
        case [Assign(Name(text), Apply()) as step] if text in names_in(condition):
            statements.pop()
            return step
    return None


def _join_straight_lines(blocks: Sequence[ir.Block]) -> list[ir.Block]:
    """Returns the reachable blocks, each joined with the blocks that only it jumps to."""
    graph = block_graph(blocks)
    order = find_loops(graph).order
    in_degree = Counter([0, *(to for at in order for to in graph[at])])
    joined, absorbed = [], set[int]()
    for first in order:
        if first in absorbed:
            continue
        last, code = first, list(blocks[first].instructions)
        while graph[last] and in_degree[graph[last][0]] == 1 and not _decides(blocks[last]):
            last = graph[last][0]
            absorbed.add(last)
            code += blocks[last].instructions
        end = blocks[last].terminator
        joined.append(replace(blocks[first], instructions=tuple(code), terminator=end))
    return joined


def _decides(block: ir.Block) -> bool:
    return isinstance(block.terminator, ir.Branch | ir.Switch)


def _read_before_written(body: ir.Module, entry: ir.Block, liveness: Liveness) -> list[str]:
    """Returns the variables and arrays that may be read before they are written.

    An array counts unless the entry block fills it before anything reads it.
    """
    unfilled = {each.name: set(range(each.length)) for each in body.variables if each.length}
    read_early = set()
    for step in entry.instructions:
        if isinstance(step, ir.Store) and isinstance(step.index, ir.Const):
            unfilled.get(step.target, set()).discard(step.index.value)
        elif isinstance(step, ir.Load) and unfilled.get(step.source):
            read_early.add(step.source)
    live = liveness.before(0)
    names = (variable.name for variable in body.variables)
    return [name for name in names if name in live or name in read_early or unfilled.get(name)]
