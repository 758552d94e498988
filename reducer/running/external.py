"""A command as the reducer's test: a script that says yes with exit 0, or a tool that fails."""

import re
import shlex
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...base.errors import Trouble
from ...base.process import Run, refuse_full_disk
from ...base.programs import head_of, outlasts, refuse_crlf
from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..formats import lines
from ..noise import common, fits, without_names
from ..symptoms import symptom
from . import recorded
from .answers import PLAIN_NO, why_broken
from .command import Command, looks_at_input
from .crashes import is_crash
from .judge import HANG_MARGIN, Blind, CommandJudge, NotJudged, hang_shortcut
from .trivial import trivial_like

_TIMED_OUT = "timed out"
_FIRST_TRIES, _NOISY_RUNS = 3, 4
_SHOWN_LINES = 40
_NO_MODULE = b"} these words are in no format (\n"


class ExternalTest(CommandJudge):
    """With `learn` the command is the tool itself, and must fail as it did on the input."""

    def __init__(
        self,
        command: Command,
        learn: bool = False,
        expect: str | None = None,
        timeout: float | None = None,
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        super().__init__(command, timeout, notify)
        self.crashes = False
        """The tool breaks down on the input, rather than refusing it."""
        self._learn = learn
        self._input: Document = lines.read(b"")
        self._status = 0
        """The exit status with which the input failed."""
        self._refusals: set[int] = set()
        """The exit statuses with which candidates passed."""
        try:
            self._expect = None if expect is None else re.compile(expect, re.MULTILINE)
        except re.error as error:
            raise ReducerError(f"--expect {expect!r} is no regular expression: {error}") from None

    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        data, tries = document.render(), max(_FIRST_TRIES, 2 * (retries + 1))
        self._input = document
        if saved is None or saved == data:
            self._find_way(data, tries)
        elif not self._fails_when_cleaned(saved, data, tries):
            self._notify("only the file as it is saved fails, so it is reduced by lines")
            document = lines.read(saved)
        if self.signature and not self.hangs:
            reruns = (self._first_run(document.render()) for _ in range(_NOISY_RUNS - 1))
            seen = [self.signature]
            for run in reruns:
                if not run.ok and not run.timed_out:
                    seen.append(self._signature(run))
                self.flaky |= run.ok
                if len(seen) == 3 and len(set(seen)) == 1:
                    break
            self.signature = without_names(common(seen), document.outline())
        self._settle()
        if self._learn and not self.crashes:  # a mistyped option looks like this
            self.refuse_if_blind(document)
        return document

    def refuse_if_blind(self, document: Document) -> None:
        if self._learn:
            self._refuse_blind_tool(document)
            return
        # A script that accepts any valid module does read its input, and refuses other text.
        if looks_at_input(self.command, self.files):
            runs = map(self._control_run, (trivial_like(document), _NO_MODULE))
            if all(map(self._is_failure, runs)):
                raise Blind(
                    f"`{self.command.text}` accepts every file, even one that is no module; "
                    "does it read its input?"
                )
        self._notify("the test accepted every candidate; does it read its input?")

    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool:
        seconds = self.timeout
        if self.hangs and seconds:
            seconds = seconds * HANG_MARGIN if exact else hang_shortcut(seconds)
        run = self.command.run(document.render(), seconds, words)
        if self._is_failure(run):
            return True
        self._refuse_trouble(run, words)
        self._refusals.add(run.status)
        # A script's ordinary exit statuses are its way of saying no.
        is_telling = self._learn or run.timed_out or not 0 <= run.status < 128
        if document.format == "lines":  # its edits know no syntax, so errors are their own doing
            is_telling = is_telling and is_crash(run)
        is_telling = is_telling and words is self.command.words
        if is_telling and not run.ok and not fits(self.signature or "", self._signature(run)):
            self.on_other(document, self._signature(run))
        return False

    def as_shell(self) -> str:
        """The command as a fixture records it, which `recorded` describes."""
        words = self.command.words
        run = recorded.shell_text(words)
        if self.hangs:
            script = outlasts(run, self.timeout or 0)
        elif self._expect:
            script = recorded.saying(run, self._expect.pattern, self._shown_by())
        elif self._learn:
            script = recorded.failing(run, may_not_start=self._status in (126, 127))
        elif (status := recorded.own_no(self._refusals)) != PLAIN_NO:
            script = recorded.refusing_with(run, status)
        elif words[-1] == "{}" and "{}" not in "".join(words[:-1]) and not self.command.here:
            return shlex.join(words[:-1])
        else:
            script = run
        if self.command.here:
            script = f"cd {shlex.quote(str(Path.cwd()))} || exit 2; {script}"
        return recorded.as_test(script)

    def identity(self) -> str:
        about = (self.command.words, self.command.here, self.signature, self._expect)
        return repr((about, sorted(self._stamps), self.hangs and self.timeout))

    def facts(self, document: Document) -> dict[str, Any]:
        name = self.command.file_name
        return {"signature": self.signature, "test": self.as_shell(), "test_input": name}

    def _shown_by(self) -> recorded.Failure:
        if not self._learn:
            return recorded.Failure.SCRIPT_SAYS_YES
        return recorded.Failure.TOOL_FAILS if self.signature else recorded.Failure.TOOL_SUCCEEDS

    def _refuse_blind_tool(self, document: Document) -> None:
        """Runs the tool on a trivial module, and if that fails alike, on an empty file.

        A crash on the trivial module alone is a real one. So is an error message, if the tool has
        been seen to succeed on the empty file.
        """
        if not self._is_failure(trivial := self._control_run(trivial_like(document))):
            return
        empty = trivial if document.format == "lines" else self._control_run(b"")
        if self._is_failure(empty):
            control = "an empty file"
        elif not self.crashes and not empty.ok:
            control = "a module that does nothing"
        else:
            return
        raise Blind(
            f"`{self.command.text}` fails whatever its input, even on {control}; "
            f"check its options. {_shown_output(trivial)}"
        )

    def _fails_when_cleaned(self, saved: bytes, cleaned: bytes, tries: int) -> bool:
        """Raises `DoesNotFail` if the file fails in neither form."""
        failures = []
        for data in (saved, cleaned):
            try:
                self._find_way(data, tries)
                failures.append((data, self.signature, self.hangs, self.command.words))
            except DoesNotFail:
                if data is cleaned and not failures:
                    raise
        data, self.signature, self.hangs, self.command.words = failures[-1]
        if data is cleaned and (len(failures) == 1 or failures[0][1] != self.signature):
            self._notify(
                "the file fails in this way only once its byte-order mark, CRLF or log lines are "
                "gone; --lines reduces it as it is saved"
            )
        return data is cleaned

    def _find_way(self, data: bytes, tries: int) -> None:
        """Settles how the command gets its file: as an argument, or not.

        A command that gets no file may fail for that very reason. So unless the way is the usual
        one for a script, an empty file must give another answer.
        """
        command, runs = self.command, []
        for way in command.ways:
            command.words = way
            runs.append(self._first_failure(data, tries))
            if not self._is_failure(runs[-1]):
                continue
            is_usual = not self._learn and way is command.ways[0] and _passes_path(way)
            if is_usual or self.hangs or len(command.ways) == 1:
                return
            if not self._is_failure(self._control_run(b"")):
                return
        command.words = command.ways[0]
        self._learn_from(runs[0])
        if not self._is_failure(runs[0]):
            raise self._refusal(runs[0])

    def _first_failure(self, data: bytes, tries: int) -> Run:
        """Runs the input until it fails, at most `tries` times, and learns the signature."""
        for attempt in range(tries):
            self._learn_from(run := self._first_run(data))
            if self._is_failure(run):
                self.flaky |= attempt > 0
                break
            if run.timed_out:
                break
        return run

    def _learn_from(self, run: Run) -> None:
        self.signature = self._signature(run) if self._learn and not run.ok else None
        self.hangs, self.crashes = self._learn and run.timed_out, is_crash(run)
        self._status = run.status

    def _control_run(self, data: bytes) -> Run:
        """Runs the command on a file that is no candidate."""
        self.runs += 1
        return self.command.run(data, self.timeout)

    def _first_run(self, data: bytes) -> Run:
        self.runs, started = self.runs + 1, time.monotonic()
        run = self.command.run(data, self.timeout)
        if run.status in (2, 126, 127):
            for script in self.files:
                if head_of(script).removeprefix(b"\xef\xbb\xbf").startswith(b"#!"):
                    refuse_crlf(script)
        self._refuse_trouble(run)
        self._slowest = max(self._slowest, time.monotonic() - started)
        return run

    def _refuse_trouble(self, run: Run, words: Sequence[str] = ()) -> None:
        """Raises if the machine is at fault. A tool's message may only sound so, and is then a
        failure like any other: it does not recur on a trivial module."""
        try:
            self._refuse_signs_of_trouble(run)
        except Trouble:
            if run.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
                raise  # the kernel's own word, which a small file would not bring about
            control = self.command.run(trivial_like(self._input), self.timeout, words)
            self._refuse_signs_of_trouble(control)
            if self._learn and not control.ok:
                raise
            refuse_full_disk()

    def _refuse_signs_of_trouble(self, run: Run) -> None:
        # A script may well exit with 127, for want of a program that a candidate did not build.
        if not run.ok and not run.timed_out and (self._learn or run.status not in (126, 127)):
            run.refuse_trouble(f"`{self.command.text}`")

    def _signature(self, run: Run) -> str:
        if run.timed_out:
            return _TIMED_OUT
        return symptom(run.status, self.secrets.out_of_message(run.text, "_"))

    def _is_failure(self, run: Run) -> bool:
        if self._expect and not any(map(self._expect.search, (run.text, run.messages))):
            return False
        if self.signature is None:
            return run.ok and (not self._learn or self._expect is not None)
        is_alike = not run.ok and run.timed_out == self.hangs
        return is_alike and fits(self.signature, self._signature(run))

    def _refusal(self, run: Run) -> DoesNotFail:
        """What to say of an input that did not fail, which the command may not have judged."""
        command, said = self.command, _shown_output(run)
        hint = "" if command.here else " (a script that uses relative paths needs --here)"
        if run.timed_out:
            limit = f"{self.timeout or 86_400:g} seconds"
            return NotJudged(f"`{command.text}` ran out of its {limit} on the input. {said}")
        status = 0 if self._learn else run.status  # a tool's crash is no fault of the command's
        if cause := why_broken(
            recorded.shell_text(command.words), status, run.text, command.folder
        ):
            return NotJudged(f"`{command.text}` cannot judge the input: {cause}{hint}. {said}")
        if self._expect and not self._expect.search(run.text):
            cause = f"its output does not match {self._expect.pattern!r}"
        elif self._learn:
            cause = "it exits with 0; to keep a message, name it with --expect"
        else:
            cause = f"it exits with {run.status}, where 0 means that the failure is there{hint}"
        return DoesNotFail(f"the input does not fail `{command.text}`: {cause}. {said}")


def _shown_output(run: Run) -> str:
    shown = run.text.strip().splitlines()[-_SHOWN_LINES:]
    return "\n".join(["Its output:", *shown]) if shown else "It printed nothing."


def _passes_path(way: list[str]) -> bool:
    return way[2].endswith('"$1"') if way[1:2] == ["-c"] and way[3:4] == ["test"] else True
