"""Storage, operands and instructions.

Every operation is total. The only undefined thing is poison: `undef`, or a variable or frame word
that was never written. Poison spreads through every operation but `freeze`, and is an error only
when it is observed: as a condition, a selector, an index, or a value stored to an output.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import TypeAlias

from ...base.frozen import frozen
from .operations import Op
from .scalars import Type


@frozen
class Variable:
    """A variable, which is private to an instance and poison until written. With a length it is an
    array."""

    name: str
    type: Type
    length: int | None = None
    is_shared: bool = False
    """If set, it is a u32 array of the workgroup's, with `length` words for each instance."""


class Role(StrEnum):
    INPUT = "input"  # read-only; filled from the dispatch's seed
    UNIFORM = "uniform"  # an input that is the same for all, which a compiler can see
    OUTPUT = "output"  # starts as a marker; each store is an effect
    FRAME = "frame"  # a coroutine's state: starts as poison, and may be given poison

    @property
    def is_read_only(self) -> bool:
        return self in (Role.INPUT, Role.UNIFORM)


@dataclass(frozen=True, slots=True)
class Buffer:
    """Device memory in which each instance owns `length` u32 words, so instances never race."""

    name: str
    role: Role
    length: int


@frozen
class Const:
    """A literal. Its value is the bits of an integer, or the whole number that a float is."""

    type: Type
    value: int


@dataclass(frozen=True, slots=True)
class Undef:
    type: Type


Operand: TypeAlias = str | Const | Undef
"""A string names a scalar variable."""

TRUE = Const(Type.BOOL, 1)
FALSE = Const(Type.BOOL, 0)


@lru_cache(maxsize=2048)
def u32(value: int) -> Const:
    """Returns a u32 literal. The generator asks for the same few all the time, so they
    are cached."""
    return Const(Type.U32, value)


@frozen
class Compute:
    """`result = op operands`."""

    result: str
    """The variable that it assigns, or "" if the operation gives nothing."""
    op: Op
    operands: tuple[Operand, ...] = ()


@frozen
class Load:
    """`result = source[index]`, from a buffer or an array. The u32 index wraps at the length."""

    result: str
    source: str
    index: Operand


@frozen
class Store:
    """`target[index] = value`, to a buffer or an array. The u32 index wraps at the length."""

    target: str
    index: Operand
    value: Operand


@dataclass(frozen=True, slots=True)
class Call:
    """`results = callee(operands)`, all by value. Poison may be passed and returned."""

    results: tuple[str, ...]
    callee: str
    operands: tuple[Operand, ...] = ()


class EventKind(StrEnum):
    """`guard` and `catch` open a scope, which lasts to its `end` or to the end of its block."""

    SUSPEND = "suspend"  # gives 0 when it is resumed, and 1 when it is destroyed
    GUARD = "guard"  # however its scope is left, its operand is then read and recorded
    CATCH = "catch"  # a throw in its scope skips the rest of that, and sets its result
    THROW = "throw"  # its second operand, if the first is true
    END = "end"  # of the innermost scope that its block has open, if there is one

    @property
    def nesting(self) -> int:
        """How it changes the number of open scopes."""
        return {"guard": 1, "catch": 1, "end": -1}.get(self, 0)


@dataclass(frozen=True, slots=True)
class Event:
    """An instruction that suspends, throws, or opens or closes a scope.

    Most passes and emitters never see one, since `unwinding.flatten` goes before them.
    """

    kind: EventKind
    results: tuple[str, ...] = ()
    operands: tuple[Operand, ...] = ()


Instruction: TypeAlias = Compute | Load | Store | Call | Event


def copies(into: Sequence[str], values: Sequence[Operand]) -> list[Instruction]:
    """Returns the instructions that assign each variable its value, one after another."""
    return [Compute(name, Op.COPY, (value,)) for name, value in zip(into, values, strict=True)]


def operands(instruction: Instruction) -> tuple[Operand, ...]:
    """Returns the scalars that an instruction reads. An array or a buffer is no operand."""
    if isinstance(instruction, (Compute, Call, Event)):
        return instruction.operands
    if isinstance(instruction, Load):
        return (instruction.index,)
    return (instruction.index, instruction.value)


def with_operands(instruction: Instruction, new: tuple[Operand, ...]) -> Instruction:
    """Returns the instruction with these in place of its `operands`."""
    match instruction:
        case Compute():
            return Compute(instruction.result, instruction.op, new)
        case Load():
            return Load(instruction.result, instruction.source, new[0])
        case Store():
            return Store(instruction.target, new[0], new[1])
        case Call():
            return Call(instruction.results, instruction.callee, new)
        case Event():
            return Event(instruction.kind, instruction.results, new)


def results(instruction: Instruction) -> tuple[str, ...]:
    """Returns the scalar variables that an instruction assigns."""
    if isinstance(instruction, (Compute, Load)):
        return (instruction.result,) if instruction.result else ()
    return instruction.results if isinstance(instruction, (Call, Event)) else ()
