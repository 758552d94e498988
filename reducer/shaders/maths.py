"""The float instructions and GLSL.std.450, each by the formula that Vulkan takes its error from."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from .floats import FORMATS, Format, compare, is_zero, limits
from .integers import EQUALITIES, ORDERS, Operation
from .types import split
from .values import OpenValue, SpecialFloat, UndefinedValue, Unknown, unknown_among

Vector: TypeAlias = tuple[Any, ...]

_GLSL_NAMES = """
    Round RoundEven Trunc FAbs SAbs FSign SSign Floor Ceil Fract Radians Degrees Sin Cos Tan Asin
    Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 Log2 Sqrt InverseSqrt
    Determinant MatrixInverse Modf ModfStruct FMin UMin SMin FMax UMax SMax FClamp UClamp SClamp
    FMix IMix Step SmoothStep Fma Frexp FrexpStruct Ldexp PackSnorm4x8 PackUnorm4x8 PackSnorm2x16
    PackUnorm2x16 PackHalf2x16 PackDouble2x32 UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16
    UnpackSnorm4x8 UnpackUnorm4x8 UnpackDouble2x32 Length Distance Cross Normalize FaceForward
    Reflect Refract FindILsb FindSMsb FindUMsb InterpolateAtCentroid InterpolateAtSample
    InterpolateAtOffset NMin NMax NClamp
"""
GLSL = dict(enumerate(_GLSL_NAMES.split(), 1))
"""The instructions of GLSL.std.450, by number."""

_NO_PRECISION = OpenValue("the result of a function to which Vulkan gives no precision there")
_EITHER_WAY = OpenValue("a float that rounding may turn into either of two integers")
_HALF = FORMATS[16]


def _select(test: bool | Unknown, then: Any, otherwise: Any) -> Any:
    if isinstance(test, Unknown):
        return test
    return then if test else otherwise


def _absolute(f: Format, x: Any) -> Any:
    return f.extreme(max, x, f.negate(x))


def _clamp(f: Format, x: Any, low: Any, high: Any) -> Any:
    is_reversed = compare(operator.gt, low, high)
    undefined = UndefinedValue("a clamp whose minimum exceeds its maximum")
    return _select(is_reversed, undefined, f.extreme(min, f.extreme(max, x, low), high))


def _round(f: Format, x: Any) -> Any:
    """Rounds to the nearest integer, and a half in either direction."""
    if isinstance(x, Unknown):
        return unknown_among(x)
    low, high = limits(x)
    if max(abs(low), abs(high)) >= 1 / f.ulp:  # adding a half would itself round
        return f.between(low - 1, high + 1)
    low, high = math.ceil(low - 0.5), math.floor(high + 0.5)
    return f.rounded(low) if low == high else f.between(low, high)


def _exponential(function: Callable[[float], float], f: Format, x: Any) -> Any:
    if isinstance(x, Unknown):
        return unknown_among(x)
    return f.monotonic(function, x, ulps=3 + 2 * max(map(abs, limits(x))))


def _logarithm(function: Callable[[float], float], f: Format, x: Any) -> Any:
    return f.monotonic(function, x, ulps=3, absolute=2.0**-7 if f is _HALF else 2.0**-21)


def _inverse_root(f: Format, x: Any) -> Any:
    return f.monotonic(lambda number: 1 / math.sqrt(number), x, ulps=2)


def _root(f: Format, x: Any) -> Any:
    return f.rounded(0) if is_zero(x) else f.divide(1.0, _inverse_root(f, x))


def _wave(function: Callable[[float], float], f: Format, x: Any) -> Any:
    """Computes a sine or a cosine, whose slope is never more than 1."""
    if isinstance(x, Unknown):
        return unknown_among(x)
    low, high = limits(x)
    if low < -math.pi or high > math.pi:
        return _NO_PRECISION
    middle = function((low + high) / 2)
    slack = (high - low) / 2 + (2.0**-7 if f is _HALF else 2.0**-11)
    return f.between(middle - slack, middle + slack)


def _arctangent(f: Format, y: Any, x: Any = 1.0) -> Any:
    if isinstance(x, Unknown) or isinstance(y, Unknown):
        return unknown_among(x, y)
    (x_low, _), (y_low, y_high) = limits(x), limits(y)
    if x_low <= 0 and y_low <= 0 <= y_high:  # the angle jumps there, or has no value
        return _NO_PRECISION
    angles = [math.atan2(a, b) for a in limits(y) for b in limits(x)]
    slack = max(map(abs, angles)) * (5 if f is _HALF else 4096) * f.ulp
    return f.between(min(angles) - slack, max(angles) + slack)


def _hyperbolic(sign: float, f: Format, x: Any) -> Any:
    rising, falling = _exponential(math.exp, f, x), _exponential(math.exp, f, f.negate(x))
    return f.multiply(f.add(rising, f.multiply(sign, falling)), 0.5)


def _area(sign: float, f: Format, x: Any) -> Any:
    return _logarithm(math.log, f, f.add(x, _root(f, f.add(f.multiply(x, x), sign))))


def _other_leg(f: Format, x: Any) -> Any:
    return _root(f, f.subtract(1.0, f.multiply(x, x)))


def _remainder(whole: Callable[[float], float], f: Format, x: Any, y: Any) -> Any:
    return f.subtract(x, f.multiply(y, f.stepped(whole, f.divide(x, y))))


def _smooth_step(f: Format, low: Any, high: Any, x: Any) -> Any:
    t = _clamp(f, f.divide(f.subtract(x, low), f.subtract(high, low)), 0.0, 1.0)
    smooth = f.multiply(f.multiply(t, t), f.subtract(3.0, f.multiply(2.0, t)))
    undefined = UndefinedValue("a smoothstep whose edges are not in order")
    return _select(compare(operator.lt, low, high), smooth, undefined)


def _mix(f: Format, x: Any, y: Any, a: Any) -> Any:
    """Uses the form `x + (y - x) * a`, whose bound also covers `x * (1 - a) + y * a`."""
    return f.add(x, f.multiply(f.subtract(y, x), a))


def _power(f: Format, x: Any, y: Any) -> Any:
    return _exponential(math.exp2, f, f.multiply(y, _logarithm(math.log2, f, x)))


def _is_special(_: Format, x: Any) -> Any:
    return unknown_among(x) if isinstance(x, Unknown) else False


def _comparison(test: Callable[[float, float], bool]) -> Operation:
    return lambda _, a, b: compare(test, a, b)


COMPONENTWISE: dict[str, Operation] = {
    "FNegate": Format.negate,
    "FAdd": Format.add,
    "FSub": Format.subtract,
    "FMul": Format.multiply,
    "VectorTimesScalar": Format.multiply,
    "MatrixTimesScalar": Format.multiply,
    "FDiv": Format.divide,
    "FRem": partial(_remainder, math.trunc),
    "FMod": partial(_remainder, math.floor),
    "FConvert": Format.convert,
    "QuantizeToF16": lambda _, x: _HALF.convert(x),
    "IsNan": _is_special,
    "IsInf": _is_special,
    **{
        kind + name: _comparison(test)
        for kind in ("FOrd", "FUnord")
        for name, test in (ORDERS | EQUALITIES).items()
    },
    "Round": _round,
    "RoundEven": lambda f, x: f.stepped(round, x),
    "Trunc": lambda f, x: f.stepped(math.trunc, x),
    "Floor": lambda f, x: f.stepped(math.floor, x),
    "Ceil": lambda f, x: f.stepped(math.ceil, x),
    "Fract": lambda f, x: f.subtract(x, f.stepped(math.floor, x)),
    "FAbs": _absolute,
    "FSign": lambda f, x: f.stepped(lambda number: number and math.copysign(1, number), x),
    "Radians": lambda f, x: f.multiply(x, f.rounded(math.pi / 180)),
    "Degrees": lambda f, x: f.multiply(x, f.rounded(180 / math.pi)),
    "Sin": partial(_wave, math.sin),
    "Cos": partial(_wave, math.cos),
    "Tan": lambda f, x: f.divide(_wave(math.sin, f, x), _wave(math.cos, f, x)),
    "Asin": lambda f, x: _arctangent(f, x, _other_leg(f, x)),
    "Acos": lambda f, x: _arctangent(f, _other_leg(f, x), x),
    "Atan": _arctangent,
    "Atan2": _arctangent,
    "Sinh": partial(_hyperbolic, -1.0),
    "Cosh": partial(_hyperbolic, 1.0),
    "Tanh": lambda f, x: f.divide(_hyperbolic(-1.0, f, x), _hyperbolic(1.0, f, x)),
    "Asinh": partial(_area, 1.0),
    "Acosh": partial(_area, -1.0),
    "Atanh": lambda f, x: f.multiply(
        _logarithm(math.log, f, f.divide(f.add(1.0, x), f.subtract(1.0, x))), 0.5
    ),
    "Pow": _power,
    "Exp": partial(_exponential, math.exp),
    "Exp2": partial(_exponential, math.exp2),
    "Log": partial(_logarithm, math.log),
    "Log2": partial(_logarithm, math.log2),
    "Sqrt": _root,
    "InverseSqrt": _inverse_root,
    **dict.fromkeys(("FMin", "NMin"), lambda f, x, y: f.extreme(min, x, y)),
    **dict.fromkeys(("FMax", "NMax"), lambda f, x, y: f.extreme(max, x, y)),
    **dict.fromkeys(("FClamp", "NClamp"), _clamp),
    "FMix": _mix,
    "Step": lambda f, edge, x: _select(compare(operator.lt, x, edge), f.rounded(0), 1.0),
    "SmoothStep": _smooth_step,
    "Fma": lambda f, a, b, c: f.add(f.multiply(a, b), c),
}
"""Each takes the format, and then one scalar of each operand."""


# Between floats and integers


def to_integer(low: int, high: int, at: int, x: Any) -> Any:
    """Rounds toward zero, to an integer type that holds `low` to `high`."""
    if isinstance(x, Unknown):
        return unknown_among(x)
    least, most = map(math.trunc, limits(x))
    if most < low or least > high:
        return UndefinedValue("a float converted to an integer type that cannot hold it", at)
    return least % (high - low + 1) if least == most else _EITHER_WAY


def scaled(f: Format, x: Any, exponent: int) -> Any:
    """Computes `ldexp`. A driver may make the power of two first, so it must be a normal float."""
    if abs(exponent) > -math.log2(f.least):
        return _NO_PRECISION
    return f.multiply(x, 2.0**exponent)


def fraction_and_whole(f: Format, x: Any) -> tuple[Any, Any]:
    whole = f.stepped(math.trunc, x)
    return f.subtract(x, whole), whole


def significand_and_exponent(f: Format, x: Any) -> tuple[Any, Any]:
    if isinstance(x, Unknown):
        return unknown_among(x), unknown_among(x)
    low, high = limits(x)
    if low != high:
        return _EITHER_WAY, _EITHER_WAY
    significand, exponent = math.frexp(low)
    return f.rounded(significand), exponent % (1 << 32)


def _packed(pieces: Sequence[Any]) -> Any:
    if any(isinstance(piece, Unknown) for piece in pieces):
        return unknown_among(*pieces)
    width = 32 // len(pieces)
    return sum(piece % (1 << width) << width * k for k, piece in enumerate(pieces))


def _pack_normalised(low: float, scale: float, f: Format, vector: Vector) -> Any:
    nearest = (_round(f, f.multiply(_clamp(f, x, low, 1.0), scale)) for x in vector)
    return _packed([to_integer(-(1 << 31), (1 << 31) - 1, 0, x) for x in nearest])


def _unpack_normalised(width: int, is_signed: bool, f: Format, word: Any) -> Vector:
    scale = (1 << (width - 1 if is_signed else width)) - 1

    def unpack(piece: Any) -> Any:
        if isinstance(piece, Unknown):
            return piece
        number = piece - (1 << width) if piece > scale else piece
        return f.divide(float(max(number, -scale)), float(scale))

    return tuple(map(unpack, split(word, 32, width)))


def _pack_halves(_: Format, vector: Vector) -> Any:
    return _packed([_HALF.to_bits(_HALF.convert(x)) for x in vector])


def _unpack_halves(_: Format, word: Any) -> Vector:
    halves = (x if isinstance(x, Unknown) else _HALF.from_bits(x) for x in split(word, 32, 16))
    return tuple(unknown_among(x) if isinstance(x, SpecialFloat) else x for x in halves)


# Vectors and matrices. A matrix is a tuple of columns.


def _dot(f: Format, x: Iterable[Any], y: Iterable[Any]) -> Any:
    return reduce(f.add, map(f.multiply, x, y))


def _times(f: Format, x: Vector, factor: Any) -> Vector:
    return tuple(f.multiply(each, factor) for each in x)


def _minus(f: Format, x: Vector, y: Vector) -> Vector:
    return tuple(map(f.subtract, x, y))


def _matrix_times_vector(f: Format, matrix: Vector, vector: Vector) -> Vector:
    return tuple(_dot(f, row, vector) for row in zip(*matrix, strict=True))


def _length(f: Format, x: Vector) -> Any:
    return _root(f, _dot(f, x, x))


def _cross(f: Format, x: Vector, y: Vector) -> Vector:
    pairs = ((1, 2), (2, 0), (0, 1))
    return tuple(f.subtract(f.multiply(x[a], y[b]), f.multiply(x[b], y[a])) for a, b in pairs)


def _face_forward(f: Format, normal: Vector, incident: Vector, reference: Vector) -> Vector:
    faces = compare(operator.lt, _dot(f, reference, incident), 0.0)
    return tuple(_select(faces, x, f.negate(x)) for x in normal)


def _reflect(f: Format, incident: Vector, normal: Vector) -> Vector:
    return _minus(f, incident, _times(f, normal, f.multiply(2.0, _dot(f, normal, incident))))


def _refract(f: Format, incident: Vector, normal: Vector, ratio: Vector) -> Vector:
    eta, cosine = ratio[0], _dot(f, normal, incident)
    sine_squared = f.subtract(1.0, f.multiply(cosine, cosine))
    k = f.subtract(1.0, f.multiply(f.multiply(eta, eta), sine_squared))
    along = _times(f, normal, f.add(f.multiply(eta, cosine), _root(f, k)))
    is_reflected = compare(operator.lt, k, 0.0)
    bent = _minus(f, _times(f, incident, eta), along)
    return tuple(_select(is_reflected, f.rounded(0), x) for x in bent)


def _without_precision(matrix: Vector) -> Unknown:
    return unknown_among(*(x for column in matrix for x in column), _NO_PRECISION)


GEOMETRIC: dict[str, Operation] = {
    "Length": lambda f, x: (_length(f, x),),
    "Distance": lambda f, x, y: (_length(f, _minus(f, x, y)),),
    "Normalize": lambda f, x: _times(f, x, _inverse_root(f, _dot(f, x, x))),
    "Cross": _cross,
    "FaceForward": _face_forward,
    "Reflect": _reflect,
    "Refract": _refract,
}
"""Each takes and returns vectors, and a scalar is one of a single component."""

WHOLE: dict[str, Operation] = {
    "Dot": _dot,
    "MatrixTimesVector": _matrix_times_vector,
    "VectorTimesMatrix": lambda f, x, m: tuple(_dot(f, x, column) for column in m),
    "MatrixTimesMatrix": lambda f, m, n: tuple(_matrix_times_vector(f, m, x) for x in n),
    "OuterProduct": lambda f, x, y: tuple(_times(f, x, each) for each in y),
    "Transpose": lambda _, m: tuple(zip(*m, strict=True)),
    "Determinant": lambda _, m: _without_precision(m),
    "MatrixInverse": lambda _, m: ((_without_precision(m),) * len(m),) * len(m),
    "PackSnorm4x8": partial(_pack_normalised, -1.0, 127.0),
    "PackUnorm4x8": partial(_pack_normalised, 0.0, 255.0),
    "PackSnorm2x16": partial(_pack_normalised, -1.0, 32767.0),
    "PackUnorm2x16": partial(_pack_normalised, 0.0, 65535.0),
    "PackHalf2x16": _pack_halves,
    "UnpackSnorm4x8": partial(_unpack_normalised, 8, True),
    "UnpackUnorm4x8": partial(_unpack_normalised, 8, False),
    "UnpackSnorm2x16": partial(_unpack_normalised, 16, True),
    "UnpackUnorm2x16": partial(_unpack_normalised, 16, False),
    "UnpackHalf2x16": _unpack_halves,
}
"""Each takes the format, and then its operands as they are."""
