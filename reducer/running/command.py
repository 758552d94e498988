"""A user's command: how it runs on a candidate, and which of the user's files it depends on.

The candidate always lies under the input's base name in a fresh working folder, and comes on
standard input. `arguments` says where its path goes.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...base.files import is_file
from ...base.process import Run, Sandbox, sandbox
from ...base.programs import head_of
from ...base.shell import commands
from ...base.text import decode
from .arguments import (
    QUOTED,
    absolute_script,
    absolute_words,
    plain_words,
    ways_for_program,
    ways_for_shell,
)

NO_TIME_LIMIT = 86_400
"""The seconds that a run gets if it has no limit: a day, which only a hang would need."""

_NAMES_ARGUMENT = re.compile(r"\{\}|\$\{?[1@*]|\bargv\b", re.IGNORECASE)
_IGNORE_INPUT = ("true", "sleep", "echo", "touch", "env", "sh", "bash")  # they read no candidate
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl", ".awk", ".sed")
# A file of more bytes than this is data or a program, and is not searched for further names.
_LARGEST_SCRIPT = 1 << 20


class CommandClosed(Exception):
    """The command was closed during a run, whose outcome therefore means nothing."""


class Command:
    """A command that can be run on candidates, from several threads at once.

    `text` is shell text, or a list of words, which never meets a shell. `file_name` is the name
    under which the command finds the candidate. With `here` it runs in the caller's folder, as
    under llvm-reduce and spirv-reduce.
    """

    def __init__(self, text: str | Sequence[str], file_name: str, here: bool = False) -> None:
        self.here, self.file_name = here, file_name
        self.become(text)
        self._running: set[Sandbox] = set()
        self._closed = False

    def become(self, text: str | Sequence[str]) -> None:
        """Replaces the command, as `--isolate` does when it has found a shorter one."""
        self.text = text if isinstance(text, str) else shown(text)
        self.plain = plain_words(text, self.file_name) if isinstance(text, str) else list(text)
        """The words as they were given, or None for a command that needs a shell."""
        if self.plain:
            ways = ways_for_program(self.plain, self.file_name)
        else:
            ways = ways_for_shell(self.text, self.file_name)
        self.ways = [way.words for way in ways]
        """The argument lists that may work, with `{}` for the candidate. The likeliest is first."""
        self.appends_path = ways[0].appends_path
        """Whether the first of them adds the candidate's path as the last argument."""
        self.words = self.ways[0]
        """The one that is in use."""

    @property
    def folder(self) -> Path:
        """The folder from which its relative paths start. Unless it runs `here`, none exists."""
        return Path.cwd() if self.here else Path(os.devnull)

    @property
    def text_for_any_folder(self) -> str:
        """The command as it was given, but with the caller's files named by absolute paths."""
        if self.plain is None:
            return absolute_script(self.text, self.file_name)
        return shown(absolute_words(self.plain, self.file_name))

    def takes_path(self, words: Sequence[str]) -> bool:
        """Whether one of its `ways` tells the command where the candidate is."""
        if self.plain is None:
            return "$1" in words[2]  # the script, after the shell and its `-c`
        return any("{}" in word for word in words)

    def way_that(self, takes_path: bool) -> list[str]:
        """Returns the way for which `takes_path` gives this answer, or else the likeliest."""
        return next((way for way in self.ways if self.takes_path(way) == takes_path), self.ways[0])

    def resolved(self, words: Sequence[str]) -> list[str]:
        """Prepares the words of another command, so that `run` can take them."""
        return ways_for_program(words, self.file_name)[0].words

    def run(
        self,
        data: bytes,
        timeout: float | None,
        words: Sequence[str] = (),
        merged: bool = True,
        given: bytes | None = None,
    ) -> Run:
        """Runs the command, or the other `words`, on a file that holds `data`.

        With `merged`, standard error goes to standard output. With `given`, that comes on standard
        input instead of the candidate.
        """
        with sandbox() as box:
            path = box.folder / "work" / self.file_name
            path.parent.mkdir()
            path.write_bytes(data)
            words = [word.replace("{}", str(path)) for word in words or self.words]
            folder = None if self.here else path.parent
            self._running.add(box)
            try:
                run = box.run(
                    words, given or data, timeout or NO_TIME_LIMIT, cwd=folder, merged=merged
                )
            finally:
                self._running.discard(box)
        if self._closed:
            raise CommandClosed
        return run

    def close(self) -> None:
        """Kills the runs that are under way, which then raise `CommandClosed`."""
        self._closed = True
        for box in list(self._running):
            box.kill()


def shown(words: Sequence[str]) -> str:
    """Returns a command as it would be typed."""
    return " ".join(word if word == "{}" else shlex.quote(word) for word in words)


def files_named(text: str, apart: str = "") -> list[Path]:
    """Lists the files and programs that a command names, and the scripts that those name.

    Files that it redirects to are left out, and so is the base name `apart`.
    """
    found: dict[Path, None] = {}
    pending = [(text, Path(), True)]
    while pending:
        script, folder, is_top = pending.pop()
        script = re.sub(r">+\s*(?:'[^']*'|\"[^\"]*\"|[^\s;&|)]+)", " ", script)
        for word in _possible_paths(script) - {apart}:
            # In `$(dirname "$0")/helper.sh` the word is `/helper.sh`.
            places = (word, str(folder / word.lstrip("/")), shutil.which(word) or "")
            path = Path(next(filter(is_file, places), "")).absolute()
            is_text = b"\0" not in head_of(path) and path.stat().st_size <= _LARGEST_SCRIPT
            runs = os.access(path, os.X_OK) or path.suffix in _SCRIPT_SUFFIXES
            if path.is_file() and path not in found and (is_top or runs):
                found[path] = None
                if is_text and runs and not str(path).startswith(("/usr/", "/bin/")):
                    pending.append((decode(path.read_bytes(), str(path)), path.parent, False))
    return sorted(found)


def looks_at_input(command: Command, files: list[Path]) -> bool:
    """Whether a test that names these `files` means to judge its input, as `true` does not."""
    scripts = [path for path in files if b"\0" not in head_of(path)]
    texts = [command.text, *(path.read_text(errors="replace") for path in scripts)]
    if any(_NAMES_ARGUMENT.search(text) or command.file_name in text for text in texts):
        return True
    return any(path.name not in _IGNORE_INPUT for path in files if path not in scripts)


def _possible_paths(script: str) -> set[str]:
    """Returns all that could be a path in shell text: words, quotations and parts of words."""
    words = [word.value for command in commands(script) for word in command.words]
    words += [word.partition("=")[2] for word in words]
    expanded = [os.path.expandvars(os.path.expanduser(word)) for word in words]  # noqa: PTH111
    quoted = [part[1:-1] for part in QUOTED.findall(script)]
    found = {script.strip(), *words, *expanded, *quoted, *re.findall(r"[\w./+@-]+", script)}
    return {word for word in found if "\0" not in word}


def stamps(files: list[Path]) -> set[tuple[str, int, int]]:
    """Returns the name, size and time of each file, which show when a test has been edited.

    An empty file is left out, as it is more likely a flag that the test sets.
    """
    found = set()
    for path in files:
        with suppress(OSError):
            found.add((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return {stamp for stamp in found if stamp[1]}
