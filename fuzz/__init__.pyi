from . import strategies
from .convert import render_module
from .generator import Mix, generate
from .generator.exhaustive import every_module
from .targets.base import Capture, Reproducer, Target, TargetSpec
from .targets.verdict import PASSED, Kind, Outcome, Verdict, failure, invalid
from .workers.worker import Worker

__all__ = [
    "PASSED",
    "Capture",
    "Kind",
    "Mix",
    "Outcome",
    "Reproducer",
    "Target",
    "TargetSpec",
    "Verdict",
    "Worker",
    "every_module",
    "failure",
    "generate",
    "invalid",
    "render_module",
    "strategies",
]
