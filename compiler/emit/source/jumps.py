"""Finds a way to write each jump of a layout.

In order of choice: nothing, if control falls there anyway; `break` or `continue`, perhaps of a
`do { ... } while (false)` made for the purpose; the return that it leads to; `goto`; or a flag.
A flagged jump breaks out of each loop and switch in its way, and the code that it must pass is
guarded. A flag is cleared ahead of the first statement that may set it, outside every guard.

A body that a goto enters from the side has no flags, since it could pass where one is cleared.
"""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, takewhile

from ...analysis.recursion import Call, evaluate
from ...ir import FALSE, TRUE, Op, Type
from ...recipe import Idiom
from .flow import Flow
from .scope import Scope
from .syntax import (
    BREAK,
    CONTINUE,
    Assign,
    Body,
    Case,
    Expression,
    Goto,
    If,
    Jump,
    Label,
    Logic,
    Loop,
    Name,
    Return,
    Statement,
    Switch,
    apply,
    escapes_of,
    falls,
    negated,
    stranded_in,
)

_LONGEST_ONCE = 32  # statements
_NOWHERE = frozenset[int]()


@dataclass(frozen=True, slots=True)
class _Place:
    """The labels at which each way out of a statement arrives."""

    falls_to: frozenset[int] = _NOWHERE
    breaks_to: frozenset[int] = _NOWHERE
    continues_to: frozenset[int] = _NOWHERE
    outside: frozenset[int] = _NOWHERE
    """Of the nearest loop or switch."""
    leaving: set[int] = field(default_factory=set)
    """Gathers those whose flags may be set when that ends."""
    prefers_continue: bool = False
    exits_early: bool = False
    """An arm says `break` or `continue` even where it could fall."""


class Jumps:
    """Each method gives statements, and adds to `flagged` the labels whose flags may be set when
    control falls out of them."""

    def __init__(self, flow: Flow, scope: Scope, idioms: Container[Idiom]) -> None:
        self._scope, self._idioms = scope, idioms
        self._flags: dict[int, Name] = {}
        self._gotos = set(flow.entered)
        self._returns = {
            at: first
            for at, node in enumerate(flow.nodes if Idiom.EARLY_RETURN in idioms else ())
            if node.statements and isinstance(first := node.statements[0], Return)
        }

    def resolve(self, body: Body) -> Body:
        return evaluate(self._body(body, _Place(), set()))

    def _body(self, body: Body, place: _Place, flagged: set[int]) -> Call[Body]:
        body = self._with_once(body, place) if Idiom.ONCE in self._idioms else body
        pieces: list[Body] = []
        pending, guard, unguarded = set[int](), None, Body()
        clearings: dict[int, Body] = {}
        for at, each in enumerate(body):
            if isinstance(each, Label):
                if each.number in self._flags:
                    clearings[each.number].append(Assign(self._flags[each.number], FALSE))
                if each.number in pending:
                    pending, guard = pending - {each.number}, None
                pieces.append([each] if each.number in self._gotos else [])
                continue
            written, more = Body([each]), set[int]()
            if isinstance(each, Jump | If | Switch | Loop):
                if not pending:
                    pieces.append(unguarded := [])
                for label in escapes_of([each]):
                    clearings.setdefault(label, unguarded)
                here = replace(place, falls_to=_arrivals(body, at + 1, place.falls_to))
                written = yield self._statement(each, here, more)
            if not pending:
                pieces.append(written)
            elif guard:
                guard.then += written
            elif written:
                pieces.append([guard := If(negated(self._any(pending)), written)])
            if more:  # even a flag that the open guard tests: it may have been set since
                pending, guard = pending | more, None
        flagged |= pending
        return list(chain.from_iterable(pieces))

    def _with_once(self, body: Body, place: _Place) -> Body:
        """Wraps each run of statements whose jumps all name the label after it, if that helps."""
        out, first = Body(), dict[int, int]()
        for each in body:
            if isinstance(each, Label) and (start := first.get(each.number)) is not None:
                run = out[start:] if len(out) - start <= _LONGEST_ONCE else []
                inner = [first.get(one.number, start) for one in run if isinstance(one, Label)]
                if run and min(inner, default=start) >= start and self._wraps(run, each, place):
                    out[start:] = [Loop(run, FALSE, tests_last=True, escapes=escapes_of(run))]
            for label in escapes_of([each]):
                first.setdefault(label, len(out))
            out.append(each)
        return out

    def _wraps(self, run: Body, end: Label, place: _Place) -> bool:
        if any(label != end.number and label not in self._returns for label in escapes_of(run)):
            return False
        if Idiom.ONCE_ALWAYS in self._idioms and isinstance(run[0], If):
            return True
        has_a_way = end.number in place.continues_to or end.number in self._returns
        return not has_a_way and end.number in stranded_in(run)

    def _statement(
        self, each: Jump | If | Switch | Loop, place: _Place, flagged: set[int]
    ) -> Call[Body]:
        if isinstance(each, Jump):
            return self._jump(each.label, place, flagged)
        if isinstance(each, If):
            early = _exiting(place) if place.exits_early else place
            first, second = (early, place) if each.then_is_smaller else (place, early)
            each.then = yield self._body(each.then, first, flagged)
            each.otherwise = yield self._body(each.otherwise, second, flagged)
            return self._conditional(each)
        inner = replace(place, breaks_to=place.falls_to, outside=each.escapes, leaving=set())
        yield self._loop(each, inner) if isinstance(each, Loop) else self._switch(each, inner)
        ways: dict[Statement, set[int]] = {}
        for label in inner.leaving:
            for way in self._direct(label, place) or self._toward(label, place, flagged):
                ways.setdefault(way, set()).add(label)
        return [each, *(If(self._any(labels), [way]) for way, labels in ways.items())]

    def _jump(self, label: int, place: _Place, flagged: set[int]) -> Body:
        if label in place.falls_to:
            return []
        if direct := self._direct(label, place):
            return direct
        if label in self._returns:
            return [self._returns[label]]
        if Idiom.GOTO in self._idioms:
            self._gotos.add(label)
            return [Goto(label)]
        if label not in self._flags:
            self._flags[label] = self._scope.fresh(f"skip{len(self._flags) or ''}", Type.BOOL)
        return [Assign(self._flags[label], TRUE), *self._toward(label, place, flagged)]

    def _direct(self, label: int, place: _Place) -> Body:
        if label in place.continues_to and (place.prefers_continue or label not in place.breaks_to):
            return [CONTINUE]
        return [BREAK] if label in place.breaks_to else []

    def _toward(self, label: int, place: _Place, flagged: set[int]) -> Body:
        """With its flag set."""
        is_outside = label in place.outside
        (place.leaving if is_outside else flagged).add(label)
        return [BREAK] if is_outside else []

    def _any(self, labels: set[int]) -> Expression:
        flags: list[Expression] = [self._flags[label] for label in sorted(labels)]
        while len(flags) > _LONGEST_ONCE:  # in pairs, or the expression would be too deep to print
            flags = [reduce(_either, flags[k : k + 2]) for k in range(0, len(flags), 2)]
        return reduce(_either, flags)

    def _conditional(self, each: If) -> Body:
        condition, then, otherwise = each.condition, each.then, each.otherwise
        if Idiom.TERNARY in self._idioms and len(then) == len(otherwise) == 1:
            match then[0], otherwise[0]:
                case Assign(Name() as one, a), Assign(other, b) if one == other and _are_plain(
                    a, b
                ):
                    return [Assign(one, apply(Op.SELECT, condition, a, b))]
                case Return(a), Return(b) if a and b and _are_plain(a, b):
                    return [Return(apply(Op.SELECT, condition, a, b))]
        is_second_first = not falls(otherwise) and (falls(then) or not each.then_is_smaller)
        keeps_else = Idiom.ELSE in self._idioms
        if otherwise and (not then or (is_second_first and not keeps_else)):
            condition, then, otherwise = negated(condition), otherwise, then
        if not falls(then) and not keeps_else:
            return [If(condition, then), *otherwise]
        return [If(condition, then, otherwise, falls=falls(then) or falls(otherwise))]

    def _loop(self, loop: Loop, place: _Place) -> Call[Body]:
        idioms, is_once = self._idioms, loop.tests_last and loop.condition == FALSE
        last = takewhile(lambda each: isinstance(each, Label), reversed(loop.body))
        ends = frozenset(each.number for each in last if isinstance(each, Label))
        if is_once:
            ends |= place.breaks_to
        place = replace(
            place,
            falls_to=ends,
            breaks_to=ends if is_once else place.breaks_to,
            continues_to=ends,
            prefers_continue=is_once and Idiom.ONCE_CONTINUE in idioms,
            exits_early=Idiom.EARLY_EXIT in idioms or (is_once and Idiom.ONCE_ALWAYS in idioms),
        )
        loop.body = yield self._body(loop.body, place, set())
        return loop.body

    def _switch(self, switch: Switch, place: _Place) -> Call[Body]:
        idioms, cases = self._idioms, switch.cases
        place = replace(
            place,
            continues_to=place.continues_to if Idiom.SWITCH_CONTINUE in idioms else _NOWHERE,
            prefers_continue=place.prefers_continue or Idiom.EARLY_EXIT in idioms,
            exits_early=Idiom.EARLY_EXIT in idioms,
        )
        for case in cases:
            goes_on = isinstance(case.body[-1], Label)
            is_explicit = goes_on or (case is cases[0] and place.prefers_continue)
            here = replace(place, falls_to=_NOWHERE) if is_explicit else place
            case.body = yield self._body(case.body, here, set())
            if not goes_on and falls(case.body):
                case.body.append(BREAK)
        switch.cases = self._without_idle_case(cases)
        return []

    def _without_idle_case(self, cases: list[Case]) -> list[Case]:
        """A case that only breaks can lend its `break` to another. Such a default can go."""
        for at, idle in enumerate(cases):
            if idle.body != [BREAK] or (at and falls(cases[at - 1].body)):
                continue
            others = cases[:at] + cases[at + 1 :]
            if Idiom.FALL_ALWAYS in self._idioms and Idiom.FALL_THROUGH in self._idioms:
                for k, case in enumerate(others, 1):
                    if case.body[-1:] == [BREAK]:
                        case.body.pop()
                        return [*others[:k], idle, *others[k:]]
            if others and not idle.values and Idiom.DEFAULT_MIDDLE not in self._idioms:
                return others
        return cases


def _arrivals(body: Body, at: int, beyond: frozenset[int]) -> frozenset[int]:
    """The labels that control is as good as at, when it is at this position."""
    found = set[int]()
    while at < len(body) and isinstance(each := body[at], Label):
        found.add(each.number)
        at += 1
    if at == len(body):
        return beyond | found
    return frozenset(found | {each.label} if isinstance(each := body[at], Jump) else found)


def _exiting(place: _Place) -> _Place:
    return replace(place, falls_to=place.falls_to - place.breaks_to - place.continues_to)


def _either(left: Expression, right: Expression) -> Expression:
    return Logic("||", (left, right))


def _are_plain(*values: Expression) -> bool:
    """Fit to be arms of `?:`, as a call that writes variables, or another `?:`, is not."""
    return not any(
        getattr(each, "outs", ()) or getattr(each, "op", None) is Op.SELECT for each in values
    )
