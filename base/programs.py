"""Finding other people's programs, and asking them short questions."""

import contextlib
import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import MissingTool
from .process import Run, sandbox

# Symbolising one LLVM stack dump costs ten compilations, and exported names print without it.
TOOL_ENVIRONMENT = {"LLVM_DISABLE_SYMBOLIZATION": "1", "LC_ALL": "C"}
_LIMIT = re.compile(r"timeout (\d+) |perl -e '[^']*\balarm (\d+);[^']*' ")


@dataclass(frozen=True, slots=True)
class Program:
    """An executable that has been found."""

    name: str
    """Its name as the user would type it."""
    path: str

    def run(self, arguments: Sequence[str], data: bytes = b"", seconds: float = 60.0) -> Run:
        """Runs it with `data` as its standard input. Raises `Trouble` if the machine is
        at fault."""
        with sandbox() as box:
            run = box.run([self.path, *arguments], data, seconds, env=TOOL_ENVIRONMENT)
        if not run.ok:
            run.refuse_trouble(self.name)
        return run

    def release(self, pattern: str = r"\bv?(\d+\.[\w.]+)", flag: str = "--version") -> str:
        """Returns its version, which is the first group of `pattern` in what it prints
        for `flag`."""
        run = self.run([flag])
        match = re.search(pattern, run.text + run.log)
        return match[1] if match else "of unknown version"

    def beside(self, stem: str, other: str) -> "Program | None":
        """Finds another program of the same installation: `lli-19` for `opt-19`, given `opt` and
        `lli`."""
        folder, base = os.path.split(self.name)
        return locate(str(Path(folder, base.replace(stem, other, 1)))) if stem in base else None


def locate(name: str) -> Program | None:
    """Finds a program by its path or on the PATH. Returns None if there is none."""
    path = shutil.which(name)
    if path is None:
        return None
    path = str(Path(path).absolute())
    refuse_crlf(Path(path))
    return Program(path if os.sep in name else name, path)


def require(name: str, remedy: str = "install it") -> Program:
    """Finds a program, or raises `MissingTool` with the remedy."""
    program = locate(name)
    if program is None:
        cause = "is not an executable file" if os.sep in name else "is not on the PATH"
        raise MissingTool(f"{name} {cause}; {remedy}")
    return program


def newest_name(stem: str) -> str:
    """Returns `opt-22` if that is the highest-numbered `opt` on the PATH, or with none, the stem
    itself."""
    pattern = f"{stem}-[0-9][0-9]"
    names = (path.name for folder in os.get_exec_path() for path in Path(folder).glob(pattern))
    return max(names, default=stem)


def limited(command: str, seconds: float) -> str:
    """Returns a shell command that is killed after `seconds`. macOS has no `timeout`, but it has
    Perl.

    An alarm ends only the process that gets it, so a shell is killed along with its children.
    """
    if command.startswith("sh "):
        return _supervised(
            command, seconds, "exit 124", "exit($? & 127 ? 128 + ($? & 127) : $? >> 8)"
        )
    return f"perl -e 'alarm {math.ceil(seconds)}; exec @ARGV or exit 127' {command}"


def outlasts(command: str, seconds: float) -> str:
    """Returns a shell command that exits with 0 if `command` still runs after `seconds`, and then
    kills it.

    It exits with 1 if `command` succeeds in time, and with 2 if it ends in any other way.
    """
    return _supervised(command, seconds, "exit 0", "exit($? ? 2 : 1)")


def _supervised(command: str, seconds: float, when_late: str, when_ended: str) -> str:
    """Runs `command` in a process group of its own. The last two arguments are Perl."""
    start = "$child = fork or setpgrp(0, 0), exec(@ARGV) || exit 127"
    stop = f"$SIG{{ALRM}} = sub {{ kill 9, -$child; {when_late} }}"
    return f"perl -e '{start}; {stop}; alarm {math.ceil(seconds)}; wait; {when_ended}' {command}"


def split_limit(command: str) -> tuple[int | None, str]:
    """Takes the time limit off a stored command, and returns the seconds and the rest.

    A fixture's record may hold nothing but the text of its command, with the limit written by
    `limited` or as `timeout N`. New code should keep the limit as data, as `ToolStep` does.

    The seconds are None if the command has no limit.
    """
    if match := _LIMIT.match(command):
        return int(match[1] or match[2]), command[match.end() :]
    return None, command


def without_timeout(command: str) -> str:
    """Puts `limited` in place of each `timeout` in shell commands that are joined by `&&`."""
    steps = []
    for step in command.split(" && "):
        seconds, rest = split_limit(step)
        steps.append(limited(rest, seconds) if seconds and step.startswith("timeout") else step)
    return " && ".join(steps)


def head_of(path: Path) -> bytes:
    """Returns a file's first bytes. One that cannot be read counts as binary."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(256)
    return b"\0"


def refuse_crlf(script: Path) -> None:
    """Refuses a script with CRLF line ends or a byte-order mark, which the kernel and the shell
    would take as part of a word."""
    head = head_of(script)
    if head.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise MissingTool(f"{script}: it starts with a byte-order mark; save it as plain UTF-8")
    if b"\0" not in head and head.partition(b"\n")[0].endswith(b"\r"):
        raise MissingTool(f"{script}: it has Windows (CRLF) line ends; save it with LF")
