"""Screens the options of a command that was found in a log or a reproducer.

Such a command runs hundreds of times, and its file may be a stranger's. So an option passes only if
it is known to write nothing:

- An option that takes text passes only if it is listed by name, in the module for its tool.
- A switch, a number or a choice cannot name a file. It passes unless its name or its description
  speaks of files, as `-save-stats` and `-dot-cfg` do. The command runs in a temporary folder, so
  a file that the tool names by itself still lands there.
"""

from collections.abc import Callable, Sequence

from .clang import screen_clang
from .llvm import screen_llvm
from .screened import ScreenedOptions
from .spirv import screen_spirv

__all__ = ["ScreenedOptions", "screen"]


def screen(tool: str, words: Sequence[str], find: Callable[[str], str]) -> ScreenedOptions:
    """Sorts a command's options into those that are kept and those that are dropped.

    `words` start with the program. `find` returns the path here of a file that an option reads.
    """
    program, *arguments = words
    if tool == "clang":
        return screen_clang(program, arguments, find)
    if tool in ("opt", "llc"):
        return screen_llvm([program], arguments, find)
    return screen_spirv(arguments)
