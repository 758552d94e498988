"""A stage is a tool and its arguments. It runs itself, and prints its own command line."""

import shlex
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from ...base.process import Run, sandbox
from ...base.programs import TOOL_ENVIRONMENT, Program, require
from ...base.reproducer_steps import ReproducerStep, ToolStep
from ...reducer.pipelines.pipeline import Pipeline
from ...reducer.symptoms import complaint
from ..target import Limit, Subject
from ..verdict import Check, Failure, Kind, Verdict, invalid

OUT_OF_TIME = "runs past the time limit"
"""The symptom of a hang. No run can show that a tool would never end."""

_SHOWN_LINES = 60


@dataclass(frozen=True, slots=True)
class Shell:
    """A command for a reproducer, and the files that must lie beside it."""

    command: str
    scripts: tuple[tuple[str, bytes], ...] = ()
    step: ReproducerStep | None = None
    """What the command does, if one of those steps can say it."""


class Job(NamedTuple):
    data: bytes
    suffix: str
    limit: Limit
    first: bytes = b""
    """The file that the first stage of the route was given."""


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    """One run of a tool on a file. Cases whose stages are equal go through them together."""

    name: str
    output: str | None
    """The suffix of what it writes. A stage with none is a check, and hands its input on."""
    guilty: str = ""
    """The name to blame when this stage fails and the tool names no pass itself."""
    evidence: str = ""
    """The diagnosis to show when this is the first step that fails."""
    trusted: bool = False
    """It only judges the work of the stages before it, so its own crash is no finding."""

    verifies_input: ClassVar[bool] = False
    """The tool refuses an invalid input itself, so a failure needs no separate check of that."""
    names_guilty_pass: ClassVar[bool] = False
    """Its guilty pass is sought for every failure, and is part of the signature."""
    estimates_time: ClassVar[bool] = True
    """Its `seconds` are cfgcut's estimate, and not a limit that the user has set."""

    @property
    def checks(self) -> tuple[Check, ...]:
        """What is known of a case once it has passed this stage."""
        return (Check.COMPILED,) if self.output else (Check.VALIDATED,)

    @abstractmethod
    def run(self, job: Job) -> Run: ...

    def run_all(self, jobs: Sequence[Job]) -> list[Run]:
        """Runs each job. A tool that is slow to start may do them all in one process."""
        return [self.run(job) for job in jobs]

    def written(self, job: Job) -> bytes | None:
        """Runs the stage, and returns what it writes, even if a check of its own refuses that."""
        run = self.run(job)
        return run.output if run.ok else None

    def command(self, source: str, output: str) -> Shell | None:
        """Returns the same run as a shell command, from one file to another."""
        return None

    def showing(self, verdict: Verdict) -> "Stage":
        """Returns a stage whose `command` shows this failure of its own by its exit status."""
        return self

    def version(self) -> str:
        return ""

    def seconds(self, length: int) -> float:
        """Returns the processor time after which it hangs on so many bytes: 30 times the usual."""
        size = length / 100_000
        return 1.0 + 4 * size + size**2

    def for_case(self, subject: Subject) -> "Stage":
        """Returns the stage with the arguments that the case's recipe chooses."""
        return self

    def choices(self, subject: Subject) -> dict[str, str]:
        """Returns those choices as the settings that name them."""
        return {}

    @property
    def pipeline(self) -> Pipeline[Any] | None:
        """The passes that it runs, if it is told them one by one."""
        return None

    def running(self, pipeline: Pipeline[Any]) -> "Stage":
        """Returns the stage with a part of its `pipeline` in place of the whole."""
        raise NotImplementedError

    def through(self, name: str) -> "Stage":
        """Returns the stage that stops after this pass of a fixed pipeline, or else itself."""
        pipeline = self.pipeline
        if pipeline is None or not pipeline.is_fixed or name not in pipeline.names():
            return self
        return self.running(pipeline.prefix(pipeline.names().index(name) + 1))

    def steps(self, job: Job) -> Sequence["Stage"]:
        """Returns stages that stop after each of its passes in turn, with that pass as `guilty`."""
        pipeline = self.pipeline
        if pipeline is None:
            return ()
        return [self.running(pipeline.prefix(count)) for count in range(1, len(pipeline))]

    def broken_promises(self, output: bytes) -> dict[str, Verdict]:
        """Returns a failure for each function, by name, that breaks the stage's postcondition."""
        return {}

    def promise(self, source: str, output: str, verdict: Verdict) -> Shell | None:
        """Returns a command that exits with 0 if its output keeps the broken promise."""
        return None

    def refuse_trouble(self, run: Run) -> None:
        """Raises if a run seems to have gone wrong for a reason that is no fault of the tool's."""
        run.refuse_trouble(self.name)

    def verdict(self, run: Run) -> Verdict:
        """Returns the verdict on a run that went wrong."""
        found = tool_failure(run, Kind.CRASH if self.output else Kind.INVALID_OUTPUT)
        if self.trusted and (run.status < 0 or run.timed_out):
            return invalid(f"{self.name} gives up on the output: {found.signature}")
        return found


@dataclass(frozen=True, kw_only=True)
class Command(Stage):
    """A program. Where `{input}` or `{output}` is no argument, it gets the standard stream."""

    program: Program
    arguments: tuple[str, ...] = ()

    piped: ClassVar[tuple[str, ...]] = ()
    named: ClassVar[tuple[str, ...]] = ()
    """The last arguments: `piped` in cfgcut's own runs, and `named` in a reproducer's command."""
    environment: ClassVar[Mapping[str, str]] = {}

    def run(self, job: Job) -> Run:
        words = [self.program.path, *self.arguments, *self.piped]
        names = {"{input}": f"input{job.suffix}", "{output}": f"output{self.output or ''}"}
        source, output = (any(key in word for word in words) for key in names)
        with sandbox() as box:
            if source:
                (box.folder / names["{input}"]).write_bytes(job.data)
            run = box.run(
                _filled(words, names),
                b"" if source else job.data,
                job.limit.seconds,
                cwd=box.folder if source or output else None,
                env={**TOOL_ENVIRONMENT, **self.environment},
                idle=job.limit.idle,
            )
            run = replace(run, log=run.log.replace(f"{box.folder}/", ""))
            if run.ok and output:
                written = box.folder / names["{output}"]
                return replace(run, output=written.read_bytes() if written.is_file() else b"")
        return run

    def command(self, source: str, output: str) -> Shell:
        words = [self.program.name, *self.arguments, *self.named]
        filled = _filled(words, {"{input}": source, "{output}": output})
        text = shlex.join(filled)
        if not any("{input}" in word for word in words):
            text += f" <{source}"
        if self.output and not any("{output}" in word for word in words):
            text += f" >{output}"
        settings = "".join(f"env {key}={value} " for key, value in self.environment.items())
        is_plain = settings + text == shlex.join(filled)
        return Shell(settings + text, step=ToolStep(tuple(filled)) if is_plain else None)

    def version(self) -> str:
        return f"{self.program.name.rpartition('/')[2]} {self.program.release()}"


def command(line: str, output: str | None, name: str = "") -> Command:
    """Makes a stage of a command line. A `name` is what failures in it are blamed on."""
    program, *arguments = shlex.split(line)
    found = require(program)
    return Command(
        name=name or program, output=output, guilty=name, program=found, arguments=tuple(arguments)
    )


@dataclass(frozen=True, kw_only=True)
class Recorded(Stage):
    """A step that needs no run of its own, since the tool printed the module after each pass."""

    result: Callable[[], Run]
    kind: Kind = Kind.INVALID_OUTPUT

    def run(self, job: Job) -> Run:
        return self.result()

    def verdict(self, run: Run) -> Verdict:
        return tool_failure(run, self.kind).blaming(self.guilty)


def tool_failure(run: Run, kind: Kind = Kind.CRASH) -> Verdict:
    """Returns the verdict on a run that went wrong. It is of `kind` unless it is a hang, or the
    tool's own verifier has spoken."""
    symptom, running, is_verifiers = complaint(run.status, run.messages)
    if run.timed_out:
        kind, symptom = Kind.HANG, OUT_OF_TIME
    elif is_verifiers:
        kind = Kind.INVALID_OUTPUT
    lines = [line[:500] for line in run.messages.splitlines()]
    if len(lines) > _SHOWN_LINES:
        half = _SHOWN_LINES // 2
        lines = [*lines[:half], f"... {len(lines) - 2 * half} more lines ...", *lines[-half:]]
    if run.timed_out and run.seconds:
        lines.insert(0, f"stopped after {run.seconds:.1f} s")
    killed = not run.timed_out and (run.status < 0 or run.status - 128 in signal.valid_signals())
    return Failure(kind, symptom, guilty=running or "", killed=killed).verdict("\n".join(lines))


def _filled(words: Sequence[str], names: dict[str, str]) -> list[str]:
    for key, name in names.items():
        words = [word.replace(key, name) for word in words]
    return list(words)
