"""The chain that a TOML file describes. Each stage is a shell command, run in a fresh folder."""

import re
import shlex
import signal
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from pathlib import Path

from ...base.environment import Secrets
from ...base.errors import MissingTool, UserError
from ...base.process import Run, Sandbox, sandbox
from ...base.programs import TOOL_ENVIRONMENT, refuse_crlf
from ...base.text import printable
from ...compiler.compiling import PLATFORMS
from ...reducer.running.command import files_named
from ..chain.chain import Chain
from ..chain.runner import Runner
from ..chain.stages import Job, Shell, Stage, tool_failure
from ..forms import FORMS, LlvmIr
from ..runners.cpu import Cpu
from ..runners.interp import Interp
from ..runners.vulkan import Vulkan
from ..target import Limit, Subject, TargetSpec
from ..tools.spirv.stages import required_validator
from ..verdict import Check, Kind, Outcome, Verdict, invalid
from .description import Description, Step, load_description

_NO_OUTPUT = "the compiler writes no output"
_LACKING = re.compile(
    r"^.*: (?:No module named |unknown \w* ?pass |Unknown command line argument ).*", re.M
)
_FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGFPE)
# A shell exits as its last program did, but says so if another was missing or crashed. These are
# its words, for Python and for `grep -E`, by the status that they stand for.
_HIDDEN = {127: r"^(/bin/)?sh: .*: (command )?not found$"} | {
    128 + number: rf"^{signal.strsignal(number)}( \(core dumped\))?$" for number in _FATAL
}
_STRICT = f"""\
# Runs a command, and fails even if the program that crashed was not the last of a pipeline.
"$@" 2>stderr.txt
status=$?
cat stderr.txt >&2
grep -Eq {shlex.quote("|".join(_HIDDEN.values()))} stderr.txt && exit 1
exit $status
"""
_STRICT_FILES = (("strict.sh", _STRICT.encode()),)


class _Refusal(Run):
    """A run that finds fault with the output."""


@dataclass(frozen=True, kw_only=True)
class _Script(Stage):
    text: str
    file: Path
    about: Description
    must_write: bool = True
    validator: "_Script | None" = None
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

    def command(self, source: str, output: str) -> Shell:
        text = shlex.join(["sh", "-c", self._line(source, output if self.output else source)])
        own = Shell(f"sh strict.sh {text}", _STRICT_FILES) if self.strict else Shell(text)
        if not self.validator:
            return own
        check = self.validator.command(output, "")
        both = shlex.join(["sh", "-c", f"{own.command} && {check.command}"])
        return Shell(both, own.scripts + check.scripts)

    def showing(self, verdict: Verdict) -> "_Script":
        is_compound = any(mark in self.text.strip() for mark in "|;&\n`(")
        may_hide = is_compound or _hidden_status(verdict.detail) != 0
        strict = may_hide and "||" not in self.text and verdict.kind is not Kind.HANG
        validator = self.validator and self.validator.showing(verdict)
        return replace(self, strict=strict, validator=validator)

    def seconds(self, length: int) -> float:
        return self.about.timeout

    def refuse_trouble(self, run: Run) -> None:
        if run.status in (126, 127):
            for script in files_of(self.file)[1:]:
                refuse_crlf(script)
        if lacking := _LACKING.search(run.messages):
            raise MissingTool(f"{self.file}: the command cannot work here: {lacking[0]}")
        try:
            run.refuse_trouble("the command")
        except MissingTool as error:
            hint = "commands run in a temporary folder, so write {here}/PROGRAM for one beside it"
            raise MissingTool(f"{self.file}: {error}; {hint}") from None

    def verdict(self, run: Run) -> Verdict:
        if isinstance(run, _Refusal):
            return tool_failure(run, Kind.INVALID_OUTPUT)
        if self.output and run.status == self.about.invalid_status:
            return invalid(run.messages.strip() or "the compiler does not take this input")
        return super().verdict(run)

    def _run_in(self, box: Sandbox, source: str, output: str, limit: Limit) -> Run:
        words = ["/bin/sh", "-c", self._line(source, output)]
        run = box.run(
            words, b"", limit.seconds, cwd=box.folder, env=TOOL_ENVIRONMENT, idle=limit.idle
        )
        if run.ok and "||" not in self.text:
            run = replace(run, status=_hidden_status(run.log))
        log = run.log.replace(f"{box.folder}/", "")
        return replace(run, log=log if run.ok else _secrets_of(self.text).out_of_message(log))

    def _line(self, source: str, output: str) -> str:
        """A command that does not name a file has it on standard input or output."""
        given = "{input}" if self.output else "{output}"
        redirections = "" if given in self.text else f" <{source}"
        redirections += "" if "{output}" in self.text or not self.output else f" >{output}"
        first = source if self.output else f"input.{self.about.input}"
        text = expand(self.text, self.file, first, output)
        return f"exec{redirections}; {text}" if redirections else text


class CommandTarget(Chain):
    noun = "module"

    def __init__(self, spec: TargetSpec) -> None:
        self._file = Path(spec.name)
        self._about = about = load_description(self._file)
        if spec.options:
            key = spec.options[0][0]
            raise UserError(f"{self._file} has no option {key!r}; edit its command instead")
        self.profiles, self.seconds_per_case = about.profiles, about.timeout
        self.batch_size, self.reducible = about.batch, bool(about.reducible)
        if about.without is not None:
            self.without = about.without
        form = FORMS[f".{about.input}"]
        if isinstance(form, LlvmIr):
            entry = None if about.batch > 1 else "main" if about.platform == "vulkan" else "kernel"
            form = LlvmIr(PLATFORMS[about.platform], about.llvm, entry, form.suffix)
        super().__init__(spec, form, self._stages(), _runner(about))

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        if check is Check.RAN and not self.runner:
            return f"{self._file.name} has no `output` key, so a wrong result would not show"
        if check is Check.VALIDATED:
            return f"{self._file.name} has no `validator` key"
        return super().reason_to_omit(check, subject)

    def version(self) -> str:
        if (command := self._about.version_command) is None:
            return f"{self._file.stem}, of unknown version"
        stage = _Script(name="", output=None, text=command, file=self._file, about=self._about)
        if not (run := stage.run(Job(b"", "", self.time_limit.limit(60)))).ok:
            stage.refuse_trouble(run)
        lines = [line.strip() for line in printable(run.text + run.log).splitlines()]
        return next((line for line in lines if re.search(r"\d", line)), self._file.stem)[:200]

    def declined(self, verdict: Verdict) -> bool:
        return verdict.outcome is Outcome.INVALID and self._about.invalid_status is not None

    def _stages(self) -> list[Stage]:
        about, suffix = self._about, self._about.input
        script = partial(_Script, file=self._file, about=about)
        steps, stages = about.stage or (Step("", about.command or ""),), list[_Script]()
        for step in steps:
            is_last = step is steps[-1]
            suffix = (is_last and about.output) or step.output or ("out" if is_last else suffix)
            stage = script(
                name=step.name or "command", output=f".{suffix.lstrip('.')}", text=step.command
            )
            is_read = not is_last or about.validator or about.output
            stages.append(replace(stage, guilty=step.name, must_write=bool(is_read)))
        if about.validator:
            check = script(name="validator", output=None, text=about.validator)
            stages = [*stages, check] if about.stage else [replace(stages[0], validator=check)]
        return (
            [*stages, required_validator(None, "vulkan1.3")] if about.output == "spv" else [*stages]
        )


def expand(text: str, file: Path, source: str = "", output: str = "") -> str:
    values = {"input": source, "output": output, "here": shlex.quote(str(file.absolute().parent))}
    return re.sub(r"(?<!\$)\{(input|output|here)\}", lambda m: values[m[1]], text).strip()


def files_of(file: Path) -> list[Path]:
    """The description, and the scripts and programs that its commands name."""
    about = load_description(file)
    commands = [about.command, about.validator, *(step.command for step in about.stage)]
    return [file, *files_named(expand("\n".join(filter(None, commands)), file))]


@cache
def _secrets_of(command: str) -> Secrets:
    return Secrets(command)


def _hidden_status(log: str) -> int:
    return next((status for status, words in _HIDDEN.items() if re.search(words, log, re.M)), 0)


def _runner(about: Description) -> Runner | None:
    match about.output:
        case "ll" | "bc":
            return Cpu(about.llvm)
        case "spv":
            return Vulkan()
        case "cfg":
            return Interp()
    return None
