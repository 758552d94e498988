"""What a reduction needs of whatever says that a document fails: a command, or a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..document import Document
from .command import Command, files_named, stamps

if TYPE_CHECKING:
    from ..execution.witness import Witness

HANG_MARGIN = 1.15
"""A reduced hang must outlast its time limit by this factor, or it would hang only now and then."""
_TIMEOUT_FACTOR, _TIMEOUT_MARGIN = 4, 3.0


def hang_shortcut(seconds: float) -> float:
    """The limit for candidates, since each one that hangs would cost the whole."""
    return max(min(seconds, 1.0), seconds / 10)


class Judge(ABC):
    """A test that the input has been seen to fail. Thread-safe."""

    signature: str | None = None
    runs = 0
    """How many runs it took to learn the failure."""
    flaky = False
    hangs = False
    """The failure is a hang. A call then uses a short time limit, unless it is `exact`."""
    defers_checks = False
    """A call leaves out some slow checks, which seldom change its answer, unless it is `exact`."""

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

    def narrowed(self, document: Document) -> Iterable[Document]:
        """Much smaller forms of a document that are likely to fail too, the likeliest first."""
        return ()

    def enlarged(self, document: Document) -> Iterable[Document]:
        """Larger forms of a minimal document, which may shrink further than it did."""
        return ()

    def witness(self, document: Document) -> "Witness | None":
        """The inputs that show a wrong result, if the judge chose them."""
        return None


class CommandJudge(Judge):
    """A judge that runs a command, and can be asked about other commands as well."""

    def __init__(
        self, command: Command, timeout: float | None, notify: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.command, self.timeout, self._notify = command, timeout, notify
        self.files = files_named(command.text, apart=command.file_name)
        self.also: Sequence[str] = ()
        """Another command, which a candidate must fail too."""
        self._stamps, self._slowest = stamps(self.files), 0.0

    @abstractmethod
    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        """Learns the failure and the time limit, and gives the document to reduce.

        `saved` is the user's file, which reading may have cleaned of a mark, CRLF or log lines.
        """

    @abstractmethod
    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool: ...

    def __call__(self, document: Document, exact: bool = False) -> bool:
        commands = filter(None, (self.command.words, self.also))
        return all(self.fails(words, document, exact) for words in commands)

    def prepared(self, document: Document) -> Document:
        """A compiler's output, made fit to be the input."""
        return document

    def _settle(self) -> None:
        """After the first runs: sets the time limit, and stops watching files that the test
        writes."""
        self.timeout = self.timeout or _TIMEOUT_FACTOR * self._slowest + _TIMEOUT_MARGIN
        self._stamps &= stamps(self.files)  # the others are its logs and counters
