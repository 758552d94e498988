"""Runs of a capture, and what the comparison of two of them can show."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Generic, NamedTuple, Protocol, TypeVar

from .given import GivenInput

Block = tuple[str, str]
"""A function's name and a block's label, as the document's outline has them."""

MOST_LISTED = 12
"""The most items that a report lists, so that a witness fits a screen."""


class End(Enum):
    """How a run ended."""

    RETURNED = "returns"
    EXITED = "exits"
    UNDEFINED = "has undefined behaviour"
    RUNNING = "does not end"
    UNSURE = "cannot be judged"
    UNSUPPORTED = "cannot be executed"


class Run(Protocol):
    """A finished run of an entry, or of a whole dispatch. An interpreter adds what it likes."""

    @property
    def given(self) -> GivenInput:
        """The input that `Meaning.run` was given."""

    @property
    def end(self) -> End: ...

    @property
    def cause(self) -> str:
        """Why it stopped early, in words that complete "it ...", as "divides by zero" does.

        For `End.UNSUPPORTED` it names the construct instead.
        """

    @property
    def place(self) -> str:
        """Where it stopped early, in words that follow "in", or else ""."""

    @property
    def steps(self) -> int:
        """About how many instructions it executed, in all its threads. Budgets count these."""

    @property
    def entered(self) -> Set[Block]:
        """The blocks that any of its threads entered."""


R = TypeVar("R", bound=Run)


class Account(NamedTuple):
    """What a run took and did, as a report shows it."""

    arguments: Sequence[str]  # such as "i32 5"
    reads: Mapping[str, str]  # each other input that it used, such as {"data[3]": "7"}
    end: str  # such as "returns 2", or "divides by zero in %loop of @f"
    calls: Sequence[str] = ()  # to functions outside the module, in order
    writes: Mapping[str, str] = {}  # what it leaves for its caller, in the form of `reads`
    printed: str = ""


class Strength(IntEnum):
    """How plainly a difference shows when the modules are run for real."""

    UNDEFINED = 1  # poison or undefined behaviour, which may happen to give the right result
    ENDLESS = 2
    VALUE = 3


class Difference(NamedTuple):
    """One output in which two runs differ, with its two values as a report shows them."""

    strength: Strength
    what: str  # completes "differs in ..."
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Witness(Generic[R]):
    """An input on which a module and its compiled form differ, with both runs.

    Where a processor or a device ran the compiled form, there is only one interpreted run. `after`
    is then `before` itself, here and in `Agreement` and `Doubt`.
    """

    entry: str
    before: R
    after: R
    difference: Difference


@dataclass(frozen=True, slots=True)
class Agreement(Generic[R]):
    """The compiled module did the same on one input.

    An inexact result that lies within its bounds is the same. One whose bounds are not known is
    `left_open`, and if no other result could be compared, the answer is a `Doubt`.
    """

    after: R
    left_open: tuple[str, ...] = ()  # the outputs that hold a value which could not be compared


@dataclass(frozen=True, slots=True)
class Doubt(Generic[R]):
    """One input shows no difference, and does not show that there is none."""

    after: R
    reason: str  # a whole sentence, which names the construct and its place
    known_function: str | None = None  # one that the compiler knows better than its stand-in
    is_suspect: bool = False  # something did change, which cfgcut cannot show to be wrong
    agrees_where_known: bool = False  # the runs differ, if at all, in values that cfgcut lacks


Compared = Witness[R] | Agreement[R] | Doubt[R]


def why_unjudged(run: Run, subject: str, objection: str | None) -> str:
    """Says in a sentence why a run is no ground for a verdict. `subject` names its module."""
    place = f" (in {run.place})" if run.place and run.end is not End.RUNNING else ""
    if run.end is End.UNSUPPORTED:
        return f"cfgcut cannot execute {run.cause}{place}"
    return f"{subject} {objection}{place}"


def flaw_of(run: Run) -> End:
    """Returns the way in which a run that is no ground for a verdict went wrong."""
    return End.UNDEFINED if run.end in (End.RETURNED, End.EXITED) else run.end


def listed(items: Sequence[str], most: int = MOST_LISTED) -> str:
    """Lists the first items, and says how many more there are."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
