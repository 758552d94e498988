"""Finds the barriers that a workgroup reaches together in the IR, but not by a language's rules.

In the IR, threads are converged wherever they reach a block in the same iteration of its loops. The
languages promise less, and their promises are about the text. Given that the module is defined,
three things can go wrong.

- In GLSL and HLSL, as in SPIR-V, control flow is uniform again only once all the threads have left
  a construct at its end. So after a divergent `continue` it is not uniform for the rest of the
  loop. OpenCL C and CUDA ask only that all threads run the barrier in each iteration.
- Threads whose selectors differ need not reconverge inside a case, whether it has several values,
  is the default, or is fallen into. `layout` has an example.
- OpenCL C and CUDA want each condition around a barrier to be the same for all. It may not be if a
  `goto` leads into the conditional from outside.

WGSL has stricter rules, which are in `uniformity`. This reuses their tracking of divergent values.
"""

from collections.abc import Container

from ... import ir
from ...analysis.convergence import Uniformity
from ...analysis.recursion import Call
from ...errors import Unwritable
from ...ir.groups import WORKGROUP, size_of
from ...oracle.interpreter import usual_fuel
from ...oracle.lockstep import Lockstep, Undefined
from .behaviours import Behaviour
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
    all_statements,
    bodies_of,
    falls_through,
)
from .uniformity import (
    After,
    Divergent,
    NonUniform,
    UniformitySweep,
    is_divergent,
    storage_written_by,
)


def require_defined_convergence(module: ir.Module) -> None:
    """Raises `Unwritable` if the IR itself does not define the module's convergent operations.

    Where the graph cannot prove them defined, as when a condition only happens to be uniform, one
    workgroup is run to find out.
    """
    if Uniformity(module).unproven_convergence() is None:
        return
    try:
        Lockstep(module).run(range(size_of(module, WORKGROUP)), fuel=usual_fuel(module))
    except Undefined as error:
        raise Unwritable(str(error)) from None


def require_reconvergence(
    kernel: Routine, inputs: Divergent, ops: Container[ir.Op], after_continue: bool
) -> None:
    """Raises `NonUniform` unless threads reconverge before each of these operations.

    `inputs` are the divergent names that come from outside the kernel. `after_continue` says
    whether the language has threads reconverge in the iteration after a divergent `continue`.
    """
    _ReconvergenceSweep(kernel, inputs, ops, after_continue).run()


class _ReconvergenceSweep(UniformitySweep):
    """Checks the three rules above.

    Unlike WGSL's analysis, it takes for granted that no thread misses a convergent operation.
    """

    def __init__(
        self, kernel: Routine, inputs: Divergent, ops: Container[ir.Op], after_continue: bool
    ) -> None:
        super().__init__(kernel, inputs)
        self._ops, self._after_continue = ops, after_continue
        self._loops: list[Loop] = []
        """The loops around the statement that is being followed."""
        written = map(storage_written_by, all_statements(kernel.body))
        self._all_storage = self.divergent_at_entry.union(*written)

    def statement(
        self, statement: Statement, divergent: Divergent, has_diverged: bool
    ) -> Call[After]:
        if self._is_convergent(statement):  # all the threads are here
            after: After = yield super().statement(statement, divergent, False)
            return after
        match statement:
            case Return() | Goto():  # the threads that stay are as uniform as they were
                return After({}, has_diverged)
            case Label():  # nothing is known of what a `goto` brings here
                return After({Behaviour.NEXT: self._all_storage}, True)
            case If(condition) | Switch(condition) if is_divergent(divergent, condition):
                self._check_divergent_branch(statement)
            case Loop():
                self._loops.append(statement)
                after = yield super().statement(statement, divergent, has_diverged)
                self._loops.pop()
                return after
        if statement is CONTINUE and has_diverged and not self._after_continue:
            self._check_divergent_continue(self._loops[-1])
        return (yield super().statement(statement, divergent, has_diverged))

    def _check_divergent_continue(self, loop: Loop) -> None:
        runs_once = loop.condition == ir.FALSE  # so its `continue` leads to its end
        if not runs_once and self._has_convergent(loop.body):
            raise NonUniform("it is in a loop that has a divergent `continue`")

    def _check_divergent_branch(self, branch: If | Switch) -> None:
        for arm in bodies_of(branch):
            if self._is_entered_from_outside(arm) and self._has_convergent(arm):
                raise NonUniform("a `goto` leads to it past a divergent condition")
        if not isinstance(branch, Switch):
            return
        is_fallen_into = False
        for case in branch.cases:
            is_shared = case.is_default or len(case.values) > 1 or is_fallen_into
            if is_shared and self._has_convergent(case.body):
                raise NonUniform("instances with different selectors reach it in one case")
            is_fallen_into = falls_through(case.body)

    def _is_entered_from_outside(self, arm: Body) -> bool:
        inside = set(all_statements(arm))
        labels = {statement.number for statement in inside if isinstance(statement, Label)}
        if not labels:
            return False
        return any(
            isinstance(statement, Goto) and statement.label in labels and statement not in inside
            for statement in all_statements(self.kernel.body)
        )

    def _is_convergent(self, statement: Statement) -> bool:
        match statement:
            case Assign(_, Apply(op)):
                return op in self._ops
        return False

    def _has_convergent(self, body: Body) -> bool:
        return any(map(self._is_convergent, all_statements(body)))
