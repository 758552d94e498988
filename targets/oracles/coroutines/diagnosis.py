"""Finds out which frame fields and which scheduler settings a coroutine's failure needs.

Both are delta debugging. Fields: every frame starts with all its fields zeroed but for some, in
the pool and in the fresh local copy, and the set that is left stale shrinks while the failure
lasts. Settings: the run is the plainest one but for some settings, and that set shrinks likewise.
Each answer is 1-minimal, and costs about two runs for each halving.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ....base.minimise import minimise
from ....compiler.settings import Schedule, Scheduler
from .oracles import FailedRun, Trial

T = TypeVar("T")

_KNOBS = ("scheduler", "layout", "pool", "sort", "compact", "selective", "tail", "replays")


@dataclass(frozen=True, slots=True)
class Diagnosis:
    failure: FailedRun
    frame: str
    """A sentence on the size of the frame."""
    stale: list[int] | None
    """The fields that the failure needs left stale, or None if clearing does not hide it."""
    details: list[str]
    """Lines that describe those fields, or else what is known instead."""
    needed: list[str]
    """The settings that it needs."""
    idle: list[str]
    """The settings of the failing run that it does not need."""

    def __str__(self) -> str:
        lines = [
            f"{self.frame} It fails on {self.failure.device.name} with {self.failure.schedule}."
        ]
        if self.stale is None and self.details:
            lines += ["Clearing the pool does not hide the failure.", *self.details]
        elif self.stale is None:
            lines.append("Clearing the pool does not hide the failure, so no field is stale.")
        else:
            lines.append(
                "Clearing the pool, so that every fresh frame is zero, hides the failure. "
                "It comes back when only this is left stale:"
            )
            lines += (f"  {line}" for line in self.details)
        lines.append(
            f"Settings that matter: {', '.join(self.needed)}."
            if self.needed
            else "No setting matters: one dispatch of the state machine fails too."
        )
        if self.needed and self.idle:
            lines.append(f"Settings that do not: {', '.join(self.idle)}.")
        return "\n".join(lines)


def diagnosis_of(trial: Trial) -> Diagnosis | None:
    """Diagnoses the trial's first failure. Returns None if no scheduler shows one."""
    found = trial.first_failure()
    if found is None or not trial.fails(found.device, found.schedule):
        return None
    stale = _stale_fields(trial, found)
    details = trial.describe_stale(found, stale) if stale else trial.describe_without_stale(found)
    return Diagnosis(found, trial.describe_frame(), stale, details, *_settings(trial, found))


def _stale_fields(trial: Trial, found: FailedRun) -> list[int] | None:
    fields = trial.fields()

    def fails(stale: list[int]) -> bool:
        return trial.fails(found.device, found.schedule, sorted({*fields} - {*stale}))

    return fewest_that_fail(list(fields), fails) or None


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
        return trial.fails(found.device, schedule)

    needed = fewest_that_fail(changed, fails)
    idle = [knob for knob in changed if knob not in needed]
    return [failing.setting(knob) for knob in needed], [failing.setting(knob) for knob in idle]


def fewest_that_fail(items: list[T], fails: Callable[[list[T]], bool]) -> list[T]:
    """Returns the fewest of the items that fail, which may be none."""
    if not items or fails([]):
        return []
    return minimise(items, fails)
