"""Schedulers, which run a lowered coroutine over many instances on any device.

A *dispatch* runs all the instances to their ends, in many *launches* of one kernel each. Between
launches, a suspended instance's frame lies in a *slot* of the pool.
"""

from .base import BadToken, Counters
from .kernels import Kernels, compile_kernels
from .table import SCHEDULERS, ScheduledRun, open_scheduler, run_coroutine

__all__ = [
    "SCHEDULERS",
    "BadToken",
    "Counters",
    "Kernels",
    "ScheduledRun",
    "compile_kernels",
    "open_scheduler",
    "run_coroutine",
]
