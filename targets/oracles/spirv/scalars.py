"""What SPIR-V's instructions on scalars compute, for the interpreter.

An integer is held unsigned, and None is an undefined value. A meaning takes defined operands, and
`fitted` cuts its result to width.
"""

import operator
import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

Meaning: TypeAlias = Callable[..., Any]

_EXACT = 1 << 24
_DIVISIONS = ("UDiv", "UMod", "SDiv")


class _Sized(NamedTuple):
    """A meaning that first takes the width of its first operand."""

    meaning: Meaning


class Undecided(Exception):
    """The shader does something that the interpreter does not know, or else as a subclass says."""


class Undefined(Undecided):
    """What it does, or stores, is up to the driver."""


class Endless(Undecided):
    """It has not ended within its fuel."""


def to_float(word: int) -> float:
    return _exact(struct.unpack("<f", struct.pack("<I", word))[0])


def _exact(value: float) -> float:
    """Drivers may round, fuse and flush as they like, so only small whole numbers are certain."""
    if not (abs(value) <= _EXACT and value == int(value)):
        raise Undecided("a float that may be rounded")
    return value


def fused(a: float | None, b: float | None, c: float | None) -> float | None:
    return None if a is None or b is None or c is None else _exact(_exact(a * b) + c)


def _signed(bits: int, value: int) -> int:
    return value - (value >> bits - 1 << bits)


def _on_signed(function: Meaning) -> _Sized:
    return _Sized(lambda bits, a, b: function(_signed(bits, a), _signed(bits, b)))


def _on_floats(function: Meaning) -> Meaning:
    return lambda a, b: _exact(function(a, b))


def _quotient(bits: int, a: int, b: int) -> int:
    a, b = _signed(bits, a), _signed(bits, b)
    if b == -1 and a == -1 << bits - 1:
        raise Undefined("a division that overflows")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_EQUALITIES = {"Equal": operator.eq, "NotEqual": operator.ne}

MEANINGS: dict[str, Meaning | _Sized] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": operator.floordiv,
    "UMod": operator.mod,
    "SDiv": _Sized(_quotient),
    "SNegate": operator.neg,
    "Not": operator.invert,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "ShiftLeftLogical": operator.lshift,
    "ShiftRightLogical": operator.rshift,
    "ShiftRightArithmetic": _Sized(lambda bits, a, b: _signed(bits, a) >> b),
    "UConvert": operator.pos,
    "SConvert": _Sized(_signed),
    "Bitcast": operator.index,
    "LogicalNot": operator.not_,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    "ConvertSToF": _Sized(lambda bits, a: _exact(float(_signed(bits, a)))),
    "ConvertFToS": int,
    "FNegate": operator.neg,
    "FAdd": _on_floats(operator.add),
    "FSub": _on_floats(operator.sub),
    "FMul": _on_floats(operator.mul),
    **{f"S{name}": _on_signed(test) for name, test in _ORDERS.items()},
    **{kind + name: test for kind in ("U", "FOrd", "FUnord") for name, test in _ORDERS.items()},
    **{
        kind + name: test
        for kind in ("I", "Logical", "FOrd", "FUnord")
        for name, test in _EQUALITIES.items()
    },
    "FMin": min,
    "UMin": min,
    "SMin": _on_signed(min),
    "FMax": max,
    "UMax": max,
    "SMax": _on_signed(max),
}

GLSL = dict(enumerate(("FMin", "UMin", "SMin", "FMax", "UMax", "SMax"), 37))
"""By number in the extended set GLSL.std.450."""


@cache
def fitted(op: str, operands: int, bits: int, integer_bits: int) -> Callable[[Any, Any], Any]:
    """On its first and last operands. `integer_bits` is 0 if the result is no integer."""
    row, mask = MEANINGS[op], (1 << integer_bits) - 1
    meaning = partial(row.meaning, bits) if isinstance(row, _Sized) else row
    if op == "Bitcast" and not mask:
        raise Undecided("the bits of a float")
    if op == "ConvertFToS" and integer_bits < 32:
        raise Undecided("a conversion of a float that may overflow")
    if operands == 1:
        return lambda a, _: None if a is None else meaning(a) & mask if mask else meaning(a)
    if not mask:
        return lambda a, b: None if a is None or b is None else meaning(a, b)
    if op.startswith("Shift"):
        return lambda a, b: None if a is None or b is None or b >= bits else meaning(a, b) & mask
    if op in _DIVISIONS:
        return partial(_divided, meaning, mask)
    return lambda a, b: None if a is None or b is None else meaning(a, b) & mask


def _divided(meaning: Meaning, mask: int, a: int | None, b: int | None) -> int | None:
    if not b:
        raise Undefined("a divisor that may be zero")
    return None if a is None else int(meaning(a, b) & mask)
