"""Targets that turn LLVM IR into an object file, one function at a time."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ....compiler.emit.llvm import Platform, emit_llvm
from ....compiler.errors import MissingTool, UserError
from ....compiler.ir import Block, Module, Return
from ....reducer.symptoms import running_pass
from ..base import Capture, Reproducer, Target, TargetSpec
from ..preconditions import PLAIN_PROFILES
from ..tools.run import Run, tool_failure
from ..tools.shell import Shell, reproducer
from ..verdict import PASSED, Verdict, invalid
from .toolchain import LLVMLITE, Codegen, allowance, open_backend

_EMPTY = Module((Block("entry", (), Return()),))
_DUMP = re.compile(r"^(?:; |# )?\*\*\* IR Dump After (.+) \*\*\*.*\n", re.M)
_LINE_OF_IR = r"""(?:define|declare|attributes|target) |source_filename|[\s;@%!$}]|\S+: *(?:;|$)"""
_AFTER_DUMP = re.compile(rf"^(?!{_LINE_OF_IR})", re.M)


class BackendTarget(Target):
    batch_size = 16
    profiles: tuple[str, ...] = PLAIN_PROFILES
    captures = (".ll", ".bc")
    platform: Platform
    function = "kernel"
    output = "output.o"

    def __init__(self, spec: TargetSpec, codegen: Codegen) -> None:
        super().__init__(spec)
        self.tool = open_backend(spec.option("tool") or LLVMLITE)
        level = spec.option("level") or str(codegen.level)
        if level not in ("0", "1", "2", "3"):
            raise UserError(f"option level is 0, 1, 2 or 3, not {level!r}")
        self.codegen = replace(codegen, level=int(level))
        # Otherwise a tool that lacks this back end would fail every case.
        (trial,) = self.tool.generate([(self.emit(_EMPTY), 10.0)], self.codegen)
        if not trial.ok:
            raise MissingTool(
                f"{self.tool.version()} cannot compile an empty function for {codegen.triple} "
                f"({tool_failure(trial).signature}); choose another LLVM with --tool"
            )

    def version(self) -> str:
        return self.tool.version()

    def precondition(self, subject: Module | Capture) -> str | None:
        """Why the back end need not take this."""
        return None

    def inspect(self, subject: Module | Capture, code: bytes) -> Verdict:
        """Judges the object file."""
        return PASSED

    def inspection(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        """The steps that judge the object file in the same way."""
        return []

    def check(self, module: Module) -> Verdict:
        return self._check_all([module])[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        return self._check_all(modules)

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        objection = self.tool.objection(capture.data)
        return invalid(objection) if objection else self._check_all([capture])[0]

    def _check_all(self, subjects: Sequence[Module | Capture]) -> list[Verdict]:
        refusals = [self.precondition(subject) for subject in subjects]
        sources = [
            self.emit(s) for s, refusal in zip(subjects, refusals, strict=True) if not refusal
        ]
        runs = iter(self.generate(sources, self.codegen))
        return [
            invalid(refusal) if refusal else self._verdict(subject, next(runs))
            for subject, refusal in zip(subjects, refusals, strict=True)
        ]

    def _verdict(self, subject: Module | Capture, run: Run) -> Verdict:
        return self.inspect(subject, run.output) if run.ok else tool_failure(run)

    def generate(self, sources: Sequence[bytes], codegen: Codegen) -> list[Run]:
        with self.compiling():
            return self.tool.generate([(s, self.seconds(s)) for s in sources], codegen)

    def seconds(self, source: bytes) -> float:
        return allowance(len(source))

    def emit(self, subject: Module | Capture) -> bytes:
        if isinstance(subject, Capture):
            return subject.data
        return emit_llvm({self.function: subject}, self.platform, self.tool.dialect).encode()

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        """Verifies the IR after each pass: the pass that crashes is often only the victim."""
        flags = (*self.codegen.flags, "-print-after-all", "-print-module-scope")
        (run,) = self.generate([self.emit(subject)], replace(self.codegen, flags=flags))
        pieces = _DUMP.split(run.log)[1:]
        seen = set()
        for name, dump in zip(pieces[::2], pieces[1::2], strict=True):
            if not dump.startswith("; ModuleID"):
                continue  # machine code
            text = _AFTER_DUMP.split(dump, 1)[0]
            if text not in seen and (objection := self.tool.objection(text.encode())):
                return f"Guilty pass: {name}. It is the first to leave invalid IR:\n{objection}"
            seen.add(text)
        if not run.ok and (running := running_pass(run.log)):
            return f"The tool stops in {running}. The IR is valid after every pass before it."
        return ""

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        name = "input" + (subject.suffix if isinstance(subject, Capture) else ".ll")
        steps = [self.tool.shell(self.codegen, name, self.output)]
        return reproducer(
            {name: self.emit(subject)}, steps + self.inspection(subject, verdict), verdict
        )
