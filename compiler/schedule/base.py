"""What the schedulers share. They decide on the host, and reach a device only through kernels."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..coroutine.layout import FINISHED
from ..devices import Kernel, Memory, Work
from ..oracle.interpreter import Status
from ..settings import Schedule
from .kernels import Kernels
from .pool import Pool

RESUMPTIONS = 10_000
"""How often one instance may be resumed by default. It only stops an endless one, and the exact
value matters little."""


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

    def launch(self, kernel: Kernel, work: Work) -> dict[int, Status]:
        """Launches a kernel, and returns the instances that stopped in it without returning."""
        self.counters.launches += 1
        stopped = kernel.launch(work, self.memory)
        self.stopped |= stopped
        return stopped


class BaseScheduler(ABC):
    def __init__(
        self, kernels: Kernels, schedule: Schedule, resumptions: int = RESUMPTIONS
    ) -> None:
        """An instance that asks to be resumed more than `resumptions` times is out of fuel."""
        self.kernels, self.schedule, self.resumptions = kernels, schedule, resumptions

    def dispatch(self, instances: Sequence[int], memory: Mapping[str, Memory]) -> Dispatch:
        """Runs the instances to their ends, on the inputs and outputs in `memory`."""
        dispatch = Dispatch(deque(instances), dict(memory))
        self._run(dispatch)
        return dispatch

    @abstractmethod
    def _run(self, dispatch: Dispatch) -> None:
        """Launches kernels until every instance has ended."""


class StateMachineScheduler(BaseScheduler):
    """Runs each instance from start to end in one thread, with its frame in registers."""

    def _run(self, dispatch: Dispatch) -> None:
        assert self.kernels.state_machine
        dispatch.launch(self.kernels.state_machine, Work(list(dispatch.waiting)))


class PooledScheduler(BaseScheduler):
    """Runs one stage a launch, over frames in a pool that outlives each dispatch."""

    def __init__(
        self, kernels: Kernels, schedule: Schedule, resumptions: int = RESUMPTIONS
    ) -> None:
        super().__init__(kernels, schedule, resumptions)
        coroutine = kernels.coroutine
        self.capacity = capacity = schedule.capacity(schedule.instances)
        pool = coroutine.passes[Pool]
        self.pool = pool(kernels.device, coroutine.layout, capacity, schedule.layout)
        self.owners = [0] * capacity
        self.hints = [0] * capacity
        self.fuel = [0] * capacity
        """For each slot: its instance, the hint of its last suspend, and its resumptions left."""

    def by_hint(self, slots: list[int]) -> list[int]:
        """Sorts slots by their hints, so that neighbouring threads tend to take one path."""
        return sorted(slots, key=self.hints.__getitem__)

    def _start(self, dispatch: Dispatch, slots: Sequence[int]) -> list[int]:
        """Starts the next waiting instances in these slots, and returns their tokens."""
        for slot in slots:
            self.owners[slot], self.fuel[slot] = dispatch.waiting.popleft(), self.resumptions
        return self._advance(dispatch, 0, slots)

    def _resume(self, dispatch: Dispatch, token: int, slots: list[int]) -> list[tuple[int, int]]:
        """Resumes some slots at a stage. Returns each with its next token, in the order in which
        they ran."""
        if self.schedule.sort and len(slots) > 1:
            slots = self.by_hint(slots)
            dispatch.counters.sorts += 1
        dispatch.counters.resumptions += len(slots)
        return list(zip(slots, self._advance(dispatch, token, slots), strict=True))

    def _launch(
        self, dispatch: Dispatch, kernel: Kernel, slots: Sequence[int]
    ) -> dict[int, Status]:
        dispatch.memory[kernel.buffers[-1].name] = self.pool.memory
        return dispatch.launch(kernel, self.pool.work([self.owners[s] for s in slots], slots))

    def _advance(self, dispatch: Dispatch, stage: int, slots: Sequence[int]) -> list[int]:
        """Runs one stage on some slots, and returns their next tokens."""
        stopped = self._launch(dispatch, self.kernels.stages[stage], slots)
        tokens = []
        for slot, (token, hint) in zip(slots, self.pool.headers(slots), strict=True):
            if self.owners[slot] in stopped:
                token = FINISHED
            elif token >= len(self.kernels.stages):
                raise BadToken(f"stage {stage} gave instance {self.owners[slot]} token {token:#x}")
            elif token != FINISHED and not self.fuel[slot]:
                dispatch.stopped[self.owners[slot]], token = Status.OUT_OF_FUEL, FINISHED
            self.hints[slot] = hint
            if token != FINISHED:
                self.fuel[slot] -= 1
            tokens.append(token)
        return tokens
