"""What the instructions on integer and Boolean scalars compute."""

import operator
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

from .values import Undefined, UndefinedValue, Unknown, signed, unknown_among

Operation: TypeAlias = Callable[..., Any]

ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
EQUALITIES = {"Equal": operator.eq, "NotEqual": operator.ne}


class _Sized(NamedTuple):
    """A meaning that first takes the width of its first operand."""

    meaning: Operation


class _NoValue(Exception):
    """An instruction's result is undefined for these operands, though running it is harmless."""


def _on_signed(function: Operation) -> _Sized:
    return _Sized(lambda bits, *operands: function(*map(signed, operands, repeat(bits))))


def _signed_order(test: Operation) -> _Sized:
    """To flip the sign bits puts signed numbers into the order of unsigned ones."""
    return _Sized(lambda bits, a, b: test(a ^ 1 << bits - 1, b ^ 1 << bits - 1))


def _quotient(bits: int, a: int, b: int) -> int:
    a, b = signed(a, bits), signed(b, bits)
    if b == -1 and a == -1 << bits - 1:
        raise Undefined("overflows in a signed division")
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _remainder(a: int, b: int) -> int:
    if a < 0 or b < 0:
        raise _NoValue("a remainder with a negative operand, which Vulkan leaves undefined")
    return a % b


def _clamp(value: int, low: int, high: int) -> int:
    if low > high:
        raise _NoValue("a clamp whose minimum exceeds its maximum")
    return min(max(value, low), high)


def _field_mask(bits: int, offset: int, count: int) -> int:
    if offset + count > bits:
        raise _NoValue("a bit field that ends outside its operand")
    return (1 << count) - 1 << offset


def _insert(bits: int, base: int, field: int, offset: int, count: int) -> int:
    mask = _field_mask(bits, offset, count)
    return base & ~mask | field << offset & mask


def _extract(bits: int, base: int, offset: int, count: int) -> int:
    return (base & _field_mask(bits, offset, count)) >> offset


def _extract_signed(bits: int, base: int, offset: int, count: int) -> int:
    field = _extract(bits, base, offset, count)
    return signed(field, count) if count else 0


def lowest_bit(value: int) -> int:
    """Returns the position of the lowest bit that is set, or -1."""
    return (value & -value).bit_length() - 1


MEANINGS: dict[str, Operation | _Sized] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": operator.floordiv,
    "UMod": operator.mod,
    "SDiv": _Sized(_quotient),
    "SRem": _on_signed(_remainder),
    "SMod": _on_signed(_remainder),
    "SNegate": operator.neg,
    "Not": operator.invert,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "ShiftLeftLogical": operator.lshift,
    "ShiftRightLogical": operator.rshift,
    "ShiftRightArithmetic": _Sized(lambda bits, a, b: signed(a, bits) >> b),
    "BitFieldInsert": _Sized(_insert),
    "BitFieldUExtract": _Sized(_extract),
    "BitFieldSExtract": _Sized(_extract_signed),
    "BitReverse": _Sized(lambda bits, a: int(f"{a:0{bits}b}"[::-1], 2)),
    "BitCount": int.bit_count,
    "UConvert": operator.pos,
    "SConvert": _on_signed(operator.pos),
    "LogicalNot": operator.not_,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    **{f"S{name}": _signed_order(test) for name, test in ORDERS.items()},
    **{f"U{name}": test for name, test in ORDERS.items()},
    **{kind + name: test for kind in ("I", "Logical") for name, test in EQUALITIES.items()},
    # The second halves of the instructions that have two results.
    "Carry": _Sized(lambda bits, a, b: a + b >> bits),
    "Borrow": lambda a, b: int(a < b),
    "UMulHigh": _Sized(lambda bits, a, b: a * b >> bits),
    "SMulHigh": _Sized(lambda bits, a, b: signed(a, bits) * signed(b, bits) >> bits),
    # GLSL.std.450
    "SAbs": _on_signed(abs),
    "SSign": _on_signed(lambda a: min(max(a, -1), 1)),
    "UMin": min,
    "SMin": _on_signed(min),
    "UMax": max,
    "SMax": _on_signed(max),
    "UClamp": _clamp,
    "SClamp": _on_signed(_clamp),
    "FindILsb": lowest_bit,
    "FindUMsb": lambda a: a.bit_length() - 1,
    "FindSMsb": _on_signed(lambda a: max(a, ~a).bit_length() - 1),
}
TWO_RESULTS = {
    "IAddCarry": ("IAdd", "Carry"),
    "ISubBorrow": ("ISub", "Borrow"),
    "UMulExtended": ("IMul", "UMulHigh"),
    "SMulExtended": ("IMul", "SMulHigh"),
}
_DIVISIONS = ("UDiv", "UMod", "SDiv", "SRem", "SMod")
_PARTIAL = {*_DIVISIONS, *(op for op in MEANINGS if re.search("Shift|BitField|Clamp", op))}
"""The instructions that are not defined for all operands."""


def operation(op: str, operands: int, bits: int, result_bits: int, at: int) -> Operation:
    """Returns an instruction as a function of scalars. `result_bits` is 0 for a Boolean."""
    if op not in _PARTIAL:
        return _total(op, operands, bits, result_bits)
    if op.startswith("Shift"):
        return _shift(_meaning(op, bits), bits, at)
    return _partial(op, bits, result_bits, at)


def _meaning(op: str, bits: int) -> Operation:
    row = MEANINGS[op]
    return partial(row.meaning, bits) if isinstance(row, _Sized) else row


@cache
def _total(op: str, operands: int, bits: int, result_bits: int) -> Operation:
    meaning, mask = _meaning(op, bits), (1 << result_bits) - 1
    operand = bool if op.startswith("Logical") else int
    # One operand may settle the result. Optimisers rely on that where the other is undefined.
    settling = {
        "IMul": 0,
        "BitwiseAnd": 0,
        "BitwiseOr": mask,
        "LogicalAnd": False,
        "LogicalOr": True,
    }.get(op)

    def unary(a: Any) -> Any:
        if isinstance(a, Unknown):
            return a
        return meaning(a) & mask if mask else meaning(a)

    def unknown(a: Any, b: Any) -> Any:
        return settling if settling in (a, b) else unknown_among(a, b)

    def binary(a: Any, b: Any) -> Any:
        try:
            return meaning(a, b) & mask
        except TypeError:  # an `Unknown` has no arithmetic
            return unknown(a, b)

    def test(a: Any, b: Any) -> Any:
        return meaning(a, b) if type(a) is operand is type(b) else unknown(a, b)

    def add(a: Any, b: Any) -> Any:
        try:
            return a + b & mask
        except TypeError:
            return unknown(a, b)

    def multiply(a: Any, b: Any) -> Any:
        try:
            return a * b & mask
        except TypeError:
            return unknown(a, b)

    if op in ("IAdd", "IMul"):  # half of all that runs, so they are spared a call
        return add if op == "IAdd" else multiply
    if operands == 1:
        return unary
    return binary if mask else test


def _shift(meaning: Operation, bits: int, at: int) -> Operation:
    mask = (1 << bits) - 1

    def shift(value: Any, amount: Any) -> Any:
        try:
            if amount < bits:
                return meaning(value, amount) & mask
        except TypeError:
            return unknown_among(value, amount)
        return UndefinedValue("the result of a shift by the operand's width or more", at)

    return shift


def _partial(op: str, bits: int, result_bits: int, at: int) -> Operation:
    meaning, mask, divides = _meaning(op, bits), (1 << result_bits) - 1, op in _DIVISIONS

    def compute(*operands: Any) -> Any:
        if divides and isinstance(operands[1], Unknown):
            raise operands[1].used("divides by", at)
        if divides and not operands[1]:
            raise Undefined("divides by zero", at)
        for operand in operands:
            if isinstance(operand, Unknown):
                return unknown_among(*operands)
        try:
            return meaning(*operands) & mask
        except _NoValue as error:
            return UndefinedValue(str(error), at)
        except Undefined as error:
            raise Undefined(error.reason, at) from None

    return compute
