"""The nesting pass's working values: blocks under construction, and edges on their way.

A *destination* is a position of `layout.Layout`. An edge is *loose* until the block that it leads
to next has been written, which may be its destination or a generated block on the way there.
"""

from dataclasses import dataclass, field
from heapq import heappop, heappush

from ..ir import Instruction, Terminator

NOWHERE = -1
"""Stands for no destination. It is before every position."""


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
    """The edges that are to lead to whatever is written next."""
    owner: Piece | None = None
    """The construct that has just ended, whose merge that will be."""
    furthest: int = NOWHERE
    """The last destination of this control within the current loop."""
    escapes: list[int] = field(default_factory=list)
    """A heap of its destinations beyond that loop."""
    untested: list[Edge] = field(default_factory=list)
    """The input's edges that it started from, as far as no test of the selector lies on their way
    yet. Such an edge need not record its destination."""

    def land(self, label: str) -> None:
        """Connects the loose edges to a block, which also becomes the owner's merge."""
        for edge in self.loose:
            edge.connect(label)
        if self.owner is not None:
            self.owner.merge = label
        self.loose, self.owner = [], None

    def absorb(self, other: "Flow") -> None:
        """Adds another flow to this one. The smaller list moves into the larger, so that no item
        moves more than log n times."""
        self.loose += other.loose
        self.furthest = max(self.furthest, other.furthest)
        few, self.untested = sorted((self.untested, other.untested), key=len)
        self.untested += few
        some, self.escapes = sorted((self.escapes, other.escapes), key=len)
        for destination in some:
            heappush(self.escapes, destination)

    def arrive(self, latch: int) -> None:
        """Notes that a loop has been left: the destinations up to `latch`, that of the loop around
        it, are no longer escapes."""
        while self.escapes and self.escapes[0] <= latch:
            self.furthest = max(self.furthest, heappop(self.escapes))


@dataclass(slots=True)
class Epoch:
    """One iteration of the loop that is being written, or the whole function."""

    header: int
    latch: int
    """The position after the loop's body, which is the destination of a continue."""
    breaks: Flow = field(default_factory=Flow)
    """The control that has broken out of the loop so far."""


@dataclass(frozen=True, slots=True)
class Place:
    """What surrounds the code that is being written."""

    epoch: Epoch
    in_switch: bool = False
    """Whether a switch is nearer than the loop. It captures `break`, so the loop cannot be left
    from here."""
