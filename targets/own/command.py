"""The shell commands of a target file. Each runs in a fresh folder."""

import re
import shlex
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

from ...base.environment import Secrets
from ...base.errors import MissingTool
from ...base.hidden_failures import STRICT_FILES, hidden_status
from ...base.process import Run, Sandbox, sandbox
from ...base.programs import TOOL_ENVIRONMENT, refuse_crlf
from ...reducer.running.command import files_named
from ..chain.batch import Batch
from ..chain.stages import Job, Shell, Stage, tool_failure
from ..runners.program import ProgramRunner
from ..target import Limit
from ..verdict import Check, Kind, Verdict, invalid
from .description import Description, load_description

_NOT_EXECUTABLE = 126
_NO_OUTPUT = "the compiler writes no output"
_LACKING = re.compile(
    r"^.*: (?:No module named |unknown \w* ?pass |Unknown command line argument ).*", re.M
)


class _Refusal(Run):
    """A run that finds fault with the output."""


@dataclass(frozen=True, kw_only=True)
class Script(Stage):
    """A `command`, a `[[stage]]` or the `validator`."""

    key: str
    """The key of the target file that holds its text."""
    text: str
    file: Path
    about: Description
    must_write: bool = True
    validator: "Script | None" = None
    """Runs next in the same folder, where it may read all that this one has written."""
    strict: bool = False
    """Whether its printed command must look for a crash that the shell's exit status hides."""

    estimates_time = False

    @property
    def checks(self) -> tuple[Check, ...]:
        return (*super().checks, *(self.validator.checks if self.validator else ()))

    def run(self, job: Job) -> Run:
        # A validator's file is the output of the stage before it.
        source = f"{'input' if self.output else 'output'}{job.suffix}"
        output = f"output{self.output or job.suffix}"
        with sandbox() as box:
            (box.folder / source).write_bytes(job.data)
            run = self._run_in(box, source, output, job.limit)
            if not run.ok or not self.output:
                return run
            if not (box.folder / output).is_file():
                return (
                    _Refusal(1, log=f"error: {_NO_OUTPUT}\n{run.log}") if self.must_write else run
                )
            check = (
                self.validator._run_in(box, output, output, job.limit) if self.validator else run
            )
            if not check.ok:
                return _Refusal(*astuple(check))
            return replace(run, output=(box.folder / output).read_bytes())

    def written(self, job: Job) -> bytes | None:
        return Stage.written(replace(self, validator=None), job)

    def command(self, source: str, output: str) -> Shell:
        text = shlex.join(["sh", "-c", self._line(source, output if self.output else source)])
        own = Shell(f"sh strict.sh {text}", STRICT_FILES) if self.strict else Shell(text)
        if not self.validator:
            return own
        check = self.validator.command(output, "")
        both = shlex.join(["sh", "-c", f"{own.command} && {check.command}"])
        return Shell(both, own.scripts + check.scripts)

    def showing(self, verdict: Verdict) -> "Script":
        is_compound = any(mark in self.text.strip() for mark in "|;&\n`(")
        may_hide = is_compound or hidden_status(verdict.detail) != 0
        strict = may_hide and "||" not in self.text and verdict.kind is not Kind.HANG
        validator = self.validator and self.validator.showing(verdict)
        return replace(self, strict=strict, validator=validator)

    def seconds(self, length: int) -> float:
        return self.about.timeout

    def refuse_trouble(self, run: Run) -> None:
        _refuse_trouble(run, self.file, self.key)

    def verdict(self, run: Run) -> Verdict:
        if isinstance(run, _Refusal):
            return tool_failure(run, Kind.INVALID_OUTPUT)
        if self.output and run.status == self.about.invalid_status:
            return invalid(run.messages.strip() or "the compiler does not take this input")
        return super().verdict(run)

    def _run_in(self, box: Sandbox, source: str, output: str, limit: Limit) -> Run:
        return _run_line(box, self._line(source, output), self.text, b"", limit)

    def _line(self, source: str, output: str) -> str:
        """A command that does not name a file has it on standard input or output."""
        given = "{input}" if self.output else "{output}"
        redirections = "" if given in self.text else f" <{source}"
        redirections += "" if "{output}" in self.text or not self.output else f" >{output}"
        first = source if self.output else f"input.{self.about.input}"
        text = expand(self.text, self.file, first, output)
        return f"exec{redirections}; {text}" if redirections else text


class RunCommand(ProgramRunner):
    """The `run` key: the user's own way to run the compiler's output."""

    name = "run"

    def __init__(self, file: Path, about: Description, text: str, suffix: str) -> None:
        super().__init__(about.timeout)
        self._file, self._about, self._text = file, about, text
        self.suffixes, self._output = (suffix,), f"output{suffix}"

    def prepare(self, box: Sandbox, batch: Batch) -> None:
        (box.folder / self._output).write_bytes(batch.data)
        (box.folder / self._output).chmod(0o700)  # the output may be the program itself

    def start(self, box: Sandbox, request: bytes, seconds: float) -> Run:
        line = self._line(self._output)
        return _run_line(box, line, self._text, request, Limit(seconds, idle=1.0))

    def shell(self, file: str) -> Shell:
        return Shell(f"chmod +x {file} && {self._line(file)}")

    def failed(self, run: Run) -> Verdict:
        if run.status == self._about.invalid_status:
            return invalid(run.log.strip() or "the `run` command does not take this output")
        if not run.timed_out:
            _refuse_trouble(run, self._file, "run")
        return super().failed(run)

    def _line(self, file: str) -> str:
        return expand(self._text, self._file, output=f"./{file}")


def _run_line(box: Sandbox, line: str, text: str, given: bytes, limit: Limit) -> Run:
    """Runs a line of shell, which is the user's `text` with its placeholders filled."""
    words = ["/bin/sh", "-c", line]
    run = box.run(
        words, given, limit.seconds, cwd=box.folder, env=TOOL_ENVIRONMENT, idle=limit.idle
    )
    if run.ok and "||" not in text:
        run = replace(run, status=hidden_status(run.log))
    log = run.log.replace(f"{box.folder}/", "")
    return replace(run, log=log if run.ok else _secrets_of(text).out_of_message(log))


def _refuse_trouble(run: Run, file: Path, key: str) -> None:
    """Raises if the command under this key failed because it cannot work on this machine."""
    if run.status in (126, 127):
        for script in files_of(file)[1:]:
            refuse_crlf(script)
    if lacking := _LACKING.search(run.messages):
        raise MissingTool(f"{file}: {key!r} cannot work here: {lacking[0]}")
    try:
        run.refuse_trouble(repr(key))
    except MissingTool as error:
        hint = "commands run in a temporary folder, so write {here}/PROGRAM for one beside it"
        if run.status == _NOT_EXECUTABLE:
            hint = "make it executable with chmod +x, or name its interpreter"
        raise MissingTool(f"{file}: {error}; {hint}") from None


def expand(text: str, file: Path, source: str = "", output: str = "") -> str:
    values = {"input": source, "output": output, "here": shlex.quote(str(file.absolute().parent))}
    return re.sub(r"(?<!\$)\{(input|output|here)\}", lambda m: values[m[1]], text).strip()


def files_of(file: Path) -> list[Path]:
    """The description, and the scripts and programs that its commands name."""
    about = load_description(file)
    commands = [about.command, about.validator, about.run, *(step.command for step in about.stage)]
    return [file, *files_named(expand("\n".join(filter(None, commands)), file))]


@cache
def _secrets_of(command: str) -> Secrets:
    return Secrets(command)
