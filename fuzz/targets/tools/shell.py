"""Builds a reproducer out of the steps that a target took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..base import Reproducer
from ..verdict import Kind, Verdict


@dataclass(frozen=True, slots=True)
class Shell:
    """A command, and the scripts that must lie beside it."""

    command: str
    scripts: tuple[tuple[str, bytes], ...] = ()


def reproducer(files: Mapping[str, bytes], steps: Sequence[Shell], verdict: Verdict) -> Reproducer:
    """Each step runs if the one before it succeeded. The last of a hang or a run may never end."""
    commands = [step.command for step in steps]
    if verdict.kind in (Kind.HANG, Kind.WRONG_RESULT):
        commands[-1] = f"timeout 10 {commands[-1]}"
    scripts = dict(script for step in steps for script in step.scripts)
    return Reproducer((*files.items(), *scripts.items()), " && ".join(commands))
