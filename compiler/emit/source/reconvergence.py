"""Finds barriers that a workgroup reaches together in the IR, but not by the language's rules.

In the IR, instances meet wherever they reach a block in the same iteration of its loops. The
languages promise less, and their promises are about the text. Given that the module is defined,
three things can go wrong.

- In GLSL and HLSL, as in SPIR-V, control flow is uniform again only once all the instances have
  left a construct at its end. So after a divergent `continue` it is not uniform for the rest of
  the loop. OpenCL C and CUDA ask only that all instances run the barrier in each iteration.
- Instances whose selectors differ need not meet in a case, whether it is shared, is the default,
  or is fallen into.
- OpenCL C and CUDA want each condition around a barrier to be the same for all. It may not be if a
  `goto` leads into the conditional from outside.

WGSL has stricter rules, which are in `uniformity`. This reuses their tracking of uniform values.
"""

from collections.abc import Container, Iterator

from ... import ir
from ...analysis.convergence import Uniformity
from ...analysis.recursion import Call
from ...errors import Unwritable
from ...ir.groups import WORKGROUP, size_of
from ...oracle.interpreter import usual_fuel
from ...oracle.lockstep import Lockstep, Undefined
from .syntax import (
    CONTINUE,
    Apply,
    Assign,
    Body,
    Goto,
    If,
    Label,
    Loop,
    Return,
    Routine,
    Statement,
    Switch,
    bodies,
    falls,
    parts,
    written_by,
)
from .uniformity import After, NonUniform, Storage, Sweep, Way, differs, storage_of


def require_defined_meetings(module: ir.Module) -> None:
    """Refuses a module whose meetings the IR itself does not define.

    Where the graph cannot prove them defined, as when a condition only happens to be uniform, one
    workgroup is run.
    """
    if Uniformity(module).unproven_convergence() is None:
        return
    try:
        Lockstep(module).run(range(size_of(module, WORKGROUP)), fuel=usual_fuel(module))
    except Undefined as error:
        raise Unwritable(str(error)) from None


def require_reconvergence(
    kernel: Routine, divergent: Storage, ops: Container[ir.Op], after_continue: bool
) -> None:
    """Raises `NonUniform` unless instances reconverge before each of these operations.

    `after_continue` says whether the language has them reconverge in the iteration that follows a
    divergent `continue`.
    """
    _Reconvergence(kernel, divergent, ops, after_continue).run()


class _Reconvergence(Sweep):
    """Unlike WGSL's sweep, it takes for granted that no instance misses a meeting."""

    def __init__(
        self, kernel: Routine, divergent: Storage, ops: Container[ir.Op], after_continue: bool
    ) -> None:
        super().__init__(kernel, divergent)
        self._ops, self._after_continue = ops, after_continue
        self._loops: list[Loop] = []
        written = (each for step in _statements(kernel.body) for each in written_by(step))
        self._everything = self.divergent.union(*map(storage_of, written))

    def statement(self, each: Statement, names: Storage, is_split: bool) -> Call[After]:
        if self._is_meeting(each):  # all the instances are here
            after: After = yield super().statement(each, names, False)
            return after
        match each:
            case Return() | Goto():  # those that stay are as uniform as they were
                return After({}, is_split)
            case Label():
                return After({Way.NEXT: self._everything}, True)
            case If(choice) | Switch(choice) if differs(names, choice):
                self._check_divergent_fork(each)
            case Loop():
                self._loops.append(each)
                after = yield super().statement(each, names, is_split)
                self._loops.pop()
                return after
        if each is CONTINUE and is_split and not self._after_continue:
            self._check_divergent_continue(self._loops[-1])
        return (yield super().statement(each, names, is_split))

    def _check_divergent_continue(self, loop: Loop) -> None:
        is_once = loop.condition == ir.FALSE  # its `continue` leads to its end
        if not is_once and self._holds_meeting(loop.body):
            raise NonUniform("it is in a loop that has a divergent `continue`")

    def _check_divergent_fork(self, fork: If | Switch) -> None:
        for arm in parts(fork):
            if self._is_entered_from_outside(arm) and self._holds_meeting(arm):
                raise NonUniform("a `goto` leads to it past a divergent condition")
        is_fallen_into = False
        for case in fork.cases if isinstance(fork, Switch) else ():
            is_shared = case.is_default or len(case.values) > 1 or is_fallen_into
            if is_shared and self._holds_meeting(case.body):
                raise NonUniform("instances with different selectors reach it in one case")
            is_fallen_into = falls(case.body)

    def _is_entered_from_outside(self, arm: Body) -> bool:
        inside = set(_statements(arm))
        labels = {each.number for each in inside if isinstance(each, Label)}
        outside = (each for each in _statements(self.kernel.body) if each not in inside)
        return bool(labels) and any(isinstance(e, Goto) and e.label in labels for e in outside)

    def _is_meeting(self, statement: Statement) -> bool:
        match statement:
            case Assign(_, Apply(op)):
                return op in self._ops
        return False

    def _holds_meeting(self, body: Body) -> bool:
        return any(map(self._is_meeting, _statements(body)))


def _statements(body: Body) -> Iterator[Statement]:
    return (statement for part in bodies(body) for statement in part)
