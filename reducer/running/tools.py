"""The command lines of the compilers that cfgcut knows, as lists of words."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Self

from ...base.programs import locate
from ...base.text import word_set
from .command import Command

_TOOL = re.compile(
    r"(opt|llc|spirv-opt|spirv-val|spirv-cross|clang)(?:\+\+)?(?:-\d[\d.]*)?(?:\.exe)?"
)
# The options whose value may be the next word.
_WITH_VALUE = word_set(
    "o output passes p mtriple march mcpu mattr x target-env filetype run-pass start-before "
    "start-after stop-before stop-after relocation-model code-model aa-pipeline"
)


def tool_named(word: str) -> str | None:
    """Returns the known tool that a word names: `opt` for `/usr/bin/opt-19`."""
    match = _TOOL.fullmatch(PurePath(word).name)
    return match[1] if match else None


@dataclass(frozen=True, slots=True)
class Invocation:
    """The command of a known tool, split into options, and without its input file."""

    tool: str
    program: tuple[str, ...]  # up to the tool's own name, which may follow `timeout 5`, say
    options: tuple[tuple[str, ...], ...]  # each with its value, where that is a word of its own

    @classmethod
    def of(cls, command: Command) -> Self | None:
        """Reads a user's command. Returns None if it needs a shell, or runs no known tool."""
        words = command.plain or []
        return cls.read(["{}" if w.removeprefix("./") == command.file_name else w for w in words])

    @classmethod
    def read(cls, words: Sequence[str]) -> Self | None:
        """Reads a list of words. Returns None if none of them is a known tool."""
        place = next((k for k, word in enumerate(words) if tool_named(word)), None)
        if place is None:
            return None
        options, rest = [], iter(words[place + 1 :])
        for word in rest:
            has_value = word.startswith("-") and word.lstrip("-") in _WITH_VALUE
            options.append((word, next(rest, "")) if has_value else (word,))
        options = [each for each in options if each not in (("{}",), ("-",))]
        return cls(tool_named(words[place]) or "", tuple(words[: place + 1]), tuple(options))

    def naming(self, path: str = "{}") -> list[str]:
        """Returns the command's words, with `path` as the input."""
        return [*self.program, *(word for option in self.options for word in option), path]

    def for_any_folder(self) -> Self:
        """Returns the command with an absolute path for a tool that was named by a relative one."""
        *wrappers, tool = self.program
        if os.sep not in tool:
            return self
        return replace(self, program=(*wrappers, str(Path(tool).absolute())))

    def value(self, *names: str) -> str | None:
        """Returns the value of the last option with one of these names.

        That is "" for an option with no value, and None if there is no such option.
        """
        found = [each for each in self.options if name_of(each) in names]
        if not found:
            return None
        option, *following = found[-1]
        return following[-1] if following else option.partition("=")[2]

    def without(self, *names: str) -> Self:
        """Returns the command without the options of these names."""
        gone = set(names)
        return replace(self, options=tuple(o for o in self.options if name_of(o) not in gone))

    def adding(self, *words: str) -> Self:
        """Returns the command with these options at its end, and not twice."""
        added = self.read([self.program[-1], *words])
        assert added
        kept = tuple(option for option in self.options if option not in added.options)
        return replace(self, options=kept + added.options)

    def version(self) -> str:
        """Returns the tool's version as a fixture records it, for an exported test to choose by."""
        program = locate(self.program[-1])
        release = program.release() if program else "of unknown version"
        is_llvm = self.tool in ("opt", "llc")
        return f"{self.tool} (LLVM {release})" if is_llvm else f"{self.tool} {release}"

    def sibling(self, other: str) -> str | None:
        """Finds another program of the same installation: `lli-19` for `opt-19`."""
        if (program := locate(self.program[-1])) is None:
            return None
        found = program.beside(self.tool, other)
        found = found or locate(str(Path(program.path).resolve().with_name(other)))
        return found.name if found else None


def name_of(option: Sequence[str]) -> str:
    """Returns an option's name: `passes` for `--passes=a,b`, and "" for any other word."""
    return option[0].lstrip("-").partition("=")[0] if option[0].startswith("-") else ""
