"""The three oracles for a lowered coroutine, whichever compiler lowered it.

1. No instance observes poison. Only an interpreter can tell; poison in a frame is no failure.
2. Replay invariance: the first dispatch, run again on the pool that others have dirtied, gives the
   same outputs.
3. Every dispatch gives the outputs of the unsplit program.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....base.text import counted
from ....compiler.devices import Device, Words
from ....compiler.devices.dispatch import bind, outputs
from ....compiler.oracle.interpreter import Status
from ....compiler.schedule import BadToken, Dispatch, Lowered, open_scheduler
from ....compiler.settings import Schedule
from ...verdict import PASSED, Kind, Verdict, Wording, failure
from ..words import wrong_words
from .unsplit import Expected, Unsplit, replay_seeds

INTERPRETED_INSTANCES = 64
"""A larger dispatch is scaled down to this on an interpreter."""

STAGE = "scheduling"
DIFFERS = "outputs differ from the unsplit program"
WRONG_ENDS = {
    Status.UNDEFINED: (Kind.UNDEFINED_VALUE, "the split program observes poison"),
    Status.OUT_OF_FUEL: (Kind.WRONG_RESULT, "the split program does not end"),
    Status.UNREACHABLE: (Kind.WRONG_RESULT, DIFFERS),
    Status.RETURNED: (Kind.WRONG_RESULT, DIFFERS),
}
"""The kind and the symptom for an instance that ends in this way, and should end in another."""


class StageFailed(Exception):
    """A stage has done what none may, so the rest of the dispatch need not run."""

    def __init__(self, kind: Kind, symptom: str, detail: str) -> None:
        super().__init__(kind, symptom, detail)
        self.kind, self.symptom, self.detail = kind, symptom, detail


@dataclass(frozen=True, slots=True)
class FailedRun:
    device: Device
    schedule: Schedule
    verdict: Verdict


def for_the_interpreter(schedule: Schedule) -> Schedule:
    """Returns the schedule with no more instances than an interpreter runs quickly."""
    if schedule.instances <= INTERPRETED_INSTANCES:
        return schedule
    return replace(schedule.resized(INTERPRETED_INSTANCES), require_tail=False)


class Trial(ABC):
    """One lowered coroutine, and the runs that are asked of it. A subclass supplies the stages."""

    counts_suspensions = False
    """Whether its stages fill in `Dispatch.suspensions`."""

    def __init__(self, unsplit: Unsplit, plan: Iterable[tuple[Device, Schedule]]) -> None:
        """Raises `UndefinedProgram` if the unsplit program is undefined in a run of the plan."""
        self.unsplit, self.plan, self.counters = unsplit, list(plan), Counter[str]()
        for _, schedule in self.plan:
            unsplit.expected_in(schedule)

    @abstractmethod
    def lowered(
        self, device: Device, schedules: Sequence[Schedule], cleared: Collection[int] = ()
    ) -> Lowered[Any]:
        """Returns the stages that the schedules need. The `cleared` fields of a frame are zero
        when an instance starts."""

    @abstractmethod
    def fields(self) -> Sequence[int]:
        """Returns the numbers of the frame's fields that may be cleared."""

    @abstractmethod
    def describe_frame(self) -> str:
        """Returns the first sentence of a diagnosis."""

    @abstractmethod
    def describe_stale(self, found: FailedRun, stale: Sequence[int]) -> list[str]:
        """Returns lines that describe the fields which a failure needs left stale."""

    def describe_without_stale(self, found: FailedRun) -> list[str]:
        """Returns lines on what else is known of a failure that needs no stale field."""
        return []

    def resumptions(self) -> int:
        """Returns how often an instance may be resumed before it is taken not to end."""
        return self.unsplit.longest_path

    def judge_endless(self, device: Device, schedule: Schedule) -> Verdict:
        """Judges the instances that never end, which no scheduler is given."""
        return PASSED

    def shown_on(self, device: Device, verdict: Verdict) -> Verdict:
        """Records where a failure showed."""
        return verdict.shown_by(STAGE, device.name, Wording.ON_DEVICE)

    def first_failure(self) -> FailedRun | None:
        """Makes the plan's runs, until one fails."""
        for device, asked in self.plan:
            schedules = asked.variants()
            lowered = self.lowered(device, schedules)
            for schedule in schedules:
                if (verdict := self.judge(lowered, schedule)).failed:
                    return FailedRun(device, schedule, verdict)
            if (verdict := self.judge_endless(device, asked)).failed:
                return FailedRun(device, asked, verdict)
        return None

    def fails(self, device: Device, schedule: Schedule, cleared: Collection[int] = ()) -> bool:
        """Returns whether one run fails, in whatever way."""
        return self.judge(self.lowered(device, [schedule], cleared), schedule).failed

    def judge(self, lowered: Lowered[Any], schedule: Schedule) -> Verdict:
        """Makes all of a schedule's dispatches on one pool, and applies the oracles."""
        try:
            self._run(lowered, schedule)
        except StageFailed as error:
            found = failure(error.kind, error.symptom, f"{error.detail} ({schedule})")
            return self.shown_on(lowered.device, found)
        return PASSED

    def _run(self, lowered: Lowered[Any], schedule: Schedule) -> None:
        device, buffers = lowered.device, self.unsplit.module.buffers
        expectations = self.unsplit.expected_in(schedule)
        scheduler = open_scheduler(lowered, schedule, self.resumptions())
        dispatches, results = list[Dispatch](), list[dict[str, Words]]()
        for expected, seed in zip(expectations, replay_seeds(schedule.replays), strict=True):
            memory = bind(device, buffers, schedule.instances, seed)
            try:
                dispatch = scheduler.dispatch(expected.ending, memory)
            except BadToken as error:
                symptom = "a stage leaves a token that names no stage"
                raise StageFailed(Kind.CRASH, symptom, str(error)) from None
            dispatches.append(dispatch)
            self.counters[f"{device.name}_dispatches"] += 1
            self.counters[f"{device.name}_launches"] += dispatch.counters.launches
            self.counters[f"{device.name}_tail_runs"] += dispatch.counters.tail_ran
            _check_ends(dispatch, len(dispatches), expected, schedule)
            results.append(outputs(buffers, memory))

        if changed := next(wrong_words(results[-1], results[0], schedule.instances), None):
            detail = f"in the last dispatch, {changed} as in the first, which had the same inputs"
            raise StageFailed(Kind.REPLAY_MISMATCH, "a dispatch depends on those before it", detail)
        for number, (result, expected) in enumerate(zip(results, expectations, strict=True), 1):
            if wrong := next(wrong_words(result, expected.outputs, schedule.instances), None):
                raise StageFailed(Kind.WRONG_RESULT, DIFFERS, f"in dispatch {number}, {wrong}")
        if self.counts_suspensions:
            for dispatch, expected in zip(dispatches, expectations, strict=True):
                _check_suspensions(dispatch, expected)


def _check_ends(dispatch: Dispatch, number: int, expected: Expected, schedule: Schedule) -> None:
    """Raises `StageFailed` if an instance, or the dispatch itself, did not end as it should."""
    for instance in sorted(dispatch.stopped.keys() | expected.stopped.keys()):
        status = dispatch.stopped.get(instance, Status.RETURNED)
        if status is not expected.stopped.get(instance, Status.RETURNED):
            detail = f"instance {instance} ends as {status} in dispatch {number}"
            raise StageFailed(*WRONG_ENDS[status], detail)
    if schedule.require_tail and schedule.has_tail and not dispatch.counters.tail_ran:
        detail = f"require-tail is on, and dispatch {number} had no tail"
        raise StageFailed(Kind.WRONG_RESULT, "the tail does not run", detail)


def _check_suspensions(dispatch: Dispatch, expected: Expected) -> None:
    """Raises `StageFailed` if a suspend has become a jump, which changes no output."""
    for instance, wanted in expected.suspensions.items():
        if (found := dispatch.suspensions[instance]) < wanted:
            detail = (
                f"instance {instance} passes {counted(wanted, 'suspend')}, and was "
                f"suspended {counted(found, 'time')}"
            )
            raise StageFailed(Kind.WRONG_RESULT, "a stage runs on past a suspend", detail)
