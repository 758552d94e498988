"""What a reduction needs of whatever says that a document fails: a command, or a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ...base.environment import Secrets
from ..document import Document
from ..errors import DoesNotFail, ReducerError
from .command import Command, files_named, stamps

if TYPE_CHECKING:
    from ..meaning.report import WitnessReport

HANG_MARGIN = 1.15
"""A reduced hang must outlast its time limit by this factor, or it would hang only now and then."""

# A test's default limit is a multiple of its slowest run on the input, plus some seconds. The
# factor allows for a candidate that is slower than the input, and the seconds for the start-up of a
# very quick test. Larger values would only make each candidate that hangs cost more.
_TIMEOUT_FACTOR = 4
_TIMEOUT_MARGIN = 3.0

# While a hang is reduced, each accepted candidate uses up its limit, so that is cut to a tenth. It
# stays at least a second, since below that a tool that is only starting would seem to hang.
_HANG_SPEED_UP = 10
_SHORTEST_HANG_SECONDS = 1.0


class Blind(ReducerError):
    """The test reports the failure whatever it is given, so a reduction would mean nothing."""


class NotJudged(DoesNotFail):
    """The input was not seen to fail, but not seen to pass either."""


def hang_shortcut(seconds: float) -> float:
    """Returns the shortened time limit that candidates get while a hang is reduced."""
    return max(min(seconds, _SHORTEST_HANG_SECONDS), seconds / _HANG_SPEED_UP)


class Judge(ABC):
    """A test that the input has been seen to fail. It may be called from several threads."""

    signature: str | None = None
    """The failure that is kept, if the judge can tell one from another."""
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
        self.secrets = Secrets()
        """The values of environment variables, which must not reach a file."""

    @abstractmethod
    def __call__(self, document: Document, exact: bool = False) -> bool:
        """Whether a document still fails. With `exact`, the judge takes no short cut."""

    @abstractmethod
    def identity(self) -> str:
        """Describes the test. Saved answers are reused only while this stays the same."""

    @abstractmethod
    def facts(self, document: Document) -> dict[str, Any]:
        """Returns what a fixture of a failing document should record, by field name."""

    def refuse_if_blind(self, document: Document) -> None:
        """Raises `Blind` if the failure has nothing to do with the input.

        It is called after a reduction in which every candidate failed.
        """
        return

    def narrowed(self, document: Document) -> Iterable[Document]:
        """Lists much smaller forms of a document that are likely to fail too, the best first."""
        return ()

    def enlarged(self, document: Document) -> Iterable[Document]:
        """Lists larger forms of a minimal document, which may shrink further than it did."""
        return ()

    def witness(self, document: Document) -> "WitnessReport | None":
        """Returns the inputs that show a wrong result, if the judge chose them."""
        return None


class CommandJudge(Judge):
    """A judge that runs a command, and can be asked about other commands as well."""

    runs_output = False
    """Whether the command's output is run, so that it must be whole."""

    def __init__(
        self, command: Command, timeout: float | None, notify: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.command, self.timeout, self._notify = command, timeout, notify
        self.files = files_named(command.text, apart=command.file_name)
        self.secrets = Secrets(command.text)
        self.also: Sequence[str] = ()
        """Another command, which a candidate must fail too."""
        self._stamps, self._slowest = stamps(self.files), 0.0

    @abstractmethod
    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        """Learns the failure and the time limit, and returns the document to reduce.

        `saved` is the user's file, from which reading may have removed a byte-order mark, CRLF or
        log lines. Raises `DoesNotFail` if the input shows no failure.
        """

    @abstractmethod
    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool:
        """Whether the command of these `words` shows the failure on a document."""

    def __call__(self, document: Document, exact: bool = False) -> bool:
        commands = filter(None, (self.command.words, self.also))
        return all(self.fails(words, document, exact) for words in commands)

    def prepared(self, document: Document) -> Document:
        """Makes a compiler's output fit to be the input of a further reduction."""
        return document

    def _settle(self) -> None:
        """Ends the first runs: sets the time limit, and stops watching what the test writes."""
        self.timeout = self.timeout or _TIMEOUT_FACTOR * self._slowest + _TIMEOUT_MARGIN
        self._stamps &= stamps(self.files)  # the others are its logs and counters
