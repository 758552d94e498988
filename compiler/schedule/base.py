"""What the schedulers share. They decide on the host, and reach a device only through kernels."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from ..coroutine.layout import FINISHED
from ..devices import Memory
from ..oracle.interpreter import Status
from ..settings import Schedule
from .lowered import START, Dispatch, Lowered

RESUMPTIONS = 10_000
"""How often one instance may be resumed by default. It only stops an endless one, and the exact
value matters little."""


class BaseScheduler(ABC):
    def __init__(
        self, lowered: Lowered[Any], schedule: Schedule, resumptions: int = RESUMPTIONS
    ) -> None:
        """An instance that asks to be resumed more than `resumptions` times is out of fuel."""
        self.lowered, self.schedule, self.resumptions = lowered, schedule, resumptions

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
        dispatch.counters.launches += 1
        self.lowered.run_whole(dispatch, list(dispatch.waiting))


class PooledScheduler(BaseScheduler):
    """Runs one stage a launch, over frames in a pool that outlives each dispatch."""

    def __init__(
        self, lowered: Lowered[Any], schedule: Schedule, resumptions: int = RESUMPTIONS
    ) -> None:
        super().__init__(lowered, schedule, resumptions)
        self.capacity = capacity = schedule.capacity(schedule.instances)
        self.pool = lowered.open_pool(capacity, schedule.layout)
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
        return self._advance(dispatch, START, slots)

    def _resume(self, dispatch: Dispatch, token: int, slots: list[int]) -> list[tuple[int, int]]:
        """Resumes some slots at a stage. Returns each with its next token, in the order in which
        they ran."""
        if self.schedule.sort and len(slots) > 1:
            slots = self.by_hint(slots)
            dispatch.counters.sorts += 1
        dispatch.counters.resumptions += len(slots)
        return list(zip(slots, self._advance(dispatch, token, slots), strict=True))

    def _advance(self, dispatch: Dispatch, stage: int, slots: Sequence[int]) -> list[int]:
        """Runs one stage on some slots, and returns their next tokens."""
        dispatch.counters.launches += 1
        instances = [self.owners[slot] for slot in slots]
        headers = self.lowered.advance(dispatch, self.pool, stage, instances, slots)
        tokens = []
        for slot, (token, hint) in zip(slots, headers, strict=True):
            if self.owners[slot] in dispatch.stopped:
                token = FINISHED
            elif token != FINISHED and not self.fuel[slot]:
                dispatch.stopped[self.owners[slot]], token = Status.OUT_OF_FUEL, FINISHED
            self.hints[slot] = hint
            if token != FINISHED:
                self.fuel[slot] -= 1
            tokens.append(token)
        return tokens
