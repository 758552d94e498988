"""The table of faults."""

from difflib import get_close_matches
from functools import cache
from itertools import combinations

from ...base.errors import UserError
from ...compiler.passes import STANDARD, Passes
from .coroutines import COROUTINE_FAULTS
from .fault import Fault
from .reconvergence import RECONVERGENCE_FAULTS
from .restructuring import RESTRUCTURING_FAULTS
from .schedulers import SCHEDULER_FAULTS
from .unwinding import UNWINDING_FAULTS

__all__ = ["FAULTS", "Fault", "find_fault", "passes_with"]

FAULTS = (
    *RESTRUCTURING_FAULTS,
    *RECONVERGENCE_FAULTS,
    *COROUTINE_FAULTS,
    *UNWINDING_FAULTS,
    *SCHEDULER_FAULTS,
)


def find_fault(name: str) -> Fault:
    by_name = {fault.name: fault for fault in FAULTS}
    if name not in by_name:
        guess = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, by_name, 1))
        raise UserError(f"there is no fault {name!r}{guess}; `cfgcut faults` lists them")
    return by_name[name]


@cache
def passes_with(fault: str | None) -> Passes:
    """Returns the reference compiler's passes with a fault put in.

    `fault` may name several, joined by commas. Those of one pass become one class.
    """
    of_pass: dict[type, list[Fault]] = {}
    for each in map(find_fault, dict.fromkeys(fault.split(",")) if fault else ()):
        of_pass.setdefault(each.replacement.__bases__[0], []).append(each)
    return Passes(tuple(map(_combined, of_pass.values()))) if of_pass else STANDARD


def _combined(faults: list[Fault]) -> type:
    """Returns one class that has several faults of one pass. No two of them may replace the same
    rule."""
    for one, other in combinations(faults, 2):
        shared = vars(one.replacement).keys() & vars(other.replacement).keys()
        if any(not rule.startswith("_") for rule in shared):
            raise UserError(f"{one.name} and {other.name} replace the same rule; choose one")
    classes = tuple(fault.replacement for fault in faults)
    return type(classes[0].__name__, classes, {}) if len(classes) > 1 else classes[0]
