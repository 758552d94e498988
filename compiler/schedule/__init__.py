"""Schedulers, which run a lowered coroutine over many instances on any device.

A *dispatch* runs all the instances to their ends, in many *launches* of one kernel each. Between
launches, a suspended instance's frame lies in a *slot* of the pool.

The schedulers reach the stages only through `lowered.Lowered`, so they run any compiler's lowering.
`kernels` is that interface for the reference compiler's.
"""

from .kernels import Kernels, compile_kernels
from .lowered import BadToken, Counters, Dispatch, Lowered
from .table import SCHEDULERS, ScheduledRun, open_scheduler, run_coroutine

__all__ = [
    "SCHEDULERS",
    "BadToken",
    "Counters",
    "Dispatch",
    "Kernels",
    "Lowered",
    "ScheduledRun",
    "compile_kernels",
    "open_scheduler",
    "run_coroutine",
]
