"""A start: one module from which a reduction could begin, and the command that may come with it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Notify = Callable[[str], None]
"""Shows the user a line of progress."""


@dataclass(frozen=True, slots=True)
class Start:
    path: Path
    """Where the module is, or for one that was cut from a log, a name for it."""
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
    why_chosen: str = ""
    """What can be added to `about` once this start is the first that was seen to fail."""

    @property
    def description(self) -> str:
        """What to call the module once it has been chosen."""
        if self.why_chosen:
            return f"{self.about}, {self.why_chosen}"
        return self.about or str(self.path)
