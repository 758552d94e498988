from . import strategies
from .from_targets import (
    PASSED,
    Capture,
    Kind,
    Outcome,
    Reproducer,
    Target,
    TargetSpec,
    Verdict,
    Worker,
    failure,
    invalid,
    render_module,
)
from .generator import Mix, generate
from .generator.exhaustive import every_module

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
