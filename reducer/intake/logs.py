"""Finds the compiler's command in a log: in a stack dump, a prompt, an echo or a RUN line."""

import re
from pathlib import Path
from typing import NamedTuple

from ...base.shell import commands
from ...base.text import encode
from ..errors import ReducerError
from ..running.command import shown
from ..running.tools import Invocation, name_of, tool_named
from .options.llvm import screen_pipeline
from .options.screened import ScreenedOptions
from .vetting import check_length

_ARGUMENTS = re.compile(r"^.*?\d\.\s+Program arguments: (.*)", re.MULTILINE)
_ECHO = re.compile(
    r"^(?:[^\s$]*[$%>] |\++ |\[\d+/\d+\] "
    r"|.*?(?:RUN:(?: at line \d+:)?|[Cc]ommand(?: line)?:|Running:) )?"
    r" *(?:not (?:--crash )?)?(\"?[^\s:]{0,4096}(?:opt|llc|spirv-|clang)[^\s:/]{0,40} +\S.*)",
    re.MULTILINE,
)
_CONTINUATION = re.compile(r"\\\n(?:[^\w\n]*RUN:)?")
_DUMPED_WORD = re.compile(r'"((?:[^"\\]|\\.)*+)"(?!\S)|(\S+)')
_DUMPED_ESCAPE = re.compile(rb'\\([0-3][0-7][0-7]|[\\"tn])')
_RUNNING = re.compile(r'^\d+\.\s+Running pass "(.+?)" on ', re.MULTILINE)
_INPUT = re.compile(r"%s|[^-].*\.(?:ll|bc|mir|spv|i|ii|c|cc|cpp|cxx|cu|hip|cl)")
# Two commands that differ only in these options are the same one, run twice.
_INCIDENTAL_OPTION = re.compile(r"o|output|print-.*|debug.*")


_COMMANDS_SHOWN = 10  # enough to choose from, where a build's log may hold thousands


class Logged(NamedTuple):
    """A compiler's command in a log."""

    tool: str
    words: tuple[str, ...]
    """The words as they are in the log, which must be vetted before they run."""


def command_in(log: str, path: Path) -> Logged | None:
    """Returns the log's compiler command, or None. Raises if there are several.

    A command in a stack dump wins over the others, since that is the one that crashed.
    """
    found = [_logged(_dumped_words(check_length(line, path))) for line in _ARGUMENTS.findall(log)]
    if not any(found):
        lines = _ECHO.findall(_CONTINUATION.sub(" ", log))
        found = [_logged(_echoed_words(check_length(line, path))) for line in lines]
    distinct = list({_identity(each): each for each in found if each}.values())
    if len(distinct) > 1:
        listed = "".join(f"\n  {shown(each.words)}" for each in distinct[:_COMMANDS_SHOWN])
        raise ReducerError(
            f"{path}: it holds {len(distinct)} commands, and nothing says which is meant; "
            f"give one with --run:{listed}"
        )
    return distinct[0] if distinct else None


def split_input(words: list[str]) -> tuple[list[str], str]:
    """Splits a command into its other words and its input, which is "" if it names none."""
    for position in reversed(range(1, len(words))):
        if _INPUT.fullmatch(words[position]) and words[position - 1] not in (
            "-o",
            "-main-file-name",
        ):
            return words[:position] + words[position + 1 :], words[position]
    return words, ""


def running_alone(log: str, invocation: Invocation) -> Invocation | None:
    """Returns the command of `opt` with only the pass that a stack dump names, if there is one."""
    if invocation.tool != "opt" or not (running := _RUNNING.findall(log)):
        return None
    bare = invocation.without("passes", "p", *(f"O{level}" for level in "0123sz"))
    return bare.adding(f"-passes={screen_pipeline(running[-1], ScreenedOptions())}")


def _dumped_words(line: str) -> list[str]:
    """Splits the command of a stack dump into words.

    LLVM puts a word with a space in quotes, and writes other bytes as a C string does.
    """

    def unescaped(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == 3:
            return bytes([int(match[1], 8)])
        return {b"t": b"\t", b"n": b"\n"}.get(match[1], match[1])

    words = (encode(quoted or bare) for quoted, bare in _DUMPED_WORD.findall(line))
    return [_DUMPED_ESCAPE.sub(unescaped, word).decode(errors="surrogateescape") for word in words]


def _echoed_words(line: str) -> list[str]:
    """Returns the words of a line's first command, and then the file on its standard input."""
    command = next(commands(line), None)
    if command is None or not command.is_whole:
        return []
    given = [path for operator, path in command.redirections if operator == "<"]
    return [*(word.value for word in command.words), *given]


def _logged(words: list[str]) -> Logged | None:
    """Returns the words as a command, unless they are another program's, or only prose."""
    if not words or (tool := tool_named(words[0])) is None:
        return None
    is_command = any(_INPUT.fullmatch(word) or name_of([word]) for word in words[1:])
    return Logged(tool, tuple(words)) if is_command else None


def _identity(logged: Logged) -> tuple[Invocation | None, str]:
    """Returns what two runs of one command have in common."""
    words, module = split_input(list(logged.words))
    invocation = Invocation.read(words)
    assert invocation
    names = filter(_INCIDENTAL_OPTION.fullmatch, map(name_of, invocation.options))
    return invocation.without(*names), module
