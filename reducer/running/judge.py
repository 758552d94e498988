"""What a reduction needs of whatever says that a document fails: a command, or a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ..document import Document

HANG_MARGIN = 1.15
"""A reduced hang must outlast its time limit by this factor, or it would hang only now and then."""


def hang_shortcut(seconds: float) -> float:
    """The limit for candidates, since each one that hangs would cost the whole."""
    return max(min(seconds, 1.0), seconds / 10)


class Judge(ABC):
    """A test that the input has been seen to fail. Thread-safe."""

    signature: str | None = None
    runs = 0
    """How many it took to learn the failure."""
    flaky = False
    hangs = False
    """The failure is a hang, so the answer to a call is only a guess unless it is `exact`."""

    def __init__(self) -> None:
        self.on_other: Callable[[Document, str], None] = lambda document, signature: None
        """Gets each candidate that fails in another way, and that way's signature."""

    @abstractmethod
    def __call__(self, document: Document, exact: bool = False) -> bool: ...

    @abstractmethod
    def identity(self) -> str:
        """Answers are reused only while this stays the same."""

    @abstractmethod
    def facts(self, document: Document) -> dict[str, Any]:
        """What a fixture of a document that fails should record, by the names of its fields."""
