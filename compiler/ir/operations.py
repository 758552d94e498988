"""The operation table, which the parser, validator, interpreter, generator and reducer all read.

A row's *meaning* is a function on Python's unbounded integers, and `fitted` wraps it to the
operands' types. Poison is None, on which arithmetic raises TypeError. So a meaning must do
arithmetic on every operand, even if that is only `+a`, or poison would not spread through it.
"""

import operator
from collections.abc import Callable
from enum import Enum, StrEnum, auto
from functools import cache
from typing import Any, NamedTuple

from .scalars import BITS, EXACT, INTEGERS, Type


class Slot(Enum):
    """Stands in a signature for a type that varies."""

    T = auto()  # the same wherever it appears, and one of the row's `types`
    ANY = auto()  # a result: any of the row's `types`
    WIDER = auto()  # a result: any of them that is wider than T


class Signature(NamedTuple):
    takes: tuple[Type | Slot, ...]
    gives: Type | Slot | None


class Right(Enum):
    """How the right operand is read, so that the operation is total. Emitters must do the same."""

    VALUE = auto()
    DIVISOR = auto()  # 0 counts as 1. Signed, the least number over -1 wraps round to itself
    AMOUNT = auto()  # modulo the width


class Effect(Enum):
    """What an operation does besides giving a result. Only a pure one may be folded, or dropped
    because nothing reads its result."""

    PURE = auto()
    MEMORY = auto()
    CONVERGENT = auto()  # it involves the other instances that run it at the same time


T, BOOL, U32, F32 = Slot.T, Type.BOOL, Type.U32, Type.F32
UNARY, BINARY, COMPARISON = Signature((T,), T), Signature((T, T), T), Signature((T, T), BOOL)
ALL, BITWISE, FLOATS = tuple(Type), (BOOL, *INTEGERS), (F32,)
SIGNED = True
ACROSS_LANES = not SIGNED, Right.VALUE, Effect.CONVERGENT
"""Ends the row of a convergent operation. Its meaning combines two lanes' values, and the lockstep
oracle folds it over a subgroup."""


def _quotient(a: int, b: int) -> int:
    """Divides, and rounds towards zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _select(condition: int, a: int, b: int) -> int:
    """Chooses an operand. The unary plus spreads poison, even from the one that is not chosen."""
    a, b = +a, +b
    return a if +condition else b


class Op(StrEnum):
    # name, signature, types, meaning, and then if need be: signed, right operand, effect
    ID = "id", Signature((), T), (U32,), operator.pos  # its meaning is given the instance's number
    COPY = "copy", UNARY, ALL, operator.pos
    FREEZE = "freeze", UNARY, ALL, lambda a: a or 0
    SELECT = "select", Signature((BOOL, T, T), T), ALL, _select
    CAST = "cast", Signature((T,), Slot.ANY), BITWISE, operator.pos
    SEXT = "sext", Signature((T,), Slot.WIDER), INTEGERS, operator.pos, SIGNED
    NOT = "not", UNARY, BITWISE, operator.invert
    AND = "and", BINARY, BITWISE, operator.and_
    OR = "or", BINARY, BITWISE, operator.or_
    XOR = "xor", BINARY, BITWISE, operator.xor
    ADD = "add", BINARY, INTEGERS, operator.add
    SUB = "sub", BINARY, INTEGERS, operator.sub
    MUL = "mul", BINARY, INTEGERS, operator.mul
    DIV = "div", BINARY, INTEGERS, operator.floordiv, not SIGNED, Right.DIVISOR
    REM = "rem", BINARY, INTEGERS, operator.mod, not SIGNED, Right.DIVISOR
    SDIV = "sdiv", BINARY, INTEGERS, _quotient, SIGNED, Right.DIVISOR
    SREM = "srem", BINARY, INTEGERS, lambda a, b: a - b * _quotient(a, b), SIGNED, Right.DIVISOR
    SHL = "shl", BINARY, INTEGERS, operator.lshift, not SIGNED, Right.AMOUNT
    SHR = "shr", BINARY, INTEGERS, operator.rshift, not SIGNED, Right.AMOUNT
    SAR = "sar", BINARY, INTEGERS, operator.rshift, SIGNED, Right.AMOUNT
    MIN = "min", BINARY, INTEGERS, min
    MAX = "max", BINARY, INTEGERS, max
    SMIN = "smin", BINARY, INTEGERS, min, SIGNED
    SMAX = "smax", BINARY, INTEGERS, max, SIGNED
    EQ = "eq", COMPARISON, BITWISE, lambda a, b: not a ^ b
    NE = "ne", COMPARISON, BITWISE, lambda a, b: a ^ b != 0
    LT = "lt", COMPARISON, INTEGERS, operator.lt
    LE = "le", COMPARISON, INTEGERS, operator.le
    SLT = "slt", COMPARISON, INTEGERS, operator.lt, SIGNED
    SLE = "sle", COMPARISON, INTEGERS, operator.le, SIGNED
    ITOF = "itof", Signature((T,), F32), (U32,), operator.pos, SIGNED
    FTOI = "ftoi", Signature((T,), U32), FLOATS, operator.pos
    FNEG = "fneg", UNARY, FLOATS, operator.neg
    FADD = "fadd", BINARY, FLOATS, operator.add
    FSUB = "fsub", BINARY, FLOATS, operator.sub
    FMUL = "fmul", BINARY, FLOATS, operator.mul
    FMIN = "fmin", BINARY, FLOATS, min
    FMAX = "fmax", BINARY, FLOATS, max
    FEQ = "feq", COMPARISON, FLOATS, lambda a, b: not a ^ b
    FLT = "flt", COMPARISON, FLOATS, operator.lt
    FLE = "fle", COMPARISON, FLOATS, operator.le
    BARRIER = "barrier", Signature((), None), (), operator.pos, *ACROSS_LANES
    BALLOT = "ballot", Signature((T,), U32), (BOOL,), operator.or_, *ACROSS_LANES
    ANY = "any", UNARY, (BOOL,), operator.or_, *ACROSS_LANES
    ALL = "all", UNARY, (BOOL,), operator.and_, *ACROSS_LANES
    SHUFFLE = "shuffle", BINARY, (U32,), operator.pos, *ACROSS_LANES
    REDUCE_ADD = "reduce.add", UNARY, (U32,), operator.add, *ACROSS_LANES
    REDUCE_MIN = "reduce.min", UNARY, (U32,), min, *ACROSS_LANES
    REDUCE_MAX = "reduce.max", UNARY, (U32,), max, *ACROSS_LANES
    REDUCE_AND = "reduce.and", UNARY, (U32,), operator.and_, *ACROSS_LANES
    REDUCE_OR = "reduce.or", UNARY, (U32,), operator.or_, *ACROSS_LANES
    REDUCE_XOR = "reduce.xor", UNARY, (U32,), operator.xor, *ACROSS_LANES

    def __new__(cls, name: str, *_: Any) -> "Op":
        op = str.__new__(cls, name)
        op._value_ = name
        return op

    def __init__(
        self,
        name: str,
        signature: Signature,
        types: tuple[Type, ...],
        meaning: Callable[..., int],
        signed: bool = False,
        right: Right = Right.VALUE,
        effect: Effect = Effect.PURE,
    ) -> None:
        self.signature, self.types, self.meaning = signature, types, meaning
        self.signed, self.right, self.effect = signed, right, effect
        self.takes, self.gives = signature

    @property
    def is_float_arithmetic(self) -> bool:
        """Whether it is a sum, product or negation of floats, which a compiler might rearrange."""
        return self in (Op.FNEG, Op.FADD, Op.FSUB, Op.FMUL)

    def operand_types(self, shared: Type) -> tuple[Type, ...]:
        """Returns the types of the operands when `Slot.T` stands for `shared`."""
        return tuple(slot if isinstance(slot, Type) else shared for slot in self.takes)

    def result_types(self, shared: Type) -> tuple[Type, ...]:
        """Returns the types that the result may have when `Slot.T` stands for `shared`."""
        match self.gives:
            case Slot.T:
                return (shared,)
            case Slot.ANY:
                return self.types
            case Slot.WIDER:
                return tuple(type_ for type_ in self.types if BITS[type_] > BITS[shared])
            case None:
                return ()
            case fixed:
                return (fixed,)

    def fold(self, shared: Type, result: Type, *values: int) -> int | None:
        """Computes the operation on one or more known values. Returns None for poison."""
        rest = values[1:] if len(values) > 2 else values[-1]
        folded: int | None = fitted(self, shared, result)(values[0], rest)
        return folded


@cache
def fitted(op: Op, shared: Type, result: Type) -> Callable[[Any, Any], Any]:
    """Returns the function that computes an operation on these types.

    It always takes two arguments. An operation with one operand ignores the second, and one with
    three takes a tuple of the last two. The interpreter spends most of its time in these functions,
    so the usual ones are one closure deep.
    """
    if op.effect is Effect.CONVERGENT:  # an instance that runs alone is a group of one
        return lambda a, _: +a
    bits, sign = BITS[shared], 1 << (BITS[shared] - 1)
    mask = -1 if result is F32 else (1 << BITS[result]) - 1
    meaning = op.meaning
    if meaning in (operator.and_, operator.or_, operator.xor):  # these cannot overflow
        return meaning
    if meaning is operator.add and result is not F32:  # the commonest two, with a call saved
        return lambda a, b: (a + b) & mask
    if meaning is operator.mul and result is not F32:
        return lambda a, b: (a * b) & mask
    unsigned = _masked(op, bits, mask)

    def signed(a: Any, b: Any) -> Any:
        return unsigned((a ^ sign) - sign, (b ^ sign) - sign)  # `as_signed`, with two calls saved

    compute = signed if op.signed else unsigned

    def exact_or_poison(a: Any, b: Any) -> Any:
        value = compute(a, b)
        return value if abs(value) <= EXACT else None

    return exact_or_poison if result is F32 else compute


def _masked(op: Op, bits: int, mask: int) -> Callable[[Any, Any], Any]:
    """Returns the meaning as a function of two arguments, with its result cut down by `mask`."""
    meaning = op.meaning
    if len(op.takes) < 2:
        return lambda a, _: meaning(a) & mask
    if len(op.takes) > 2:
        return lambda a, rest: meaning(a, *rest) & mask
    if op.right is Right.DIVISOR:
        return lambda a, b: meaning(a, +b or 1) & mask
    if op.right is Right.AMOUNT:
        return lambda a, b: meaning(a, b % bits) & mask
    return lambda a, b: meaning(a, b) & mask
