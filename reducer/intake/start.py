"""One way to begin, and how a command that was found in a file is made safe to run."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...base.errors import MissingTool, UserError
from ...base.programs import locate
from ...base.text import decode
from ..errors import ReducerError
from ..running.command import shown

Notify = Callable[[str], None]

_LONGEST_COMMAND = 250_000
_COLOUR_OR_TIME = re.compile(r"\x1b\[[\d;]*[mK]|^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_LOADS_CODE = ("load", "fplugin", "fpass-plugin", "plugin", "add-plugin", "B", "config", "ccc-")


@dataclass(frozen=True, slots=True)
class Start:
    path: Path
    """Where the module is, or for one cut from a log, a name for it."""
    data: bytes
    about: str = ""
    """Which module this is, if it is not simply the user's file."""
    words: tuple[str, ...] = ()
    """The command, with `{}` for the module, if the user gave none."""
    crashes: bool = False
    """The file shows a crash, so a mere error message is another failure."""
    group: str = ""
    """The starts of a group are forms of one program. If two groups fail, the choice is unclear."""


def text_of(data: bytes) -> str:
    """Without a terminal's colours, or the time that CI puts before each line. Empty if the data is
    no text."""
    try:
        return _COLOUR_OR_TIME.sub("", decode(data, ""))
    except UserError:
        return ""


def check_length(command: str, source: Path) -> str:
    """Splitting a command into words takes time in the square of its longest word."""
    if len(command) > _LONGEST_COMMAND:
        raise ReducerError(
            f"{source}: a command is over the limit of {_LONGEST_COMMAND:,} characters"
        )
    return command


def vetted(words: Sequence[str], source: Path, notify: Notify) -> list[str]:
    """The command, with a program that exists here. Refuses one that could load other code, since a
    file from anyone may run a compiler but nothing of its own."""
    if any("\0" in word for word in words):
        raise ReducerError(f"{source}: its command holds a NUL byte")
    for word in words[1:]:
        if word.startswith("@") or (word[:1] == "-" and word.lstrip("-").startswith(_LOADS_CODE)):
            raise ReducerError(
                f"{source}: its command has `{word}`, which can load other code; if you trust it, "
                f"give it with --run: {shown(words)}"
            )
    if (os.sep not in words[0] or PurePath(words[0]).is_absolute()) and locate(words[0]):
        return list(words)
    if not locate(name := PurePath(words[0]).name):
        raise MissingTool(f"{source}: its command needs {words[0]}; put {name} on the PATH")
    notify(f"{words[0]} is no absolute path to a program here, so {name} on the PATH is used")
    return [name, *words[1:]]
