"""Loads a file on a GPU that this process has opened, and runs thousands of instances of it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Protocol

from ...compiler.devices import BeyondLimits, Device, DeviceLost, Kernel, Rejected, Words
from ...compiler.devices.dispatch import dispatch
from ...compiler.emit.masks import WARP
from ...compiler.ir import Buffer, Module, Role
from ...compiler.ir.groups import is_cooperative
from ...compiler.oracle.interpreter import Status
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, wrong_result
from ..chain.stages import Shell
from ..languages import inexact_floats
from ..oracles.expectation import Expectation, expect
from ..runners.driver import scripted
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .oracle import INTERPRETED, FastOracle

INSTANCES = 4096
"""The instances of a launch. A driver's bug may show in one of thousands, and these cost the GPU no
more time."""
SAMPLE = 256
"""The instances that must be defined in a reduction's candidate. Its result is checked in full."""
_COOPERATING = 128
"""The instances of a cooperative module, which only the interpreter can judge: four warps."""
_LONGEST_CAUSE = 200
"""The most characters of a driver's message in a signature, which must fit on a line or two."""


class Loader(Protocol):
    def __call__(self, code: bytes, buffers: Mapping[str, Sequence[Buffer]]) -> list[Kernel]: ...


class GpuRunner(Runner):
    """Runs files on a device of the reference compiler's, and compares with the CPU's results.

    `load` is the device's own. `script` is the driver script that the device wraps.
    """

    def __init__(
        self, device: Device, load: Loader, suffix: str, script: ModuleType, script_name: str
    ) -> None:
        self.device, self.name, self.suffixes = device, device.name, (suffix,)
        self.load, self._script, self._script_name = load, script, script_name
        self.oracle = FastOracle()

    def version(self) -> str:
        return self.device.version()

    def arguments(self, case: Case) -> list[str]:
        """Returns what a reproducer opens the script's `Driver` with."""
        raise NotImplementedError

    def expect(self, module: Module) -> Expectation | Verdict | None:
        """Interprets a few instances, so that few undefined modules reach native code."""
        if module.is_coroutine:
            return None
        if is_cooperative(module):
            return expect(module, _COOPERATING, subgroup=WARP)
        return expect(module, INTERPRETED)

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        plain = [c for batch in batches for c in batch.cases if not is_cooperative(c.module)]
        references = dict(zip(plain, self.oracle.compile([c.module for c in plain]), strict=True))
        found: dict[Case, Verdict] = {}
        with self.using_the_device():
            for batch in batches:
                try:
                    kernels = self.kernels(batch)
                except Rejected as error:
                    found |= dict.fromkeys(batch.cases, rejection(error))
                    continue
                for case, kernel in zip(batch.cases, kernels, strict=True):
                    found[case] = self._verdict(case, kernel, references.get(case))
        return {case: verdict for case, verdict in found.items() if verdict != PASSED}

    def kernels(self, batch: Batch) -> list[Kernel]:
        return self.load(batch.data, {case.entry: case.module.buffers for case in batch.cases})

    def command(self, file: str, case: Case) -> Shell:
        """Returns the command of a reproducer.

        A guarded kernel has one more buffer, which it writes only for an instance that it stops.
        """
        wanted, statuses = case.expectation, Buffer("the statuses", Role.OUTPUT, 1)
        outputs = {**wanted.outputs, statuses.name: wanted.before(statuses)}
        wanted = replace(wanted, buffers=(*wanted.buffers, statuses), outputs=outputs)
        return scripted(self._script_name, self._script, file, wanted, self.arguments(case))

    @contextmanager
    def using_the_device(self) -> Iterator[None]:
        """Counts the device's time in its compiler, and ends the process if the device is lost."""
        before = self.device.compiler_seconds
        try:
            yield
        except DeviceLost as error:
            # Every later case would fail too, so this costs the worker.
            print(f"error: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
            os.abort()
        finally:
            self.compiler_seconds += self.device.compiler_seconds - before

    def _verdict(self, case: Case, kernel: Kernel, reference: Kernel | None) -> Verdict:
        """Runs a kernel and judges it. `reference` is the same module compiled for the CPU, unless
        it is cooperative."""
        try:
            if reference is None:
                wanted = case.expectation
                return compared(wanted, *dispatch(self.device, kernel, wanted.instances))
            return self._against_the_cpu(case, kernel, reference)
        except BeyondLimits as error:
            return invalid(str(error))

    def _against_the_cpu(self, case: Case, kernel: Kernel, reference: Kernel) -> Verdict:
        """Compares a kernel's outputs with the CPU's. If they differ, the interpreter decides."""
        outputs = self.oracle.outputs(reference, INSTANCES)
        if outputs is None:
            return invalid("an instance reaches `unreachable`, or loops for too long")
        found, stopped = dispatch(self.device, kernel, INSTANCES)
        if found == outputs and not stopped:
            return PASSED
        # One undefined instance makes the whole case invalid, so the interpreter runs every one.
        # For each candidate, that would be most of a reduction's time.
        interpreted = SAMPLE if case.sought else INSTANCES
        wanted = expect(case.module, interpreted)
        if isinstance(wanted, Verdict):
            return wanted
        if hazard := inexact_floats(case.module, self.device.float_rules, interpreted):
            return invalid(hazard)
        if case.sought:
            wanted = replace(wanted, instances=INSTANCES, outputs=outputs)
        return compared(wanted, found, stopped)


def compared(wanted: Expectation, found: dict[str, Words], stopped: dict[int, Status]) -> Verdict:
    """Returns the verdict on a dispatch. `stopped` holds the instances that did not return."""
    endless = [instance for instance, status in stopped.items() if status is Status.OUT_OF_FUEL]
    if endless:
        detail = f"instance {min(endless)} ran out of fuel"
        return failure(Kind.HANG, "a loop does not end", detail)
    endings = (f"instance {instance} ends as {status}" for instance, status in stopped.items())
    difference = wanted.difference(found) or next(endings, None)
    return wrong_result(difference) if difference else PASSED


def rejection(error: Rejected) -> Verdict:
    """Returns the verdict on a compiler's refusal of a valid module."""
    lines = [line.strip() for line in str(error).splitlines()]
    cause = next((line for line in lines if "error" in line and ":" in line), lines[-1])
    return failure(Kind.CRASH, f"rejected: {normalise(cause)[:_LONGEST_CAUSE]}", str(error))
