"""What the benchmarks share: a clock, a way to run, and a way to print results."""

import ctypes
import os
import sys
from collections.abc import Iterable, Sequence


def cpu_seconds() -> float:
    """Processor time of this process and of the children that it has waited for."""
    return sum(os.times()[:4])


def keep_to_one_core() -> None:
    """Also adopts orphans, so that the time of workers that outlive a campaign is counted."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def environment_of(python: str) -> dict[str, str]:
    """Another Python must import its own cfgcut."""
    return {**os.environ, **({} if python == sys.executable else {"PYTHONPATH": ""})}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
