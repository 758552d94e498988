"""WGSL's uniformity analysis, which rejects a barrier unless the text proves it uniform.

That is stricter than what the graph shows: one `return` under a divergent condition counts against
all that follows, though no run may take it. This follows the specification's rules for statements,
and errs towards refusing: no call's result is uniform. Each sweep is linear.
"""

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from ... import ir
from ...analysis.convergence import reaching
from ...analysis.edges import block_graph
from ...analysis.recursion import Call, evaluate
from ...errors import UserError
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
    Logic,
    Loop,
    Return,
    Routine,
    Statement,
    Switch,
    mentions,
    written_by,
)


class _Way(Enum):
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


_JUMPS: dict[Statement, _Way] = {BREAK: _Way.BREAK, CONTINUE: _Way.CONTINUE}

_Names: TypeAlias = frozenset[str]
"""Of the storage whose values may differ between instances."""


class _After(NamedTuple):
    ways: dict[_Way, _Names]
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


def require_uniform_barriers(kernel: Routine, divergent: Iterable[str]) -> None:
    """`divergent` has the names from outside the kernel whose values differ between instances."""
    names = frozenset([*divergent, *(each.name for each, _ in kernel.variables if each.is_shared)])
    sweep, before = _Sweep(), None
    while before != (before := dict(sweep.heads)):
        evaluate(sweep.body(kernel.body, names, False))


class _Sweep:
    def __init__(self) -> None:
        self.heads: dict[Loop, tuple[_Names, bool]] = {}
        """What comes round each loop."""

    def body(self, body: Body, names: _Names, is_split: bool) -> Call[_After]:
        ways = {_Way.NEXT: names}
        for statement in body:
            if _Way.NEXT in ways:
                own, is_split = yield self._statement(statement, ways.pop(_Way.NEXT), is_split)
                ways = _joined(ways, own)
        return _After(ways, is_split)

    def _statement(self, each: Statement, names: _Names, is_split: bool) -> Call[_After]:
        match each:
            case Assign(None, Apply(ir.Op.BARRIER)) if is_split:
                raise UserError("WGSL's rules cannot prove that a barrier here is uniform")
            case Assign(target, value):
                written = {name for w in written_by(each) for name in [*mentions(w)][:1]}
                read = (value, target) if isinstance(target, Element) else (value,)
                differs = is_split or _differs(names, *read)
                names = names | written if differs else names - written
            case If(choice, then, otherwise):
                return (yield self._fork(choice, [then, otherwise], names, is_split))
            case Switch(choice, cases):
                arms = [case.body for case in cases] + [[]] * (not any(c.is_default for c in cases))
                ways, after = yield self._fork(choice, arms, names, is_split)
                return _left(ways, is_split, after)
            case Loop():
                return (yield self._loop(each, names, is_split))
            case Return():
                return _After({_Way.RETURN: names}, is_split)
        return _After({_JUMPS.get(each, _Way.NEXT): names}, is_split)

    def _fork(
        self, choice: Expression, arms: list[Body], names: _Names, is_split: bool
    ) -> Call[_After]:
        ways, inside, after = dict[_Way, _Names](), is_split or _differs(names, choice), False
        for arm in arms:
            own = yield self.body(arm, names, inside)
            ways, after = _joined(ways, own.ways), after or own.is_split
        return _After(ways, is_split if set(ways) == {_Way.NEXT} else after)

    def _loop(self, loop: Loop, names: _Names, is_split: bool) -> Call[_After]:
        if loop.start:
            names = (yield self._statement(loop.start, names, is_split)).ways[_Way.NEXT]
        test: Body = [If(loop.condition, [], [BREAK])] if loop.condition else []
        first, last = ([], test) if loop.tests_last else (test, [loop.step] if loop.step else [])
        again, was_split = self.heads.get(loop, (frozenset(), False))
        ways, after = yield self.body([*first, *loop.body], names | again, is_split or was_split)
        again = again.union(ways.pop(_Way.NEXT, ()), ways.pop(_Way.CONTINUE, ()))
        own, after = yield self.body(Body(last), again, after)
        self.heads[loop] = own.pop(_Way.NEXT), after
        return _left(_joined(ways, own), is_split, after)


def _left(ways: dict[_Way, _Names], before: bool, after: bool) -> _After:
    """For what a `break` leaves. Instances reconverge only if its end is their one way out."""
    if _Way.BREAK in ways:
        ways = _joined({_Way.NEXT: ways.pop(_Way.BREAK)}, ways)
    return _After(ways, before if set(ways) == {_Way.NEXT} else after)


def _joined(some: dict[_Way, _Names], more: dict[_Way, _Names]) -> dict[_Way, _Names]:
    return some | {way: names.union(some.get(way, ())) for way, names in more.items()}


def _differs(names: _Names, *values: Expression) -> bool:
    work = list(values)
    while work:
        if isinstance(each := work.pop(), Invoke):
            return True
        if isinstance(each, Apply | Logic):
            work += each.operands
        elif isinstance(each, Element):
            work.append(each.index)
    return not names.isdisjoint(mentions(*values))
