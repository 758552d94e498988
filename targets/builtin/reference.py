"""The reference compiler as a target: the gates, then compiled code against the interpreter."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version

from ...compiler.devices import Device, Rejected, open_device
from ...compiler.devices.dispatch import dispatch
from ...compiler.ir import Module, Role
from ...compiler.ir.features import Convergent
from ...compiler.oracle.interpreter import Status
from ..faults import passes_with
from ..oracles.coroutines import check_coroutine, explain_coroutine
from ..oracles.coroutines.kernels import badly_restructured
from ..oracles.gates import STAGE, Gates
from ..oracles.words import wrong_words
from ..target import Subject, Target, TargetSpec
from ..verdict import PASSED, Check, Failure, Kind, Outcome, Verdict, failure

_OPTIMISED_SHARE = 8
"""O2 costs more than all else together, so a campaign sends one case in so many through it."""
_MOST_OPTIMISED_BLOCKS = 4_000
"""LLVM's O2 is far from linear, and past this size it would pass for a hang."""


class Reference(Target):
    batch_size = _OPTIMISED_SHARE
    convergent = tuple(Convergent)
    checks = tuple(Check)

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._passes, self._interpreter = passes_with(spec.fault), open_device("interp")

    def version(self) -> str:
        return f"cfgcut {version('cfgcut')}"

    def check(self, module: Module) -> Verdict:
        return self._check(module, optimised=True)

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        verdicts = []
        for module in modules:
            # The choice depends on the module alone, so that a campaign can be repeated.
            size = sum(len(block.instructions) for block in module.blocks)
            verdicts.append(self._check(module, optimised=size % _OPTIMISED_SHARE == 0))
        return verdicts

    def check_together(self, modules: Sequence[Module]) -> list[Verdict]:
        return [self.check(module) for module in modules]

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        sought = failure.failure
        if sought and sought.stage == STAGE:
            return Gates(module, self._passes).verdict()
        if sought and sought.device == self._interpreter.name:
            # Most candidates pass, and need neither the gates nor LLVM to tell so.
            verdict = check_coroutine(module, self._passes, [self._interpreter])
            return self._check(module, optimised=False) if verdict.failed else verdict
        return self.check(module)

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or not subject.is_coroutine:
            return ""
        return explain_coroutine(subject, self._passes, [self._interpreter, self._o2], verdict)

    def suspect_kernels(self, module: Module, verdict: Verdict) -> list[Module]:
        if not module.is_coroutine or (verdict.failure and verdict.failure.stage == STAGE):
            return []
        return badly_restructured(module, self._passes)

    @cached_property
    def _o0(self) -> Device:
        return open_device("cpu", optimise=False)

    @cached_property
    def _o2(self) -> Device:
        return open_device("cpu", optimise=True)

    def _check(self, module: Module, optimised: bool) -> Verdict:
        """Runs the gates, and then the compiled code, at O2 as well if `optimised` is set."""
        with self.compiling():
            gates = Gates(module, self._passes)
            verdict = gated = gates.verdict()
            # Code for the CPU runs one instance at a time, so it cannot run a cooperative module.
            if gated.outcome is Outcome.PASS and not gates.members:
                is_small = len(module.blocks) <= _MOST_OPTIMISED_BLOCKS
                verdict = self._run(module, gates, optimised and is_small)
        counters = dict(verdict.counters) | dict(gated.counters)
        return replace(verdict, counters=tuple(counters.items())).resting_on(self.checks, {})

    def _run(self, module: Module, gates: Gates, optimised: bool) -> Verdict:
        if module.is_coroutine:
            devices = [self._interpreter, self._o2] if optimised else [self._interpreter]
            return check_coroutine(module, self._passes, devices)
        verdict = _run_compiled(gates, self._o0, "O0")
        if optimised and not verdict.failed:
            return _run_compiled(gates, self._o2, "O2")
        return verdict


def _run_compiled(gates: Gates, device: Device, level: str) -> Verdict:
    """Launches the instances that end. The gates have compared the others as far as they go."""
    traces = gates.traces
    try:
        (kernel,) = device.compile([gates.output])
    except Rejected as error:
        return failure(Kind.INVALID_OUTPUT, "LLVM rejects the emitted module", str(error))
    ending = [k for k, trace in enumerate(traces) if trace.status is not Status.OUT_OF_FUEL]
    outputs, stopped = dispatch(device, kernel, len(traces), only=ending)
    differs = Failure(Kind.WRONG_RESULT, f"code compiled at {level} differs", device=device.name)
    for instance in ending:
        status, wanted = stopped.get(instance, Status.RETURNED), traces[instance].status
        if status is not wanted:
            return differs.verdict(f"instance {instance} ends as {status}, and not as {wanted}")
    expected = {
        buffer.name: array("I", [word or 0 for t in traces for word in t.memory[buffer.name]])
        for buffer in gates.module.buffers
        if buffer.role is Role.OUTPUT
    }
    for wrong in wrong_words(outputs, expected, len(traces)):
        if wrong.instance in ending:
            return differs.verdict(str(wrong))
    return PASSED
