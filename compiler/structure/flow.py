"""The nesting pass's working values: blocks under construction, and edges on their way."""

from dataclasses import dataclass, field
from heapq import heappop, heappush

from ..ir import Instruction, Terminator

NOWHERE = -1


@dataclass(slots=True)
class Piece:
    """A block whose targets and merge are filled in as they become known."""

    label: str
    instructions: tuple[Instruction, ...]
    terminator: Terminator
    targets: list[str]
    merge: str | None = None
    unroll: int | None = None


@dataclass(slots=True)
class Edge:
    """The slots of one block that lead to one place."""

    source: Piece
    slots: list[int]
    destination: int = NOWHERE

    def connect(self, label: str) -> None:
        for slot in self.slots:
            self.source.targets[slot] = label


@dataclass(slots=True)
class Flow:
    """Control that falls out of what has been written so far."""

    loose: list[Edge] = field(default_factory=list)
    """To be connected to whatever is written next."""
    owner: Piece | None = None
    """The construct that has just ended, whose merge that will be."""
    furthest: int = NOWHERE
    """The last destination of this control within the current loop."""
    escapes: list[int] = field(default_factory=list)
    """A heap of its destinations beyond that loop."""
    untested: list[Edge] = field(default_factory=list)
    """The input's edges that it started from, as far as they have met no test of the selector."""

    def land(self, label: str) -> None:
        for edge in self.loose:
            edge.connect(label)
        if self.owner is not None:
            self.owner.merge = label
        self.loose, self.owner = [], None

    def absorb(self, other: "Flow") -> None:
        """Moves the smaller part into the larger, so that no item moves more than log n times."""
        self.loose += other.loose
        self.furthest = max(self.furthest, other.furthest)
        few, self.untested = sorted((self.untested, other.untested), key=len)
        self.untested += few
        some, self.escapes = sorted((self.escapes, other.escapes), key=len)
        for destination in some:
            heappush(self.escapes, destination)

    def arrive(self, latch: int) -> None:
        """Having left a loop: the escapes up to the next latch out are now local."""
        while self.escapes and self.escapes[0] <= latch:
            self.furthest = max(self.furthest, heappop(self.escapes))


@dataclass(slots=True)
class Epoch:
    """One iteration of the loop that is being written, or the whole function."""

    header: int
    latch: int
    breaks: Flow = field(default_factory=Flow)


@dataclass(frozen=True, slots=True)
class Place:
    epoch: Epoch
    in_switch: bool = False
    """Within this epoch. A switch captures `break`, so the loop cannot be left from here."""
