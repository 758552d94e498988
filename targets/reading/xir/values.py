"""What an id of XIR stands for in a module, and the body into which instructions are written."""

import re
import struct
from dataclasses import dataclass
from typing import TypeAlias

from ....compiler.ir import (
    BITS,
    EXACT,
    Block,
    Buffer,
    Compute,
    Const,
    Instruction,
    Names,
    Op,
    Operand,
    Terminator,
    Type,
    Undef,
    Variable,
    u32,
)
from ....compiler.ir.validate import LITERAL_WORDS, MAX_ARRAY
from ....reducer.formats.ssa.model import Literal, Statement
from .errors import invalid_xir, unsupported


@dataclass(frozen=True, slots=True)
class ScalarType:
    """One of XIR's scalar types. In XIR the type has the sign, and in `.cfg` the operation."""

    name: str
    type: Type
    is_signed: bool = False


SCALARS = {
    each.name: each
    for each in (
        ScalarType("bool", Type.BOOL),
        ScalarType("ubyte", Type.U8),
        ScalarType("ushort", Type.U16),
        ScalarType("uint", Type.U32),
        ScalarType("ulong", Type.U64),
        ScalarType("byte", Type.U8, is_signed=True),
        ScalarType("short", Type.U16, is_signed=True),
        ScalarType("int", Type.U32, is_signed=True),
        ScalarType("long", Type.U64, is_signed=True),
        ScalarType("float", Type.F32),
    )
}
BOOL, UINT = SCALARS["bool"], SCALARS["uint"]
VOID = '"void"'
_ARRAY = re.compile(r'"array<(\w+),([0-9]+)>"')


@dataclass(frozen=True, slots=True)
class Scalar:
    operand: Operand
    type: ScalarType


@dataclass(frozen=True, slots=True)
class Pointer:
    """The address of a scalar variable, of a whole array, or with `index`, of one element."""

    variable: Variable
    type: ScalarType
    index: Operand | None = None


@dataclass(frozen=True, slots=True)
class DispatchId:
    """The vector whose first component is the instance's number."""


Value: TypeAlias = Scalar | Pointer | Buffer | DispatchId


def word_of(statement: Statement) -> str:
    """Returns the keyword that follows a record's type, such as `binary_add` or `reference`."""
    word = statement.operands[0]
    assert isinstance(word, Literal)
    return str(word.value)


def scalar_type(quoted: str | None) -> ScalarType:
    name = (quoted or "").strip('"')
    if name not in SCALARS:
        raise unsupported(f"a value of the type {quoted}")
    return SCALARS[name]


def variable_type(quoted: str | None) -> tuple[ScalarType, int | None]:
    """Returns the type of an alloca's elements, and their number if it is an array."""
    array = _ARRAY.fullmatch(quoted or "")
    if not array:
        return scalar_type(quoted), None
    if int(array[2]) > MAX_ARRAY:
        raise unsupported(f"an array of more than {MAX_ARRAY} elements")
    return scalar_type(f'"{array[1]}"'), int(array[2])


def global_value(definition: Statement) -> Value:
    """Returns what a constant, an `undefined` or a special register stands for."""
    if definition.op == "special":
        if word_of(definition) != "dispatch_id":
            raise unsupported(f"the special register {word_of(definition)}")
        return DispatchId()
    type_ = scalar_type(definition.type)
    if definition.op == "undefined":
        return Scalar(Undef(type_.type), type_)
    size = (BITS[type_.type] + 7) // 8
    digits = word_of(definition).strip('"')
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", digits):
        raise invalid_xir(f"does not have the {size} byte(s) of a {type_.name}", definition)
    data = bytes.fromhex(digits)
    if type_.type is not Type.F32:
        return Scalar(Const(type_.type, int.from_bytes(data, "little")), type_)
    (number,) = struct.unpack("<f", data)
    if not number.is_integer() or abs(number) > EXACT:
        raise unsupported(f"the float {number}, which is no whole number up to {EXACT}")
    return Scalar(Const(Type.F32, int(number)), type_)


class Body:
    """Collects the variables and the blocks of the kernel, or of one function."""

    def __init__(self, buffers: tuple[Buffer, ...] = ()) -> None:
        self.variables: list[Variable] = []
        self.blocks: list[Block] = []
        self.labels = Names()
        self._names = Names([*LITERAL_WORDS, *(buffer.name for buffer in buffers)])
        self._label = ""
        self._code: list[Instruction] = []

    def declare(self, stem: str, type_: Type, length: int | None = None) -> Variable:
        variable = Variable(self._names.fresh(stem), type_, length)
        self.variables.append(variable)
        return variable

    def begin(self, label: str) -> None:
        self._label, self._code = label, []

    def add(self, instruction: Instruction) -> None:
        self._code.append(instruction)

    def end(self, terminator: Terminator) -> None:
        self.blocks.append(Block(self._label, tuple(self._code), terminator))

    def copy(self, result: str, value: Operand) -> None:
        self.add(Compute(result, Op.COPY, (value,)))

    def compute(self, op: Op, type_: Type, *operands: Operand) -> str:
        """Adds an operation, and returns the new variable that holds its result."""
        result = self.declare("t", type_).name
        self.add(Compute(result, op, operands))
        return result

    def poisoned_if(self, condition: Operand, value: Operand, type_: Type) -> str:
        """Returns an integer that is `value`, or poison if the condition holds.

        This is how an operation that XIR leaves undefined is read, since all of `.cfg`'s are
        total. The one that makes poison from defined operands is `itof`, of a number too large.
        """
        number = self.compute(Op.SELECT, Type.U32, condition, u32(2 * EXACT), u32(0))
        zero = self.compute(Op.FTOI, Type.U32, self.compute(Op.ITOF, Type.F32, number))
        return self.compute(Op.OR, type_, value, self.compute(Op.CAST, type_, zero))
