"""The graph scheduler: frames never move, and slot numbers flow along the edges between stages.

Every slot is in exactly one place: on the free stack, in one stage's queue, or, within a step, on
its way back to the stack. A step sweeps every queue or, if selective, runs the longest. Once all
instances have started and few are left, the tail finishes them in one launch. A step costs time
in proportion to the frames that it runs.
"""

from collections import Counter
from collections.abc import Iterable

from ..coroutine.layout import FINISHED
from .base import PooledScheduler
from .lowered import Dispatch

BLOCK = 32
"""The automatic tail threshold is a multiple of this, so that the tail fills whole warps."""
PATIENCE = 32
"""For how many selective steps a queue may be passed over. Any bound keeps it from starving, and
the exact value matters little."""


def automatic_tail(capacity: int) -> int:
    """Returns at how many live frames the tail takes over for `tail auto`.

    That is about three eighths of the pool. A larger share would leave the queues less tested, and
    a smaller one the tail.
    """
    return min(capacity, max(BLOCK, capacity * 3 // 8 // BLOCK * BLOCK))


class GraphScheduler(PooledScheduler):
    free: list[int]
    returned: list[int]
    queues: dict[int, list[int]]
    """The slots that wait for each stage. A stage with none has no key."""

    def release(self, slot: int) -> None:
        """Frees a slot after the current step, since admission may still be reading the stack."""
        self.returned.append(slot)

    def tail_is_due(self, live: int, waiting: int) -> bool:
        """Returns whether the tail is to run. It ends the dispatch, so it must wait for the last
        instance to start."""
        return not waiting and 0 < live <= self.tail_threshold

    @property
    def tail_threshold(self) -> int:
        tail = self.schedule.tail
        return automatic_tail(self.capacity) if tail == "auto" else tail

    def _run(self, dispatch: Dispatch) -> None:
        self.free, self.returned, self.queues = list(range(self.capacity)), [], {}
        waited = Counter[int]()
        while self.queues or (dispatch.waiting and self.free):
            live = self._live()
            if self.tail_is_due(live, len(dispatch.waiting)):
                self._finish(dispatch)
                return
            has_room = not self.schedule.selective or 2 * live < self.capacity
            admits = dispatch.waiting and self.free and has_room
            if not self.schedule.selective:
                self._run_queues(dispatch, sorted(self.queues))
            elif not admits:
                self._run_queues(dispatch, [self._select(waited)])
            if admits:
                self._admit(dispatch)
            self.free += self.returned
            self.returned = []

    def _live(self) -> int:
        return sum(map(len, self.queues.values()))

    def _admit(self, dispatch: Dispatch) -> None:
        """Starts waiting instances in the slots on top of the stack, which is popped once the
        launch is over."""
        count = min(len(self.free), len(dispatch.waiting))
        slots = self.free[-count:]
        in_use = self._live() + count
        dispatch.counters.peak_frames = max(dispatch.counters.peak_frames, in_use)
        self._route(zip(slots, self._start(dispatch, slots), strict=True))
        del self.free[-count:]

    def _select(self, waited: Counter[int]) -> int:
        """Picks the longest queue, or the first of equals, unless another has waited too long."""
        ready = sorted(self.queues)
        chosen = max(ready, key=waited.__getitem__)
        if waited[chosen] < PATIENCE:
            chosen = max(ready, key=lambda stage: len(self.queues[stage]))
        for stage in ready:
            waited[stage] = 0 if stage == chosen else waited[stage] + 1
        return chosen

    def _run_queues(self, dispatch: Dispatch, stages: Iterable[int]) -> None:
        """Resumes the slots that wait for these stages. What arrives meanwhile waits for the next
        step."""
        taken = {stage: self.queues.pop(stage) for stage in stages}
        for stage, slots in taken.items():
            self._route(self._resume(dispatch, stage, slots))

    def _route(self, results: Iterable[tuple[int, int]]) -> None:
        """Sends each slot to the queue that its token names, or frees it."""
        for slot, token in results:
            if token == FINISHED:
                self.release(slot)
            else:
                self.queues.setdefault(token, []).append(slot)

    def _finish(self, dispatch: Dispatch) -> None:
        """Runs all the live frames to their ends in the tail."""
        slots = [slot for queue in self.queues.values() for slot in queue]
        dispatch.counters.tail_frames += len(slots)
        dispatch.counters.launches += 1
        self.lowered.finish(dispatch, self.pool, [self.owners[slot] for slot in slots], slots)
