"""One way to begin, and how a command that was found in a file is made safe to run."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...base.errors import MissingTool, UserError
from ...base.files import is_file
from ...base.programs import locate
from ...base.text import decode
from ..errors import ReducerError
from ..running.command import shown
from ..running.tools import tool_named
from .options import InterpretedFirst, screen

Notify = Callable[[str], None]

_LONGEST_COMMAND = 250_000
_COLOUR_OR_TIME = re.compile(r"\x1b\[[\d;]*[mK]|^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
# A plugin, or a file of more options, which might name one.
_LOADS_CODE = re.compile(
    r"@.*|--?(?:load|load-pass-plugin|fplugin|fpass-plugin|(?:add-)?plugin|config)(?:=.*)?",
    re.DOTALL,
)
_FILE_NAME = re.compile(r"(?<![\w./+@%-])[\w./+-]{1,4096}\.[A-Za-z]\w{0,7}\b")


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
    doubt: str = ""
    """Why it would prove nothing if the module did not fail."""


def text_of(data: bytes) -> str:
    """Without a terminal's colours, the time that CI puts before each line, or a web page's
    spaces. Empty if the data is no text."""
    try:
        return _COLOUR_OR_TIME.sub("", decode(data, "")).replace("\N{NO-BREAK SPACE}", " ")
    except UserError:
        return ""


def check_length(command: str, source: Path) -> str:
    """Screening a command takes time in the square of its length."""
    if len(command) > _LONGEST_COMMAND:
        raise ReducerError(
            f"{source}: a command is over the limit of {_LONGEST_COMMAND:,} characters"
        )
    return command


def found_beside(name: str, log: Path) -> Path | None:
    """A file that a log names: from the log's folder, from ours, or beside the log."""
    return next(iter(_all_found(name, log)), None)


def files_mentioned(text: str, log: Path, words: Sequence[str] = ()) -> list[Path]:
    """The files here that a log or a reproducer names anywhere, or among the given `words`."""
    names = {*words, *(word.partition("=")[2] for word in words), *_FILE_NAME.findall(text)}
    return [path for name in sorted(names) for path in _all_found(name, log)]


def _all_found(name: str, log: Path) -> list[Path]:
    places = (log.parent / name, Path(name), log.parent / Path(name).name) if name else ()
    return list(filter(is_file, places))


def vetted(words: Sequence[str], source: Path, notify: Notify) -> InterpretedFirst:
    """The command, with a program that exists here and only options that write nothing.

    Refuses one that could load other code, since a file from anyone may run a compiler but nothing
    of its own.
    """
    if any("\0" in word for word in words):
        raise ReducerError(f"{source}: its command holds a NUL byte")
    for word in words[1:]:
        if _LOADS_CODE.fullmatch(word):
            raise ReducerError(
                f"{source}: its command has `{word}`, which can load other code; if you trust it, "
                f"give it with --run: {shown(words)}"
            )

    def path_here(name: str) -> str:
        path = found_beside(name, source)
        return str(path.absolute()) if path else name

    program = _program_here(words[0], source, notify)
    screened = screen(tool_named(program) or "", [program, *words[1:]], path_here)
    screened.kept.insert(0, program)
    if screened.dropped:
        notify(f"dropped, as they are not known to write nothing: {', '.join(screened.dropped)}")
    return screened


def _program_here(program: str, source: Path, notify: Notify) -> str:
    if (os.sep not in program or PurePath(program).is_absolute()) and locate(program):
        return program
    if not locate(name := PurePath(program).name):
        raise MissingTool(f"{source}: its command needs {program}; put {name} on the PATH")
    notify(f"{program} is no absolute path to a program here, so {name} on the PATH is used")
    return name


def unjudged(screened: InterpretedFirst) -> str:
    """Why it proves nothing if a screened command does not fail. Empty if that does prove it."""
    if not screened.may_matter:
        return ""
    return "The failure may need an option that was dropped; give the command with --run."
