"""Finds out which frame fields and which scheduler settings a coroutine's failure needs.

Both are delta debugging. Fields: every frame starts with all its fields zeroed but for some, in
the pool and in the fresh local copy, and the set that is left stale shrinks while the failure
lasts. Settings: the run is the plainest one but for some settings, and that set shrinks likewise.
Each answer is 1-minimal, and costs about two runs for each halving.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ....base.minimise import minimise
from ....compiler.coroutine import describe_field
from ....compiler.coroutine.layout import RESERVED, Layout
from ....compiler.devices import Device
from ....compiler.ir import Module
from ....compiler.passes import PassError, Passes
from ....compiler.settings import Schedule, Scheduler
from ...verdict import Verdict
from .oracles import FailedRun, Trial
from .unsplit import UndefinedProgram

T = TypeVar("T")

_KNOBS = ("scheduler", "layout", "pool", "sort", "compact", "selective", "tail", "replays")


@dataclass(frozen=True, slots=True)
class Diagnosis:
    failure: FailedRun
    layout: Layout
    stale: list[int] | None
    """The fields that the failure needs left stale, or None if clearing does not hide it."""
    needed: list[str]
    """The settings that it needs."""
    idle: list[str]
    """The settings of the failing run that it does not need."""

    def __str__(self) -> str:
        stages, fields = len(self.layout.certificate.scopes), len(self.layout.fields)
        lines = [
            f"The coroutine has {stages} stages and {fields} fields. "
            f"It fails on {self.failure.device.name} with {self.failure.schedule}."
        ]
        if self.stale is None:
            lines.append("Clearing the pool does not hide the failure, so no field is stale.")
        else:
            lines.append(
                "Clearing the pool, so that every fresh frame is zero, hides the failure. "
                "It comes back when only this is left stale:"
            )
            lines += (f"  {line}" for k in self.stale for line in describe_field(self.layout, k))
        lines.append(
            f"Settings that matter: {', '.join(self.needed)}."
            if self.needed
            else "No setting matters: one dispatch of the state machine fails too."
        )
        if self.needed and self.idle:
            lines.append(f"Settings that do not: {', '.join(self.idle)}.")
        return "\n".join(lines)


def explain_coroutine(
    module: Module, passes: Passes, devices: Sequence[Device], verdict: Verdict, scale: int = 1
) -> str:
    """For `Target.explain`. Empty unless the module fails when it is run."""
    return str(diagnose(module, passes, devices, scale) or "") if verdict.failed else ""


def diagnose(
    module: Module, passes: Passes, devices: Sequence[Device], scale: int = 1
) -> Diagnosis | None:
    try:
        trial = Trial(module, passes, devices, scale)
        found = trial.first_failure()
        if found is None or not trial.judge(found.device, found.schedule).failed:
            return None
        needed, idle = _settings(trial, found)
        return Diagnosis(found, trial.coroutine.layout, _stale_fields(trial, found), needed, idle)
    except (UndefinedProgram, PassError):
        return None


def _stale_fields(trial: Trial, found: FailedRun) -> list[int] | None:
    fields = range(len(RESERVED), len(trial.coroutine.layout.fields))

    def fails(stale: list[int]) -> bool:
        return trial.judge(found.device, found.schedule, sorted({*fields} - {*stale})).failed

    return _minimise(list(fields), fails) or None


def _settings(trial: Trial, found: FailedRun) -> tuple[list[str], list[str]]:
    """The plainest run is one dispatch of the state machine. Its pool, for a scheduler that has
    one, holds every instance at once."""
    failing = found.schedule
    instances = failing.instances
    plain = Schedule(Scheduler.STATE_MACHINE, pool=instances, instances=instances, replays=1)
    plain = replace(plain, require_tail=failing.require_tail)
    changed = [knob for knob in _KNOBS if getattr(failing, knob) != getattr(plain, knob)]

    def fails(knobs: list[str]) -> bool:
        schedule = replace(plain, **{knob: getattr(failing, knob) for knob in knobs})
        return trial.judge(found.device, schedule).failed

    needed = _minimise(changed, fails)
    idle = [knob for knob in changed if knob not in needed]
    return [failing.setting(knob) for knob in needed], [failing.setting(knob) for knob in idle]


def _minimise(items: list[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """Returns the fewest of the items that fail, which may be none."""
    if not items or fails([]):
        return []
    return minimise(items, fails)
