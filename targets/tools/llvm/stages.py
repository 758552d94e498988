"""`opt` and `llc` as stages, each with its own way to stop after a pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from ....base.errors import MissingTool
from ....base.process import Run
from ....base.reproducer_steps import ToolStep
from ....reducer.pipelines.llc import LlcPipeline
from ....reducer.pipelines.opt import OptRuns
from ...chain.stages import Command, Job, Recorded, Shell, Stage
from ...target import Capture, Subject
from ...verdict import Check, Kind
from . import lite
from .installation import Llvm

_UNKNOWN = re.compile(r"^.*(?:unknown \w* ?pass|Unknown command line argument).*", re.M)
# From opt's -debug-pass-manager, or from -print-pass-numbers, which is all that llvmlite has.
_STARTED = re.compile(
    r"(?:BISECT: running pass \(\d+\) (.+?) on .*\n)? *Running pass(?::| \d+) (?!Verifier)(\w+)"
)
_REQUIRED = "a required pass"
"""What is blamed when no optional pass is, since `-opt-bisect-limit` cannot skip those."""
_INLINER_WRAPPERS = ("inliner-", "ModuleInliner")
_LINE_OF_IR = r"""(?:define|declare|attributes|target) |source_filename|[\s;@%!$}]|\S+: *(?:;|$)"""
_AFTER_DUMP = re.compile(rf"^(?!{_LINE_OF_IR})", re.M)


class _LlvmCommand(Command):
    named = ("{input}", "-o", "{output}")


@dataclass(frozen=True, kw_only=True)
class _LlvmStage(Stage):
    """Runs an installed `opt` or `llc`, or else llvmlite's script for it."""

    llvm: Llvm
    flags: tuple[str, ...] = ()
    """Options of LLVM's libraries, such as `-verify-machineinstrs`."""

    verifies_input: ClassVar[bool] = True

    def arguments(self) -> tuple[str, ...]:
        raise NotImplementedError

    def script(self) -> str:
        """Returns the Python that makes llvmlite do what `arguments` make the tool do."""
        raise NotImplementedError

    def run(self, job: Job) -> Run:
        return self.run_all([job])[0]

    def run_all(self, jobs: Sequence[Job]) -> list[Run]:
        tool = self._installed()
        return tool.run_all(jobs) if tool else lite.run_all(self.script(), self.flags, jobs)

    def command(self, source: str, output: str) -> Shell:
        if tool := self._installed():
            return tool.command(source, output)
        shell = lite.script(f"{self.llvm.stem}.py", self.script(), self.flags, source, output)
        program = f"{self.llvm.stem}-{self.llvm.major}"
        words = (program, *self.arguments(), *self.flags, source, "-o", output)
        return replace(shell, step=ToolStep(words))

    def version(self) -> str:
        return self.llvm.version()

    def for_case(self, subject: Subject) -> Stage:
        return self.plus(
            *self.llvm.dialect_flags(subject.data if isinstance(subject, Capture) else b"")
        )

    def refuse_trouble(self, run: Run) -> None:
        if unknown := _UNKNOWN.search(run.log):
            raise MissingTool(f"{self.version()} lacks what this target needs: {unknown[0]}")
        run.refuse_trouble(self.version())

    def plus(self, *flags: str) -> "_LlvmStage":
        """Returns this stage with more flags."""
        return replace(self, flags=self.flags + flags)

    def traced(self, job: Job, *flags: str) -> Run:
        return self.plus(*flags).run(job)

    def _installed(self) -> Command | None:
        program = self.llvm.program
        if program is None:
            return None
        words = self.arguments() + self.flags
        return _LlvmCommand(name=self.name, output=self.output, program=program, arguments=words)


@dataclass(frozen=True, kw_only=True)
class Opt(_LlvmStage):
    """`opt` with a pipeline. It verifies its output, which is text."""

    passes: str
    output: str = ".ll"

    @property
    def checks(self) -> tuple[Check, ...]:
        return (Check.COMPILED, Check.VALIDATED)

    def arguments(self) -> tuple[str, ...]:
        return ("-S", f"-passes={self.passes}")

    def script(self) -> str:
        """Returns the script of a standard pipeline, since llvmlite has no others."""
        return lite.OPT.format(level=self.passes.removeprefix("default<O").removesuffix(">"))

    def steps(self, job: Job) -> Sequence[Stage]:
        """Returns the steps among which the guilty pass is searched for.

        A run that dies says where. Otherwise each step runs one more of the optional passes.
        """
        if self.pipeline:
            return super().steps(job)
        log = ("-debug-pass-manager", "-verify-each") if self.llvm.program else ()
        run = self.traced(job, OptRuns.LISTING, *(log or ["-print-pass-numbers"]))
        started = _STARTED.findall(run.log)
        if not run.ok and started and not run.log.endswith("Broken module found"):
            guilty = started[-1][0] or _pass_name(started[-1][1])
            found = Recorded(name=self.name, output=".ll", result=lambda: run, kind=Kind.CRASH)
            return [replace(found, guilty=guilty, evidence=f"{self.passes} gets no further.")]
        runs = OptRuns.from_log(run.log)
        names = [_REQUIRED, *runs.names()]
        wrappers = [k for k, name in enumerate(names) if name.startswith(_INLINER_WRAPPERS)]
        # To skip the inliner's wrapper would also skip the splitting of coroutines, inside it.
        least = max(wrappers, default=0) if b"llvm.coro." in job.data else 0
        steps = []
        for count in range(least, len(names)):
            (limit,) = runs.prefix(count).options()
            guilty = _REQUIRED if count in wrappers else names[count]
            evidence = f"{self.passes} first fails at {limit}."
            steps.append(replace(self.plus(limit), guilty=guilty, evidence=evidence))
        return steps


@dataclass(frozen=True, kw_only=True)
class Llc(_LlvmStage):
    name: str = "llc"
    triple: str
    level: int
    cpu: str = ""

    @property
    def checks(self) -> tuple[Check, ...]:
        if "-verify-machineinstrs" in self.flags:
            return (Check.COMPILED, Check.VALIDATED)
        return (Check.COMPILED,)

    def arguments(self) -> tuple[str, ...]:
        cpu = [f"-mcpu={self.cpu}"] if self.cpu else []
        return (f"-O{self.level}", f"-mtriple={self.triple}", *cpu, "-filetype=obj")

    def script(self) -> str:
        return lite.LLC.format(triple=self.triple, cpu=self.cpu, level=self.level)

    def seconds(self, length: int) -> float:
        """Allows more time for the machine verifier, which runs after each of some 100 passes."""
        return super().seconds(length * (4 if "-verify-machineinstrs" in self.flags else 1))

    def steps(self, job: Job) -> Sequence[Stage]:
        """Returns the first pass to leave invalid IR. The one that crashes is often its victim."""
        log = self.traced(job, LlcPipeline.LISTING, "-print-module-scope").log
        dumps: dict[str, str] = {}
        for each in LlcPipeline.from_log(log).passes:
            if each.dump.startswith("; ModuleID"):  # the others are machine code
                name = f"{each.title} ({each.name})" if each.name else each.title
                dumps.setdefault(_AFTER_DUMP.split(each.dump, 1)[0], name)
        for text, name in dumps.items():
            if objection := self.llvm.objection(text.encode()):
                said = f"It is the first to leave invalid IR:\n{objection}"
                result = partial(Run, 1, log=objection)
                return [
                    Recorded(name="llc", output=".ll", guilty=name, evidence=said, result=result)
                ]
        return ()


def _pass_name(class_name: str) -> str:
    """Turns `CoroSplitPass` into `coro-split`. The logs give only a class for a required pass."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", class_name.removesuffix("Pass")).lower()
