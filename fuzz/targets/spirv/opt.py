"""SPIRV-Tools' optimiser, with its standard recipes and with short random lists of passes.

A failure is run again with the module printed and validated before each pass, which names the
pass that is guilty.
"""

import re
from dataclasses import replace

from ....compiler.errors import UserError
from ....compiler.ir import Module
from ....reducer.symptoms import symptom
from ..base import Capture, TargetSpec
from ..expectation import Expectation, expect
from ..tools.programs import require
from ..tools.run import Run, tool_failure
from ..tools.shell import Shell
from ..verdict import Kind, Verdict, failure
from .shader import OUTPUT, Shader, ShaderTarget
from .validator import INSTALL

_RECIPES = (("-O",), ("-Os",), ("--legalize-hlsl",))
# Each entry can run on any valid shader: merge-return needs unreachable blocks gone first.
_PASSES = (
    *[("--ssa-rewrite",), ("--eliminate-dead-branches", "--merge-return")] * 3,
    *[("--merge-blocks",), ("--eliminate-dead-code-aggressive",)] * 2,
    *[("--ccp",), ("--cfg-cleanup",), ("--code-sink",), ("--eliminate-dead-branches",)],
    *[("--if-conversion",), ("--loop-invariant-code-motion",), ("--loop-peeling",)],
    *[("--loop-unswitch",), ("--redundancy-elimination",), ("--scalar-replacement",)],
    *[("--simplify-instructions",), ("--eliminate-local-single-store",)],
)
_FLAG = re.compile(r"-Os?|--[a-z][a-z0-9-]+(=\d+)?")
_BANNER = re.compile(r"^; IR (?:before pass (\S+)|after last pass)\n", re.M)
_INVALID = "Validation failed after pass"


class SpirvOpt(ShaderTarget):
    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, require(spec.option("tool") or "spirv-opt", INSTALL))
        self._chosen = (spec.option("passes") or "").split()
        for flag in self._chosen:
            if not _FLAG.fullmatch(flag) or "Unknown flag" in self.tool.run([flag]).messages:
                raise UserError(f"option passes holds {flag!r}, which is no pass of spirv-opt")

    def tool_version(self) -> str:
        return f"spirv-opt {self.tool.release()}"

    def transform(self, shader: Shader) -> bytes | Verdict:
        return self._outcome(shader, self._flags(shader))

    def miscompiler(self, shader: Shader, expectation: Expectation) -> str:
        """Bisects over the modules between the passes."""
        _, *pieces = _BANNER.split(self._run(shader, [*self._flags(shader), "--print-all"]).log)
        names, texts = pieces[::2], pieces[1::2]
        good, bad = 0, len(texts) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            wrong = self.is_wrong(self.assemble(texts[middle].encode()), expectation)
            good, bad = (good, middle) if wrong else (middle, bad)
        return names[good] if names else "spirv-opt"

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        guilty = re.search(r"\[(.+)\]$|^(\S+) changes", verdict.signature or "")
        flags = " ".join(self._needed(subject, verdict))
        return f"Guilty pass: {guilty[1] or guilty[2]}, reached with {flags}." if guilty else ""

    def steps(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        flags = [f"--target-env={self.environment}", *self._needed(subject, verdict)]
        steps = [Shell(self.tool.command(*flags, "input.spv", "-o", OUTPUT))]
        if verdict.kind is Kind.INVALID_OUTPUT:
            steps.append(self.validator.shell(OUTPUT))
        return steps

    def _flags(self, shader: Shader) -> list[str]:
        rng = shader.rng()
        if self._chosen or rng is None:
            return self._chosen or ["-O"]
        if rng.random() < 0.25:
            return list(rng.choice(_RECIPES))
        return [flag for group in rng.choices(_PASSES, k=rng.randint(3, 9)) for flag in group]

    def _needed(self, subject: Module | Capture, verdict: Verdict) -> list[str]:
        """The flags, less each one without which the tool fails in the same way."""
        shader = self.shader(subject)
        expectation = expect(subject) if isinstance(subject, Module) else None

        def still_fails(flags: list[str]) -> bool:
            outcome = self._outcome(shader, flags)
            if isinstance(outcome, Verdict):
                return outcome.same_failure(verdict)
            if verdict.kind is not Kind.WRONG_RESULT or not isinstance(expectation, Expectation):
                return False
            return self.is_wrong(outcome, expectation)

        flags = self._flags(shader)
        for k in reversed(range(len(flags))):
            if len(flags) > 1 and still_fails(fewer := flags[:k] + flags[k + 1 :]):
                flags = fewer
        return flags

    def _outcome(self, shader: Shader, flags: list[str]) -> bytes | Verdict:
        run = self._run(shader, flags)
        verdict = self.validator.judge(run.output) if run.ok else tool_failure(run)
        if not verdict.failed:
            return run.output
        traced = self._run(shader, [*flags, "--print-all", "--validate-after-all"])
        names = [name for name in _BANNER.findall(traced.log) if name]
        if traced.ok or not names:
            return verdict
        if _INVALID in traced.log:
            said = traced.log[traced.log.find("\nerror:") :].strip()
            verdict = failure(Kind.INVALID_OUTPUT, symptom(1, said), said[:4000])
        return replace(verdict, signature=f"{verdict.signature} [{names[-1]}]")

    def _run(self, shader: Shader, flags: list[str]) -> Run:
        arguments = [f"--target-env={self.environment}", *flags, "-", "-o", "-"]
        with self.compiling():
            return self.tool.run(arguments, shader.code, shader.seconds)
