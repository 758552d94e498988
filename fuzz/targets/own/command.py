"""A compiler that is a shell command. Each case runs in a fresh folder, under fixed file names."""

import re
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from ....compiler.errors import MissingTool, UserError
from ....compiler.ir import Module
from ..base import Capture, Reproducer, Target, TargetSpec
from ..expectation import Expectation, expect
from ..preconditions import irreducibility
from ..tools.programs import run_command
from ..tools.run import Run, tool_failure
from ..tools.shell import Shell, reproducer
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .description import load_description
from .formats import executor_for, write_input

_NOT_FOUND = (126, 127)


class CommandTarget(Target):
    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._path = Path(spec.name)
        self._about = about = load_description(self._path)
        if spec.options:
            key = spec.options[0][0]
            raise UserError(f"{self._path} has no option {key!r}; edit its command instead")
        self.profiles, self.seconds_per_case = about.profiles, about.timeout
        self.captures = () if about.input == "cfg" else (f".{about.input}",)
        self._input, self._output = f"input.{about.input}", f"output.{about.output or 'out'}"
        self._executor = executor_for(about)

    def version(self) -> str:
        command = self._about.version_command
        if command is None:
            return f"{self._path.stem}, of unknown version"
        with tempfile.TemporaryDirectory() as folder:
            run = self._run(command, Path(folder))
        lines = [line.strip() for line in (run.text + run.log).splitlines() if line.strip()]
        return next((line for line in lines if re.search(r"\d", line)), self._path.stem)[:200]

    def check(self, module: Module) -> Verdict:
        if self._about.reducible and (cause := irreducibility(module)):
            return invalid(cause)
        expectation = expect(module) if self._executor else None
        if isinstance(expectation, Verdict):
            return expectation
        verdict = self._compile(write_input(module, self._about), expectation)
        return expectation.counted(verdict) if expectation else verdict

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        if self._about.reducible and (cause := irreducibility(capture)):
            return invalid(cause)
        return self._compile(capture.data, None)

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        about = self._about
        data = subject.data if isinstance(subject, Capture) else write_input(subject, about)
        steps = [Shell(f"({self._expand(about.command)})")]
        if about.validator and verdict.kind is not Kind.CRASH:
            steps.append(Shell(f"({self._expand(about.validator)})"))
        if verdict.kind is Kind.HANG:
            steps = [Shell(shlex.join(["sh", "-c", " && ".join(s.command for s in steps)]))]
        elif self._executor and isinstance(subject, Module) and verdict.kind is not Kind.CRASH:
            expectation = expect(subject)
            step = isinstance(expectation, Expectation) and self._executor.shell(
                self._output, expectation
            )
            if step:
                steps.append(step)
            elif verdict.kind is Kind.WRONG_RESULT:
                return None
        return reproducer({self._input: data}, steps, verdict)

    def _compile(self, data: bytes, expectation: Expectation | None) -> Verdict:
        about = self._about
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / self._input).write_bytes(data)
            with self.compiling():
                run = self._run(about.command, folder)
            if run.status == about.invalid_status:
                return invalid(run.messages.strip() or "the compiler does not take this input")
            if not run.ok:
                return _failure(run, folder, Kind.CRASH)
            output = folder / self._output
            if (about.validator or about.output) and not output.is_file():
                return failure(Kind.INVALID_OUTPUT, "the compiler writes no output", run.log)
            if about.validator and not (run := self._run(about.validator, folder)).ok:
                return _failure(run, folder, Kind.INVALID_OUTPUT)
            if self._executor and expectation:
                return self._executor.judge(output.read_bytes(), expectation)
        return PASSED

    def _run(self, command: str, folder: Path) -> Run:
        run = run_command(["sh", "-c", self._expand(command)], b"", self._about.timeout, folder)
        if run.status in _NOT_FOUND:
            said = run.log.strip().rpartition("\n")[2]
            raise MissingTool(
                f"{self._path}: {said}; commands run in a temporary folder, "
                "so write {here}/PROGRAM for a program beside this file"
            )
        return run

    def _expand(self, command: str) -> str:
        """A command that does not name a file has it on standard input or output."""
        values = {
            "input": self._input,
            "output": self._output,
            "here": shlex.quote(str(self._path.absolute().parent)),
        }
        text = re.sub(r"(?<!\$)\{(input|output|here)\}", lambda m: values[m[1]], command).strip()
        redirections = ""
        if command == self._about.command:
            redirections += "" if "{input}" in command else f" <{self._input}"
            redirections += "" if "{output}" in command else f" >{self._output}"
        elif command == self._about.validator and "{output}" not in command:
            redirections = f" <{self._output}"
        return f"exec{redirections}; {text}" if redirections else text


def _failure(run: Run, folder: Path, kind: Kind) -> Verdict:
    return tool_failure(replace(run, log=run.log.replace(f"{folder}/", "")), kind)
