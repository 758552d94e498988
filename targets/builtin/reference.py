"""The reference compiler as a target: the gates, then compiled code against the interpreter."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version

from ...compiler.devices import Device, Rejected, open_device
from ...compiler.devices.dispatch import dispatch
from ...compiler.ir import Module, Role
from ...compiler.ir.features import Convergent
from ...compiler.oracle.interpreter import Status
from ...compiler.passes import Passes
from ..chain.batch import Batch, Case
from ..chain.chain import Chain
from ..chain.runner import Runner
from ..faults import passes_with
from ..oracles.coroutines import check_coroutine, explain_coroutine
from ..oracles.coroutines.kernels import badly_restructured
from ..oracles.gates import STAGE, Gates
from ..target import Subject, TargetSpec
from ..verdict import PASSED, Check, Kind, Outcome, Verdict, failure

_OPTIMISED_SHARE = 8
_MOST_OPTIMISED_BLOCKS = 4_000  # LLVM's O2 is far from linear: past this it would pass for a hang


class Reference(Chain):
    batch_size = _OPTIMISED_SHARE
    profiles = ("mixed",)
    convergent = tuple(Convergent)
    isolated = False
    blames_exceptions = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, None, runner=_OwnCompiler(passes_with(spec.fault)))

    def suspect_kernels(self, module: Module, verdict: Verdict) -> list[Module]:
        if not module.is_coroutine or (verdict.failure and verdict.failure.stage == STAGE):
            return []
        return badly_restructured(module, passes_with(self.spec.fault))


class _OwnCompiler(Runner):
    name = "cpu"
    checks = tuple(Check)

    def __init__(self, passes: Passes) -> None:
        self._passes, self._interpreter = passes, open_device("interp")

    def version(self) -> str:
        return f"cfgcut {version('cfgcut')}"

    def expect(self, module: Module) -> None:
        """The gates compare even the instances that never end."""

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        return {case: self._verdict(case) for batch in batches for case in batch.cases}

    def _verdict(self, case: Case) -> Verdict:
        module, sought = case.module, case.sought and case.sought.failure
        if sought and sought.stage == STAGE:
            return Gates(module, self._passes).verdict()
        if sought and sought.device == self._interpreter.name:
            # Most candidates pass, and need neither the gates nor LLVM to tell so.
            verdict = check_coroutine(module, self._passes, [self._interpreter])
            return self._check(module, optimised=False) if verdict.failed else verdict
        # O2 costs more than all else together, so a campaign sends only a share through it.
        size = sum(len(block.instructions) for block in module.blocks)
        return self._check(module, not case.screened or size % _OPTIMISED_SHARE == 0)

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or not subject.is_coroutine:
            return ""
        return explain_coroutine(subject, self._passes, [self._interpreter, self._o2], verdict)

    @cached_property
    def _o0(self) -> Device:
        return open_device("cpu", optimise=False)

    @cached_property
    def _o2(self) -> Device:
        return open_device("cpu", optimise=True)

    def _check(self, module: Module, optimised: bool) -> Verdict:
        optimised = optimised and len(module.blocks) <= _MOST_OPTIMISED_BLOCKS
        with self.compiling():
            gates = Gates(module, self._passes)
            gated = gates.verdict()
            if gated.outcome is not Outcome.PASS or gates.members:  # CPU code runs one instance
                return gated
            if module.is_coroutine:
                devices = [self._interpreter, *[self._o2] * optimised]
                verdict = check_coroutine(module, self._passes, devices)
            else:
                verdict = _run_compiled(gates, self._o0, "O0")
                if optimised and not verdict.failed:
                    verdict = _run_compiled(gates, self._o2, "O2")
        counters = dict(verdict.counters) | dict(gated.counters)
        return replace(verdict, counters=tuple(counters.items()))


def _run_compiled(gates: Gates, device: Device, level: str) -> Verdict:
    """Only the instances that end are launched: the gates have compared the others."""
    traces = gates.traces
    try:
        (kernel,) = device.compile([gates.output])
    except Rejected as error:
        return failure(Kind.INVALID_OUTPUT, "LLVM rejects the emitted module", str(error))
    ending = [k for k, trace in enumerate(traces) if trace.status is not Status.OUT_OF_FUEL]
    outputs, stopped = dispatch(device, kernel, len(traces), only=ending)
    written = [buffer for buffer in gates.module.buffers if buffer.role is Role.OUTPUT]
    for instance in ending:
        trace = traces[instance]
        facts: list[tuple[str, object, object]]
        facts = [("status", stopped.get(instance, Status.RETURNED), trace.status)]
        for buffer in written:
            words = outputs[buffer.name][instance * buffer.length : (instance + 1) * buffer.length]
            facts.append((f"{buffer.name}[]", list(words), trace.memory[buffer.name]))
        for what, found, wanted in facts:
            if found != wanted:
                detail = f"instance {instance}: {what} is {found}, and should be {wanted}"
                verdict = failure(Kind.WRONG_RESULT, f"code compiled at {level} differs", detail)
                return verdict.but(device=device.name)
    return PASSED
