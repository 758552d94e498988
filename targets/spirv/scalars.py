"""What SPIR-V's instructions on scalars compute, for the interpreter.

An integer is held unsigned. Each function takes the width of its first operand and then the
operands, and the caller cuts an integer result to its own width. None is an undefined value.
"""

import operator
import struct
from collections.abc import Callable
from typing import Any, TypeAlias

Meaning: TypeAlias = Callable[..., Any]

_EXACT = 1 << 24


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


def _plain(function: Meaning) -> Meaning:
    return lambda bits, a, b: function(a, b)


def _on_signed(function: Meaning) -> Meaning:
    return lambda bits, a, b: function(_signed(bits, a), _signed(bits, b))


def _on_floats(function: Meaning) -> Meaning:
    return lambda bits, a, b: _exact(function(a, b))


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

MEANINGS: dict[str, Meaning] = {
    "IAdd": lambda bits, a, b: a + b,
    "ISub": lambda bits, a, b: a - b,
    "IMul": lambda bits, a, b: a * b,
    "UDiv": lambda bits, a, b: a // b,
    "UMod": lambda bits, a, b: a % b,
    "SDiv": _quotient,
    "SNegate": lambda bits, a: -a,
    "Not": lambda bits, a: ~a,
    "BitwiseAnd": lambda bits, a, b: a & b,
    "BitwiseOr": lambda bits, a, b: a | b,
    "BitwiseXor": lambda bits, a, b: a ^ b,
    "ShiftLeftLogical": lambda bits, a, b: a << b if b < bits else None,
    "ShiftRightLogical": lambda bits, a, b: a >> b if b < bits else None,
    "ShiftRightArithmetic": lambda bits, a, b: _signed(bits, a) >> b if b < bits else None,
    "UConvert": lambda bits, a: a,
    "SConvert": _signed,
    "Bitcast": lambda bits, a: operator.index(a),
    "LogicalNot": lambda bits, a: not a,
    "LogicalAnd": _plain(operator.and_),
    "LogicalOr": _plain(operator.or_),
    "ConvertSToF": lambda bits, a: _exact(float(_signed(bits, a))),
    "ConvertFToS": lambda bits, a: int(a),
    "FNegate": lambda bits, a: -a,
    "FAdd": _on_floats(operator.add),
    "FSub": _on_floats(operator.sub),
    "FMul": _on_floats(operator.mul),
    **{f"S{name}": _on_signed(test) for name, test in _ORDERS.items()},
    **{k + name: _plain(test) for k in ("U", "FOrd", "FUnord") for name, test in _ORDERS.items()},
    **{
        kind + name: _plain(test)
        for kind in ("I", "Logical", "FOrd", "FUnord")
        for name, test in _EQUALITIES.items()
    },
}

GLSL: dict[int, Meaning] = {
    37: _plain(min),  # FMin
    38: _plain(min),  # UMin
    39: _on_signed(min),
    40: _plain(max),  # FMax
    41: _plain(max),  # UMax
    42: _on_signed(max),
}
"""By number in the extended set GLSL.std.450."""
