"""Runs LLVM IR with junk in the place of each value that LLVM leaves to chance.

The interpreter follows `undef` through little more than copies and masks. After a multiplication it
no longer knows the result, so it could not judge a lowering that loses a value and puts `undef` in
its place. But any number is a legal choice for `undef`, and a correct program must be right for
each. So here it gets a number, and such a lowering gives a wrong result. Poison stays poison.
"""

from ...compiler.devices.base import JUNK
from ...reducer.execution.inputs import Inputs
from ...reducer.execution.machine import Executable, Machine
from ...reducer.execution.memory import RunMemory
from ...reducer.execution.module import LoadedModule
from ...reducer.execution.steps import BlockTranslator
from ...reducer.execution.types import SizedType
from ...reducer.execution.values import POISON, UNDEF, Operation, Partial, Value
from ...reducer.formats.ssa.model import Function, Program, Statement

_EXTREMES = ("@llvm.minnum.", "@llvm.maxnum.")


def with_signed_zeros(text: str) -> str:
    """Returns IR without the flag `nsz`, which leaves the sign of a zero to chance."""
    return text.replace(" nsz ", " ")


def _choosing_a_zero(extreme: Operation) -> Operation:
    """Makes a call of `minnum` or `maxnum` give the first of two zeros. LLVM allows either."""

    def run(machine: Machine, callee: Value, left: Value, right: Value) -> Value:
        return left if left == right == 0.0 else extreme(machine, callee, left, right)

    return run


def _junk(type_: SizedType) -> int:
    return (JUNK << 32 | JUNK) % (1 << type_.bits)


class _Module(LoadedModule):
    def constant(self, text: str, type_: SizedType) -> Value:
        if text == "undef" and type_.kind == "int":
            return _junk(type_)
        return super().constant(text, type_)


class _Translator(BlockTranslator):
    def _operation(self, function: Function, s: Statement) -> tuple[Operation, bool]:
        if s.op == "call" and s.ids()[0].startswith(_EXTREMES):
            return _choosing_a_zero(super()._operation(function, s)[0]), True
        if s.op != "freeze" or (type_ := self.module.types[s.form.types[0]]).kind != "int":
            return super()._operation(function, s)

        def frozen(value: Value) -> Value:
            if value is POISON or value is UNDEF:
                return _junk(type_)
            return value.bits if type(value) is Partial else value

        return frozen, False


class _Memory(RunMemory):
    def load(self, pointer: Value, type_: SizedType, align: int = 1) -> Value:
        """Loads a value. An `i1` from a byte that was not stored as one is undefined in LLVM, and
        here is that byte's lowest bit."""
        if type_.kind == "int" and type_.bits == 1:
            (cell,) = self.read(pointer, 1)
            if type(cell) is int:
                return cell & 1
        value = super().load(pointer, type_, align)
        return _junk(type_) if value is UNDEF and type_.kind == "int" else value


class ConcreteExecutable(Executable):
    def __init__(self, program: Program, layout: str) -> None:
        super().__init__(program, layout)
        self.module = _Module(program, layout)
        self.translator = _Translator(self.module)


class ConcreteMachine(Machine):
    def __init__(
        self, executable: ConcreteExecutable, inputs: Inputs, limit: int, trips: int
    ) -> None:
        super().__init__(executable, inputs, limit, trips)
        self.memory = _Memory(inputs)
