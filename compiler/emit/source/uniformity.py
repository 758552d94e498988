"""WGSL's uniformity analysis, which rejects a barrier unless the text proves it uniform.

A value is *divergent* if it may differ between the threads of a workgroup. Control flow is
divergent where only some of those threads may be running.

The analysis is stricter than what the graph shows: one `return` under a divergent condition counts
against all that follows, though no run may take it. It follows the rules for statements under
"Uniformity" in the WGSL specification, and errs towards refusing: no call's result is uniform. It
is a forward data-flow analysis over the statements. Each sweep is linear, and sweeps are repeated
until the state at the head of every loop is stable.
"""

from dataclasses import replace
from typing import NamedTuple, TypeAlias

from ... import ir
from ...analysis.convergence import reaching
from ...analysis.edges import block_graph
from ...analysis.recursion import Call, evaluate
from ...errors import Unwritable
from ...ir.groups import CONVERGENT
from .behaviours import Behaviour, simple_behaviour
from .syntax import (
    BREAK,
    Apply,
    Assign,
    Body,
    Element,
    Expression,
    If,
    Invoke,
    Label,
    Logic,
    Loop,
    Routine,
    Statement,
    Switch,
    names_in,
    written_by,
)


class NonUniform(Unwritable):
    """The text does not bring a workgroup to a barrier in uniform control flow."""

    def __str__(self) -> str:
        return f"the language does not define a barrier here: {self.args[0]}"


Divergent: TypeAlias = frozenset[str]
"""The names of the variables, arrays and buffers whose values are divergent."""

Exits: TypeAlias = dict[Behaviour, Divergent]
"""Each way in which a statement may end, with the values that are then divergent."""


class After(NamedTuple):
    """What the analysis knows once a statement has run."""

    exits: Exits
    has_diverged: bool
    """Whether control flow is divergent."""


def without_dead_ends(module: ir.Module) -> ir.Module:
    """Redirects each edge into a part of the graph from which no return can be reached.

    No defined run takes such an edge, since WGSL gives an endless loop no meaning. The analysis
    would still count it as a divergent exit.
    """
    blocks, graph = list(module.blocks), block_graph(module.blocks)
    returning = (k for k, block in enumerate(blocks) if isinstance(block.terminator, ir.Return))
    live = reaching(graph, returning)
    for k in live:
        if not graph[k]:
            continue
        targets = [to for to in dict.fromkeys(graph[k]) if to in live]
        labels = [blocks[to if to in live else targets[0]].label for to in graph[k]]
        if len(targets) > 1:
            end = ir.with_successors(blocks[k].terminator, labels)
        else:
            end = ir.Jump(labels[0])
        blocks[k] = replace(blocks[k], terminator=end)
    return replace(module, blocks=tuple(blocks))


def require_uniform_barriers(kernel: Routine, inputs: Divergent) -> None:
    """Raises `NonUniform` unless WGSL's rules prove that every barrier is uniform."""
    UniformitySweep(kernel, inputs).run()


class UniformitySweep:
    """Follows divergence through a kernel's statements.

    Each method takes the state before a statement: the values that are `divergent`, and whether
    control flow `has_diverged`.
    """

    def __init__(self, kernel: Routine, inputs: Divergent) -> None:
        """`inputs` are the divergent names that come from outside the kernel."""
        self.kernel = kernel
        shared = {variable.name for variable, _ in kernel.variables if variable.is_shared}
        self.divergent_at_entry = inputs | shared
        self._back_edges: dict[Loop, tuple[Divergent, bool]] = {}
        """The state that each loop's back edge brings to its head."""

    def run(self) -> None:
        """Sweeps the kernel until no back edge brings anything new."""
        before = None
        while before != self._back_edges:
            before = dict(self._back_edges)
            evaluate(self.body(self.kernel.body, self.divergent_at_entry, False))

    def body(self, body: Body, divergent: Divergent, has_diverged: bool) -> Call[After]:
        exits = {Behaviour.NEXT: divergent}
        for statement in body:
            if Behaviour.NEXT in exits or isinstance(statement, Label):
                before = exits.pop(Behaviour.NEXT, divergent)
                more, has_diverged = yield self.statement(statement, before, has_diverged)
                exits = _merged(exits, more)
        return After(exits, has_diverged)

    def statement(
        self, statement: Statement, divergent: Divergent, has_diverged: bool
    ) -> Call[After]:
        match statement:
            case Assign(None, Apply(ir.Op.BARRIER)) if has_diverged:
                raise NonUniform("WGSL's rules cannot prove that it is uniform")
            case Assign(target, value):
                written = storage_written_by(statement)
                # To write one element leaves the others as divergent as they were.
                read = (value, target) if isinstance(target, Element) else (value,)
                if has_diverged or is_divergent(divergent, *read):
                    divergent = divergent | written
                else:
                    divergent = divergent - written
            case If(condition, then, otherwise):
                return (yield self._branch(condition, [then, otherwise], divergent, has_diverged))
            case Switch(selector, cases):
                arms = [case.body for case in cases]
                if not any(case.is_default for case in cases):
                    arms.append([])
                inside = yield self._branch(selector, arms, divergent, has_diverged)
                return _after_breakable(inside, has_diverged)
            case Loop():
                return (yield self._loop(statement, divergent, has_diverged))
        return After({simple_behaviour(statement): divergent}, has_diverged)

    def _branch(
        self, condition: Expression, arms: list[Body], divergent: Divergent, has_diverged: bool
    ) -> Call[After]:
        """Follows the arms of an `if` or a switch."""
        diverges = has_diverged or is_divergent(divergent, condition)
        exits: Exits = {}
        ends_diverged = False
        for arm in arms:
            after = yield self.body(arm, divergent, diverges)
            exits = _merged(exits, after.exits)
            ends_diverged = ends_diverged or after.has_diverged
        return _reconverged(After(exits, ends_diverged), has_diverged)

    def _loop(self, loop: Loop, divergent: Divergent, has_diverged: bool) -> Call[After]:
        """Follows one iteration, as WGSL's `loop { ... continuing { ... } }` would have it."""
        if loop.start:
            after_start = yield self.statement(loop.start, divergent, has_diverged)
            divergent = after_start.exits[Behaviour.NEXT]
        test: Body = [If(loop.condition, [], [BREAK])] if loop.condition else []
        if loop.tests_last:
            body, continuing = loop.body, test
        else:
            body, continuing = [*test, *loop.body], [loop.step] if loop.step else []
        carried, had_diverged = self._back_edges.get(loop, (frozenset(), False))
        exits, ends_diverged = yield self.body(
            body, divergent | carried, has_diverged or had_diverged
        )
        carried = carried.union(exits.pop(Behaviour.NEXT, ()), exits.pop(Behaviour.CONTINUE, ()))
        last_exits, ends_diverged = yield self.body(continuing, carried, ends_diverged)
        self._back_edges[loop] = last_exits.pop(Behaviour.NEXT), ends_diverged
        return _after_breakable(After(_merged(exits, last_exits), ends_diverged), has_diverged)


def _after_breakable(inside: After, had_diverged: bool) -> After:
    """Returns the state after a loop or a switch, whose `break` leads to the next statement."""
    exits = inside.exits
    if Behaviour.BREAK in exits:
        exits = _merged({Behaviour.NEXT: exits.pop(Behaviour.BREAK)}, exits)
    return _reconverged(After(exits, inside.has_diverged), had_diverged)


def _reconverged(after: After, had_diverged: bool) -> After:
    """Applies the rule that threads reconverge after a construct whose only exit is its end."""
    if set(after.exits) == {Behaviour.NEXT}:
        return After(after.exits, had_diverged)
    return after


def _merged(some: Exits, more: Exits) -> Exits:
    return some | {end: divergent.union(some.get(end, ())) for end, divergent in more.items()}


def storage_written_by(statement: Statement) -> set[str]:
    """Returns the names of the variables, arrays and buffers that the statement itself changes."""
    return {
        target.array if isinstance(target, Element) else target.text
        for target in written_by(statement)
    }


def is_divergent(divergent: Divergent, *values: Expression) -> bool:
    """Whether any of the values may differ between threads, given the storage that may."""
    work = list(values)
    while work:
        value = work.pop()
        if isinstance(value, Invoke):
            return True
        if isinstance(value, Apply) and value.op in CONVERGENT:  # each subgroup has its own result
            return True
        if isinstance(value, Apply | Logic):
            work += value.operands
        elif isinstance(value, Element):
            work.append(value.index)
    return not divergent.isdisjoint(names_in(*values))
