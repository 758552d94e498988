"""Targets that turn LLVM IR into LLVM IR, which is then verified and run.

A captured module is compiled and verified, but never run.
"""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....compiler.devices.base import Rejected
from ....compiler.emit.llvm import HOST, Platform, emit_llvm
from ....compiler.errors import UserError
from ....compiler.ir import Module
from ..base import Capture, Reproducer, Target, TargetSpec
from ..expectation import Expectation, expect
from ..preconditions import PLAIN_PROFILES
from ..tools.run import Run, tool_failure
from ..tools.shell import Shell, reproducer
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .batch import Batch, function_name
from .execution import differences, driver
from .toolchain import Optimiser, allowance

_ONLY = function_name(0)
_BISECTED = re.compile(r"BISECT: running pass \((\d+)\) (.+?) on ")


class PipelineTarget(Target):
    profiles: tuple[str, ...] = PLAIN_PROFILES
    captures = (".ll", ".bc")
    platform: Platform = HOST
    preamble = ""

    def __init__(self, spec: TargetSpec, tool: Optimiser) -> None:
        super().__init__(spec)
        self.tool = tool

    def version(self) -> str:
        return self.tool.version()

    @abstractmethod
    def pipelines(self) -> Sequence[str]:
        """Each is given the input, and the first that fails gives the verdict."""

    def check(self, module: Module) -> Verdict:
        return self.check_batch([module])[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        named = {function_name(k): module for k, module in enumerate(modules)}
        expected = {name: expect(module) for name, module in named.items()}
        valid = {name: each for name, each in expected.items() if isinstance(each, Expectation)}
        runnable = {name: named[name] for name in valid}
        failures = self.failures(Batch(self.emit(runnable), valid), runnable)
        return [
            each.counted(failures.get(name, PASSED)) if isinstance(each, Expectation) else each
            for name, each in expected.items()
        ]

    def failures(self, batch: Batch, modules: Mapping[str, Module]) -> dict[str, Verdict]:
        found: dict[str, Verdict] = {}
        for passes in self.pipelines():
            found |= self.judge(batch.without(found), passes)
        return found

    def judge(self, batch: Batch, passes: str, *flags: str) -> dict[str, Verdict]:
        """The functions that fail under these passes."""
        found: dict[str, Verdict] = {}
        pending = [batch]
        while pending:
            batch = pending.pop()
            if not batch.expected:
                continue
            run = self.optimise(batch.source, passes, batch.seconds, *flags)
            if run.ok:
                broken = self.broken_promises(run, passes)
                runnable = {n: each for n, each in batch.expected.items() if n not in broken}
                found |= broken | self._wrong_results(run.text, runnable, passes)
            elif culprit := batch.culprit(run):
                found[culprit] = self.died(run, passes)
                pending.append(batch.without({culprit}))
            else:
                pending += batch.halves()
        return found

    def _wrong_results(
        self, output: str, expected: Mapping[str, Expectation], passes: str
    ) -> dict[str, Verdict]:
        try:
            wrong = differences(output, expected) if expected else {}
        except Rejected as error:
            raise UserError(f"llvmlite cannot run what {self.version()} wrote: {error}") from None
        signature = f"{self.blame(passes)} changes what the function computes"
        return {name: failure(Kind.WRONG_RESULT, signature, what) for name, what in wrong.items()}

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        for passes in self.pipelines():
            if (verdict := self.judge_capture(capture, passes)) is not PASSED:
                return verdict
        return PASSED

    def judge_capture(self, capture: Capture, passes: str, *flags: str) -> Verdict:
        run = self.optimise(capture.data, passes, allowance(len(capture.data)), *flags)
        if run.ok:
            return next(iter(self.broken_promises(run, passes).values()), PASSED)
        objection = self.tool.objection(capture.data)
        return invalid(objection) if objection else self.died(run, passes)

    def broken_promises(self, run: Run, passes: str) -> dict[str, Verdict]:
        """The functions of the output that do not meet the passes' postconditions."""
        return {}

    def blame(self, passes: str) -> str:
        """What a signature calls these passes."""
        return passes

    def died(self, run: Run, passes: str) -> Verdict:
        verdict = tool_failure(run)
        named = (verdict.signature or "").endswith("]")
        signature = f"{verdict.signature} [{self.blame(passes)}]"
        return verdict if named else replace(verdict, signature=signature)

    def emit(self, functions: Mapping[str, Module]) -> bytes:
        return (self.preamble + emit_llvm(functions, self.platform, self.tool.dialect)).encode()

    def optimise(self, source: bytes, passes: str, seconds: float, *flags: str) -> Run:
        with self.compiling():
            return self.tool.optimise(source, passes, seconds, *flags)

    def fails(self, subject: Module | Capture, passes: str, *flags: str) -> bool:
        if isinstance(subject, Capture):
            return self.judge_capture(subject, passes, *flags).failed
        batch = self.batch_of(subject)
        return bool(batch and self.judge(batch, passes, *flags))

    def batch_of(self, module: Module) -> Batch | None:
        """None if the module is invalid."""
        expectation = expect(module)
        if isinstance(expectation, Verdict):
            return None
        return Batch(self.emit({_ONLY: module}), {_ONLY: expectation})

    def failing_pipeline(self, subject: Module | Capture, verdict: Verdict) -> str:
        pipelines = self.pipelines()
        return next((each for each in pipelines[:-1] if self.fails(subject, each)), pipelines[-1])

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        """Searches for the fewest optional passes with which the failure shows."""
        passes = self.failing_pipeline(subject, verdict)
        source = subject.data if isinstance(subject, Capture) else self.emit({_ONLY: subject})
        log = self.optimise(source, passes, 2 * allowance(len(source)), "-opt-bisect-limit=-1").log
        names = {int(number): name for number, name in _BISECTED.findall(log)}
        if self.fails(subject, passes, "-opt-bisect-limit=0"):
            return f"{passes} fails with every optional pass skipped, so a required pass is guilty."
        good, bad = 0, max(names, default=0)
        while bad - good > 1:
            middle = (good + bad) // 2
            failed = self.fails(subject, passes, f"-opt-bisect-limit={middle}")
            good, bad = (good, middle) if failed else (middle, bad)
        if bad not in names:
            return ""
        return f"Guilty pass: {names[bad]}. {passes} first fails at -opt-bisect-limit={bad}."

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        passes = self.failing_pipeline(subject, verdict)
        if isinstance(subject, Module):
            files = {"input.ll": self.emit({_ONLY: subject})}
        else:
            files = {f"input{subject.suffix}": subject.data}
        steps = [self.tool.shell(passes, next(iter(files)), "output.ll")]
        expectation = expect(subject) if isinstance(subject, Module) else None
        if verdict.kind is Kind.WRONG_RESULT and isinstance(expectation, Expectation):
            files["main.ll"] = driver(_ONLY, expectation, self.tool.dialect)
            steps.append(self.tool.runner("main.ll", "output.ll"))
        elif verdict.kind is Kind.UNSTRUCTURED:
            if (check := self.shape_check(verdict)) is None:
                return None
            steps.append(check)
        return reproducer(files, steps, verdict)

    def shape_check(self, verdict: Verdict) -> Shell | None:
        """Exits with 0 if output.ll keeps the promise that the verdict found broken."""
        return None
