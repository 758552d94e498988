"""A command as the reducer's test: a script that says yes with exit 0, or a tool that fails."""

import hashlib
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..symptoms import symptom
from .command import Command, Run

_TIMED_OUT = "timed out"
_FIRST_TRIES = 3
_TIMEOUT_FACTOR, _TIMEOUT_MARGIN = 4, 3.0
_SHOWN_LINES = 40
_LARGEST_SCRIPT = 1 << 20


class ExternalTest:
    """With `learn` the command is the tool itself, and must fail as it did on the input."""

    def __init__(
        self,
        command: Command,
        learn: bool = False,
        expect: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.timeout = timeout
        self.signature: str | None = None
        self._on_other: Callable[[Document, str], None] = lambda document, signature: None
        self._command, self._learn = command, learn
        try:
            self._expect = None if expect is None else re.compile(expect, re.MULTILINE)
        except re.error as error:
            raise ReducerError(f"--expect {expect!r} is no regular expression: {error}") from None

    def start(self, document: Document, retries: int = 0) -> int:
        """Learns the failure and the time limit from the input. Gives the runs that it took."""
        for runs in range(1, max(_FIRST_TRIES, retries + 1) + 1):
            run = self._command.run(document.render(), self.timeout)
            self.signature = _signature(run) if self._learn else None
            if self._is_failure(run):
                self.timeout = self.timeout or _TIMEOUT_FACTOR * run.seconds + _TIMEOUT_MARGIN
                return runs
            if run.status is None:
                break
        raise DoesNotFail(self._explanation(run))

    def __call__(self, document: Document) -> bool:
        run = self._command.run(document.render(), self.timeout)
        if self._is_failure(run):
            return True
        # A script's ordinary exit statuses are its way of saying no.
        is_telling = self._learn or run.status is None or not 0 <= run.status < 128
        if is_telling and (other := _signature(run)) and other != self.signature:
            self._on_other(document, other)
        return False

    def report_others(self, on_other: Callable[[Document, str], None]) -> None:
        """`on_other` gets each candidate that fails in another way, and that way's signature."""
        self._on_other = on_other

    def as_shell(self) -> str:
        """A command that takes a file as its last argument, and exits with 0 if it fails."""
        words = self._command.words
        if not self._learn and not self._expect and words[-1] == "{}":
            return shlex.join(words[:-1])
        run = shlex.join(words).replace("{}", "'\"$1\"'")
        script = f"said=$({run} 2>&1)"
        if self.signature or not self._learn:
            script = f"! {script} && " if self._learn else f"{script} && "
        else:
            script += "; "
        pattern = shlex.quote(self._expect.pattern if self._expect else "")
        return shlex.join(["sh", "-c", f'{script}echo "$said" | grep -qP -- {pattern}', "test"])

    def identity(self) -> str:
        """Changes with the command and with the files that it names, such as its script."""
        digest = hashlib.sha256(repr((self._command.words, self.signature, self._expect)).encode())
        for word in self._command.words:
            if (path := Path(word)).is_absolute() and path.is_file():
                status = path.stat()
                small = status.st_size <= _LARGEST_SCRIPT
                digest.update(path.read_bytes() if small else str(status.st_mtime_ns).encode())
        return digest.hexdigest()

    def _is_failure(self, run: Run) -> bool:
        if self._expect and not self._expect.search(run.output):
            return False
        if not self._learn:
            return run.status == 0
        return _signature(run) == self.signature and bool(self.signature or self._expect)

    def _explanation(self, run: Run) -> str:
        if run.status is None:
            cause = f"it ran out of its {self.timeout:g} seconds"
        elif self._expect and not self._expect.search(run.output):
            cause = f"its output does not match {self._expect.pattern!r}"
        elif self._learn:
            cause = "it exits with 0; to keep a message, name it with --expect"
        else:
            cause = f"it exits with {run.status}, where 0 means that the failure is there"
            if not self._command.here:
                cause += " (a script that uses relative paths needs --here)"
        lines = run.output.strip().splitlines()[-_SHOWN_LINES:]
        said = "\n".join(["Its output:", *lines]) if lines else "It printed nothing."
        return f"the input does not fail `{self._command.text}`: {cause}. {said}"


def _signature(run: Run) -> str | None:
    if run.status is None:
        return _TIMED_OUT
    return symptom(run.status, run.output) if run.status else None
