"""Types, storage, operands and instructions.

Every operation is total. The only undefined thing is poison: `undef`, or a variable or frame word
that was never written. Poison spreads through every operation but `freeze`, and is an error only
when it is observed: as a condition, a selector, an index, or a value stored to an output.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias


class Type(StrEnum):
    BOOL = "bool"
    U32 = "u32"
    U64 = "u64"


BITS = {Type.BOOL: 1, Type.U32: 32, Type.U64: 64}


@dataclass(frozen=True, slots=True)
class Variable:
    """Private to an instance, and poison until written. With a length it is an array."""

    name: str
    type: Type
    length: int | None = None


class Role(StrEnum):
    INPUT = "input"  # read-only; filled from the dispatch's seed
    OUTPUT = "output"  # starts as a marker; each store is an effect
    FRAME = "frame"  # a coroutine's state: starts as poison, and may be given poison


@dataclass(frozen=True, slots=True)
class Buffer:
    """Device memory in which each instance owns `length` u32 words, so instances never race."""

    name: str
    role: Role
    length: int


@dataclass(frozen=True, slots=True)
class Const:
    type: Type
    value: int


@dataclass(frozen=True, slots=True)
class Undef:
    type: Type


Operand: TypeAlias = str | Const | Undef
"""A string names a scalar variable."""

TRUE = Const(Type.BOOL, 1)
FALSE = Const(Type.BOOL, 0)


def u32(value: int) -> Const:
    return Const(Type.U32, value)


class Op(StrEnum):
    ID = "id"  # the instance's number, a u32
    COPY = "copy"
    FREEZE = "freeze"  # poison becomes some fixed value, on which nothing may depend
    CAST = "cast"  # to the result's type: zero-extend or truncate (to bool: the lowest bit)
    NOT = "not"
    ADD = "add"  # arithmetic wraps
    SUB = "sub"
    MUL = "mul"
    DIV = "div"  # a divisor of 0 counts as 1
    REM = "rem"
    SHL = "shl"  # both operands have one type; the amount is taken modulo the width
    SHR = "shr"
    AND = "and"
    OR = "or"
    XOR = "xor"
    EQ = "eq"
    NE = "ne"
    LT = "lt"  # unsigned
    LE = "le"
    SELECT = "select"  # condition, value if true, value if false


@dataclass(frozen=True, slots=True)
class Compute:
    result: str
    op: Op
    operands: tuple[Operand, ...] = ()


@dataclass(frozen=True, slots=True)
class Load:
    """`result = source[index]`, from a buffer or an array. The u32 index wraps at the length."""

    result: str
    source: str
    index: Operand


@dataclass(frozen=True, slots=True)
class Store:
    """`target[index] = value`, to a buffer or an array. The u32 index wraps at the length."""

    target: str
    index: Operand
    value: Operand


Instruction: TypeAlias = Compute | Load | Store


def operands(instruction: Instruction) -> tuple[Operand, ...]:
    match instruction:
        case Compute():
            return instruction.operands
        case Load():
            return (instruction.index,)
        case Store():
            return (instruction.index, instruction.value)
