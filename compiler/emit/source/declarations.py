"""Decides where each variable is declared, and gives each `for` its start.

A variable is declared by its first assignment if every other mention of it comes later in the same
body. The rest go at the top, as all do where there is a goto, which may not pass a declaration.
"""

from collections.abc import Container, Iterable

from ...analysis.recursion import Call, evaluate
from ...ir import Const
from .syntax import (
    Assign,
    Body,
    Expression,
    Goto,
    If,
    Loop,
    Name,
    Return,
    Switch,
    bodies,
    mentions,
    parts,
)

_FURTHEST_START = 4  # statements


def take_starts(body: Body) -> None:
    for each in bodies(body):
        kept = Body()
        for statement in each:
            if isinstance(statement, Loop) and statement.step:
                statement.start = _take_start(kept, statement.step)
            kept.append(statement)
        each[:] = kept


def _take_start(before: Body, step: Assign) -> Assign | None:
    """A literal start may come from a little further up."""
    for back, each in enumerate(reversed(before[-_FURTHEST_START:]), 1):
        if not isinstance(each, Assign):
            break
        if each.target == step.target and (back == 1 or isinstance(each.value, Const)):
            del before[-back]
            return each
        if not set(mentions(step.target)).isdisjoint(mentions(each.target, each.value)):
            break
    return None


class Mentions:
    """Of every name in a body."""

    def __init__(self, body: Body) -> None:
        self.names: set[str] = set()
        self._first: dict[str, tuple[Assign, object]] = {}
        """The assignment that could declare it, and the scope that it would then have."""
        self._open: set[object] = set()
        self._has_goto = False
        evaluate(self._body(body))

    def declare(self, variables: Container[str]) -> set[str]:
        """Marks the assignments that can declare these. Returns the names that they declare."""
        found = set() if self._has_goto else {name for name in self._first if name in variables}
        for name in found:
            self._first[name][0].declares = True
        return found

    def _note(self, expressions: Iterable[Expression | None]) -> None:
        for name in mentions(*expressions):
            self.names.add(name)
            if name in self._first and self._first[name][1] not in self._open:
                del self._first[name]

    def _assign(self, each: Assign, scope: object) -> None:
        self._note([each.value])
        if isinstance(each.target, Name) and each.target.text not in self.names:
            self._first[each.target.text] = each, scope
        self._note([each.target])

    def _body(self, body: Body) -> Call[None]:
        self._open.add(scope := object())
        for each in body:
            self._open.add(each)
            match each:
                case Assign():
                    self._assign(each, scope)
                case Return(value) | If(value) | Switch(value):
                    self._note([value])
                case Loop():
                    if each.start:
                        self._assign(each.start, each)
                    self._note([each.condition])
                    self._note([each.step.target, each.step.value] if each.step else [])
                case Goto():
                    self._has_goto = True
            for part in parts(each):
                yield self._body(part)
            self._open.discard(each)
        self._open.remove(scope)
