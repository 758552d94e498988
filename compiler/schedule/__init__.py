"""Schedulers, which run a lowered coroutine over many instances on any device."""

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
