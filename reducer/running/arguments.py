"""Builds the argument lists that give a candidate to a user's command.

The candidate's path goes in place of `{}`. A command with no `{}` may want the path as its last
argument, as with llvm-reduce, or no argument at all, as with C-Reduce. Its text does not always
say which, so each *way* is listed, and the first runs find the one that works.

A test runs in a temporary folder, so the relative paths of the user's files are made absolute.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...base.files import is_file
from ...base.programs import head_of, refuse_crlf
from ..errors import ReducerError

QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"|\\.")
"""Shell text in which no character is special."""

_SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]|^\s*(?:!|\(|\w+=)")
_SHELL_WORDS = frozenset(
    ["cd", "eval", "exec", "exit", "export", "for", "if", "set", "ulimit", "while"]
)
# Quotations and subshells, whose operators do not belong to the command around them.
_NESTED = re.compile(r"'[^']*'|\"(?:[^\"\\]|\\.)*\"|\\.|`[^`]*`|\([^()]*\)")
# After these, another word would be a syntax error or an exit status.
_TAKES_NO_ARGUMENT = re.compile(r"(?:\b(?:exit\b[^;&|]*|done|fi|esac)|[;)}])$")
_PATH_IN_SCRIPT = re.compile(
    r"""(?<![^\s;|&(])(?:(?P<bare>[\w./-]+)|(['"])(?P<quoted>[\w. -]*/[\w./ -]+)\2)"""
    r"(?![^\s;|&)])"
)
_WRITTEN = re.compile(r"""(?:(?<!>)>(?!>)|\s-o\s|\s--output[= ]|\btee\s)\s*['"]?([^\s;&|'")]+)""")


class Way(NamedTuple):
    """One way to give the candidate to a command."""

    words: list[str]  # with `{}` for the candidate's path
    appends_path: bool = False  # the path was added as the last argument, as llvm-reduce adds it


def plain_words(text: str, file_name: str) -> list[str] | None:
    """Splits a command into words, or returns None if it needs a shell."""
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
    needs_shell = _SHELL_SYNTAX.search(QUOTED.sub("", text)) or words[0] in _SHELL_WORDS
    return None if needs_shell and words != [text] else words


def ways_for_program(given: Sequence[str], file_name: str) -> list[Way]:
    """Lists the ways to give the candidate to a program and its arguments, the likeliest first."""
    program, *arguments = given
    local = is_file(program) and (shutil.which(program) is None or os.sep in program)
    if local and not os.access(program, os.X_OK):
        raise ReducerError(f"{program}: not executable; run `chmod +x {shlex.quote(program)}`")
    found = program if local else shutil.which(program)
    if found is None:
        raise ReducerError(f"{program}: no such program; give its path, or put it on the PATH")
    words = [str(Path(found).absolute()), *absolute_words(arguments, file_name)]
    head = head_of(Path(found))
    if not head.startswith(b"#!") and b"\0" not in head:  # a shell runs it, but the kernel will not
        words.insert(0, "/bin/sh")
    if any("{}" in word for word in words):
        return [Way(words)]
    return [Way([*words, "{}"], appends_path=True), Way(words)]


def ways_for_shell(text: str, file_name: str) -> list[Way]:
    """Lists the ways to give the candidate to a shell command, the likeliest first.

    The path is always the shell's `$1`. Unless the command uses that, one way puts it where it may
    be wanted, and the other leaves the command as it is.
    """
    shell = shutil.which("bash") or "/bin/sh"

    def way(script: str, appends_path: bool = False) -> Way:
        return Way([shell, "-c", script, "test", "{}"], appends_path)

    text = absolute_script(text, file_name)
    script = re.sub(r"""(["']?)\{\}\1""", '"$1"', text)
    names_candidate = "{}" in text or re.search(r"\$\{?[1@]", text) or file_name in script
    if names_candidate or _TAKES_NO_ARGUMENT.search(script):
        return [way(script)]
    place = _place_for_path(script)
    if place is None:
        return [way(f'{script} "$1"', appends_path=True), way(script)]
    return [way(script), way(f'{script[:place]} "$1" {script[place:]}')]


def _place_for_path(script: str) -> int | None:
    """Returns the offset at which a script may want the path, or None if that is its end.

    The last command does not want it if it reads a pipe, or a file that an earlier one wrote.
    """
    bare = _NESTED.sub(lambda match: "_" * len(match[0]), script)
    last = max((match.end() for match in re.finditer(r"&&|\|\||[;\n]", bare)), default=0)
    pipe = bare.find("|", last)
    if pipe >= 0:
        return pipe
    written = re.findall(r"(?:>|-o|--output[= ])\s*(?!/dev/|&)([^\s;&|]+)", script[:last])
    if "<" in bare[last:] or any(name in script[last:] for name in written):
        first_command = re.match(r"[^;&|\n>]*?(?=\d?>|[;&|\n]|$)", bare)
        assert first_command
        return first_command.end()
    return None


def absolute_script(script: str, file_name: str) -> str:
    """Returns shell text with absolute paths for the user's files."""
    written = _WRITTEN.findall(script)

    def absolute(match: re.Match[str]) -> str:
        word = match["bare"] or match["quoted"]
        path = _absolute(word, file_name, written)
        if path != word:
            return shlex.quote(path)
        if match["quoted"]:  # it may be a script of its own
            return f"{match[2]}{_PATH_IN_SCRIPT.sub(absolute, word)}{match[2]}"
        return word

    return _PATH_IN_SCRIPT.sub(absolute, script.strip())


def absolute_words(words: Sequence[str], file_name: str) -> list[str]:
    """Returns the words of a command with absolute paths for the user's files."""
    written = [word for before, word in pairwise(words) if before in ("-o", "--output")]
    return [_absolute(word, file_name, written) for word in words]


def _absolute(word: str, file_name: str, written: Sequence[str]) -> str:
    """Makes a word absolute if it names one of the user's files.

    The input's name stays, since it means the candidate. So does a name that the command has
    `written` to, or each test would overwrite the user's file of that name.
    """
    looks_like_a_file = ("." in word or os.sep in word) and word.removeprefix("./") != file_name
    is_read = looks_like_a_file and word not in written
    return str(Path(word).absolute()) if is_read and is_file(word) else word
