"""Runs a user's command on a candidate, and leaves neither processes nor files behind.

The candidate arrives in all the ways that other reducers use: under the input's base name in a
fresh working folder, as the last argument (or in place of `{}`), and on standard input.
"""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..errors import ReducerError

_SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]|^\s*(?:!|\(|\w+=)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"|\\.")
_SHELL_WORDS = frozenset(
    ["cd", "eval", "exec", "exit", "export", "for", "if", "set", "ulimit", "while"]
)
_KEPT_OUTPUT = 1 << 20  # bytes, from each end
_POLL_SECONDS = 0.05


class Stopped(Exception):
    """The command was closed during a run, whose outcome therefore means nothing."""


@dataclass(frozen=True, slots=True)
class Run:
    status: int | None  # negative for a signal; None if it ran out of time
    output: str  # standard output and error together
    seconds: float


class Command:
    """Thread-safe. With `here`, runs in the caller's folder, as llvm-reduce and spirv-reduce do."""

    def __init__(self, text: str, file_name: str, here: bool = False) -> None:
        self.text, self.here = text, here
        self._file_name = file_name
        self.words = _words(text, file_name)
        self._root = Path(tempfile.mkdtemp(prefix="cfgcut-"))
        self._sessions: set[int] = set()
        self._closed = False

    def run(self, data: bytes, timeout: float | None) -> Run:
        folder = Path(tempfile.mkdtemp(dir=self._root))
        try:
            (folder / "tmp").mkdir()
            (folder / "work").mkdir()
            path = folder / "work" / self._file_name
            path.write_bytes(data)
            return self._execute(path, {**os.environ, "TMPDIR": str(folder / "tmp")}, timeout)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        self._closed = True
        for session in list(self._sessions):
            _kill(session, running=True)
        shutil.rmtree(self._root, ignore_errors=True)

    def _execute(self, path: Path, environment: dict[str, str], timeout: float | None) -> Run:
        started = time.monotonic()
        with path.open("rb") as candidate:
            process = subprocess.Popen(
                [word.replace("{}", str(path)) for word in self.words],
                cwd=None if self.here else path.parent,
                env=environment,
                stdin=candidate,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        with process:
            try:
                self._sessions.add(process.pid)
                output = self._watch(process, None if timeout is None else started + timeout)
                status = process.poll()
            finally:
                _kill(process.pid, running=process.poll() is None)
                self._sessions.discard(process.pid)
        if self._closed:
            raise Stopped
        return Run(status, output.decode(errors="replace"), time.monotonic() - started)

    def _watch(self, process: subprocess.Popen[bytes], deadline: float | None) -> bytearray:
        """Returns when the process ends, even if a child of its own still holds the pipe."""
        assert process.stdout
        output, is_open = bytearray(), True
        while not self._closed and (deadline is None or time.monotonic() < deadline):
            ended = process.poll() is not None
            if is_open and select.select([process.stdout], [], [], _POLL_SECONDS * (not ended))[0]:
                chunk = os.read(process.stdout.fileno(), _KEPT_OUTPUT)
                output += chunk
                del output[_KEPT_OUTPUT:-_KEPT_OUTPUT]
                is_open = bool(chunk)
            elif not is_open:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            if ended or (not is_open and process.returncode is not None):
                break
        return output


def _kill(session: int, running: bool) -> None:
    """The whole session goes, since `timeout` and shells put children in groups of their own."""
    doomed = []
    if running:
        with suppress(psutil.Error):
            doomed = [child.pid for child in psutil.Process(session).children(recursive=True)]
    with suppress(OSError):
        os.killpg(session, signal.SIGKILL)
    for pid in psutil.pids():
        with suppress(OSError):
            if pid in doomed or os.getsid(pid) == session:
                os.kill(pid, signal.SIGKILL)


def _words(text: str, file_name: str) -> list[str]:
    """The arguments, with `{}` for the candidate. Relative paths are made to work from anywhere."""
    try:
        words = [text] if _is_file(text) else shlex.split(text)
    except ValueError as error:
        raise ReducerError(f"cannot read the command {text!r}: {error}") from None
    if not words:
        raise ReducerError("the command is empty")
    if words != [text] and (
        _SHELL_SYNTAX.search(_QUOTED.sub("", text)) or words[0] in _SHELL_WORDS
    ):
        return _shell_words(text, file_name)
    program, *arguments = words
    local = _is_file(program) and (shutil.which(program) is None or os.sep in program)
    if local and not os.access(program, os.X_OK):
        raise ReducerError(f"{program}: not executable; run `chmod +x {shlex.quote(program)}`")
    found = program if local else shutil.which(program)
    if found is None:
        raise ReducerError(f"{program}: no such program; give its path, or put it on the PATH")
    words = [str(Path(found).absolute()), *[_anchored(word, file_name) for word in arguments]]
    if _lacks_interpreter(Path(found)):
        words.insert(0, "/bin/sh")
    return words if any("{}" in word for word in words) else [*words, "{}"]


def _shell_words(text: str, file_name: str) -> list[str]:
    script = re.sub(
        r"(?<!\S)[\w./-]+(?!\S)", lambda m: shlex.quote(_anchored(m[0], file_name)), text
    )
    script = re.sub(r"""(["']?)\{\}\1""", '"$1"', script)
    if (
        not re.search(r"\$\{?[1@]|\b(?:exit\b[^;&|]*|done|fi|[;)}])\s*$", script)
        and file_name not in script
    ):
        script += ' "$1"'
    return [shutil.which("bash") or "/bin/sh", "-c", script, "test", "{}"]


def _anchored(word: str, file_name: str) -> str:
    """A word that names one of the caller's files. The input's name means the candidate."""
    looks_like_a_file = ("." in word or os.sep in word) and word.removeprefix("./") != file_name
    return str(Path(word).absolute()) if looks_like_a_file and _is_file(word) else word


def _lacks_interpreter(program: Path) -> bool:
    """A script with no `#!` line, which a shell would run but the kernel will not."""
    with suppress(OSError), program.open("rb") as file:
        head = file.read(256)
        return not head.startswith(b"#!") and b"\0" not in head
    return False


def _is_file(word: str) -> bool:
    with suppress(OSError):  # too long to be a name
        return Path(word).is_file()
    return False
