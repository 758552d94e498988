"""Runs compiled code through a program that speaks the `run` protocol.

The program reads one JSON object on standard input, and writes one on standard output:

    in:   {"buffers": [[7, 9], [0, 0]], "instances": 2, "entry": "kernel", "names": ["in", "out"]}
    out:  {"buffers": [[7, 9], [8, 10]]}

Each buffer holds the 32-bit words of all the instances, one instance after another. The program is
the user's `run` command or, for an object file, `object_main.c` linked with it.
"""

import json
import shlex
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from ...base.errors import Trouble
from ...base.process import Run, Sandbox, sandbox
from ...base.programs import TOOL_ENVIRONMENT, limited, require
from ...compiler.ir import Module
from ...reducer.symptoms import complaint
from ..chain.batch import Batch, Case
from ..chain.runner import Recompile, Runner, lost_interface, wrong_result
from ..chain.stages import Shell
from ..oracles.expectation import Expectation
from ..target import Capture
from ..tools.scripts import compare
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .driver import copy_of
from .native import RUN_SECONDS, cause_of_death

_LEAST_SECONDS, _SLOWDOWN = 0.5, 10
"""Endless code would cost the whole time limit for each of a reduction's candidates. So where the
verdict will be checked again, a run gets this many times the longest that has ended."""
_MAIN = Path(__file__).with_name("object_main.c")
_MOST_BUFFERS, _NO_SUCH_FUNCTION = 32, 3
"""A limit of `object_main.c`, and one of its exit statuses."""
_LINK_SECONDS = 60


class _Answer(msgspec.Struct):
    buffers: list[list[int]]


class ProgramRunner(Runner):
    """`seconds` is the time after which a run does not end."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._longest: float | None = None

    @abstractmethod
    def prepare(self, box: Sandbox, batch: Batch) -> Verdict | None:
        """Puts the program in the sandbox's folder, or returns the failure that prevents that."""

    @abstractmethod
    def start(self, box: Sandbox, request: bytes, seconds: float) -> Run:
        """Runs the program once."""

    @abstractmethod
    def shell(self, file: str) -> Shell:
        """Returns a command that does the work of `prepare` and `start` on a compiler's output."""

    def failed(self, run: Run) -> Verdict:
        """Returns the verdict on a run that did not exit with 0."""
        detail = f"{cause_of_death(run)}\n{run.log}".strip()
        if run.timed_out:
            return wrong_result(detail).stopped_after(self._seconds)
        return wrong_result(detail)

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        found = {}
        for batch in batches:
            with sandbox() as box:
                refusal = self.prepare(box, batch)
                for case in batch.cases:
                    found[case] = refusal or self._verdict(box, case)
        return {case: verdict for case, verdict in found.items() if verdict != PASSED}

    def command(self, file: str, case: Case) -> Shell | None:
        if isinstance(case.subject, Capture):  # only the interpreter knows what that must do
            return None
        own = self.shell(file)
        expected = [list(case.expectation.after(buffer)) for buffer in case.expectation.buffers]
        files = (
            ("case.json", _request(case)),
            ("expected.json", json.dumps({"buffers": expected}).encode() + b"\n"),
            copy_of(compare),
        )
        run = limited(shlex.join(["sh", "-c", own.command]), self._seconds)
        line = f"{run} <case.json >found.json && python3 compare.py expected.json found.json"
        return Shell(line, (*own.scripts, *files))

    def _verdict(self, box: Sandbox, case: Case) -> Verdict:
        seconds = self._seconds
        if not case.is_final and self._longest is not None:
            seconds = min(seconds, _LEAST_SECONDS + _SLOWDOWN * self._longest)
        run = self.start(box, _request(case), seconds)
        if not run.ok:
            return self.failed(run)
        self._longest = max(self._longest or 0.0, run.seconds)
        wanted = case.expectation
        try:
            after = msgspec.json.decode(run.output, type=_Answer).buffers
        except msgspec.DecodeError as error:
            return lost_interface(f'the answer is not {{"buffers": [[WORD, ...], ...]}}: {error}')
        sizes, wanted_sizes = list(map(len, after)), list(map(len, wanted.all_before()))
        if sizes != wanted_sizes:
            return lost_interface(f"the answer's buffers have {sizes} words, not {wanted_sizes}")
        after = [[word % 2**32 for word in words] for words in after]  # it may print them signed
        return wrong_result(wanted.table(after)) if wanted.difference_in(after) else PASSED


class ObjectFile(ProgramRunner):
    """Links an object file for the host into a program.

    A shared library would be cheaper to call, but cannot hold code that is not position
    independent, which is what `llc` writes by default.
    """

    name, suffixes = "object", (".o",)
    runs_captures = (".ll", ".bc")

    def __init__(self) -> None:
        super().__init__(RUN_SECONDS)
        self._cc = require("cc", "install a C compiler, which links the object file")

    @cached_property
    def _main(self) -> bytes:
        with sandbox() as box:
            run = self._run_cc(box, ["-c", str(_MAIN), "-o", "main.o"])
            if not run.ok:
                raise Trouble(f"cc cannot compile the program that runs objects: {run.messages}")
            return (box.folder / "main.o").read_bytes()

    def expect(self, module: Module) -> Expectation | Verdict | None:
        if len(module.buffers) > _MOST_BUFFERS:
            return invalid(f"an object file can be run with at most {_MOST_BUFFERS} buffers")
        return super().expect(module)

    def judge_capture(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        from .llvm_captures import after_compiler

        return after_compiler(capture, output, recompile)

    def prepare(self, box: Sandbox, batch: Batch) -> Verdict | None:
        (box.folder / "main.o").write_bytes(self._main)
        (box.folder / "output.o").write_bytes(batch.data)
        run = self._run_cc(box, _link_arguments("main.o", "output.o"))
        if run.ok:
            return None
        run.refuse_trouble("cc")
        symptom = complaint(run.status, run.messages)[0]
        return failure(Kind.INVALID_OUTPUT, f"the output does not link: {symptom}", run.messages)

    def start(self, box: Sandbox, request: bytes, seconds: float) -> Run:
        return box.run([str(box.folder / "program")], request, seconds, cwd=box.folder)

    def shell(self, file: str) -> Shell:
        link = shlex.join(["cc", *_link_arguments("main.c", file)])
        return Shell(f"{link} && ./program", (("main.c", _MAIN.read_bytes()),))

    def failed(self, run: Run) -> Verdict:
        if run.status == _NO_SUCH_FUNCTION:
            return lost_interface(run.log.strip())
        return super().failed(run)

    def _run_cc(self, box: Sandbox, arguments: list[str]) -> Run:
        words = [self._cc.path, *arguments]
        return box.run(words, b"", _LINK_SECONDS, cwd=box.folder, env=TOOL_ENVIRONMENT)


def _link_arguments(main: str, file: str) -> list[str]:
    """Exports every function, so that the program can look its entry up by name."""
    libraries = ["-ldl", "-lm", "-Wl,--as-needed", "-l:libstdc++.so.6"]
    return ["-no-pie", "-rdynamic", main, file, *libraries, "-o", "program"]


def _request(case: Case) -> bytes:
    wanted = case.expectation
    request = {
        "buffers": [list(words) for words in wanted.all_before()],
        "instances": wanted.instances,
        "entry": case.entry,
        "names": [buffer.name for buffer in wanted.buffers],
    }
    return json.dumps(request).encode() + b"\n"
