"""Puts the reference compiler's own lowering to the oracles, on any devices."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ....compiler.coroutine import describe_field, lower
from ....compiler.coroutine.certificate import BadCertificate
from ....compiler.coroutine.layout import RESERVED
from ....compiler.coroutine.pipeline import NotStructured
from ....compiler.devices import BeyondLimits, Device, Limits
from ....compiler.devices.interp import InterpDevice
from ....compiler.errors import InvalidModule
from ....compiler.ir import Module
from ....compiler.oracle.interpreter import Interpreter, Status
from ....compiler.passes import PassError, Passes
from ....compiler.schedule import Kernels, compile_kernels
from ....compiler.settings import Schedule
from ...verdict import PASSED, Kind, Verdict, failure, invalid
from .diagnosis import Diagnosis, diagnosis_of
from .oracles import DIFFERS, FailedRun, Trial, for_the_interpreter
from .unsplit import UndefinedProgram, Unsplit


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
        trial = ReferenceTrial(module, passes, devices, scale, unsplit)
        found = trial.first_failure()
    except (UndefinedProgram, InvalidModule, BeyondLimits) as error:
        return invalid(str(error))
    except PassError as error:
        return _lowering_failure(error)
    counters = {**trial.unsplit.counters(), **trial.counters}
    return replace(found.verdict if found else PASSED, counters=tuple(counters.items()))


def explain_coroutine(
    module: Module, passes: Passes, devices: Sequence[Device], verdict: Verdict, scale: int = 1
) -> str:
    """For `Target.explain`. Empty unless the module fails when it is run."""
    return str(diagnose(module, passes, devices, scale) or "") if verdict.failed else ""


def diagnose(
    module: Module, passes: Passes, devices: Sequence[Device], scale: int = 1
) -> Diagnosis | None:
    try:
        return diagnosis_of(ReferenceTrial(module, passes, devices, scale))
    except (UndefinedProgram, PassError):
        return None


class ReferenceTrial(Trial):
    """Lowers the module, once it is known to be defined. A field may hold several words."""

    def __init__(
        self,
        module: Module,
        passes: Passes,
        devices: Sequence[Device],
        scale: int = 1,
        unsplit: Unsplit | None = None,
    ) -> None:
        unsplit = unsplit or Unsplit(module)
        super().__init__(unsplit, _plan(Schedule.read(module.settings), devices, scale, unsplit))
        self.coroutine = lower(module, passes)
        self.counters.update(
            stages=len(self.coroutine.stages), fields=len(self.coroutine.layout.fields)
        )

    def lowered(
        self, device: Device, schedules: Sequence[Schedule], cleared: Collection[int] = ()
    ) -> Kernels:
        return compile_kernels(self.coroutine, device, schedules, cleared)

    def fields(self) -> Sequence[int]:
        return range(len(RESERVED), len(self.coroutine.layout.fields))

    def describe_frame(self) -> str:
        stages, fields = len(self.coroutine.stages), len(self.coroutine.layout.fields)
        return f"The coroutine has {stages} stages and {fields} fields."

    def describe_stale(self, found: FailedRun, stale: Sequence[int]) -> list[str]:
        return [line for field in stale for line in describe_field(self.coroutine.layout, field)]

    def judge_endless(self, device: Device, schedule: Schedule) -> Verdict:
        """Compares the first effects of endless instances, in the interpreter's state machine."""
        if not isinstance(device, InterpDevice):
            return PASSED
        endless = list(self.unsplit.expected(schedule.instances, 0).endless.items())
        for instance, wanted in endless[:2]:
            machine = Interpreter(self.coroutine.state_machine)
            trace = machine.run(instance, fuel=4 * self.unsplit.fuel)
            differs = any(a != b for a, b in zip(trace.effects, wanted, strict=False))
            stops = trace.status is not Status.OUT_OF_FUEL
            if differs or (stops and len(trace.effects) < len(wanted)):
                detail = f"instance {instance} does not end, and its first effects differ"
                return self.shown_on(device, failure(Kind.WRONG_RESULT, DIFFERS, detail))
        return PASSED


def _plan(
    schedule: Schedule, devices: Sequence[Device], scale: int, unsplit: Unsplit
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
        frugal.limits = Limits(fuel=4 * unsplit.fuel)
        yield frugal, for_the_interpreter(schedule)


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
