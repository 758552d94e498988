"""A device's compilers as a target: thousands of diverging instances against the CPU's results."""

import os
import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ...compiler.coroutine import lower
from ...compiler.devices import BeyondLimits, Device, DeviceLost, Kernel, Rejected, Words
from ...compiler.devices.dispatch import dispatch
from ...compiler.emit.masks import WARP
from ...compiler.emit.shader import structured
from ...compiler.ir import Buffer, Module, Role
from ...compiler.ir.features import Convergent
from ...compiler.ir.groups import is_cooperative
from ...compiler.oracle.interpreter import Status
from ...compiler.passes import PassError
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.chain import REDUCIBLE_PROFILES, Chain
from ..chain.runner import Runner, wrong_result
from ..faults import passes_with
from ..oracles.coroutines import check_coroutine, explain_coroutine
from ..oracles.coroutines.unsplit import UndefinedProgram, Unsplit
from ..oracles.expectation import Expectation, expect
from ..oracles.gates import Gates
from ..target import Reproducer, Subject, TargetSpec
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .floats import excusing_floats
from .oracle import INTERPRETED, FastOracle, FastUnsplit

INSTANCES = 4096
_COROUTINE_SCALE = 128
_SAMPLE = 256
"""The instances that must be defined in a reduction's candidate. Its result is checked in full."""
_GROUPED = 128
"""Instances that meet, which only the interpreter can judge."""
_REPRODUCER_SIZES = (1, 32, 256, INSTANCES)


class GpuTarget(Chain):
    """The device's compilers run in this process, and cannot be told apart from it."""

    seconds_per_case = 30.0
    profiles: tuple[str, ...] = (*REDUCIBLE_PROFILES * 4, *["irreducible"] * 20, "coroutines")
    """Irreducible graphs give most of the drivers' wrong results. A coroutine is compiled in many
    forms, so one case in 33 is a quarter of the time."""
    isolated = False
    runs_on: type["Gpu"]

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, None, runner=(runner := self.runs_on(spec)))
        self.device, self.blames_exceptions = runner.device, spec.fault is not None
        self.convergent = () if spec.fault else runner.convergent
        self.profiles = ("mixed",) if spec.fault else self.profiles


class Gpu(Runner):
    def __init__(self, spec: TargetSpec) -> None:
        self.fault, self.passes = spec.fault, passes_with(spec.fault)
        # No shader is seen twice, and the drivers would fill the user's disk caches with them.
        os.environ.setdefault("CUDA_CACHE_DISABLE", "1")
        os.environ.setdefault("__GL_SHADER_DISK_CACHE", "0")
        os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")
        self.device = self.open(spec.option("adapter"))
        self.name, self._oracle = self.device.name, FastOracle()

    @abstractmethod
    def open(self, adapter: str | None) -> Device: ...

    @abstractmethod
    def standalone(self, module: Module, verdict: Verdict, wanted: Expectation) -> Reproducer:
        """Runs the module as the device does."""

    @property
    def convergent(self) -> list[Convergent]:
        return []

    def version(self) -> str:
        return self.device.version()

    def expect(self, module: Module) -> None:
        """It has an oracle of its own, for many more instances."""

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        """Interpreting every instance of each candidate would be most of a reduction's time."""
        cases = [case for batch in batches for case in batch.cases]
        verdicts = self._check([case.module for case in cases], confirm=not cases[0].sought)
        sizes = (_SAMPLE, 1) if cases[0].sought else (INSTANCES, _COROUTINE_SCALE)
        return {
            case: excusing_floats(case.module, verdict.but(device=self.name), self.device, *sizes)
            for case, verdict in zip(cases, verdicts, strict=True)
        }

    def _check(self, modules: Sequence[Module], confirm: bool) -> list[Verdict]:
        with self._on_the_device():
            apart = {
                k: self._check_coroutine(each, confirm) if each.is_coroutine else self._meet(each)
                for k, each in enumerate(modules)
                if each.is_coroutine or is_cooperative(each)
            }
            rest = [each for k, each in enumerate(modules) if k not in apart]
            plain = iter(self._check_plain(rest, confirm))
            return [apart[k] if k in apart else next(plain) for k in range(len(modules))]

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or not subject.is_coroutine:
            return ""
        return explain_coroutine(subject, self.passes, [self.device], verdict, _COROUTINE_SCALE)

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        """With as few instances as show a wrong result. It never launches a kernel that crashes.

        A coroutine has one only if its state machine, which needs no scheduler, is wrong too.
        """
        if not isinstance(subject, Module) or self.fault:
            return None
        if subject.is_coroutine and verdict.kind is not Kind.WRONG_RESULT:
            return None
        kernel = lower(subject).state_machine if subject.is_coroutine else subject
        for instances in _REPRODUCER_SIZES:
            wanted = expect(subject, instances, subgroup=WARP)
            if isinstance(wanted, Verdict):
                return None
            if verdict.kind is not Kind.WRONG_RESULT or self._differs(kernel, wanted):
                return self.standalone(kernel, verdict, _with_statuses(wanted))
        return None

    def _differs(self, module: Module, wanted: Expectation) -> bool:
        found, stopped = dispatch(self.device, self._compile([module])[0], wanted.instances)
        return bool(stopped or wanted.difference(found))

    @contextmanager
    def _on_the_device(self) -> Iterator[None]:
        before = self.device.compiler_seconds
        try:
            yield
        except DeviceLost as error:
            # Every later case would fail too, so this costs the worker.
            print(f"error: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
            os.abort()
        finally:
            self.compiler_seconds += self.device.compiler_seconds - before

    def _check_coroutine(self, module: Module, confirm: bool) -> Verdict:
        arguments = (module, self.passes, [self.device], _COROUTINE_SCALE)
        try:
            verdict = check_coroutine(*arguments, FastUnsplit(module, self._oracle))
            if verdict.failed and confirm:
                return check_coroutine(*arguments)
            if verdict.failed:
                Unsplit(module).expected(_SAMPLE, 0)
            return verdict
        except UndefinedProgram as error:
            return invalid(str(error))
        except Rejected as error:
            return _rejection(error)

    def _meet(self, module: Module) -> Verdict:
        if isinstance(wanted := expect(module, _GROUPED, subgroup=WARP), Verdict):
            return wanted
        try:
            found = dispatch(self.device, self._compile([module])[0], wanted.instances)
        except (BeyondLimits, Rejected) as error:
            return self._refusal(module, error)
        return wanted.counted(_compared(wanted, *found))

    def _check_plain(self, modules: list[Module], confirm: bool) -> list[Verdict]:
        samples = [expect(module, INTERPRETED) for module in modules]
        sound = [m for m, s in zip(modules, samples, strict=True) if isinstance(s, Expectation)]
        verdicts = iter(self._run(sound, confirm) if sound else ())
        return [s if isinstance(s, Verdict) else s.counted(next(verdicts)) for s in samples]

    def _compile(self, modules: list[Module]) -> list[Kernel]:
        if self.fault:  # a device that needs no structure would never meet it
            modules = [structured(module, self.passes) for module in modules]
        return self.device.compile(modules)

    def _run(self, modules: list[Module], confirm: bool) -> list[Verdict]:
        try:
            kernels = self._compile(modules)
        except (BeyondLimits, PassError, Rejected) as error:
            if len(modules) > 1:
                return [self._run([module], confirm)[0] for module in modules]
            return [self._refusal(modules[0], error)]
        references = self._oracle.compile(modules)
        cases = zip(modules, kernels, references, strict=True)
        return [self._judge(*case, confirm) for case in cases]

    def _refusal(self, module: Module, error: Exception) -> Verdict:
        if isinstance(error, PassError) and not self.fault:
            raise error  # our restructurer is not under test
        if isinstance(error, PassError):
            verdict = Gates(module, self.passes).verdict()
            return replace(verdict, counters=())
        return _rejection(error) if isinstance(error, Rejected) else invalid(str(error))

    def _judge(self, module: Module, kernel: Kernel, reference: Kernel, confirm: bool) -> Verdict:
        wanted = self._oracle.outputs(reference, INSTANCES)
        if wanted is None:
            return invalid("an instance reaches `unreachable`, or loops for too long")
        try:
            found, stopped = dispatch(self.device, kernel, INSTANCES)
        except BeyondLimits as error:
            return invalid(str(error))
        if found == wanted and not stopped:
            return PASSED
        # One undefined instance excuses the compiler for all, so the interpreter runs every one.
        interpreted = expect(module, INSTANCES if confirm else _SAMPLE)
        if isinstance(interpreted, Verdict):
            return interpreted
        if not confirm:
            interpreted = replace(interpreted, instances=INSTANCES, outputs=wanted)
        return _compared(interpreted, found, stopped)


def _with_statuses(wanted: Expectation) -> Expectation:
    """A guarded kernel has one more buffer, which it writes only for an instance that it stops."""
    statuses = Buffer("the statuses", Role.OUTPUT, 1)
    outputs = {**wanted.outputs, statuses.name: wanted.before(statuses)}
    return replace(wanted, buffers=(*wanted.buffers, statuses), outputs=outputs)


def _compared(wanted: Expectation, found: dict[str, Words], stopped: dict[int, Status]) -> Verdict:
    if Status.OUT_OF_FUEL in stopped.values():
        instance = min(k for k, status in stopped.items() if status is Status.OUT_OF_FUEL)
        return failure(Kind.HANG, "a loop does not end", f"instance {instance} ran out of fuel")
    endings = (f"instance {instance} ends as {status}" for instance, status in stopped.items())
    detail = wanted.difference(found) or next(endings, None)
    return wrong_result(detail) if detail else PASSED


def _rejection(error: Rejected) -> Verdict:
    lines = [line.strip() for line in str(error).splitlines()]
    cause = next((line for line in lines if "error" in line and ":" in line), lines[-1])
    return failure(Kind.CRASH, f"rejected: {normalise(cause)[:200]}", str(error))
