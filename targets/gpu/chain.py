"""A chain that ends on a GPU in this process.

A plain module is written with fuel checks, goes through the stages, and runs. A coroutine is no
single file: the reference compiler cuts it into kernels, and its schedulers launch them.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

from ...base.errors import UserError
from ...compiler.coroutine import lower
from ...compiler.devices import Rejected
from ...compiler.devices.dispatch import dispatch
from ...compiler.emit.masks import WARP
from ...compiler.emit.shader import structured
from ...compiler.ir import Module
from ...compiler.passes import PassError
from ...compiler.settings import Schedule
from ..chain import reproducing
from ..chain.batch import Batch, Case
from ..chain.chain import Chain
from ..chain.definition import REDUCIBLE_PROFILES
from ..chain.routes import Route
from ..chain.stages import Stage
from ..faults import passes_with
from ..forms import Form
from ..languages import inexact_floats
from ..oracles.coroutines import check_coroutine, explain_coroutine
from ..oracles.coroutines.unsplit import UndefinedProgram, Unsplit, replay_seeds
from ..oracles.expectation import expect
from ..oracles.gates import Gates
from ..runners.driver import DRIVER_ENVIRONMENT
from ..target import Reproducer, Subject, TargetSpec
from ..verdict import Kind, Outcome, Verdict, invalid
from .oracle import INTERPRETED, FastUnsplit
from .runner import INSTANCES, SAMPLE, GpuRunner, compared, rejection

_COROUTINE_SCALE = 128
"""A coroutine's own instances and pool are sized for the interpreter. A GPU gets this many times as
many."""
_REPRODUCER_SIZES = (1, 32, 256, INSTANCES)
"""The numbers of instances that a reproducer is tried with, smallest first."""


def disable_shader_caches() -> None:
    """Turns off the drivers' caches of compiled shaders.

    No shader is seen twice, and the drivers would fill the user's disk with them.
    """
    for name, value in DRIVER_ENVIRONMENT.items():
        os.environ.setdefault(name, value)


class GpuChain(Chain):
    """A chain whose device's compilers run in this process, so that the death of the process is
    their crash."""

    seconds_per_case = 30.0
    profiles: tuple[str, ...] = (*REDUCIBLE_PROFILES * 4, *["irreducible"] * 20, "coroutines")
    """Irreducible graphs give most of the drivers' wrong results. A coroutine is compiled in many
    forms, so one case in 33 is a quarter of the time."""
    isolated = False
    takes_captures = False
    title = ""
    runner: GpuRunner

    def __init__(
        self, spec: TargetSpec, form: Form, stages: Sequence[Stage], runner: GpuRunner
    ) -> None:
        super().__init__(spec, form, stages, runner)
        self.device, self._passes = runner.device, passes_with(spec.fault)
        if spec.fault:  # then the reference compiler is under test too
            self.blames_exceptions, self.profiles = True, ("mixed",)

    def version(self) -> str:
        return self.runner.version()

    def with_fault(self, module: Module) -> Module:
        """Restructures the module if a fault is put in. A GPU that needs none would miss it."""
        return structured(module, self._passes) if self.spec.fault else module

    def check_limits(self, module: Module) -> None:
        """Raises `BeyondLimits` if the device cannot run a plain module."""
        self.device.limits.check(self.with_fault(module), self.device.name)

    def verdict_without_route(self, case: Case) -> Verdict | None:
        if case.module.is_coroutine:
            before = self.runner.compiler_seconds
            with self.runner.using_the_device():
                verdict = self._check_coroutine(case.module, is_candidate=case.sought is not None)
            self.compiler_seconds += self.runner.compiler_seconds - before
            return verdict
        try:
            self.check_limits(case.module)
        except UserError as error:
            return invalid(str(error))
        except PassError:
            if not self.spec.fault:
                raise  # the reference compiler is not under test
            return replace(Gates(case.module, self._passes).verdict(), counters=())
        return None

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or not subject.is_coroutine:
            return ""
        return explain_coroutine(subject, self._passes, [self.device], verdict, _COROUTINE_SCALE)

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        """Returns a reproducer with as few instances as show the failure.

        A coroutine has one only if its state machine, which needs no scheduler, is wrong too.

        A case that crashes is not launched again.
        """
        if not isinstance(subject, Module) or self.spec.fault:
            return None
        if subject.is_coroutine and verdict.kind is not Kind.WRONG_RESULT:
            return None
        kernel = lower(subject).state_machine if subject.is_coroutine else subject
        for instances in _REPRODUCER_SIZES:
            wanted = expect(subject, instances, subgroup=WARP)
            if isinstance(wanted, Verdict):
                return None
            case = Case(kernel, self.form.entry, wanted)
            if verdict.kind is not Kind.WRONG_RESULT or self._differs(case):
                batch, route = self.smallest_start(case, verdict)
                shown = verdict.shown_by(self.runner.name)
                return reproducing.of_route(self, batch, case, route, shown)
        return None

    def smallest_start(self, case: Case, verdict: Verdict) -> tuple[Batch, Route]:
        """Returns the file that a reproducer starts from, and the stages that it must run."""
        return Batch.of(self.form, [case])[0], self.stages

    def _differs(self, case: Case) -> bool:
        (kernel,), wanted = self.device.compile([case.module]), case.expectation
        return compared(wanted, *dispatch(self.device, kernel, wanted.instances)).failed

    def _check_coroutine(self, module: Module, is_candidate: bool) -> Verdict:
        """Returns the verdict on a coroutine.

        The CPU's results only ever clear a coroutine. The interpreter confirms a failure.
        """
        arguments = (module, self._passes, [self.device], _COROUTINE_SCALE)
        try:
            verdict = check_coroutine(*arguments, FastUnsplit(module, self.runner.oracle))
            if verdict.failed and is_candidate:
                Unsplit(module).expected(SAMPLE, 0)
            elif verdict.failed:
                verdict = check_coroutine(*arguments)
        except UndefinedProgram as error:
            return invalid(str(error))
        except Rejected as error:
            return rejection(error)
        hazard = self._float_hazard(module, verdict, is_candidate)
        return invalid(hazard) if hazard else verdict

    def _float_hazard(self, module: Module, verdict: Verdict, is_candidate: bool) -> str | None:
        """Says which of a coroutine's floats the device was free to round, if there is one.

        To interpret every instance takes seconds, so only a failure is checked on all of them.
        """
        if verdict.outcome is Outcome.INVALID or verdict.kind is Kind.CRASH:
            return None
        schedule = Schedule.read(module.settings)
        if not verdict.failed:
            instances = INTERPRETED
        elif is_candidate:
            instances = max(SAMPLE, schedule.instances)
        else:
            instances = max(INSTANCES, schedule.instances * _COROUTINE_SCALE)
        seeds = sorted(set(replay_seeds(schedule.replays)))
        return inexact_floats(module, self.device.float_rules, instances, seeds)
