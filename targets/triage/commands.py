"""Command lines for people to copy."""

import shlex

from ..target import TargetSpec
from ..workers.worker import DEFAULT_LIMITS, Limits


def check_command(spec: TargetSpec, path: str, limits: Limits = DEFAULT_LIMITS) -> str:
    words = ["cfgcut", "check", path, "--target", spec.name]
    if spec.fault:
        words += ["--fault", spec.fault]
    words += limits.flags()
    for key, value in spec.options:
        words += (
            [f"--{key}", value] if key in ("tool", "adapter") else ["--option", f"{key}={value}"]
        )
    return shlex.join(words)
