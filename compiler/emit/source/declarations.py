"""Decides where each variable is declared, and gives each `for` its start.

A variable is declared by its first assignment if every other use of it comes later in the same
body. The rest go at the top of the function. All do if it has a `goto`, which may not pass a
declaration.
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
    all_bodies,
    bodies_of,
    names_in,
)

_FURTHEST_START = 4
"""How many statements before a `for` are searched for its start. It is a matter of looks."""


def take_loop_starts(body: Body) -> None:
    """Moves the assignment that starts each `for` loop's counter into the loop's head."""
    for inner in all_bodies(body):
        kept = Body()
        for statement in inner:
            if isinstance(statement, Loop) and statement.step:
                statement.start = _take_start(kept, statement.step)
            kept.append(statement)
        inner[:] = kept


def _take_start(before: Body, step: Assign) -> Assign | None:
    """Removes and returns the assignment to a loop's counter from the statements before the loop.

    It must be the last of them, or assign a literal with no use of the counter after it.
    """
    counter = set(names_in(step.target))
    for back, statement in enumerate(reversed(before[-_FURTHEST_START:]), 1):
        if not isinstance(statement, Assign):
            break
        if statement.target == step.target and (back == 1 or isinstance(statement.value, Const)):
            del before[-back]
            return statement
        if not counter.isdisjoint(names_in(statement.target, statement.value)):
            break
    return None


class Uses:
    """Finds the names that a body uses, and the assignments that could declare them."""

    def __init__(self, body: Body) -> None:
        self.names: set[str] = set()
        self._candidates: dict[str, tuple[Assign, object]] = {}
        """By variable, the assignment that could declare it, and the scope that it would have."""
        self._open_scopes: set[object] = set()
        self._has_goto = False
        evaluate(self._body(body))

    def declare(self, variables: Container[str]) -> set[str]:
        """Makes declarations of the assignments that can declare these variables.

        Returns the names that are now declared.
        """
        if self._has_goto:
            return set()
        found = {name for name in self._candidates if name in variables}
        for name in found:
            assignment, _ = self._candidates[name]
            assignment.declares = True
        return found

    def _record_uses(self, expressions: Iterable[Expression | None]) -> None:
        for name in names_in(*expressions):
            self.names.add(name)
            if name in self._candidates:
                _, scope = self._candidates[name]
                if scope not in self._open_scopes:
                    del self._candidates[name]

    def _assign(self, statement: Assign, scope: object) -> None:
        self._record_uses([statement.value])
        if isinstance(statement.target, Name) and statement.target.text not in self.names:
            self._candidates[statement.target.text] = statement, scope
        self._record_uses([statement.target])

    def _body(self, body: Body) -> Call[None]:
        scope = object()
        self._open_scopes.add(scope)
        for statement in body:
            self._open_scopes.add(statement)  # a `for` is the scope of what its start declares
            match statement:
                case Assign():
                    self._assign(statement, scope)
                case Return(value) | If(value) | Switch(value):
                    self._record_uses([value])
                case Loop():
                    if statement.start:
                        self._assign(statement.start, statement)
                    self._record_uses([statement.condition])
                    if statement.step:
                        self._record_uses([statement.step.target, statement.step.value])
                case Goto():
                    self._has_goto = True
            for part in bodies_of(statement):
                yield self._body(part)
            self._open_scopes.discard(statement)
        self._open_scopes.remove(scope)
