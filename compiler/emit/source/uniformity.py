"""WGSL's uniformity analysis, which rejects a barrier unless the text proves it uniform.

That is stricter than what the graph shows: one `return` under a divergent condition counts against
all that follows, though no run may take it. This follows the specification's rules for statements,
and errs towards refusing: no call's result is uniform. Each sweep is linear.
"""

from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from ... import ir
from ...analysis.convergence import reaching
from ...analysis.edges import block_graph
from ...analysis.recursion import Call, evaluate
from ...errors import Unwritable
from ...ir.groups import CONVERGENT
from .syntax import (
    BREAK,
    CONTINUE,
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
    Return,
    Routine,
    Statement,
    Switch,
    mentions,
    written_by,
)


class NonUniform(Unwritable):
    """The text does not bring a workgroup to a barrier in uniform control flow."""

    def __str__(self) -> str:
        return f"the language does not define a barrier here: {self.args[0]}"


class Way(Enum):
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


JUMPS: dict[Statement, Way] = {BREAK: Way.BREAK, CONTINUE: Way.CONTINUE}

Storage: TypeAlias = frozenset[str]
"""Of the storage whose values may differ between instances."""


class After(NamedTuple):
    ways: dict[Way, Storage]
    """How a statement may end."""
    is_split: bool
    """Whether control is no longer uniform."""


def without_dead_ends(module: ir.Module) -> ir.Module:
    """No fork leads where there is no return. WGSL gives an endless loop no meaning either."""
    blocks, graph = list(module.blocks), block_graph(module.blocks)
    live = reaching(graph, (k for k, b in enumerate(blocks) if isinstance(b.terminator, ir.Return)))
    for k in (k for k in live if graph[k]):
        ways = [way for way in dict.fromkeys(graph[k]) if way in live]
        labels = [blocks[way if way in live else ways[0]].label for way in graph[k]]
        end = ir.with_successors(blocks[k].terminator, labels) if ways[1:] else ir.Jump(labels[0])
        blocks[k] = replace(blocks[k], terminator=end)
    return replace(module, blocks=tuple(blocks))


def require_uniform_barriers(kernel: Routine, divergent: Storage) -> None:
    """Raises `NonUniform` unless WGSL's rules prove that every barrier is uniform."""
    Sweep(kernel, divergent).run()


class Sweep:
    def __init__(self, kernel: Routine, divergent: Storage) -> None:
        """`divergent` has the names from outside the kernel whose values differ by instance."""
        self.kernel = kernel
        self.divergent = divergent | {each.name for each, _ in kernel.variables if each.is_shared}
        self.heads: dict[Loop, tuple[Storage, bool]] = {}
        """What comes round each loop."""

    def run(self) -> None:
        """Sweeps the kernel until nothing new comes round any loop."""
        before = None
        while before != self.heads:
            before = dict(self.heads)
            evaluate(self.body(self.kernel.body, self.divergent, False))

    def body(self, body: Body, names: Storage, is_split: bool) -> Call[After]:
        ways = {Way.NEXT: names}
        for statement in body:
            if Way.NEXT in ways or isinstance(statement, Label):
                own, is_split = yield self.statement(statement, ways.pop(Way.NEXT, names), is_split)
                ways = _joined(ways, own)
        return After(ways, is_split)

    def statement(self, each: Statement, names: Storage, is_split: bool) -> Call[After]:
        match each:
            case Assign(None, Apply(ir.Op.BARRIER)) if is_split:
                raise NonUniform("WGSL's rules cannot prove that it is uniform")
            case Assign(target, value):
                written = set[str]().union(*map(storage_of, written_by(each)))
                read = (value, target) if isinstance(target, Element) else (value,)
                is_divergent = is_split or differs(names, *read)
                names = names | written if is_divergent else names - written
            case If(choice, then, otherwise):
                return (yield self._fork(choice, [then, otherwise], names, is_split))
            case Switch(choice, cases):
                arms = [case.body for case in cases] + [[]] * (not any(c.is_default for c in cases))
                ways, after = yield self._fork(choice, arms, names, is_split)
                return _left(ways, is_split, after)
            case Loop():
                return (yield self._loop(each, names, is_split))
            case Return():
                return After({Way.RETURN: names}, is_split)
        return After({JUMPS.get(each, Way.NEXT): names}, is_split)

    def _fork(
        self, choice: Expression, arms: list[Body], names: Storage, is_split: bool
    ) -> Call[After]:
        ways, inside, after = dict[Way, Storage](), is_split or differs(names, choice), False
        for arm in arms:
            own = yield self.body(arm, names, inside)
            ways, after = _joined(ways, own.ways), after or own.is_split
        return After(ways, is_split if set(ways) == {Way.NEXT} else after)

    def _loop(self, loop: Loop, names: Storage, is_split: bool) -> Call[After]:
        if loop.start:
            names = (yield self.statement(loop.start, names, is_split)).ways[Way.NEXT]
        test: Body = [If(loop.condition, [], [BREAK])] if loop.condition else []
        first, last = ([], test) if loop.tests_last else (test, [loop.step] if loop.step else [])
        again, was_split = self.heads.get(loop, (frozenset(), False))
        ways, after = yield self.body([*first, *loop.body], names | again, is_split or was_split)
        again = again.union(ways.pop(Way.NEXT, ()), ways.pop(Way.CONTINUE, ()))
        own, after = yield self.body(Body(last), again, after)
        self.heads[loop] = own.pop(Way.NEXT), after
        return _left(_joined(ways, own), is_split, after)


def _left(ways: dict[Way, Storage], before: bool, after: bool) -> After:
    """For what a `break` leaves. Instances reconverge only if its end is their one way out."""
    if Way.BREAK in ways:
        ways = _joined({Way.NEXT: ways.pop(Way.BREAK)}, ways)
    return After(ways, before if set(ways) == {Way.NEXT} else after)


def _joined(some: dict[Way, Storage], more: dict[Way, Storage]) -> dict[Way, Storage]:
    return some | {way: names.union(some.get(way, ())) for way, names in more.items()}


def storage_of(target: Expression | None) -> list[str]:
    """The variable, array or buffer that an assignment to this target changes, if any."""
    return [*mentions(target)][:1]


def differs(names: Storage, *values: Expression) -> bool:
    """Whether any of the values may differ between instances, given the storage that may."""
    work = list(values)
    while work:
        if isinstance(each := work.pop(), Invoke):
            return True
        if isinstance(each, Apply) and each.op in CONVERGENT:  # subgroups get different results
            return True
        if isinstance(each, Apply | Logic):
            work += each.operands
        elif isinstance(each, Element):
            work.append(each.index)
    return not names.isdisjoint(mentions(*values))
