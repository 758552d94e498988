"""A device's compilers as a target: thousands of diverging instances against the CPU's results."""

import os
import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ....compiler.devices import BeyondLimits, Device, DeviceLost, Kernel, Rejected, Words
from ....compiler.devices.dispatch import dispatch
from ....compiler.emit.shader import structured
from ....compiler.interpreter import Status
from ....compiler.ir import Module
from ....compiler.passes import STANDARD, PassError
from ....reducer.symptoms import normalise
from ...faults import find_fault
from ..base import Capture, Reproducer, Target, TargetSpec
from ..coroutines import check_coroutine, explain_coroutine
from ..coroutines.unsplit import UndefinedProgram
from ..expectation import Expectation, expect
from ..gates import Gates
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .oracle import INTERPRETED, FastOracle, FastUnsplit

INSTANCES = 4096
_COROUTINE_SCALE = 128
_REPRODUCER_SIZES = (1, 32, 256, INSTANCES)


class GpuTarget(Target):
    batch_size = 16
    seconds_per_case = 30.0

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self.passes = find_fault(spec.fault).passes if spec.fault else STANDARD
        # No shader is seen twice, and the drivers would fill the user's disk caches with them.
        os.environ.setdefault("CUDA_CACHE_DISABLE", "1")
        os.environ.setdefault("__GL_SHADER_DISK_CACHE", "0")
        os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")
        self.device = self.open(spec.option("adapter"))
        self._oracle = FastOracle()

    @abstractmethod
    def open(self, adapter: str | None) -> Device: ...

    @abstractmethod
    def standalone(self, module: Module, case: bytes) -> Reproducer:
        """Runs the module as the device does, on the buffers in the JSON text `case`."""

    def version(self) -> str:
        return self.device.version()

    def check(self, module: Module) -> Verdict:
        return self.check_batch([module])[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        with self._on_the_device():
            plain = iter(self._check_plain([m for m in modules if not m.is_coroutine]))
            return [self._check_coroutine(m) if m.is_coroutine else next(plain) for m in modules]

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        if isinstance(subject, Capture) or not subject.is_coroutine:
            return ""
        return explain_coroutine(subject, self.passes, [self.device], verdict, _COROUTINE_SCALE)

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        """With as few instances as show a wrong result. It never launches a kernel that crashes."""
        if isinstance(subject, Capture) or subject.is_coroutine or self.spec.fault:
            return None
        for instances in _REPRODUCER_SIZES:
            wanted = expect(subject, instances)
            if isinstance(wanted, Verdict):
                return None
            if verdict.kind is not Kind.WRONG_RESULT or self._differs(subject, wanted):
                return self.standalone(subject, wanted.as_json(instances=instances))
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

    def _check_coroutine(self, module: Module) -> Verdict:
        arguments = (module, self.passes, [self.device], _COROUTINE_SCALE)
        try:
            verdict = check_coroutine(*arguments, FastUnsplit(module, self._oracle))
            return check_coroutine(*arguments) if verdict.failed else verdict
        except UndefinedProgram as error:
            return invalid(str(error))
        except Rejected as error:
            return _rejection(error)

    def _check_plain(self, modules: list[Module]) -> list[Verdict]:
        samples = [expect(module, INTERPRETED) for module in modules]
        sound = [m for m, s in zip(modules, samples, strict=True) if isinstance(s, Expectation)]
        verdicts = iter(self._run(sound) if sound else ())
        return [s if isinstance(s, Verdict) else s.counted(next(verdicts)) for s in samples]

    def _compile(self, modules: list[Module]) -> list[Kernel]:
        if self.spec.fault:  # a device that needs no structure would never meet it
            modules = [structured(module, self.passes) for module in modules]
        return self.device.compile(modules)

    def _run(self, modules: list[Module]) -> list[Verdict]:
        try:
            kernels = self._compile(modules)
        except (BeyondLimits, PassError, Rejected) as error:
            if len(modules) > 1:
                return [self._run([module])[0] for module in modules]
            return [self._refusal(modules[0], error)]
        references = self._oracle.compile(modules)
        return [self._judge(*each) for each in zip(modules, kernels, references, strict=True)]

    def _refusal(self, module: Module, error: Exception) -> Verdict:
        if isinstance(error, PassError):
            verdict = Gates(module, self.passes).verdict()
            return replace(verdict, counters=())
        return _rejection(error) if isinstance(error, Rejected) else invalid(str(error))

    def _judge(self, module: Module, kernel: Kernel, reference: Kernel) -> Verdict:
        wanted = self._oracle.outputs(reference, INSTANCES)
        if wanted is None:
            return invalid("an instance reaches `unreachable`, or loops for too long")
        try:
            found, stopped = dispatch(self.device, kernel, INSTANCES)
        except BeyondLimits as error:
            return invalid(str(error))
        return PASSED if found == wanted and not stopped else _confirmed(module, found, stopped)


def _confirmed(module: Module, found: dict[str, Words], stopped: dict[int, Status]) -> Verdict:
    """One undefined instance excuses the compiler for all, so the interpreter runs every one."""
    wanted = expect(module, INSTANCES)
    if isinstance(wanted, Verdict):
        return wanted
    if Status.OUT_OF_FUEL in stopped.values():
        instance = min(k for k, status in stopped.items() if status is Status.OUT_OF_FUEL)
        return failure(Kind.HANG, "a loop does not end", f"instance {instance} ran out of fuel")
    endings = (f"instance {instance} ends as {status}" for instance, status in stopped.items())
    detail = wanted.difference(found) or next(endings, None)
    return failure(Kind.WRONG_RESULT, "outputs differ", detail) if detail else PASSED


def _rejection(error: Rejected) -> Verdict:
    lines = [line.strip() for line in str(error).splitlines()]
    cause = next((line for line in lines if "error" in line and ":" in line), lines[-1])
    return failure(Kind.CRASH, f"rejected: {normalise(cause)[:200]}", str(error))
