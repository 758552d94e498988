"""Replaces each jump of a layout with statements that the language has.

A jump becomes the first of these that fits:

1. nothing, if control falls to its label anyway;
2. `break` or `continue`, perhaps of a `do { ... } while (false)` that is made for the purpose;
3. a copy of the return that it leads to;
4. `goto`;
5. a flag. The jump sets it, and breaks out of each loop and switch that it must leave. The code
   that it must pass is put under a *guard*, which tests the flag:

       if (a) { x(); if (b) jump L; }        skip = false;
       y();                                  if (a) { x(); if (b) skip = true; }
       L: z();                               if (!skip) { y(); }
                                             z();

A flag is cleared ahead of the first statement that may set it, outside every guard. A body that a
`goto` enters from the side has no flags, since the `goto` could pass where one is cleared.
"""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain

from ...analysis.recursion import Call, evaluate
from ...ir import FALSE, TRUE, Op, Type
from ...recipe import Idiom
from .flow import StatementGraph
from .syntax import (
    BREAK,
    CONTINUE,
    Apply,
    Assign,
    Body,
    Case,
    Expression,
    Goto,
    If,
    Invoke,
    Jump,
    Label,
    Logic,
    Loop,
    Name,
    Return,
    Statement,
    Switch,
    apply,
    early_escapes_of,
    escapes_of,
    falls_through,
    negated,
)
from .translation import Translator

_LONGEST_ONCE = 32
"""The most statements that are wrapped in a `do { ... } while (false)`. Each label looks back this
far, so the limit keeps the search linear. Its exact value matters little."""
_LONGEST_OR_CHAIN = 32
"""The most flags that are joined as `a || b || c`. Expressions are printed recursively, so more
than this are first joined in pairs."""
_NOWHERE = frozenset[int]()


@dataclass(frozen=True, slots=True)
class _Context:
    """Says which labels control reaches by each way of leaving a statement."""

    falls_to: frozenset[int] = _NOWHERE
    breaks_to: frozenset[int] = _NOWHERE
    continues_to: frozenset[int] = _NOWHERE
    outside: frozenset[int] = _NOWHERE
    """The labels that lie outside the nearest loop or switch, and that its jumps name."""
    flagged_outside: set[int] = field(default_factory=set)
    """Gathers those of them whose flags may be set when that loop or switch ends."""
    prefers_continue: bool = False
    """Whether to say `continue` where `break` would reach the same label."""
    exits_early: bool = False
    """Whether the smaller arm of an `if` says `break` or `continue` even where it could fall."""


class JumpResolver:
    """Resolves the jumps of one body.

    A method that takes `flagged` adds to it the labels whose flags may be set when control falls
    out of the statements that it returns.
    """

    def __init__(
        self, graph: StatementGraph, translator: Translator, idioms: Container[Idiom]
    ) -> None:
        self._translator, self._idioms = translator, idioms
        self._flags: dict[int, Name] = {}
        self._goto_targets = set(graph.goto_targets)
        self._returns: dict[int, Return] = {}
        """By label, a return that stands right after it, and that a jump may copy."""
        if Idiom.EARLY_RETURN in idioms:
            for at, node in enumerate(graph.nodes):
                if node.statements and isinstance(node.statements[0], Return):
                    self._returns[at] = node.statements[0]

    def resolve(self, body: Body) -> Body:
        """Returns the body with no `Jump`, and with only the labels that a `goto` names."""
        return evaluate(self._body(body, _Context(), set()))

    def _body(self, body: Body, context: _Context, flagged: set[int]) -> Call[Body]:
        if Idiom.ONCE in self._idioms:
            body = self._with_once_loops(body, context)
        # The output is kept in pieces, since a flag turns out to be needed only after the place
        # where it must be cleared. An empty piece is left at each such place.
        pieces: list[Body] = []
        unguarded: Body = []  # the latest of those places that is outside every guard
        clearing_places: dict[int, Body] = {}
        pending: set[int] = set()  # the labels whose flags may be set here
        guard: If | None = None  # the open guard, which tests all of `pending`
        for at, statement in enumerate(body):
            if isinstance(statement, Label):
                label = statement.number
                if label in self._flags:
                    clearing_places[label].append(Assign(self._flags[label], FALSE))
                if label in pending:
                    pending, guard = pending - {label}, None
                if label in self._goto_targets:
                    pieces.append([statement])
                continue
            resolved, newly_flagged = Body([statement]), set[int]()
            if isinstance(statement, Jump | If | Switch | Loop):
                if not pending:
                    unguarded = []
                    pieces.append(unguarded)
                for label in escapes_of([statement]):
                    clearing_places.setdefault(label, unguarded)
                here = replace(context, falls_to=_labels_at(body, at + 1, context.falls_to))
                resolved = yield self._statement(statement, here, newly_flagged)
            if not pending:
                pieces.append(resolved)
            elif guard:
                guard.then += resolved
            elif resolved:
                guard = If(negated(self._any_flag(pending)), resolved)
                pieces.append([guard])
            if newly_flagged:  # even a flag that the open guard tests: it may have been set since
                pending, guard = pending | newly_flagged, None
        flagged |= pending
        return list(chain.from_iterable(pieces))

    def _with_once_loops(self, body: Body, context: _Context) -> Body:
        """Wraps runs of statements in `do { ... } while (false)`, so that their jumps can break.

        A run starts at the first jump to a label, and ends at that label.
        """
        out = Body()
        first_jump: dict[int, int] = {}  # by label, the first position in `out` that names it
        for statement in body:
            if isinstance(statement, Label) and statement.number in first_jump:
                start = first_jump[statement.number]
                run = out[start:] if len(out) - start <= _LONGEST_ONCE else []
                is_entered_midway = any(
                    isinstance(inner, Label) and first_jump.get(inner.number, start) < start
                    for inner in run
                )
                if run and not is_entered_midway and self._should_wrap(run, statement, context):
                    out[start:] = [Loop(run, FALSE, tests_last=True, escapes=escapes_of(run))]
            for label in escapes_of([statement]):
                first_jump.setdefault(label, len(out))
            out.append(statement)
        return out

    def _should_wrap(self, run: Body, end: Label, context: _Context) -> bool:
        """Whether a loop around the run would save a flag or a `goto`, or the recipe wants one.

        It would capture any other `break` or `continue`, so the run must have no other way out.
        """
        if any(label != end.number and label not in self._returns for label in escapes_of(run)):
            return False
        if Idiom.ONCE_ALWAYS in self._idioms and isinstance(run[0], If):
            return True
        is_reached_anyway = end.number in context.continues_to or end.number in self._returns
        return not is_reached_anyway and end.number in early_escapes_of(run)

    def _statement(
        self, statement: Jump | If | Switch | Loop, context: _Context, flagged: set[int]
    ) -> Call[Body]:
        if isinstance(statement, Jump):
            return self._jump(statement.label, context, flagged)
        if isinstance(statement, If):
            smaller = _with_explicit_exits(context) if context.exits_early else context
            first, second = (smaller, context) if statement.then_is_smaller else (context, smaller)
            statement.then = yield self._body(statement.then, first, flagged)
            statement.otherwise = yield self._body(statement.otherwise, second, flagged)
            return self._tidy_conditional(statement)
        inner = replace(
            context, breaks_to=context.falls_to, outside=statement.escapes, flagged_outside=set()
        )
        if isinstance(statement, Loop):
            statement.body = yield self._loop_body(statement, inner)
        else:
            for case in statement.cases:
                case.body = yield self._case_body(case, case is statement.cases[0], inner)
            statement.cases = self._tidy_empty_case(statement.cases)
        return [statement, *self._onward_exits(inner.flagged_outside, context, flagged)]

    def _onward_exits(self, labels: set[int], context: _Context, flagged: set[int]) -> Body:
        """Returns `if (flag) break;` and the like, for jumps that have left a loop or a switch."""
        exits: dict[Statement, set[int]] = {}
        for label in labels:
            for exit_ in self._direct(label, context) or self._by_flag(label, context, flagged):
                exits.setdefault(exit_, set()).add(label)
        return [If(self._any_flag(served), [exit_]) for exit_, served in exits.items()]

    def _jump(self, label: int, context: _Context, flagged: set[int]) -> Body:
        if label in context.falls_to:
            return []
        if direct := self._direct(label, context):
            return direct
        if label in self._returns:
            return [self._returns[label]]
        if Idiom.GOTO in self._idioms:
            self._goto_targets.add(label)
            return [Goto(label)]
        if label not in self._flags:
            stem = f"skip{len(self._flags)}" if self._flags else "skip"
            self._flags[label] = self._translator.fresh(stem, Type.BOOL)
        return [Assign(self._flags[label], TRUE), *self._by_flag(label, context, flagged)]

    def _direct(self, label: int, context: _Context) -> Body:
        """Returns the `break` or `continue` that reaches the label, or nothing if neither does."""
        can_break = label in context.breaks_to
        if label in context.continues_to and (context.prefers_continue or not can_break):
            return [CONTINUE]
        return [BREAK] if can_break else []

    def _by_flag(self, label: int, context: _Context, flagged: set[int]) -> Body:
        """Returns the next move towards a label whose flag is set: `break`, or nothing."""
        if label in context.outside:
            context.flagged_outside.add(label)
            return [BREAK]
        flagged.add(label)
        return []

    def _any_flag(self, labels: set[int]) -> Expression:
        flags: list[Expression] = [self._flags[label] for label in sorted(labels)]
        while len(flags) > _LONGEST_OR_CHAIN:
            flags = [reduce(_either, flags[k : k + 2]) for k in range(0, len(flags), 2)]
        return reduce(_either, flags)

    def _tidy_conditional(self, statement: If) -> Body:
        """Returns an `if` as a person would write it.

        That may be as `?:`. Otherwise an arm that leaves comes first, and needs no `else`.
        """
        condition, then, otherwise = statement.condition, statement.then, statement.otherwise
        if Idiom.TERNARY in self._idioms and (ternary := _as_ternary(statement)):
            return [ternary]
        keeps_else = Idiom.ELSE in self._idioms
        otherwise_leads = not falls_through(otherwise) and (
            falls_through(then) or not statement.then_is_smaller
        )
        if otherwise and (not then or (otherwise_leads and not keeps_else)):
            condition, then, otherwise = negated(condition), otherwise, then
        if not falls_through(then) and not keeps_else:
            return [If(condition, then), *otherwise]
        falls = falls_through(then) or falls_through(otherwise)
        return [If(condition, then, otherwise, falls_through=falls)]

    def _loop_body(self, loop: Loop, context: _Context) -> Call[Body]:
        idioms = self._idioms
        runs_once = loop.tests_last and loop.condition == FALSE
        ends = _trailing_labels(loop.body)
        if runs_once:  # then `continue` and `break` lead to the same place
            ends |= context.breaks_to
        context = replace(
            context,
            falls_to=ends,
            breaks_to=ends if runs_once else context.breaks_to,
            continues_to=ends,
            prefers_continue=runs_once and Idiom.ONCE_CONTINUE in idioms,
            exits_early=Idiom.EARLY_EXIT in idioms or (runs_once and Idiom.ONCE_ALWAYS in idioms),
        )
        return (yield self._body(loop.body, context, set()))

    def _case_body(self, case: Case, is_first: bool, context: _Context) -> Call[Body]:
        idioms = self._idioms
        prefers_continue = context.prefers_continue or Idiom.EARLY_EXIT in idioms
        falls_into_next = isinstance(case.body[-1], Label)
        is_explicit = falls_into_next or (is_first and prefers_continue)
        context = replace(
            context,
            falls_to=_NOWHERE if is_explicit else context.falls_to,
            continues_to=context.continues_to if Idiom.SWITCH_CONTINUE in idioms else _NOWHERE,
            prefers_continue=prefers_continue,
            exits_early=Idiom.EARLY_EXIT in idioms,
        )
        body = yield self._body(case.body, context, set())
        if not falls_into_next and falls_through(body):
            body.append(BREAK)
        return body

    def _tidy_empty_case(self, cases: list[Case]) -> list[Case]:
        """Deals with a case that only breaks.

        With `fall-always`, another case gives up its own `break` and falls into this one. Otherwise
        it is dropped if it is just the default.
        """
        idioms = self._idioms
        for at, empty in enumerate(cases):
            if empty.body != [BREAK] or (at > 0 and falls_through(cases[at - 1].body)):
                continue
            others = cases[:at] + cases[at + 1 :]
            if Idiom.FALL_ALWAYS in idioms and Idiom.FALL_THROUGH in idioms:
                for after, case in enumerate(others, 1):
                    if case.body[-1:] == [BREAK]:
                        case.body.pop()
                        return [*others[:after], empty, *others[after:]]
            if others and not empty.values and Idiom.DEFAULT_MIDDLE not in idioms:
                return others
        return cases


def _labels_at(body: Body, at: int, at_end: frozenset[int]) -> frozenset[int]:
    """Returns the labels that control reaches from this position with no statement run.

    `at_end` has the answer for the end of the body.
    """
    labels = set[int]()
    for position in range(at, len(body)):
        statement = body[position]
        if not isinstance(statement, Label):
            if isinstance(statement, Jump):
                labels.add(statement.label)
            return frozenset(labels)
        labels.add(statement.number)
    return at_end | labels


def _trailing_labels(body: Body) -> frozenset[int]:
    labels = set[int]()
    for statement in reversed(body):
        if not isinstance(statement, Label):
            break
        labels.add(statement.number)
    return frozenset(labels)


def _with_explicit_exits(context: _Context) -> _Context:
    """Returns a context in which a jump says `break` or `continue` wherever it can."""
    return replace(context, falls_to=context.falls_to - context.breaks_to - context.continues_to)


def _either(left: Expression, right: Expression) -> Expression:
    return Logic("||", (left, right))


def _as_ternary(statement: If) -> Statement | None:
    """Returns one assignment or return of a `?:`, if both arms only pick a value."""
    match statement.then, statement.otherwise:
        case [Assign(Name() as target, a)], [Assign(other, b)] if target == other:
            if _fits_ternary(a) and _fits_ternary(b):
                return Assign(target, apply(Op.SELECT, statement.condition, a, b))
        case [Return(a)], [Return(b)] if a is not None and b is not None:
            if _fits_ternary(a) and _fits_ternary(b):
                return Return(apply(Op.SELECT, statement.condition, a, b))
    return None


def _fits_ternary(value: Expression) -> bool:
    """Whether a value may be an arm of `?:`. A call that writes variables, or a `?:`, may not."""
    if isinstance(value, Invoke):
        return not value.outs
    return not (isinstance(value, Apply) and value.op is Op.SELECT)
