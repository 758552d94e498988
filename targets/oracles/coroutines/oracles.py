"""The three oracles for a lowered coroutine.

1. No instance observes poison. Only the interpreter can tell; poison in a frame is no failure.
2. Replay invariance: the first dispatch, run again on the pool that others have dirtied, gives the
   same outputs.
3. Every dispatch gives the outputs of the unsplit program.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ....compiler.coroutine import lower
from ....compiler.coroutine.certificate import BadCertificate
from ....compiler.coroutine.pipeline import NotStructured
from ....compiler.devices import BeyondLimits, Device, Limits, Words
from ....compiler.devices.dispatch import bind, outputs
from ....compiler.devices.interp import InterpDevice
from ....compiler.errors import InvalidModule
from ....compiler.ir import Module
from ....compiler.oracle.interpreter import Interpreter, Status
from ....compiler.passes import PassError, Passes
from ....compiler.schedule import BadToken, Kernels, compile_kernels, open_scheduler
from ....compiler.settings import Schedule
from ...verdict import PASSED, Kind, Verdict, Wording, failure, invalid
from ..words import wrong_words
from .unsplit import UndefinedProgram, Unsplit

INTERPRETED_INSTANCES = 64
"""A larger dispatch is scaled down to this on the interpreter."""


@dataclass(frozen=True, slots=True)
class FailedRun:
    device: Device
    schedule: Schedule
    verdict: Verdict


def check_coroutine(
    module: Module,
    passes: Passes,
    devices: Sequence[Device],
    scale: int = 1,
    unsplit: Unsplit | None = None,
) -> Verdict:
    """Lowers the module once, and runs it under its own settings on each device in turn.

    `scale` multiplies the instances and the pool, unless the module asks for the matrix.
    `unsplit` is the source of the expected results, by default the interpreter.
    """
    try:
        trial = Trial(module, passes, devices, scale, unsplit)
        found = trial.first_failure()
    except (UndefinedProgram, InvalidModule, BeyondLimits) as error:
        return invalid(str(error))
    except PassError as error:
        return _lowering_failure(error)
    counters = {**trial.unsplit.counters(), **trial.counters}
    return replace(found.verdict if found else PASSED, counters=tuple(counters.items()))


def replay_seeds(replays: int) -> list[int]:
    """Each replay has other inputs than the one before, and the last repeats the first."""
    return [*range(replays - 1), 0]


class Trial:
    """One module, lowered, and the runs that are asked of it."""

    def __init__(
        self,
        module: Module,
        passes: Passes,
        devices: Sequence[Device],
        scale: int = 1,
        unsplit: Unsplit | None = None,
    ) -> None:
        self.unsplit = unsplit or Unsplit(module)
        self.plan = list(self._plan(Schedule.read(module.settings), devices, scale))
        for _, schedule in self.plan:
            for seed in replay_seeds(schedule.replays):
                self.unsplit.expected(schedule.instances, seed)
        self.coroutine = lower(module, passes)
        self.counters = Counter(
            stages=len(self.coroutine.stages), fields=len(self.coroutine.layout.fields)
        )

    def first_failure(self) -> FailedRun | None:
        for device, asked in self.plan:
            schedules = asked.variants()
            kernels = compile_kernels(self.coroutine, device, schedules)
            for schedule in schedules:
                if (verdict := self._judge(kernels, schedule)).failed:
                    return FailedRun(device, schedule, verdict)
            if isinstance(device, InterpDevice) and (verdict := self._judge_endless(asked)).failed:
                return FailedRun(device, asked, verdict)
        return None

    def judge(self, device: Device, schedule: Schedule, cleared: Collection[int] = ()) -> Verdict:
        return self._judge(compile_kernels(self.coroutine, device, [schedule], cleared), schedule)

    def _plan(
        self, schedule: Schedule, devices: Sequence[Device], scale: int
    ) -> Iterator[tuple[Device, Schedule]]:
        if schedule.matrix:
            # The matrix is a regression test for compiled code, which therefore speaks first.
            devices, scale = sorted(devices, key=lambda each: isinstance(each, InterpDevice)), 1
        schedule = schedule.resized(schedule.instances * scale)
        for device in devices:
            if not isinstance(device, InterpDevice):
                yield device, schedule
                continue
            # The usual fuel would let one miscompiled loop run for minutes here.
            frugal = InterpDevice()
            frugal.limits = Limits(fuel=4 * self.unsplit.fuel)
            if schedule.instances <= INTERPRETED_INSTANCES:
                yield frugal, schedule
            else:
                yield frugal, replace(schedule.resized(INTERPRETED_INSTANCES), require_tail=False)

    def _judge(self, kernels: Kernels, schedule: Schedule) -> Verdict:
        device, buffers = kernels.device, self.coroutine.source.buffers

        def fail(kind: Kind, signature: str, detail: str) -> Verdict:
            return _on(device.name, failure(kind, signature, f"{detail} ({schedule})"))

        seeds = replay_seeds(schedule.replays)
        expectations = [self.unsplit.expected(schedule.instances, seed) for seed in seeds]
        scheduler = open_scheduler(kernels, schedule, self.unsplit.longest_path)
        results: list[dict[str, Words]] = []
        for expected, seed in zip(expectations, seeds, strict=True):
            memory = bind(device, buffers, schedule.instances, seed)
            try:
                dispatch = scheduler.dispatch(expected.ending, memory)
            except BadToken as error:
                return fail(Kind.CRASH, "a stage leaves a token that names no stage", str(error))
            self.counters[f"{device.name}_dispatches"] += 1
            self.counters[f"{device.name}_launches"] += dispatch.counters.launches
            self.counters[f"{device.name}_tail_runs"] += dispatch.counters.tail_ran
            for instance in sorted(dispatch.stopped.keys() | expected.stopped.keys()):
                status = dispatch.stopped.get(instance, Status.RETURNED)
                if status is not expected.stopped.get(instance, Status.RETURNED):
                    detail = f"instance {instance} ends as {status} in dispatch {len(results) + 1}"
                    return fail(*_WRONG_ENDS[status], detail)
            if schedule.require_tail and schedule.has_tail and not dispatch.counters.tail_ran:
                detail = f"require-tail is on, and dispatch {len(results) + 1} had no tail"
                return fail(Kind.WRONG_RESULT, "the tail does not run", detail)
            results.append(outputs(buffers, memory))

        if changed := next(wrong_words(results[-1], results[0], schedule.instances), None):
            detail = f"in the last dispatch, {changed} as in the first, which had the same inputs"
            return fail(Kind.REPLAY_MISMATCH, "a dispatch depends on those before it", detail)
        for number, (result, expected) in enumerate(zip(results, expectations, strict=True), 1):
            if wrong := next(wrong_words(result, expected.outputs, schedule.instances), None):
                return fail(Kind.WRONG_RESULT, _DIFFERS, f"in dispatch {number}, {wrong}")
        return PASSED

    def _judge_endless(self, schedule: Schedule) -> Verdict:
        """No scheduler finishes an endless instance, but its first effects can be compared."""
        endless = list(self.unsplit.expected(schedule.instances, 0).endless.items())
        for instance, wanted in endless[:2]:
            machine = Interpreter(self.coroutine.state_machine)
            trace = machine.run(instance, fuel=4 * self.unsplit.fuel)
            differs = any(a != b for a, b in zip(trace.effects, wanted, strict=False))
            stops = trace.status is not Status.OUT_OF_FUEL
            if differs or (stops and len(trace.effects) < len(wanted)):
                detail = f"instance {instance} does not end, and its first effects differ"
                return _on(InterpDevice.name, failure(Kind.WRONG_RESULT, _DIFFERS, detail))
        return PASSED


_STAGE = "scheduling"
_DIFFERS = "outputs differ from the unsplit program"
_WRONG_ENDS = {
    Status.UNDEFINED: (Kind.UNDEFINED_VALUE, "the split program observes poison"),
    Status.OUT_OF_FUEL: (Kind.WRONG_RESULT, "the split program does not end"),
    Status.UNREACHABLE: (Kind.WRONG_RESULT, _DIFFERS),
    Status.RETURNED: (Kind.WRONG_RESULT, _DIFFERS),
}


def _on(device: str, verdict: Verdict) -> Verdict:
    return verdict.shown_by(_STAGE, device, Wording.ON_DEVICE)


def _lowering_failure(error: PassError) -> Verdict:
    match cause := error.__cause__:
        case BadCertificate():
            return failure(Kind.INVALID_OUTPUT, str(cause).partition(":")[0], str(error))
        case NotStructured(report=report):
            counter = next(name for name, count in report.counters.items() if count)
            kind = Kind.UNSTRUCTURED if counter == "unstructured" else Kind.INVALID_OUTPUT
            return failure(kind, f"a stage is not restructured: {counter}", str(report))
        case _:
            return failure(Kind.CRASH, f"{error.name}: {type(cause).__name__}", str(error))
