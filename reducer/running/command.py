"""A user's command, and the ways in which it may be given a candidate.

The candidate always lies under the input's base name in a fresh working folder, and comes on
standard input. Its path goes in place of `{}`. A command with no `{}` may want the path as its
last argument, as with llvm-reduce, or no argument at all, as with C-Reduce.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ...base.files import is_file
from ...base.process import Run, Sandbox, sandbox
from ...base.programs import head_of, refuse_crlf
from ...base.shell import commands
from ...base.text import decode
from ..errors import ReducerError

_SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]|^\s*(?:!|\(|\w+=)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"|\\.")
_NESTED = re.compile(r"'[^']*'|\"(?:[^\"\\]|\\.)*\"|\\.|`[^`]*`|\([^()]*\)")
_PATH_IN_SCRIPT = re.compile(
    r"""(?<![^\s;|&(])(?:(?P<bare>[\w./-]+)|(['"])(?P<quoted>[\w. -]*/[\w./ -]+)\2)"""
    r"(?![^\s;|&)])"
)
_WRITTEN = re.compile(r"""(?:(?<!>)>(?!>)|\s-o\s|\s--output[= ]|\btee\s)\s*['"]?([^\s;&|'")]+)""")
_SHELL_WORDS = frozenset(
    ["cd", "eval", "exec", "exit", "export", "for", "if", "set", "ulimit", "while"]
)
_NAMES_ARGUMENT = re.compile(r"\{\}|\$\{?[1@*]|\bargv\b", re.IGNORECASE)
_IDLE_PROGRAMS = ("true", "sleep", "echo", "touch", "env", "sh", "bash")  # they read no candidate
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".awk", ".sed")
_LARGEST_SCRIPT = 1 << 20


class Stopped(Exception):
    """The command was closed during a run, whose outcome therefore means nothing."""


class Command:
    """Thread-safe. With `here`, runs in the caller's folder, as llvm-reduce and spirv-reduce do."""

    def __init__(self, text: str | Sequence[str], file_name: str, here: bool = False) -> None:
        """A list of words never meets a shell."""
        self.here, self.file_name = here, file_name
        self.become(text)
        self._running: set[Sandbox] = set()
        self._closed = False

    def become(self, text: str | Sequence[str]) -> None:
        self.text = text if isinstance(text, str) else shown(text)
        self.plain = _plain_words(text, self.file_name) if isinstance(text, str) else list(text)
        """The words as they were given. None for a command that needs a shell."""
        self.ways = _ways(self.plain or self.text, self.file_name)
        """Lists of arguments, with `{}` for the candidate's path. The likeliest is first."""
        self.words = self.ways[0]

    @property
    def folder(self) -> Path:
        """Where its relative paths lead. Unless it runs `here`, none of them exists."""
        return Path.cwd() if self.here else Path(os.devnull)

    @property
    def text_for_any_folder(self) -> str:
        """The command as it was given, but with the caller's files named by absolute paths."""
        if self.plain is None:
            return _with_anchors(self.text, self.file_name)
        return shown(_all_anchored(self.plain, self.file_name))

    def resolved(self, words: Sequence[str]) -> list[str]:
        """Other words, as `run` takes them."""
        return _ways(list(words), self.file_name)[0]

    def run(
        self,
        data: bytes,
        timeout: float | None,
        words: Sequence[str] = (),
        merged: bool = True,
        given: bytes | None = None,
    ) -> Run:
        """With `given`, that comes on standard input instead of the candidate."""
        with sandbox() as box:
            path = box.folder / "work" / self.file_name
            path.parent.mkdir()
            path.write_bytes(data)
            words = [word.replace("{}", str(path)) for word in words or self.words]
            folder = None if self.here else path.parent
            self._running.add(box)
            try:
                run = box.run(words, given or data, timeout or 86_400, cwd=folder, merged=merged)
            finally:
                self._running.discard(box)
        if self._closed:
            raise Stopped
        return run

    def close(self) -> None:
        self._closed = True
        for box in list(self._running):
            box.kill()


def shown(words: Sequence[str]) -> str:
    """A command as it would be typed."""
    return " ".join(word if word == "{}" else shlex.quote(word) for word in words)


def files_named(text: str, apart: str = "") -> list[Path]:
    """The files and programs that a command names, and the scripts that those name in turn.

    Files that it redirects to are left out, and so is the base name `apart`.
    """
    found: dict[Path, None] = {}
    pending = [(text, Path(), True)]
    while pending:
        script, folder, is_top = pending.pop()
        script = re.sub(r">+\s*(?:'[^']*'|\"[^\"]*\"|[^\s;&|)]+)", " ", script)
        for word in possible_paths(script) - {apart}:
            # In `$(dirname "$0")/helper.sh` the word is `/helper.sh`.
            places = (word, str(folder / word.lstrip("/")), shutil.which(word) or "")
            path = Path(next(filter(is_file, places), "")).absolute()
            is_text = b"\0" not in head_of(path) and path.stat().st_size <= _LARGEST_SCRIPT
            runs = os.access(path, os.X_OK) or path.suffix in _SCRIPTS
            if path.is_file() and path not in found and (is_top or runs):
                found[path] = None
                if is_text and runs and not str(path).startswith(("/usr/", "/bin/")):
                    pending.append((decode(path.read_bytes(), str(path)), path.parent, False))
    return sorted(found)


def looks_at_input(command: Command, files: list[Path]) -> bool:
    """Whether a test, which names these `files`, means to judge its input. `true` does not."""
    scripts = [path for path in files if b"\0" not in head_of(path)]
    texts = [command.text, *(path.read_text(errors="replace") for path in scripts)]
    if any(_NAMES_ARGUMENT.search(text) or command.file_name in text for text in texts):
        return True
    return any(path.name not in _IDLE_PROGRAMS for path in files if path not in scripts)


def possible_paths(script: str) -> set[str]:
    """All that could be a path in shell text: words, quotations and parts of words."""
    words = [word.value for command in commands(script) for word in command.words]
    words += [word.partition("=")[2] for word in words]
    expanded = [os.path.expandvars(os.path.expanduser(word)) for word in words]  # noqa: PTH111
    quoted = [part[1:-1] for part in _QUOTED.findall(script)]
    found = {script.strip(), *words, *expanded, *quoted, *re.findall(r"[\w./+@-]+", script)}
    return {word for word in found if "\0" not in word}


def stamps(files: list[Path]) -> set[tuple[str, int, int]]:
    """The name, size and time of each file, which show when a test has been edited.

    An empty file is left out, as it is more likely a flag that the test sets.
    """
    found = set()
    for path in files:
        with suppress(OSError):
            found.add((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return {stamp for stamp in found if stamp[1]}


def _plain_words(text: str, file_name: str) -> list[str] | None:
    try:
        words = [text] if is_file(text) else shlex.split(text)
    except ValueError as error:
        raise ReducerError(f"cannot read the command {text!r}: {error}") from None
    if not words:
        raise ReducerError("the command is empty")
    for word in words:
        is_script = word.lower().endswith((".sh", ".bash")) or word is words[0]
        if is_script and is_file(word) and word != file_name:
            refuse_crlf(Path(word))
    needs_shell = _SHELL_SYNTAX.search(_QUOTED.sub("", text)) or words[0] in _SHELL_WORDS
    return None if needs_shell and words != [text] else words


def _ways(words: str | list[str], file_name: str) -> list[list[str]]:
    """The ways to pass the candidate to a command, the likeliest first.

    A string is run by the shell. Relative paths are made absolute, to work from any folder.
    """
    if isinstance(words, str):
        shell = shutil.which("bash") or "/bin/sh"
        return [[shell, "-c", script, "test", "{}"] for script in _scripts(words, file_name)]
    program, *arguments = words
    local = is_file(program) and (shutil.which(program) is None or os.sep in program)
    if local and not os.access(program, os.X_OK):
        raise ReducerError(f"{program}: not executable; run `chmod +x {shlex.quote(program)}`")
    found = program if local else shutil.which(program)
    if found is None:
        raise ReducerError(f"{program}: no such program; give its path, or put it on the PATH")
    words = [str(Path(found).absolute()), *_all_anchored(arguments, file_name)]
    head = head_of(Path(found))
    if not head.startswith(b"#!") and b"\0" not in head:  # a shell runs it, but the kernel will not
        words.insert(0, "/bin/sh")
    return [words] if any("{}" in word for word in words) else [[*words, "{}"], words]


def _scripts(text: str, file_name: str) -> list[str]:
    """A shell command with the candidate's path as `$1`, in each place where it might be wanted.

    A last command that reads what an earlier one wrote must not be given the path as well.
    """
    script = re.sub(r"""(["']?)\{\}\1""", '"$1"', _with_anchors(text, file_name))
    is_compound = re.search(r"(?:\b(?:exit\b[^;&|]*|done|fi|esac)|[;)}])$", script)
    if is_compound or re.search(r"\$\{?[1@]", script) or file_name in script:
        return [script]
    bare = _NESTED.sub(lambda match: "_" * len(match[0]), script)
    start = max((match.end() for match in re.finditer(r"&&|\|\||[;\n]", bare)), default=0)
    if (pipe := bare.find("|", start)) >= 0:
        return [script, f'{script[:pipe]} "$1" {script[pipe:]}']
    written = re.findall(r"(?:>|-o|--output[= ])\s*(?!/dev/|&)([^\s;&|]+)", script[:start])
    if "<" in bare[start:] or any(name in script[start:] for name in written):
        first = re.match(r"[^;&|\n>]*?(?=\d?>|[;&|\n]|$)", bare)
        assert first
        return [script, f'{script[: first.end()]} "$1" {script[first.end() :]}']
    return [f'{script} "$1"', script]


def _with_anchors(script: str, file_name: str) -> str:
    """Shell text with absolute paths for the caller's files, as `_anchored` makes them."""
    written = _WRITTEN.findall(script)

    def anchored(match: re.Match[str]) -> str:
        word = match["bare"] or match["quoted"]
        path = _anchored(word, file_name, written)
        if path != word:
            return shlex.quote(path)
        if match["quoted"]:  # it may be a script of its own
            return f"{match[2]}{_PATH_IN_SCRIPT.sub(anchored, word)}{match[2]}"
        return word

    return _PATH_IN_SCRIPT.sub(anchored, script.strip())


def _all_anchored(words: Sequence[str], file_name: str) -> list[str]:
    written = [word for before, word in pairwise(words) if before in ("-o", "--output")]
    return [_anchored(word, file_name, written) for word in words]


def _anchored(word: str, file_name: str, written: Sequence[str]) -> str:
    """Makes a word absolute if it names one of the caller's files.

    The input's name stays, since it means the candidate. So does a name that the command has
    `written` to, or each test would overwrite the caller's file of that name.
    """
    looks_like_a_file = ("." in word or os.sep in word) and word.removeprefix("./") != file_name
    is_read = looks_like_a_file and word not in written
    return str(Path(word).absolute()) if is_read and is_file(word) else word
