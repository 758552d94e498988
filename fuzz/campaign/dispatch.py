"""Decides what each free worker does next: search, reduce a new finding, or reduce one again.

While the search lasts, reducing takes at most half of the workers. New findings get as much time
as the search has had, and further samples of old ones two fifths of it. New findings get all the
workers after the search, and in the last quarter of a timed run if they need them; a short grace
follows the time limit. What is still waiting then is left for another run.
"""

import math
import time
from collections.abc import Sequence

from .ledger import Ledger, Sample
from .pools.pool import Job, Pool
from .reduction import Reduce
from .search import Search
from .settings import RunOptions
from .stream import Stream

_HEAD_START_SECONDS = 5.0
_FURTHER_SHARE = 0.4
_LONGEST_REDUCTION = 300.0
_SHORTEST_REDUCTION = 10.0
_SECONDS_TO_EXPLAIN = 3.0
_LEAST_GRACE_SECONDS = 20.0
_GRACE_SHARE = 0.1
_RESERVE_SHARE = 0.25
_ADVICE_SECONDS = 3.0
_ADVICE_SHARE = 0.02


class Dispatcher:
    def __init__(
        self,
        pool: Pool,
        ledger: Ledger,
        streams: Sequence[Stream],
        options: RunOptions,
    ) -> None:
        self._pool, self._ledger, self._options = pool, ledger, options
        self._streams = {stream.spec.name: stream for stream in streams}
        seconds = math.inf if options.seconds is None else options.seconds
        self._deadline = time.monotonic() + seconds
        self._last_moment = self._deadline + max(_LEAST_GRACE_SECONDS, _GRACE_SHARE * seconds)
        self._reserve = _RESERVE_SHARE * seconds
        self._running = 0
        self._reducing: dict[int, tuple[Sample, float]] = {}
        self._spent = {True: 0.0, False: 0.0}
        """Seconds of finished reductions, by whether they were a finding's first."""
        self._firsts = 0
        self._start = self._next_advice = time.monotonic()

    @property
    def searching(self) -> bool:
        return (
            time.monotonic() < self._deadline
            and not all(stream.complete for stream in self._streams.values())
            and not self._enough_findings()
        )

    def step(self, timeout: float) -> bool:
        """Hands out jobs, and records those that end within the timeout. False once all is done."""
        self._advise()
        while self._running < self._pool.slots and (job := self._next_job()):
            self._pool.submit(job)
            self._running += 1
        if not self.searching and not self._finishing():
            return False
        for job, result in self._pool.finished(timeout):
            self._running -= 1
            if isinstance(job, Reduce):
                sample, since = self._reducing.pop(job.finding)
                self._spent[sample.first] += time.monotonic() - since
                self._firsts += sample.first
                self._ledger.record_reduction(job, result)
                self._next_advice = 0.0 if sample.first else self._next_advice
            elif isinstance(job, Search):
                stream = self._streams[job.spec.name]
                for done, searched in stream.accept(job, result):
                    if not self._enough_findings():
                        most = self._options.max_findings
                        self._ledger.record_search(stream.history, done.cases, searched, most)
        return True

    def _advise(self) -> None:
        if (now := time.monotonic()) >= self._next_advice:
            self._next_advice = now + max(_ADVICE_SECONDS, _ADVICE_SHARE * (now - self._start))
            for stream in self._streams.values():
                if stream.history.guided:
                    self._ledger.advise(stream.history)

    def _enough_findings(self) -> bool:
        most = self._options.max_findings
        return most is not None and self._ledger.findings >= most

    def _finishing(self) -> bool:
        """Whether to wait on after the search. The last ranges are waited for, since a slow one is
        likely to hold a hang, and so is each finding's first reduction."""
        if time.monotonic() > self._last_moment:
            return False
        if self._running > len(self._reducing) and not self._enough_findings():
            return True
        samples = [*(sample for sample, _ in self._reducing.values()), *self._startable()]
        return any(sample.first for sample in samples)

    def _next_job(self) -> Job | None:
        if sample := self._due_sample():
            now, stream = time.monotonic(), self._streams[sample.target]
            self._reducing[sample.finding] = (sample, now)
            seconds = min(_LONGEST_REDUCTION, self._last_moment - now - _SECONDS_TO_EXPLAIN)
            return self._ledger.job_for(sample, stream.spec, stream.history, seconds)
        streams = [stream for stream in self._streams.values() if stream.has_work]
        if streams and self.searching:
            return min(streams, key=lambda stream: stream.seconds).next_job()
        return None

    def _startable(self) -> list[Sample]:
        if not self._options.reduce or time.monotonic() > self._last_moment - _SHORTEST_REDUCTION:
            return []
        return [sample for sample in self._ledger.samples() if sample.finding not in self._reducing]

    def _due_sample(self) -> Sample | None:
        """The next sample to reduce, if reducing has not used up its share of the workers."""
        samples = self._startable()
        if not samples:
            return None
        sample, now, slots = samples[0], time.monotonic(), self._pool.slots
        firsts = sum(waiting.first for waiting in samples)
        backlog = firsts * self._spent[True] / max(1, self._firsts) / slots
        if not self.searching or now + min(backlog, self._reserve) > self._deadline:
            return sample if sample.first else None
        if len(self._reducing) >= max(1, slots // 2):
            return None
        searched = sum(stream.seconds for stream in self._streams.values())
        if sample.first:
            return sample if self._spent[True] <= searched + _HEAD_START_SECONDS else None
        allowance = _FURTHER_SHARE * (searched - _HEAD_START_SECONDS)
        return sample if self._spent[False] < allowance else None
