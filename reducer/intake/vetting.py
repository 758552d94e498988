"""Makes a command that was found in a file safe to run.

The file may be a stranger's. It may run a compiler that is installed here, but it may load no code
of its own, and it keeps only the options that `options` knows to write nothing.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from ...base.errors import MissingTool
from ...base.programs import locate
from ..errors import ReducerError
from ..running.command import shown
from ..running.tools import tool_named
from .mentions import found_beside
from .options import ScreenedOptions, screen
from .start import Notify

# Screening takes time in the square of a command's length, so a hostile file could stall it. Real
# commands are far shorter than this many characters.
_LONGEST_COMMAND = 250_000
# A plugin, or a file of more options, which might name one.
_LOADS_CODE = re.compile(
    r"@.*|--?(?:load|load-pass-plugin|fplugin|fpass-plugin|(?:add-)?plugin|config)(?:=.*)?",
    re.DOTALL,
)


def check_length(command: str, source: Path) -> str:
    """Returns the command, or raises if it is too long to be screened."""
    if len(command) > _LONGEST_COMMAND:
        raise ReducerError(
            f"{source}: a command is over the limit of {_LONGEST_COMMAND:,} characters"
        )
    return command


def vetted(words: Sequence[str], source: Path, notify: Notify) -> ScreenedOptions:
    """Returns the command with a program that exists here, and only options that write nothing.

    Raises if the command could load other code.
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
    """Returns the program if it is absolute and exists, and otherwise its name on the PATH.

    A relative path is never followed, since it could lead to a program that came with the file.
    """
    if (os.sep not in program or PurePath(program).is_absolute()) and locate(program):
        return program
    name = PurePath(program).name
    if not locate(name):
        raise MissingTool(f"{source}: its command needs {program}; put {name} on the PATH")
    notify(f"{program} is no absolute path to a program here, so {name} on the PATH is used")
    return name


def why_in_doubt(screened: ScreenedOptions) -> str:
    """Says why it would prove nothing if a screened command did not fail, or returns ""."""
    if not screened.may_matter:
        return ""
    return "The failure may need an option that was dropped; give the command with --run."
