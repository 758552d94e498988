"""Cuts one target's cases into ranges, and puts their results back in order.

Every case from the first unrecorded one up to the last one drawn is in exactly one place: a
running job, the list of those to hand out again, or the results that wait for earlier ones.
"""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping
from statistics import median

from ...targets.target import TargetSpec
from ...targets.workers.protocol import TargetInfo
from .cases import Case
from .history import History
from .search import SearchJob, SearchResult, key_of

_RANGE_SECONDS = 0.4
"""A range is sized to take this long. Longer ones cost less to hand out, and report later."""
_FEATURES_EVERY = 8
"""An unguided campaign lists the features of one case in this many, as only its report
uses them."""
_BATCHES_PER_DEATH = 4
"""Batches are sized so that about one in this many dies, and must be run again case by case."""
_FIRST_BATCH = 8
"""The size of the first batch. It is small, so that a common bug is reported at once."""
_BLOCKS_PER_BATCH = 10_000
"""The most blocks in a batch of cases of a fixed size, which bounds its time and its memory."""
_TIMED_RANGES = 32
"""The usual time of a range is the median of this many, so that a few hangs do not move it."""


class Stream:
    """The cases of one target in one run, from `start` up to `end`."""

    def __init__(
        self,
        spec: TargetSpec,
        info: TargetInfo,
        history: History,
        confirmed: Mapping[tuple[str, str], int],
        start: int,
        end: int | None,
    ) -> None:
        self.spec, self.history = spec, history
        self.seconds = 0.0
        """Workers' time spent or promised in this run, by which targets take turns."""
        self._info, self._end = info, end
        self._confirmed = [(key, blocks, -1) for key, blocks in confirmed.items()]
        """Each failure that a rerun has confirmed: its kind and signature, its blocks, and its
        case's number. A range relies only on earlier cases, since those are recorded before it."""
        self._durations: deque[float] = deque(maxlen=_TIMED_RANGES)
        self._drawn = self._recorded = start
        self._first_new = history.recorded
        self._returned: list[tuple[int, tuple[Case, ...]]] = []
        """The ranges to hand out again, which are the rest of those that came back early. It is a
        heap."""
        self._waiting: dict[int, tuple[SearchJob, SearchResult]] = {}
        """The results that wait for earlier ones, by the number of their first case."""
        self._cases = self._deaths = 0
        self._rate = 0.0

    @property
    def has_work(self) -> bool:
        return bool(self._returned) or self._end is None or self._drawn < self._end

    @property
    def complete(self) -> bool:
        return self._end is not None and self._recorded >= self._end

    @property
    def has_gap(self) -> bool:
        """Whether a failure waits behind cases that are yet to be handed out again. A run that
        ended now would lose it."""
        return bool(self._returned) and any(
            result.verdict.failed
            for first, (_, searched) in self._waiting.items()
            if first > self._returned[0][0]
            for result in searched.results
        )

    @property
    def unrecorded(self) -> int:
        return sum(len(searched.results) for _, searched in self._waiting.values())

    @property
    def usual_seconds(self) -> float | None:
        """How long a range takes, once one has come back."""
        return median(self._durations) if self._durations else None

    def next_job(self) -> SearchJob:
        """Returns the job for the next range: one that came back unfinished, or else new cases."""
        batch = self._batch_size()
        if self._returned:
            cases = heapq.heappop(self._returned)[1]
        else:
            count = batch * max(1, round(self._rate * _RANGE_SECONDS / batch))
            stop = self._drawn + count if self._end is None else min(self._drawn + count, self._end)
            if self._drawn < self._first_new:  # a range has only old cases, or only new ones
                stop = min(stop, self._first_new)
                cases = tuple(map(self.history.recall, range(self._drawn, stop)))
            else:
                cases = tuple(map(self.history.draw, range(self._drawn, stop)))
            self._drawn = stop
        self.seconds += _RANGE_SECONDS
        every = 1 if self.history.guided else _FEATURES_EVERY
        smallest: dict[tuple[str, str], int] = {}
        for key, blocks, number in self._confirmed:
            if number < cases[0].number:
                smallest[key] = min(blocks, smallest.get(key, blocks))
        return SearchJob(self.spec, cases, batch, smallest, 2 * _RANGE_SECONDS, every)

    def accept(
        self, job: SearchJob, searched: SearchResult
    ) -> Iterator[tuple[SearchJob, SearchResult]]:
        """Takes a job's results, and yields the ranges that are now next in order."""
        count = len(searched.results)
        self.seconds += searched.seconds - _RANGE_SECONDS
        self._cases += count
        self._deaths += searched.deaths
        self._rate = (self._rate + count / max(searched.seconds, 1e-3)) / 2
        self._durations.append(searched.seconds)
        for case, result in zip(job.cases, searched.results, strict=False):
            if result.example and not result.flaky:
                self._confirmed.append((key_of(result.verdict), case.blocks, case.number))
        if rest := job.cases[count:]:
            heapq.heappush(self._returned, (rest[0].number, rest))
        self._waiting[job.cases[0].number] = (job, searched)
        while ready := self._waiting.pop(self._recorded, None):
            self._recorded += len(ready[1].results)
            yield ready

    def _batch_size(self) -> int:
        """Returns how many cases to compile together: few at first, for the sake of the first
        findings, and few if they are large.

        A batch that dies is run again case by case, so it is also kept small enough to be rare.
        """
        bounds = [self._info.batch_size, _FIRST_BATCH + self._cases]
        if self.history.blocks:
            bounds.append(_BLOCKS_PER_BATCH // self.history.blocks)
        if self._deaths:
            bounds.append(self._cases // (_BATCHES_PER_DEATH * self._deaths))
        return max(1, min(bounds))
