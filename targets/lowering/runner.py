"""The runner that ends a chain whose compiler lowers coroutines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...compiler.ir import Module, Role
from ...compiler.ir.groups import is_cooperative
from ...compiler.ir.text import render
from ...compiler.oracle.interpreter import usual_fuel
from ...compiler.settings import Schedule
from ..chain.batch import Batch, Case
from ..chain.runner import Runner
from ..chain.stages import Shell
from ..oracles.coroutines.diagnosis import diagnosis_of
from ..oracles.coroutines.oracles import StageFailed, for_the_interpreter
from ..oracles.coroutines.unsplit import UndefinedProgram, Unsplit, replay_seeds
from ..oracles.expectation import Expectation
from ..verdict import PASSED, SUSPENDS, Check, Kind, Verdict, failure, invalid
from .inputs import rounds_a_float
from .interpreted import load_cfg, load_xir
from .kernel import StageKernel, Undecided
from .llvm import load_llvm
from .trial import LoweringTrial

LOADERS: dict[str, Callable[[bytes, Unsplit], StageKernel[Any]]] = {
    ".cfg": load_cfg,
    ".xir": load_xir,
    ".ll": load_llvm,
    ".bc": load_llvm,
}
"""Each reads an output, given the unsplit program after all of its runs."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduledExpectation(Expectation):
    """What a coroutine must compute in each dispatch. The inherited fields are the first one's."""

    unsplit: Unsplit
    schedule: Schedule

    def trial(self, output: bytes, suffix: str) -> LoweringTrial:
        kernel = LOADERS[suffix](output, self.unsplit)
        return LoweringTrial(kernel, self.unsplit, self.schedule)

    def verdict_on(self, output: bytes, suffix: str) -> Verdict:
        """Schedules a compiler's output, and applies the oracles."""
        try:
            trial = self.trial(output, suffix)
        except StageFailed as error:
            return failure(error.kind, error.symptom, error.detail)
        except Undecided as error:
            return _undecided(str(error))
        if found := trial.first_failure():
            is_undefined_xir = suffix == ".xir" and found.verdict.kind is Kind.UNDEFINED_VALUE
            if is_undefined_xir and self._rounds_a_float():
                return _undecided("the module has a float that is too large to be exact")
            return found.verdict
        return _undecided(trial.undecided) if trial.undecided else PASSED

    def diagnosis_of(self, output: bytes, suffix: str) -> str:
        """Says which words of the frame, and which settings, an output's failure needs."""
        try:
            return str(diagnosis_of(self.trial(output, suffix)) or "")
        except (StageFailed, Undecided):  # it cannot be scheduled, as its verdict says
            return ""

    def _rounds_a_float(self) -> bool:
        module, seeds = self.unsplit.module, set(replay_seeds(self.schedule.replays))
        return rounds_a_float(module, self.instances, seeds, usual_fuel(module))


def _undecided(cause: str) -> Verdict:
    return invalid(f"cfgcut cannot tell whether the output is right: {cause}")


def expect_scheduled(module: Module) -> ScheduledExpectation | Verdict:
    """Interprets each dispatch unsplit. Returns `invalid` unless every instance returns."""
    if any(buffer.role is Role.FRAME for buffer in module.buffers):
        return invalid("the module has a frame, so it is lowered already")
    if is_cooperative(module):
        return invalid("a coroutine has no barriers, shared arrays or subgroup operations")
    # Whether the tail runs depends on where the compiler ends its stages, which is its own choice.
    schedule = replace(for_the_interpreter(Schedule.read(module.settings)), require_tail=False)
    unsplit = Unsplit(module)
    try:
        dispatches = unsplit.expected_in(schedule)
    except UndefinedProgram as error:
        return invalid(str(error))
    for expected in dispatches:
        if expected.endless:
            return invalid(f"instance {min(expected.endless)} does not end")
        if expected.stopped:
            return invalid(f"instance {min(expected.stopped)} reaches `unreachable`")
    suspends = sum(sum(expected.suspensions.values()) for expected in dispatches)
    return ScheduledExpectation(
        module.buffers,
        schedule.instances,
        dispatches[0].outputs,
        schedule.instances * unsplit.longest_path,
        (*unsplit.counters().items(), (SUSPENDS, suspends)),
        unsplit=unsplit,
        schedule=schedule,
    )


class Scheduled(Runner):
    """Runs a lowered coroutine under the schedule that its source names."""

    name = "scheduler"
    suffixes = tuple(LOADERS)
    checks = (Check.VALIDATED, Check.RAN)
    judges_earlier_stages = False

    def can_run(self, source: Batch) -> bool:
        return False

    def expect(self, module: Module) -> Expectation | Verdict:
        return expect_scheduled(module)

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        verdicts = {b.cases[0]: _expectation(b).verdict_on(b.data, b.suffix) for b in batches}
        return {case: verdict for case, verdict in verdicts.items() if verdict != PASSED}

    def explain(self, compiled: Callable[[], Batch | None]) -> str:
        output = compiled()
        return _expectation(output).diagnosis_of(output.data, output.suffix) if output else ""

    def command(self, file: str, case: Case) -> Shell:
        """Returns a command that needs cfgcut, since nothing else has the schedulers."""
        source = ("coroutine.cfg", render(case.module).encode())
        return Shell(f"cfgcut schedule {source[0]} {file}", (source,))


def _expectation(batch: Batch) -> ScheduledExpectation:
    (case,) = batch.cases
    assert isinstance(case.expected, ScheduledExpectation)
    return case.expected
