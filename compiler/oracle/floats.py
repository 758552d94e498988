"""Decides whether a module's floats give the same results under a language's looser rules.

An `f32` of the IR is a whole number of magnitude at most 2^24, and there is no division. That
already makes most liberties harmless: no value is a denormal, a NaN or an infinity, nothing shows
the sign of a zero, and a fused multiply-add, or any rounding mode, gives the same exact result.

Two liberties remain.

- A language may leave it undefined to convert a float that fits no integer. The IR only gives
  poison then, which is harmless unless it is observed.
- A language may rearrange sums and products. With `x = -3`, each step of `(x + 2^24) + 1` is exact,
  but `x + (2^24 + 1)` is not.

So the module is run again with floats that also carry a *bound*: what their expression comes to if
each leaf is replaced by its magnitude, and each difference by a sum. No reordering, regrouping or
multiplying out has a step that is larger than the bound. While that is at most 2^24, they are
therefore all exact. The leaves are literals, converted integers, minima and maxima.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

from ..ir import EXACT, Module, Op, Type
from ..ir.groups import is_cooperative, whole_groups
from ..ir.operations import fitted
from .interpreter import Interpreter, Status
from .lockstep import Lockstep, Undefined
from .machine import Stopped


class FloatRules(Enum):
    """What a language, and the tools that compile it, promise about floats."""

    EXACT = auto()  # all that the IR does
    IN_ORDER = auto()  # operations are done as written, but a conversion may be undefined
    REARRANGED = auto()  # sums and products may be rearranged as well


_CONVERSION = "converts a float that may have been rounded, or may fit no integer"
_COMPARISON = "depends on a float that may have been rounded"


def float_hazard(
    module: Module,
    rules: FloatRules,
    instances: int,
    fuel: int,
    seed: int = 0,
    subgroup: int | None = None,
) -> str | None:
    """Says why the module's results may differ from the interpreter's under these rules, or returns
    None if they cannot.

    `fuel` and `subgroup` are as for `Lockstep`.
    """
    if rules is FloatRules.EXACT or Type.F32 not in module.types():
        return None
    floats = _Floats(rules)
    if is_cooperative(module):
        lockstep = Lockstep(module, subgroup, meanings=floats.meaning)
        try:
            members = lockstep.run(range(whole_groups(module, instances)), seed, fuel)
        except Undefined:  # those that stopped have left the others at a barrier
            return floats.hazard(f"an instance {_COMPARISON}")
        traces = (member.trace for member in members)
    else:
        interpreter = Interpreter(module, meanings=floats.meaning)
        traces = (interpreter.run(instance, seed, fuel) for instance in range(instances))
    for instance, trace in enumerate(traces):
        if trace.status is Status.UNDEFINED:
            what = _CONVERSION if trace.poison == _CONVERSION else _COMPARISON
            return floats.hazard(f"instance {instance} {what}, at {trace.path[-1]}")
    return None


class _Computed(int):
    """The value of a sum or a product. A leaf is a plain `int`."""

    bound: int


def _bound(value: int) -> int:
    """Returns a float's bound, which for a leaf is its magnitude."""
    return value.bound if isinstance(value, _Computed) else abs(value)


def _selected(condition: int, both: tuple[int | None, int | None]) -> int | None:
    """Chooses a float and keeps its bound, which the table's arithmetic would drop."""
    if None in both:
        return None
    return both[0] if +condition else both[1]  # the unary plus spreads a poison condition


class _Floats:
    """The meanings of operations, with poison for each float that the rules let a device round."""

    def __init__(self, rules: FloatRules) -> None:
        self._may_rearrange = rules is FloatRules.REARRANGED
        self._rounding = ""
        """Why a float has been made poison, once one has."""

    def hazard(self, what: str) -> str | None:
        """Adds to a symptom why a float was rounded. Returns None if none was, since the module is
        then undefined by the IR's own rules."""
        return f"{what}: {self._rounding}" if self._rounding else None

    def meaning(self, op: Op, shared: Type, result: Type) -> Callable[[Any, Any], Any]:
        """Stands in for `fitted`."""
        exact = fitted(op, shared, result)
        if Type.F32 not in (shared, result):
            return exact
        match op:
            case Op.COPY | Op.FREEZE:
                return lambda value, _: value
            case Op.SELECT:
                return _selected
            case Op.FTOI:
                return partial(self._converted, exact)
            case Op.ITOF:
                return lambda integer, _: self._in_range(exact(integer, integer))
            case _ if op.is_float_arithmetic:
                return partial(self._computed, op, exact)
        return partial(self._compared, exact)

    def _in_range(self, value: int | None) -> int | None:
        if value is None:
            self._rounding = "an f32 is exact only up to 2^24"
        return value

    def _survives_rearranging(self, bound: int) -> bool:
        if bound <= EXACT or not self._may_rearrange:
            return True
        self._rounding = "the compiler may rearrange sums and products, and so go past 2^24"
        return False

    def _computed(self, op: Op, exact: Callable[[Any, Any], Any], a: int, b: int) -> int | None:
        """Computes a sum, product or negation, with its bound."""
        value = self._in_range(exact(a, b))
        if value is None or not self._may_rearrange:
            return value
        if op is Op.FNEG:
            bound = _bound(a)
        elif op is Op.FMUL:  # a factor of 0 may come last, after the others have overflowed
            bound = max(_bound(a), 1) * max(_bound(b), 1)
        else:
            bound = _bound(a) + _bound(b)
        if not self._survives_rearranging(bound):
            return None
        computed = _Computed(value)
        computed.bound = bound
        return computed

    def _compared(self, exact: Callable[[Any, Any], Any], a: int, b: int) -> int | None:
        """Computes a comparison, minimum or maximum. Both sides count towards one bound, since `x +
        y < z` may become `x < z - y`."""
        value = int(exact(a, b))
        has_terms = isinstance(a, _Computed) or isinstance(b, _Computed)
        if has_terms and not self._survives_rearranging(_bound(a) + _bound(b)):
            return None
        return value

    def _converted(self, exact: Callable[[Any, Any], Any], value: int | None, _: Any) -> Any:
        """Converts a float to an integer, and stops the instance if the float may have been
        rounded.

        Until something is rounded, a poison float is an unwritten one, which is zero in source
        text.
        """
        if value is None and self._rounding:
            raise Stopped(Status.UNDEFINED, _CONVERSION)
        return exact(value, value)
