"""The outcome of screening a command, and the rules that all tools share."""

import re
from dataclasses import dataclass, field

# A number, a version, or names that are joined as in `+sse4.2,-avx`. None of these is a path.
_PLAIN = re.compile(r"(?:[\w+,:= -]|(?<=\d)\.(?=\d))*", re.ASCII)
_SPEAKS_OF_FILES = re.compile(
    r"(?:^|-)(?:f?file|output|log|dump|save(?!-restore)|export(?!-kernel)|dot|show|view\w*|stats"
    r"|fixit|dependency|gcov|f?time-trace|f?test-coverage|f?stack-usage)(?:-|$)|^write-"
)


@dataclass(slots=True)
class ScreenedOptions:
    """The words of a command that may run, and the options that were dropped from it."""

    kept: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """Each option with its value, as it was written."""
    may_matter: bool = False
    """Something was dropped that does more than to say where output goes."""

    def drop(self, *words: str, only_output: bool = False) -> None:
        self.dropped.append(" ".join(words))
        self.may_matter |= not only_output


def is_plain(value: str) -> bool:
    """Whether a value is a number or some names, and so cannot be a path."""
    return bool(_PLAIN.fullmatch(value))


def speaks_of_files(name: str) -> bool:
    """Whether an option or a pass is named for writing or showing a file."""
    return bool(_SPEAKS_OF_FILES.search(name))
