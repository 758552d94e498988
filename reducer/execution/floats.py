"""IEEE arithmetic on scalars. A result that a compiler may change is left open.

So an operation with a fast-math flag has a value only where it is exact, and a function such as
`sin` has none. Being exact settles the value under `contract`. Under the other flags it is only a
good guess, so those are removed before a compiler is blamed.
"""

import math
import operator
import struct
from collections.abc import Collection, Sequence
from fractions import Fraction

from ...base.text import word_set
from .integers import RELATIONS
from .types import SizedType
from .values import (
    OPEN,
    POISON,
    UNKNOWN,
    Mark,
    Operation,
    Value,
    filled_like,
    is_defined,
    poison_or_unknown,
    scalars,
    signed,
)

_PRECISION = {"half": (11, 15), "bfloat": (8, 127), "float": (24, 127), "double": (53, 1023)}
"""Significant bits, and the greatest exponent."""
_CODES = {"half": "<e", "bfloat": "<f", "float": "<f", "double": "<d"}
_INEXACT = frozenset(["fast", "reassoc", "arcp", "contract", "afn"])
FINITE_ONLY = frozenset(["fast", "nnan", "ninf"])
FLAGS = _INEXACT | FINITE_ONLY | {"nsz"}
APPROXIMATE = word_set(
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log "
    "log2 log10 log1p pow powi cbrt hypot erf ldexp canonicalize"
)
_ARITHMETIC = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul}
_WHOLE: dict[str, Operation] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": lambda a: math.floor(abs(Fraction(a)) + Fraction(1, 2)),
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), round),
}


def rounded(exact: float | Fraction, type_: SizedType) -> float:
    """Rounds an exact value to the nearest one of a type, with ties to even."""
    if isinstance(exact, float):
        if type_.bits == 64 or not math.isfinite(exact) or not exact:
            return exact
        if type_.bits == 32 and abs(exact) < 1e38:
            return float(struct.unpack("f", struct.pack("f", exact))[0])
    digits, most = _PRECISION[type_.text]
    size = abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    if size < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** (max(exponent, 1 - most) - digits + 1)
    size = round(size / unit) * unit
    result = math.inf if size >= 2 ** (most + 1) else float(size)
    return -result if exact < 0 else result


def to_bits(value: float, type_: SizedType) -> Value:
    if math.isnan(value):  # whose sign and payload are open
        return OPEN
    bits = int.from_bytes(struct.pack(_CODES[type_.text], value), "little")
    return bits >> 16 if type_.text == "bfloat" else bits


def from_bits(bits: int, type_: SizedType) -> float:
    code = _CODES[type_.text]
    if type_.text == "bfloat":  # which is the upper half of a float
        bits <<= 16
    return float(struct.unpack(code, bits.to_bytes(struct.calcsize(code), "little"))[0])


def _left_open(*operands: Value) -> Value:
    """Returns the result of an operation that is not computed: open if its operands are defined."""
    return OPEN if all(map(is_defined, operands)) else poison_or_unknown(*operands)


def flagged(plain: Operation, flags: Collection[str]) -> Operation:
    """Wraps an operation in what `nnan`, `ninf` and `nsz` do to any operation."""
    no_nan, no_inf, no_sign = ("fast" in flags or flag in flags for flag in ("nnan", "ninf", "nsz"))

    def apply(*operands: Value) -> Value:
        result = plain(*operands)
        if type(result) is tuple:
            return poisoned_by(flags, result, operands)
        for value in (result, *operands):
            is_special = type(value) is float and not math.isfinite(value)
            if is_special and (no_nan if math.isnan(value) else no_inf):
                return POISON if value is result else UNKNOWN  # a select may not have chosen it
        if result is OPEN and (no_nan or no_inf):
            return UNKNOWN
        if no_sign and type(result) is float and (not result or math.isinf(result)):
            return OPEN
        return result

    return apply if no_nan or no_inf or no_sign else plain


def poisoned_by(flags: Collection[str], result: Value, operands: Sequence[Value]) -> Value:
    """Applies `nnan` and `ninf` to a call or an aggregate: the result is unknown unless each
    float in it and in the operands is known to be finite."""
    if FINITE_ONLY.isdisjoint(flags):
        return result
    for value in scalars((result, *operands)):
        if type(value) is Mark or (type(value) is float and not math.isfinite(value)):
            return filled_like(result, UNKNOWN)
    return result


def operation(name: str, flags: Collection[str], type_: SizedType) -> Operation | None:
    """Returns the operation of an instruction, or of an intrinsic whose name has no `llvm.` and no
    types. Returns None if there is none."""
    if name in APPROXIMATE:
        return flagged(_left_open, flags)
    if (plain := _plain(name, type_)) is None:
        return None
    exact = _EXACT.get(name) if _INEXACT.intersection(flags) else None

    def apply(*operands: Value) -> Value:
        if any(type(operand) is not float for operand in operands):
            return _left_open(*operands)
        result = plain(*operands)
        if exact:
            values = (result, *operands)
            is_finite = result is not OPEN and all(map(math.isfinite, values))
            return result if is_finite and exact(*map(Fraction, values)) else OPEN
        return result

    return flagged(apply, flags)


_EXACT: dict[str, Operation] = {
    "fadd": lambda r, a, b: r == a + b,
    "fsub": lambda r, a, b: r == a - b,
    "fmul": lambda r, a, b: r == a * b,
    "fdiv": lambda r, a, b: r * b == a,
    "sqrt": lambda r, a: r * r == a,
    **dict.fromkeys(("fma", "fmuladd"), lambda r, a, b, c: r == a * b + c),
}
"""For each operation, whether a result `r` is exact, given the operands as fractions."""


def _plain(name: str, type_: SizedType) -> Operation | None:
    """Returns an operation on plain floats, with no flags.

    It computes in doubles, which have digits enough that rounding twice does no harm to these.
    """

    def fused(a: float, b: float, c: float) -> Value:
        if not all(map(math.isfinite, (a, b, c, a * b))):
            return OPEN
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        result = rounded(exact, type_) if exact else a * b + c
        is_open = name == "fmuladd" and repr(result) != repr(
            rounded(rounded(a * b, type_) + c, type_)
        )
        return OPEN if is_open else result

    def extreme(a: float, b: float) -> Value:
        if math.isnan(a) or math.isnan(b) or (a == b and repr(a) != repr(b)):
            return OPEN
        return min(a, b) if name.startswith("min") else max(a, b)

    if name in _ARITHMETIC:
        return lambda a, b: rounded(_ARITHMETIC[name](a, b), type_)
    if name in _WHOLE:
        return lambda a: math.copysign(_WHOLE[name](a), a) if math.isfinite(a) else a
    table: dict[str, Operation] = {
        "fdiv": lambda a, b: rounded(a / b, type_) if b else a * math.copysign(math.inf, b),
        "frem": lambda a, b: math.fmod(a, b) if b and math.isfinite(a) else math.nan,
        "fneg": operator.neg,
        "fabs": abs,
        "sqrt": lambda a: math.nan if a < 0 else rounded(math.sqrt(a), type_),
        "copysign": lambda a, b: OPEN if math.isnan(b) else math.copysign(a, b),
        **dict.fromkeys(("fma", "fmuladd"), fused),
        **{m + kind: extreme for m in ("min", "max") for kind in ("num", "imum", "imumnum")},
    }
    return table.get(name)


def comparison(predicate: str, flags: Collection[str]) -> Operation:
    holds = RELATIONS.get(predicate[1:], lambda a, b: predicate in ("ord", "true"))

    def apply(a: Value, b: Value) -> Value:
        if type(a) is not float or type(b) is not float:
            return _left_open(a, b)
        return int(predicate[0] in "ut" if math.isnan(a) or math.isnan(b) else holds(a, b))

    return flagged(apply, flags)


def conversion(op: str, flags: Collection[str], old: SizedType, new: SizedType) -> Operation:
    def apply(value: Value) -> Value:
        if type(value).__name__ != old.kind:
            cannot_be_poison = new.kind == "float" and "nneg" not in flags
            return _left_open(value) if cannot_be_poison else poison_or_unknown(value)
        if op in ("fpext", "fptrunc"):
            return rounded(value, new)
        if op in ("sitofp", "uitofp"):
            if "nneg" in flags and value >> (old.bits - 1):
                return POISON
            return rounded(Fraction(signed(value, old.bits) if op[0] == "s" else value), new)
        low = -(1 << (new.bits - 1)) if op == "fptosi" else 0
        fits = math.isfinite(value) and 0 <= int(value) - low < 1 << new.bits
        return int(value) % (1 << new.bits) if fits else POISON

    return flagged(apply, flags)


def is_of_class(value: Value, classes: int, type_: SizedType) -> Value:
    """Computes `llvm.is.fpclass`.

    Bits 0 and 1 of `classes` ask for the two kinds of NaN. Bits 2 to 9 run from negative infinity
    through the normal, subnormal and zero values of each sign to positive infinity.
    """
    if type(value) is not float:
        return poison_or_unknown(value)
    if math.isnan(value):  # which kind of NaN it is, is open
        return {0b00: 0, 0b11: 1}.get(classes & 0b11, OPEN)
    least_normal = 2.0 ** (1 - _PRECISION[type_.text][1])
    # This is 0 for a zero, 1 for a subnormal value, 2 for a normal one and 3 for an infinity.
    rank = sum(abs(value) >= bound for bound in (math.ulp(0), least_normal, math.inf))
    position = 6 + rank if math.copysign(1, value) > 0 else 5 - rank
    return (classes >> position) & 1
