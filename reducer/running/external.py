"""A command as the reducer's test: a script that says yes with exit 0, or a tool that fails."""

import re
import shlex
import time
from collections.abc import Callable, Sequence
from typing import Any

from ...base.process import Run
from ...base.programs import head_of, outlasts, refuse_crlf
from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..formats import lines
from ..noise import common, fits, without_names
from ..symptoms import symptom
from .command import Command
from .crashes import is_crash
from .judge import HANG_MARGIN, CommandJudge, hang_shortcut

_TIMED_OUT = "timed out"
_FIRST_TRIES, _NOISY_RUNS = 3, 4
_SHOWN_LINES = 40

_SEARCH = "import re, sys; sys.exit(not re.search(sys.argv[1], sys.stdin.read(), re.MULTILINE))"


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
        try:
            self._expect = None if expect is None else re.compile(expect, re.MULTILINE)
        except re.error as error:
            raise ReducerError(f"--expect {expect!r} is no regular expression: {error}") from None

    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        data, tries = document.render(), max(_FIRST_TRIES, 2 * (retries + 1))
        if saved is None or saved == data:
            self._find_way(data, tries)
        elif not self._fails_when_cleaned(saved, data, tries):
            self._notify("only the file as it is saved fails, so it is reduced by lines")
            document = lines.read(saved)
        if self.signature and not self.hangs:
            reruns = (self._first_run(document.render()) for _ in range(_NOISY_RUNS - 1))
            seen = [self.signature]
            for run in reruns:
                seen += [_signature(run)] * (not run.ok and not run.timed_out)
                self.flaky |= run.ok
                if len(seen) == 3 and len(set(seen)) == 1:
                    break
            self.signature = without_names(common(seen), document.outline())
        self._settle()
        return document

    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool:
        seconds = self.timeout
        if self.hangs and seconds:
            seconds = seconds * HANG_MARGIN if exact else hang_shortcut(seconds)
        self._refuse_trouble(run := self.command.run(document.render(), seconds, words))
        if self._is_failure(run):
            return True
        # A script's ordinary exit statuses are its way of saying no.
        is_telling = self._learn or run.timed_out or not 0 <= run.status < 128
        if document.format == "lines":  # its edits know no syntax, so errors are their own doing
            is_telling = is_telling and is_crash(run)
        is_telling = is_telling and words is self.command.words
        if is_telling and not run.ok and not fits(self.signature or "", other := _signature(run)):
            self.on_other(document, other)
        return False

    def as_shell(self) -> str:
        """A command that takes a file as its last argument, and exits with 0 if it fails."""
        words = self.command.words
        is_plain = not self._learn and not self._expect
        if is_plain and words[-1] == "{}" and "{}" not in "".join(words[:-1]):
            return shlex.join(words[:-1])
        script = shlex.join(words).replace("{}", "'\"$1\"'")
        if self.hangs:
            script = outlasts(script, self.timeout or 0)
        elif self._learn or self._expect:
            joint = " &&" if self.signature or not self._learn else ";"
            pattern = self._expect.pattern if self._expect else ""
            search = shlex.join(["python3", "-c", _SEARCH, pattern])
            script = f'said=$({script} 2>&1){joint} printf %s "$said" | {search}'
            script = "! " * bool(self.signature) + script
        return shlex.join(["sh", "-c", script, "test"])

    def identity(self) -> str:
        about = (self.command.words, self.command.here, self.signature, self._expect)
        return repr((about, sorted(self._stamps), self.hangs and self.timeout))

    def facts(self, document: Document) -> dict[str, Any]:
        name = self.command.file_name
        return {"signature": self.signature, "test": self.as_shell(), "test_input": name}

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
        command, runs, blind = self.command, [], None
        for way in command.ways:
            command.words = way
            runs.append(self._first_failure(data, tries))
            if not self._is_failure(runs[-1]):
                continue
            is_usual = not self._learn and way is command.ways[0] and _passes_path(way)
            if is_usual or self.hangs or len(command.ways) == 1:
                return
            if not self._is_failure(self._first_run(b"")):
                return
            blind = blind or (way is command.ways[0] and (self.signature,))
        command.words = command.ways[0]
        if not blind:
            raise DoesNotFail(self._explanation(runs[0]))
        (self.signature,) = blind
        self._notify("the command fails in the same way on an empty file; does it read its input?")

    def _first_failure(self, data: bytes, tries: int) -> Run:
        """Runs the input until it fails, at most `tries` times, and learns the signature."""
        for attempt in range(tries):
            run = self._first_run(data)
            self.signature = _signature(run) if self._learn and not run.ok else None
            self.hangs, self.crashes = self._learn and run.timed_out, is_crash(run)
            if self._is_failure(run):
                self.flaky |= attempt > 0
                break
            if run.timed_out:
                break
        return run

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

    def _refuse_trouble(self, run: Run) -> None:
        # A script may well exit with 127, for want of a program that a candidate did not build.
        if not run.ok and not run.timed_out and (self._learn or run.status not in (126, 127)):
            run.refuse_trouble(f"`{self.command.text}`")

    def _is_failure(self, run: Run) -> bool:
        if self._expect and not any(map(self._expect.search, (run.text, run.messages))):
            return False
        if self.signature is None:
            return run.ok and (not self._learn or self._expect is not None)
        is_alike = not run.ok and run.timed_out == self.hangs
        return is_alike and fits(self.signature, _signature(run))

    def _explanation(self, run: Run) -> str:
        if run.timed_out:
            cause = f"it ran out of its {self.timeout or 86_400:g} seconds"
        elif self._expect and not self._expect.search(run.text):
            cause = f"its output does not match {self._expect.pattern!r}"
        elif self._learn:
            cause = "it exits with 0; to keep a message, name it with --expect"
        else:
            cause = f"it exits with {run.status}, where 0 means that the failure is there"
            if not self.command.here:
                cause += " (a script that uses relative paths needs --here)"
        shown = run.text.strip().splitlines()[-_SHOWN_LINES:]
        said = "\n".join(["Its output:", *shown]) if shown else "It printed nothing."
        return f"the input does not fail `{self.command.text}`: {cause}. {said}"


def _passes_path(way: list[str]) -> bool:
    return way[2].endswith('"$1"') if way[1:2] == ["-c"] and way[3:4] == ["test"] else True


def _signature(run: Run) -> str:
    return _TIMED_OUT if run.timed_out else symptom(run.status, run.text)
