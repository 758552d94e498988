"""The compiler's command in a log: from a stack dump, a prompt, a build's echo or a RUN line."""

import re
import shlex
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..errors import ReducerError
from ..running.command import shown
from ..running.tools import Invocation, name_of, tool_named
from .start import check_length

_ARGUMENTS = re.compile(r"^.*?\d\.\s+Program arguments: (.*)", re.MULTILINE)
_ECHO = re.compile(
    r"^(?:[^\s$]*[$%>] |\++ |\[\d+/\d+\] "
    r"|.*?(?:RUN:(?: at line \d+:)?|[Cc]ommand(?: line)?:|Running:) )?"
    r" *(?:not (?:--crash )?)?(\"?[^\s:]{0,4096}(?:opt|llc|spirv-|clang)[^\s:/]{0,40} +\S.*)",
    re.MULTILINE,
)
_RUNNING = re.compile(r'^\d+\.\s+Running pass "(.+?)" on ', re.MULTILINE)
_INPUT = re.compile(r"%s|[^-].*\.(?:ll|bc|mir|spv|i|ii|c|cc|cpp|cxx|cu|hip|cl)")
_CHATTY = re.compile(r"print-.*|filter-print-funcs|debug.*|time-.*|stats.*|ir-dump-directory")
_WRITES = re.compile(r".*(?:output|-file|-path|-dir)(?<!disable-output)")
_SHELL_END = re.compile(r"\|\|?|&&|;|#|[\d&]?>.*")


class Logged(NamedTuple):
    invocation: Invocation
    input: str  # empty if it names none


def command_in(log: str, path: Path) -> Logged | None:
    """The log's one compiler command. A stack dump's wins, since that is the one that crashed."""
    found = [_logged(line.split()) for line in _ARGUMENTS.findall(log)]  # which are not quoted
    if not any(found):
        found = [_logged(_words(check_length(line, path))) for line in _ECHO.findall(log)]
    distinct = list(dict.fromkeys(filter(None, found)))
    if len(distinct) > 1:
        listed = "".join(
            f"\n  {shown(c.invocation.naming(c.input or '{}'))}" for c in distinct[:10]
        )
        raise ReducerError(
            f"{path}: it holds {len(distinct)} commands, and nothing says which is meant; "
            f"give one with --run:{listed}"
        )
    return distinct[0] if distinct else None


def running_alone(log: str, invocation: Invocation) -> Invocation | None:
    """`opt` with only the pass that a stack dump names."""
    if invocation.tool != "opt" or not (running := _RUNNING.findall(log)):
        return None
    bare = invocation.without("passes", "p", *(f"O{level}" for level in "0123sz"))
    return bare.adding(f"-passes={running[-1]}")


def _words(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError:
        return []
    words = list(takewhile(lambda word: not _SHELL_END.fullmatch(word), words))
    return [word.removeprefix("<") for word in words if word != "<"]


def _logged(words: list[str]) -> Logged | None:
    """A compiler's command, without the options that would overwrite the user's files or print
    every dump again. None for any other program."""
    if not words or not tool_named(words[0]) or (invocation := Invocation.read(words)) is None:
        return None
    options = invocation.options
    inputs = [option for option in options if _INPUT.fullmatch(option[0])]
    if not inputs and not any(map(name_of, options)):
        return None
    invocation = replace(invocation, options=tuple(o for o in options if o not in inputs[-1:]))
    if invocation.tool != "clang":
        names = [name_of(option) for option in options]
        invocation = invocation.without("o", *filter(_WRITES.fullmatch, names))
        invocation = invocation.without(*filter(_CHATTY.fullmatch, names))
        is_silent = invocation.tool in ("spirv-val", "spirv-cross") or "disable-output" in names
        invocation = invocation if is_silent else invocation.adding("-o", "/dev/null")
    return Logged(invocation, inputs[-1][0] if inputs else "")
