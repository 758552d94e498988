"""WGSL's behaviour analysis, which finds the ways in which each statement may end.

A `loop` that no reachable `break` or `return` leaves is an error in WGSL, even if nothing ever
enters it. A `while true` counts as having a way out, so such a loop is written like that.
"""

from ...analysis.recursion import Call, evaluate
from ...ir import TRUE
from .syntax import Body, If, Loop, Return, Statement, Switch, parts
from .uniformity import JUMPS, Way


def give_loops_an_exit(body: Body) -> None:
    """Gives the condition `true` to each loop that WGSL would refuse."""
    evaluate(_body(body))


def _body(body: Body) -> Call[set[Way]]:
    ways = {Way.NEXT}
    for statement in body:
        own = yield _statement(statement)  # the rule holds in unreachable code too
        if Way.NEXT in ways:
            ways = (ways - {Way.NEXT}) | own
    return ways


def _statement(statement: Statement) -> Call[set[Way]]:
    ways: set[Way] = set()
    for part in parts(statement):
        ways |= yield _body(part)
    match statement:
        case If():
            return ways
        case Switch(_, cases):
            if Way.BREAK in ways or not any(case.is_default for case in cases):
                ways.add(Way.NEXT)
            return ways - {Way.BREAK}
        case Loop():
            if not (statement.condition or ways & {Way.BREAK, Way.RETURN}):
                statement.condition = TRUE
            goes_round = ways & {Way.NEXT, Way.CONTINUE}
            is_tested = statement.condition and (goes_round or not statement.tests_last)
            returns = ways & {Way.RETURN}
            return returns | {Way.NEXT} if is_tested or Way.BREAK in ways else returns
        case Return():
            return {Way.RETURN}
    return {JUMPS.get(statement, Way.NEXT)}
