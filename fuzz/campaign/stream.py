"""Cuts one target's cases into ranges, and puts their results back in order.

Every case from the first unrecorded one up to the last one drawn is in exactly one place: a
running job, the list of those to hand out again, or the results that wait for earlier ones.
"""

import heapq
from collections.abc import Iterator

from ...targets.target import TargetSpec
from ...targets.workers.protocol import TargetInfo
from .cases import Case
from .history import History
from .search import Search, Searched, key_of

_RANGE_SECONDS = 0.4
_SURVEY_EVERY = 8
_CASES_PER_BATCH_DEATH = 4
_FIRST_BATCH = 8
_BLOCKS_PER_BATCH = 10_000


class Stream:
    def __init__(
        self,
        spec: TargetSpec,
        info: TargetInfo,
        history: History,
        confirmed: set[tuple[str, str]],
        end: int | None,
    ) -> None:
        self.spec, self.history = spec, history
        self.seconds = 0.0
        """Workers' time spent or promised in this run, by which targets take turns."""
        self._info, self._confirmed, self._end = info, confirmed, end
        self._drawn = self._recorded = history.recorded
        self._returned: list[tuple[int, tuple[Case, ...]]] = []
        self._waiting: dict[int, tuple[Search, Searched]] = {}
        self._cases = self._deaths = 0
        self._rate = 0.0

    @property
    def has_work(self) -> bool:
        return bool(self._returned) or self._end is None or self._drawn < self._end

    @property
    def complete(self) -> bool:
        return self._end is not None and self._recorded >= self._end

    def next_job(self) -> Search:
        batch = self._batch_size()
        if self._returned:
            cases = heapq.heappop(self._returned)[1]
        else:
            count = batch * max(1, round(self._rate * _RANGE_SECONDS / batch))
            stop = self._drawn + count if self._end is None else min(self._drawn + count, self._end)
            cases = tuple(map(self.history.draw, range(self._drawn, stop)))
            self._drawn = stop
        self.seconds += _RANGE_SECONDS
        survey = 1 if self.history.guided else _SURVEY_EVERY
        return Search(
            self.spec, cases, batch, frozenset(self._confirmed), 2 * _RANGE_SECONDS, survey
        )

    def accept(self, job: Search, searched: Searched) -> Iterator[tuple[Search, Searched]]:
        """Yields the ranges that are now next in order."""
        count = len(searched.results)
        self.seconds += searched.seconds - _RANGE_SECONDS
        self._cases += count
        self._deaths += searched.deaths
        self._rate = (self._rate + count / max(searched.seconds, 1e-3)) / 2
        self._confirmed.update(
            key_of(result.verdict)
            for result in searched.results
            if result.verdict.failed and not result.flaky
        )
        if rest := job.cases[count:]:
            heapq.heappush(self._returned, (rest[0].number, rest))
        self._waiting[job.cases[0].number] = (job, searched)
        while ready := self._waiting.pop(self._recorded, None):
            self._recorded += len(ready[1].results)
            yield ready

    def _batch_size(self) -> int:
        """Small at first, for the sake of the first findings, and small for large cases.

        A batch that dies is run again case by case, so it is also kept small enough to be rare.
        """
        bounds = [self._info.batch_size, _FIRST_BATCH + self._cases]
        if self.history.blocks:
            bounds.append(_BLOCKS_PER_BATCH // self.history.blocks)
        if self._deaths:
            bounds.append(self._cases // (_CASES_PER_BATCH_DEATH * self._deaths))
        return max(1, min(bounds))
