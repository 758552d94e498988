"""Finds an outside program, and runs it with a limit on processor time.

Processor time is the limit, because a busy machine must not turn a slow run into a hang. A
program that sleeps for ever is stopped by a much longer limit on the clock.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....compiler.errors import MissingTool
from .run import Run

PATIENCE = 10
"""The limit on the clock, as a multiple of the limit on processor time."""

_LONGEST_LOG = 64 << 20

# Symbolising one LLVM stack dump costs ten compilations, and exported names print without it.
_ENVIRONMENT = {"LLVM_DISABLE_SYMBOLIZATION": "1", "LC_ALL": "C"}


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    """As the user would type it."""
    path: str

    def run(self, arguments: Sequence[str], data: bytes = b"", seconds: float = 10.0) -> Run:
        return run_command([self.path, *arguments], data, seconds)

    def command(self, *arguments: str) -> str:
        """The same call, for a shell."""
        return shlex.join([self.name, *arguments])

    def release(self, pattern: str = r"\bv?(\d+\.[\w.]+)", flag: str = "--version") -> str:
        """The first group of `pattern` in what the program says of itself."""
        run = self.run([flag])
        match = re.search(pattern, run.text + run.log)
        return match[1] if match else "of unknown version"

    def beside(self, stem: str, other: str) -> "Program | None":
        """From the same installation: `lli-19` for `opt-19`, given `opt` and `lli`."""
        folder, base = os.path.split(self.name)
        if stem not in base:
            return None
        return locate(str(Path(folder, base.replace(stem, other, 1))))


def locate(name: str) -> Program | None:
    path = shutil.which(name)
    if path is None:
        return None
    path = str(Path(path).absolute())
    return Program(path if os.sep in name else name, path)


def require(name: str, remedy: str) -> Program:
    program = locate(name)
    if program is None:
        cause = "is not an executable file" if os.sep in name else "is not on the PATH"
        raise MissingTool(f"{name} {cause}; {remedy}")
    return program


def run_command(
    command: Sequence[str], data: bytes = b"", seconds: float = 10.0, folder: Path | None = None
) -> Run:
    # LLVM writes standard error a word at a time, which through a pipe would wake us for each.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as log:
        given.write(data)
        given.seek(0)
        with subprocess.Popen(
            command,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env=os.environ | _ENVIRONMENT,
        ) as process:
            try:
                output, timed_out = _collect(process, seconds)
            except BaseException:
                _signal_tree(process.pid, signal.SIGKILL)
                raise
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_LOG))
        return Run(process.returncode, output, log.read().decode(errors="replace"), timed_out)


def _collect(process: "subprocess.Popen[bytes]", seconds: float) -> tuple[bytes, bool]:
    deadline = time.monotonic() + PATIENCE * seconds
    left = seconds
    while left > 0 and time.monotonic() < deadline:
        try:
            return process.communicate(timeout=max(left, 0.05))[0], False
        except subprocess.TimeoutExpired:
            left = seconds - _processor_seconds(process.pid)
    # On SIGABRT, LLVM's tools name the pass that they were in.
    for number in (signal.SIGABRT, signal.SIGKILL):
        _signal_tree(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=1)[0], True
    return b"", True


def _processor_seconds(pid: int) -> float:
    import psutil

    total = 0.0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            total += sum(process.cpu_times()[:4])
    return total


def _signal_tree(pid: int, number: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
