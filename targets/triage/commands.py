"""Command lines for people to copy."""

import shlex

from ..target import TargetSpec


def check_command(spec: TargetSpec, path: str, timeout: float | None = None) -> str:
    words = ["cfgcut", "check", path, "--target", spec.name]
    if spec.fault:
        words += ["--fault", spec.fault]
    if timeout:
        words += ["--timeout", f"{timeout:g}"]
    for key, value in spec.options:
        words += (
            [f"--{key}", value] if key in ("tool", "adapter") else ["--option", f"{key}={value}"]
        )
    return shlex.join(words)
