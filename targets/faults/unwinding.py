"""Faults in the lowering of clean-ups and exceptions."""

from functools import partial

from ...compiler.ir import Compute, Instruction, Module, Op, Type
from ...compiler.unwinding.flatten import Flattener
from ...compiler.unwinding.paths import Cause, Scope
from .fault import Fault, listing

UNWINDING_FAULTS: list[Fault] = []
_fault = partial(listing, UNWINDING_FAULTS, "coroutines")


@_fault("destroy-skips-cleanup", "runs only the outermost clean-up when a coroutine is destroyed")
class _DestroySkipsCleanup(Flattener):
    def cleans_up(self, scope: Scope, cause: Cause) -> bool:
        return cause is Cause.THROW or not (scope.outer and scope.outer.event)


@_fault(
    "throw-loses-value", "gives a handler the words as they were before its try, as longjmp may"
)
class _ThrowLosesValue(Flattener):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._words = [v.name for v in module.variables if v.type is Type.U32 and not v.length]
        self._saved: dict[Scope, dict[str, str]] = {}

    def opened(self, scope: Scope) -> None:
        if scope.catches:
            saved = self._saved[scope] = {n: self.variable("saved", Type.U32) for n in self._words}
            self.code += [Compute(copy, Op.COPY, (name,)) for name, copy in saved.items()]

    def caught(self, scope: Scope) -> list[Instruction]:
        restored = [Compute(name, Op.COPY, (copy,)) for name, copy in self._saved[scope].items()]
        return [*restored, *super().caught(scope)]
