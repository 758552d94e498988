"""The table of faults."""

from difflib import get_close_matches

from ...base.errors import UserError
from ...compiler.passes import STANDARD, Passes
from .coroutines import COROUTINE_FAULTS
from .fault import Fault
from .restructuring import RESTRUCTURING_FAULTS
from .schedulers import SCHEDULER_FAULTS

__all__ = ["FAULTS", "Fault", "find_fault", "passes_with"]

FAULTS = (*RESTRUCTURING_FAULTS, *COROUTINE_FAULTS, *SCHEDULER_FAULTS)


def find_fault(name: str) -> Fault:
    by_name = {fault.name: fault for fault in FAULTS}
    if name not in by_name:
        guess = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, by_name, 1))
        raise UserError(f"there is no fault {name!r}{guess}; `cfgcut faults` lists them")
    return by_name[name]


def passes_with(fault: str | None) -> Passes:
    return find_fault(fault).passes if fault else STANDARD
