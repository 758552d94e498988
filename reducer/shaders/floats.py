"""Float arithmetic, with a bound on every result that Vulkan allows.

Vulkan fixes no rounding direction, lets a compiler reorder and distribute whatever lacks
`NoContraction`, and lets it ignore NaNs, infinities, denormals and the sign of zero. So a computed
float carries what a forward error bound needs, which holds for any order of evaluation: a sum of
products that is rounded n times is off by at most about n ULP of the sum of its terms' magnitudes.

The precisions are those of the Vulkan specification's appendix "Vulkan Environment for SPIR-V".
It promises no more for doubles than for single precision, so neither does this.
"""

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from .values import OpenValue, SpecialFloat, Unknown, unknown_among

_OVERFLOW = OpenValue("a float that may overflow")
_OUT_OF_DOMAIN = OpenValue("a float function whose argument may lie outside its accurate range")
_TOO_CLOSE = OpenValue("a comparison of floats that rounding may turn either way")
_ROUNDED = OpenValue("a float whose exact bits are up to the driver")
_SPECIAL = "a NaN, an infinity or a denormal, which a driver need not honour"
_DIVISION_ROUNDINGS = 4
"""A division may be off by 2.5 ULP, or be a reciprocal of that precision and a multiplication."""


class Bounded(NamedTuple):
    """A computed float. It is a tuple for speed only: composites are of the type `tuple` itself."""

    value: float
    """The result in exact arithmetic."""
    magnitude: float
    """The result if every term were positive, which no partial result exceeds in any order."""
    grain: float
    """A power of two that divides every term, or 0 if some term is not exact."""
    roundings: int
    inherited: float
    """The error that comes from functions such as `exp`, and from flushed denormals."""
    error: float
    """How far from `value` a driver's result may be."""


def _as_bounded(number: float | Bounded) -> Bounded:
    if isinstance(number, Bounded):
        return number
    if not number:
        return Bounded(number, 0.0, math.inf, 0, 0.0, 0.0)
    numerator, denominator = number.as_integer_ratio()
    lowest_bit = numerator & -numerator
    return Bounded(number, abs(number), lowest_bit / denominator, 0, 0.0, 0.0)


def limits(number: float | Bounded) -> tuple[float, float]:
    """Returns the least and the greatest value that a float may have."""
    if isinstance(number, Bounded):
        return number.value - number.error, number.value + number.error
    return number, number


def is_zero(number: Any) -> bool:
    return not isinstance(number, Unknown) and limits(number) == (0, 0)


class Format:
    """The arithmetic of floats of one width. Each method takes and may return an `Unknown`."""

    def __init__(self, width: int, code: str, digits: int, least: float, greatest: float) -> None:
        self.width, self._struct = width, struct.Struct(f"<{code}")
        self.ulp = 2.0 ** (1 - digits)
        """The most that one ULP can be, as a share of the value."""
        self.least, self._greatest = least, greatest
        """The least positive number that is not a denormal."""
        self._whole_numbers = 2.0**digits

    # Bits

    def from_bits(self, bits: int) -> float | SpecialFloat:
        number: float = self._struct.unpack(bits.to_bytes(self.width // 8, "little"))[0]
        if number == 0 or self.least <= abs(number) <= self._greatest:
            return number
        return SpecialFloat(_SPECIAL, None, bits)

    def nearest_bits(self, number: float) -> int:
        return int.from_bytes(self._struct.pack(number), "little")

    def to_bits(self, number: Any) -> int | Unknown:
        if isinstance(number, SpecialFloat):
            return number.bits
        if isinstance(number, Unknown):
            return number
        if isinstance(number, Bounded):
            if number.error or not number.value:  # a computed zero may have either sign
                return _ROUNDED
            number = number.value
        return self.nearest_bits(number)

    # Making results

    def between(self, low: float, high: float) -> Bounded | Unknown:
        """Returns a float of which only these limits are known."""
        magnitude = max(abs(low), abs(high))
        if not magnitude <= self._greatest:
            return _OVERFLOW
        error = (high - low) / 2 + magnitude * self.ulp + self.least
        return Bounded((low + high) / 2, magnitude, 0.0, 0, error, error)

    def rounded(self, number: float) -> Bounded | Unknown:
        """Returns a number as this format holds it, rounded in either direction."""
        exact = _as_bounded(float(number))
        if exact.value != number:  # an integer that even a double cannot hold
            return self.between(exact.value, exact.value)
        return self._result(exact.value, exact.magnitude, exact.grain, 1, 0.0)

    def settled(self, number: Any) -> Any:
        """Returns a float that will not be rearranged with others, as under `NoContraction`."""
        if not isinstance(number, Bounded):
            return number
        if number.error:
            return self.between(*limits(number))
        return number.value or _as_bounded(0.0)

    def _result(
        self, value: float, magnitude: float, grain: float, roundings: int, inherited: float
    ) -> Bounded | Unknown:
        if grain >= self.least and magnitude <= min(grain * self._whole_numbers, self._greatest):
            return Bounded(value, magnitude, grain, roundings, 0.0, 0.0)
        growth = roundings * self.ulp
        if growth >= 1 / 2:
            return _ROUNDED
        inherited += self.least
        error = inherited + (magnitude + inherited) * growth / (1 - growth)
        if not magnitude + error <= self._greatest:
            return _OVERFLOW
        return Bounded(value, magnitude, 0.0, roundings, inherited, error)

    # Arithmetic

    def add(self, left: Any, right: Any) -> Any:
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return unknown_among(left, right)
        a, b = _as_bounded(left), _as_bounded(right)
        return self._result(
            a.value + b.value,
            a.magnitude + b.magnitude,
            min(a.grain, b.grain),
            a.roundings + b.roundings + 1,
            a.inherited + b.inherited,
        )

    def negate(self, number: Any) -> Any:
        if isinstance(number, Unknown):
            return unknown_among(number)
        value, *rest = _as_bounded(number)
        return Bounded._make((-value, *rest))

    def subtract(self, left: Any, right: Any) -> Any:
        return self.add(left, self.negate(right))

    def multiply(self, left: Any, right: Any) -> Any:
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return unknown_among(left, right)
        a, b = _as_bounded(left), _as_bounded(right)
        if a.grain == math.inf or b.grain == math.inf:
            return _as_bounded(0.0)
        return self._result(
            a.value * b.value,
            a.magnitude * b.magnitude,
            a.grain * b.grain,
            a.roundings + b.roundings + 1,
            a.magnitude * b.inherited + b.magnitude * a.inherited + a.inherited * b.inherited,
        )

    def divide(self, left: Any, right: Any) -> Any:
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return unknown_among(left, right)
        low, high = limits(right)
        nearest, farthest = sorted((abs(low), abs(high)))
        if low <= 0 <= high or nearest < self.least or farthest > 1 / self.least:
            return _OUT_OF_DOMAIN
        reciprocal = self.between(1 / high, 1 / low)
        if isinstance(reciprocal, Bounded):
            reciprocal = reciprocal._replace(roundings=_DIVISION_ROUNDINGS)
        return self.multiply(left, reciprocal)

    def extreme(self, choose: Callable[[float, float], float], left: Any, right: Any) -> Any:
        """Returns the minimum or the maximum, which is off by no more than its operands are."""
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return unknown_among(left, right)
        a, b = _as_bounded(left), _as_bounded(right)
        if abs(a.value - b.value) > a.error + b.error:  # as after a start from the least float
            return a if choose(a.value, b.value) == a.value else b
        return self._result(
            choose(a.value, b.value),
            max(a.magnitude, b.magnitude),
            min(a.grain, b.grain),
            max(a.roundings, b.roundings),
            max(a.inherited, b.inherited),
        )

    def stepped(self, function: Callable[[float], float], number: Any) -> Any:
        """Applies an exact function that never falls, such as `floor`."""
        if isinstance(number, Unknown):
            return unknown_among(number)
        low, high = map(function, limits(number))
        return self.rounded(low) if low == high else self.between(low, high)

    def monotonic(
        self, function: Callable[[float], float], number: Any, ulps: float, absolute: float = 0.0
    ) -> Any:
        """Applies a function that only rises or only falls, and is accurate to these bounds."""
        if isinstance(number, Unknown):
            return unknown_among(number)
        try:
            low, high = sorted(map(function, limits(number)))
        except (ArithmeticError, ValueError):
            return _OUT_OF_DOMAIN
        slack = max(abs(low), abs(high)) * ulps * self.ulp + absolute
        return self.between(low - slack, high + slack)

    def convert(self, number: Any) -> Any:
        """Converts a float of another width. A compiler may also leave a narrowing out."""
        if isinstance(number, Unknown):
            return unknown_among(number)
        low, high = limits(number)
        return self.rounded(low) if low == high else self.between(low, high)


def compare(test: Callable[[float, float], bool], left: Any, right: Any) -> bool | Unknown:
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return unknown_among(left, right)
    (a_low, a_high), (b_low, b_high) = limits(left), limits(right)
    are_exact = a_low == a_high and b_low == b_high
    if are_exact or a_high < b_low or b_high < a_low:
        return test(a_low, b_low)
    return _TOO_CLOSE


FORMATS = {
    16: Format(16, "e", 11, 2.0**-14, 65504.0),
    32: Format(32, "f", 24, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    64: Format(64, "d", 24, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023),
}
