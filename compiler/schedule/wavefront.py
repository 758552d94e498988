"""The wavefront scheduler: the tokens in the pool are its only state, and there are no queues.

Each round groups the slots by token. If more than half are free and instances are waiting, it
starts new ones, after compacting the live frames to the front if asked to. Otherwise it launches
every stage that has frames. A round costs time in proportion to the pool.
"""

from collections import defaultdict

from ..coroutine.layout import FINISHED
from .base import PooledScheduler
from .lowered import Dispatch, Move


class WavefrontScheduler(PooledScheduler):
    def _run(self, dispatch: Dispatch) -> None:
        tokens = [FINISHED] * self.capacity
        counters = dispatch.counters
        while dispatch.waiting or any(tokens):
            groups = self._group(tokens)
            if dispatch.waiting and 2 * len(groups[FINISHED]) > self.capacity:
                live = self.capacity - len(groups[FINISHED])
                if self.schedule.compact:
                    counters.frames_moved += self._compact(tokens, live)
                    groups = self._group(tokens)
                slots = groups[FINISHED][: len(dispatch.waiting)]
                counters.peak_frames = max(counters.peak_frames, live + len(slots))
                for slot, token in zip(slots, self._start(dispatch, slots), strict=True):
                    tokens[slot] = token
                continue
            for stage in sorted(groups.keys() - {FINISHED}):
                for slot, token in self._resume(dispatch, stage, groups[stage]):
                    tokens[slot] = token

    def _group(self, tokens: list[int]) -> dict[int, list[int]]:
        groups: dict[int, list[int]] = defaultdict(list)
        for slot, token in enumerate(tokens):
            groups[token].append(slot)
        return groups

    def _compact(self, tokens: list[int], live: int) -> int:
        """Moves the live frames to the first slots, and returns how many it moved."""
        holes = [slot for slot in range(live) if tokens[slot] == FINISHED]
        strays = [slot for slot in range(live, self.capacity) if tokens[slot] != FINISHED]
        if not strays:
            return 0
        pairs = list(zip(strays, holes, strict=True))
        moves = [Move(source, target, tokens[source]) for source, target in pairs]
        self.lowered.move(self.pool, moves)
        for source, target in pairs:
            for column in (tokens, self.owners, self.hints, self.fuel):
                column[target] = column[source]
            tokens[source] = FINISHED
        return len(pairs)
