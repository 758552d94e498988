"""The judge for `--test` and `--run`: a script that says yes by exit 0, or a tool that fails.

Before the search begins, `start` runs the command on the input a few times. That finds how the
command takes its file, the signature to keep and the noise in it, whether the test is flaky, and
how long it needs.
"""

import re
import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...base.process import Run
from ...base.programs import head_of, outlasts, refuse_crlf
from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..formats import lines
from ..noise import common, fits, without_names
from ..symptoms import symptom
from . import controls, recorded
from .answers import CANNOT_START, PLAIN_NO
from .command import Command, looks_at_input
from .crashes import is_crash
from .judge import HANG_MARGIN, CommandJudge, hang_shortcut
from .messages import does_not_fail

TIMED_OUT = "timed out"
# The input gets this many runs before it is said not to fail, so that a flaky test has a chance.
_FIRST_TRIES = 3
# The signature is compared over several runs, to find its noise. Three that agree are enough. A
# fourth is made if they do not, or if one passed. More would find rarer noise, but delay the start.
_AGREEING_RUNS = 3
_MOST_SIGNATURE_RUNS = 4
# Python and shells exit with this on a syntax error, which a script's CRLF line ends can cause.
_SYNTAX_ERROR = 2


class ExternalTest(CommandJudge):
    """Judges candidates by a user's command.

    With `learn` the command is the tool itself, and a candidate must fail with the input's
    signature. Without it the command is a script, which exits with 0 if the candidate fails. With
    `expect`, the output must also match that regular expression.
    """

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
        self._is_tool = learn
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
        data = document.render()
        tries = max(_FIRST_TRIES, 2 * (retries + 1))  # twice what a candidate gets
        self._input = document
        if saved is None or saved == data:
            self._find_way(data, tries)
        elif not self._fails_when_cleaned(saved, data, tries):
            self._notify("only the file as it is saved fails, so it is reduced by lines")
            document = lines.read(saved)
        if self.signature and not self.hangs:
            self.signature = self._without_noise(self.signature, document)
        self._settle()
        if self._is_tool and not self.crashes:  # a mistyped option looks like this
            self.refuse_if_blind(document)
        return document

    def refuse_if_blind(self, document: Document) -> None:
        if self._is_tool:
            controls.refuse_blind_tool(
                self.command, document, self._control_run, self._is_failure, self.crashes
            )
            return
        if looks_at_input(self.command, self.files):
            controls.refuse_blind_script(
                self.command, document, self._control_run, self._is_failure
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
        if words is self.command.words and self._is_other_failure(run, document):
            self.on_other(document, self._signature(run))
        return False

    def as_shell(self) -> str:
        """Returns the command as a fixture records it, which `recorded` describes."""
        words = self.command.words
        run = recorded.shell_text(words)
        if self.hangs:
            script = outlasts(run, self.timeout or 0)
        elif self._expect:
            script = recorded.saying(run, self._expect.pattern, self._failure_sign())
        elif self._is_tool:
            script = recorded.failing(run, may_not_start=self._status in CANNOT_START)
        elif (status := recorded.refusal_status(self._refusals)) != PLAIN_NO:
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
        command = self.command
        judge = recorded.RecordedJudge(
            recorded.JudgeOption.RUN if self._is_tool else recorded.JudgeOption.TEST,
            command.text_for_any_folder,
            expect=self._expect.pattern if self._expect else None,
            here=command.here,
            takes_path=command.takes_path(command.words),
            refusal=PLAIN_NO if self._is_tool else recorded.refusal_status(self._refusals),
            hangs_after=self.timeout if self.hangs else None,
        )
        return {
            "signature": self.signature,
            "test": self.as_shell(),
            "test_input": command.file_name,
            "judge": judge,
        }

    def _failure_sign(self) -> recorded.FailureSign:
        if not self._is_tool:
            return recorded.FailureSign.SCRIPT_SAYS_YES
        if self.signature:
            return recorded.FailureSign.TOOL_FAILS
        return recorded.FailureSign.TOOL_SUCCEEDS

    def _without_noise(self, signature: str, document: Document) -> str:
        """Runs the input again, and returns the signature with wildcards for all that may vary."""
        seen = [signature]
        for _ in range(_MOST_SIGNATURE_RUNS - 1):
            run = self._run_input(document.render())
            if run.ok:
                self.flaky = True
            elif not run.timed_out:
                seen.append(self._signature(run))
            if len(seen) == _AGREEING_RUNS and len(set(seen)) == 1:
                break
        return without_names(common(seen), document.outline())

    def _fails_when_cleaned(self, saved: bytes, cleaned: bytes, tries: int) -> bool:
        """Whether the file still fails once reading has taken out its mark, CRLF or log lines.

        If not, the failure of the file as it is `saved` is learnt. Raises `DoesNotFail` if it fails
        in neither form.
        """
        try:
            self._find_way(saved, tries)
            as_saved = (self.signature, self.hangs, self.command.words)
        except DoesNotFail:
            as_saved = None
        try:
            self._find_way(cleaned, tries)
        except DoesNotFail:
            if as_saved is None:
                raise
            self.signature, self.hangs, self.command.words = as_saved
            return False
        if as_saved is None or as_saved[0] != self.signature:
            self._notify(
                "the file fails in this way only once its byte-order mark, CRLF or log lines are "
                "gone; --lines reduces it as it is saved"
            )
        return True

    def _find_way(self, data: bytes, tries: int) -> None:
        """Finds how the command takes its file, and learns the failure. Raises if there is none.

        A command that gets no file may fail for that very reason. So unless the way is the usual
        one for a script, an empty file must give another answer.
        """
        command, runs = self.command, []
        for way in command.ways:
            command.words = way
            runs.append(self._first_failure(data, tries))
            if not self._is_failure(runs[-1]):
                continue
            is_usual = not self._is_tool and way is command.ways[0] and command.appends_path
            if is_usual or self.hangs or len(command.ways) == 1:
                return
            if not self._is_failure(self._control_run(b"")):
                return
        command.words = command.ways[0]
        self._learn_from(runs[0])
        if not self._is_failure(runs[0]):
            raise does_not_fail(command, runs[0], self._is_tool, self._expect, self.timeout)

    def _first_failure(self, data: bytes, tries: int) -> Run:
        """Runs the input until it fails, at most `tries` times, and learns the signature."""
        for attempt in range(tries):
            self._learn_from(run := self._run_input(data))
            if self._is_failure(run):
                if attempt > 0:
                    self.flaky = True
                break
            if run.timed_out:
                break
        return run

    def _learn_from(self, run: Run) -> None:
        """Takes a run's failure as the one to keep."""
        self.signature = self._signature(run) if self._is_tool and not run.ok else None
        self.hangs, self.crashes = self._is_tool and run.timed_out, is_crash(run)
        self._status = run.status

    def _control_run(self, data: bytes) -> Run:
        """Runs the command on a file that is no candidate."""
        self.runs += 1
        return self.command.run(data, self.timeout)

    def _run_input(self, data: bytes) -> Run:
        """Runs the command on the input, and notes how long that took."""
        self.runs += 1
        started = time.monotonic()
        run = self.command.run(data, self.timeout)
        if run.status in (_SYNTAX_ERROR, *CANNOT_START):
            for script in self.files:
                if head_of(script).removeprefix(b"\xef\xbb\xbf").startswith(b"#!"):
                    refuse_crlf(script)
        self._refuse_trouble(run)
        self._slowest = max(self._slowest, time.monotonic() - started)
        return run

    def _refuse_trouble(self, run: Run, words: Sequence[str] = ()) -> None:
        def run_on(data: bytes) -> Run:
            return self.command.run(data, self.timeout, words)

        controls.refuse_trouble(self.command, run, self._input, run_on, is_tool=self._is_tool)

    def _signature(self, run: Run) -> str:
        if run.timed_out:
            return TIMED_OUT
        return symptom(run.status, self.secrets.out_of_message(run.text, "_"))

    def _is_failure(self, run: Run) -> bool:
        """Whether a run shows the failure that is being kept."""
        if self._expect and not any(map(self._expect.search, (run.text, run.messages))):
            return False
        if self.signature is None:
            return run.ok and (not self._is_tool or self._expect is not None)
        is_alike = not run.ok and run.timed_out == self.hangs
        return is_alike and fits(self.signature, self._signature(run))

    def _is_other_failure(self, run: Run, document: Document) -> bool:
        """Whether a refused candidate fails in another way, which the user may want to see."""
        if run.ok:
            return False
        if not self._is_tool and not run.timed_out and 0 <= run.status < 128:
            return False  # A script's ordinary exit statuses are its way of saying no.
        if document.format == "lines" and not is_crash(run):
            return False  # The edits of a text know no syntax, so errors are their own doing.
        return not fits(self.signature or "", self._signature(run))
