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
from .types import Type
from .values import (
    OPEN,
    POISON,
    UNKNOWN,
    Mark,
    Operation,
    Value,
    doubt,
    filled_like,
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


def rounded(exact: float | Fraction, type_: Type) -> float:
    """To nearest, ties to even."""
    if isinstance(exact, float):
        if type_.bits == 64 or not math.isfinite(exact) or not exact:
            return exact
        if type_.bits == 32 and abs(exact) < 1e38:
            return float(struct.unpack("f", struct.pack("f", exact))[0])
    digits, most = _PRECISION[type_.text]
    size = abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, 1 - most) - digits + 1)
    size = round(size / unit) * unit
    result = math.inf if size >= 2 ** (most + 1) else float(size)
    return -result if exact < 0 else result


def to_bits(value: float, type_: Type) -> Value:
    if math.isnan(value):  # whose sign and payload are open
        return OPEN
    bits = int.from_bytes(struct.pack(_CODES[type_.text], value), "little")
    return bits >> 16 if type_.text == "bfloat" else bits


def from_bits(bits: int, type_: Type) -> float:
    code = _CODES[type_.text]
    bits <<= 16 * (type_.text == "bfloat")
    return float(struct.unpack(code, bits.to_bytes(struct.calcsize(code), "little"))[0])


def _blurred(*operands: Value) -> Value:
    is_defined = all(each is OPEN or type(each) in (int, float) for each in operands)
    return OPEN if is_defined else doubt(*operands)


def flagged(plain: Operation, flags: Collection[str]) -> Operation:
    """With what `nnan`, `ninf` and `nsz` do to any operation."""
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


def operation(name: str, flags: Collection[str], type_: Type) -> Operation | None:
    """An instruction, or an intrinsic without its `llvm.` and its types."""
    if name in APPROXIMATE:
        return flagged(_blurred, flags)
    if (plain := _plain(name, type_)) is None:
        return None
    exact = _EXACT.get(name) if _INEXACT.intersection(flags) else None

    def apply(*operands: Value) -> Value:
        if any(type(operand) is not float for operand in operands):
            return _blurred(*operands)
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


def _plain(name: str, type_: Type) -> Operation | None:
    """A double has digits enough that rounding twice does no harm to these."""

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
            return _blurred(a, b)
        return int(predicate[0] in "ut" if math.isnan(a) or math.isnan(b) else holds(a, b))

    return flagged(apply, flags)


def conversion(op: str, flags: Collection[str], old: Type, new: Type) -> Operation:
    def apply(value: Value) -> Value:
        if type(value).__name__ != old.kind:
            return _blurred(value) if new.kind == old.kind else doubt(value)
        if op in ("fpext", "fptrunc"):
            return rounded(value, new)
        if op in ("sitofp", "uitofp"):
            if "nneg" in flags and value >> old.bits - 1:
                return POISON
            return rounded(Fraction(signed(value, old.bits) if op[0] == "s" else value), new)
        low = -(1 << new.bits - 1) if op == "fptosi" else 0
        fits = math.isfinite(value) and 0 <= int(value) - low < 1 << new.bits
        return int(value) % (1 << new.bits) if fits else POISON

    return flagged(apply, flags)


def is_of_class(value: Value, classes: int, type_: Type) -> Value:
    """`llvm.is.fpclass`."""
    if type(value) is not float:
        return doubt(value)
    if math.isnan(value):
        return {0: 0, 3: 1}.get(classes & 3, OPEN)
    least_normal = 2.0 ** (1 - _PRECISION[type_.text][1])
    rank = sum(abs(value) >= bound for bound in (math.ulp(0), least_normal, math.inf))
    return classes >> (6 + rank if math.copysign(1, value) > 0 else 5 - rank) & 1
