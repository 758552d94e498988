"""WGSL's behaviour analysis, which finds how each statement may end.

The rules are those of "Statement Behavior Analysis" in the WGSL specification. By them, a `loop`
that no reachable `break` or `return` leaves is an error, even if nothing ever enters it. A
`while true` counts as having an exit, so such a loop is written like that.
"""

from enum import Enum, auto

from ...analysis.recursion import Call, evaluate
from ...ir import TRUE
from .syntax import BREAK, CONTINUE, Body, If, Loop, Return, Statement, Switch, bodies_of


class Behaviour(Enum):
    """How control may leave a statement."""

    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


def simple_behaviour(statement: Statement) -> Behaviour:
    """Returns how a statement that holds no other ends."""
    if statement is BREAK:
        return Behaviour.BREAK
    if statement is CONTINUE:
        return Behaviour.CONTINUE
    return Behaviour.RETURN if isinstance(statement, Return) else Behaviour.NEXT


def give_loops_an_exit(body: Body) -> None:
    """Gives the condition `true` to each loop that WGSL would refuse."""
    evaluate(_body(body))


def _body(body: Body) -> Call[set[Behaviour]]:
    behaviours = {Behaviour.NEXT}
    for statement in body:
        ends = yield _statement(statement)  # the rule holds in unreachable code too
        if Behaviour.NEXT in behaviours:
            behaviours = (behaviours - {Behaviour.NEXT}) | ends
    return behaviours


def _statement(statement: Statement) -> Call[set[Behaviour]]:
    inside: set[Behaviour] = set()
    for body in bodies_of(statement):
        inside |= yield _body(body)
    match statement:
        case If():
            return inside
        case Switch(_, cases):
            if Behaviour.BREAK in inside or not any(case.is_default for case in cases):
                inside.add(Behaviour.NEXT)
            return inside - {Behaviour.BREAK}
        case Loop():
            return _loop(statement, inside)
    return {simple_behaviour(statement)}


def _loop(loop: Loop, inside: set[Behaviour]) -> set[Behaviour]:
    """Returns the behaviours of a loop from those of its body, after giving it an exit."""
    if loop.condition is None and inside.isdisjoint({Behaviour.BREAK, Behaviour.RETURN}):
        loop.condition = TRUE
    repeats = Behaviour.NEXT in inside or Behaviour.CONTINUE in inside
    reaches_test = loop.condition is not None and (repeats or not loop.tests_last)
    behaviours = inside & {Behaviour.RETURN}
    if reaches_test or Behaviour.BREAK in inside:
        behaviours.add(Behaviour.NEXT)
    return behaviours
