"""What a scheduler needs of a lowered coroutine, whichever compiler lowered it."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ..devices import Device, Memory
from ..oracle.interpreter import Status
from ..passes import Passes
from ..settings import PoolLayout

P = TypeVar("P")

START = 0
"""The token that runs an instance's first stage."""


class BadToken(Exception):
    """A stage left a token that is neither a stage's number nor the end."""


@dataclass(slots=True)
class Counters:
    """What a scheduler did in one dispatch."""

    launches: int = 0
    resumptions: int = 0
    peak_frames: int = 0
    sorts: int = 0
    frames_moved: int = 0
    tail_frames: int = 0
    """How many frames the tail finished."""

    @property
    def tail_ran(self) -> bool:
        return self.tail_frames > 0


@dataclass(slots=True)
class Dispatch:
    """One run of many instances."""

    waiting: deque[int]
    """The instances that have not started."""
    memory: dict[str, Memory]
    counters: Counters = field(default_factory=Counters)
    stopped: dict[int, Status] = field(default_factory=dict)
    """The instances that did not return."""
    suspensions: Counter[int] = field(default_factory=Counter)
    """How often each instance was suspended. It is counted only where the host runs every stage by
    itself, since a state machine on a device does not tell."""


class Move(NamedTuple):
    """A suspended frame's change of slot."""

    source: int
    target: int
    token: int


class Lowered(ABC, Generic[P]):
    """A coroutine's stages, ready to run on frames in a pool of type `P`.

    Each method that takes a dispatch is one launch. It runs `instances[k]` on the frame in
    `slots[k]`, and adds the instances that stop without returning to `dispatch.stopped`.
    """

    device: Device
    """Holds the inputs and the outputs."""
    passes: Passes
    """May replace the scheduler."""

    @abstractmethod
    def open_pool(self, capacity: int, layout: PoolLayout) -> P:
        """Returns a pool of so many frames, none of which has been written."""

    @abstractmethod
    def run_whole(self, dispatch: Dispatch, instances: Sequence[int]) -> None:
        """Runs instances from start to end, each on a frame of its own."""

    @abstractmethod
    def advance(
        self,
        dispatch: Dispatch,
        pool: P,
        token: int,
        instances: Sequence[int],
        slots: Sequence[int],
    ) -> list[tuple[int, int]]:
        """Runs the stage that the token names. Returns each frame's next token and its hint."""

    @abstractmethod
    def finish(
        self, dispatch: Dispatch, pool: P, instances: Sequence[int], slots: Sequence[int]
    ) -> None:
        """Runs suspended instances to their ends."""

    @abstractmethod
    def move(self, pool: P, moves: Sequence[Move]) -> None:
        """Moves frames to free slots."""
