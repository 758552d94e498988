"""Runs a structured module in lockstep, with instances reconverging at its declared merges.

This is what a GPU does with structured code: the instances that enter an if, a switch or a loop
together are together again after it. `Lockstep` ignores merges, and follows the IR's own rule. So
restructuring has kept reconvergence if this class, run on the output, brings the same instances to
each convergent operation as `Lockstep` does on the input.
"""

from collections.abc import Container

from ..analysis.recursion import Call, evaluate
from ..ast import tree
from ..ir import Module, Return, Unreachable
from .lockstep import Active, Lockstep


class TreeLockstep(Lockstep):
    def __init__(
        self, module: Module, body: tree.Body, counted: Container[str] | None = None
    ) -> None:
        """`body` is the module's tree. If only the `counted` blocks burn fuel, every cycle must
        hold one of them."""
        super().__init__(module, counted=counted)
        self._body = body

    def _is_in_irreducible_cycle(self, label: str) -> bool:
        return False  # a tree's only cycles are its loops

    def _run_workgroup(self, group: Active) -> None:
        evaluate(self._run_body(self._body, group, [], []))

    def _run_body(
        self, body: tree.Body, active: Active, breaking: Active, continuing: Active
    ) -> Call[Active]:
        """Runs some statements, and returns the instances that fall out of their end.

        The others have stopped, or have been added to `breaking` or to `continuing`.
        """
        for statement in body:
            if not active:
                break
            entering, active = active, []
            match statement:
                case tree.StraightLine(label):
                    active = self._run_block(label, entering)
                case tree.If(condition, then, otherwise):
                    for holds, some in self._partition(
                        entering, condition, {0: False}, True
                    ).items():
                        arm = then if holds else otherwise
                        active += yield self._run_body(arm, some, breaking, continuing)
                case tree.Switch(selector, cases):
                    by_value = {value: case for case in cases for value in case.values}
                    default = next(case for case in cases if case.is_default)
                    for case, some in self._partition(
                        entering, selector, by_value, default
                    ).items():
                        # A break adds to `active`, which is what comes out of the switch.
                        fallen = yield self._run_body(case.body, some, active, continuing)
                        active += fallen
                case tree.Loop(repeated):
                    while entering:
                        again: Active = []
                        entering = yield self._run_body(repeated, entering, active, again)
                        entering += again
                case tree.Break():
                    breaking += entering
                case tree.Continue():
                    continuing += entering
                case Return() | Unreachable():
                    self._stop(entering, statement)
        return active
