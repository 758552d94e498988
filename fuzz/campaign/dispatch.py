"""Decides what each free worker does next: search, or examine failing cases.

A case on which the run's verdict hangs comes before all else, so the search slows down rather than
leave one behind. Other examinations take at most half of the workers while the search lasts. New
findings get as much time as the search has had, and the further cases of old ones two fifths of it.

New findings get all the workers after the search, and in the last quarter of a timed run if they
need them; a short grace follows the time limit. A run with time to spare examines all that waits.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import Trouble
from ...base.text import counted
from ..report.wording import duration
from .backlog import Task, Urgency
from .cases import numbered
from .examination import Examination
from .pools.pool import JobPool, PoolJob
from .recorder import Recorder
from .search import SearchJob
from .settings import RunOptions
from .stream import Stream

_HEAD_START_SECONDS = 5.0
"""New findings may use this much more time than the search has had, so that the first is reduced at
once. Further cases start this far behind, so that a short run mostly searches."""
_FURTHER_SHARE = 0.4
"""The time for the further cases of old findings, as a share of the search's. More would tell bugs
with one signature apart sooner, and find new signatures later."""
_LONGEST_REDUCTION = 300.0
"""The seconds after which a reduction keeps what it has, so that one slow case holds no worker."""
_SHORTEST_REDUCTION = 10.0
"""With less time than this left, a reduction would end too large to be worth starting."""
_SECONDS_TO_EXPLAIN = 3.0
"""The last reduction stops this long before the run must end, to leave time for its evidence."""
_LEAST_GRACE_SECONDS, _GRACE_SHARE = 20.0, 0.1
"""After its time limit, a run may reduce new findings for this long, or for this share of its time
if that is longer. A finding of the last seconds would otherwise have no fixture."""
_RESERVE_SHARE = 0.25
"""New findings may take over at most this last share of a timed run, so that the search keeps most
of it."""
_ADVICE_SECONDS, _ADVICE_SHARE = 3.0, 0.02
"""Advice is renewed after this long, or after this share of the run so far if that is longer. It
reads every finding, and changes less and less often."""
_STALL_SECONDS, _STALL_FACTOR = 8.0, 4
"""A search has stalled once it has run this long, and this many times as long as is usual."""
_STALL_NOTE_SECONDS, _STALL_NOTE_SHARE = 20.0, 0.1
"""Notes of stalls are this far apart, or this share of the run so far if that is longer, since a
driver may hang on many cases."""


@dataclass(slots=True)
class _Running:
    """A job that a worker has, and the time at which it was handed out."""

    job: PoolJob
    since: float
    urgency: Urgency | None
    """None for a search."""


class Dispatcher:
    """Hands out the jobs of one run, and passes their results to the recorder."""

    def __init__(
        self,
        pool: JobPool,
        recorder: Recorder,
        streams: Sequence[Stream],
        options: RunOptions,
        tell: Callable[[str], None],
    ) -> None:
        self._pool, self._recorder, self._options, self._tell = pool, recorder, options, tell
        self._streams = {stream.spec.name: stream for stream in streams}
        seconds = math.inf if options.seconds is None else options.seconds
        self._deadline = time.monotonic() + seconds
        self._last_moment = self._deadline + max(_LEAST_GRACE_SECONDS, _GRACE_SHARE * seconds)
        self._reserve = _RESERVE_SHARE * seconds
        self._running: list[_Running] = []
        self._spent = dict.fromkeys(Urgency, 0.0)
        self._finished = Counter[Urgency]()
        self._start = self._next_advice = self._next_stall_note = time.monotonic()
        # What an earlier run left is examined from the start, rather than after the head start.
        has_backlog = bool(recorder.backlog.tasks(in_parallel=False))
        self._credit = _HEAD_START_SECONDS if has_backlog else -_HEAD_START_SECONDS

    @property
    def searching(self) -> bool:
        return (
            time.monotonic() < self._deadline
            and not all(stream.complete for stream in self._streams.values())
            and not self._enough_findings()
        )

    @property
    def unrecorded(self) -> int:
        """How many cases have run, and wait for an earlier range before they can be recorded."""
        return sum(stream.unrecorded for stream in self._streams.values())

    def step(self, timeout: float) -> bool:
        """Hands out jobs, and records those that end within the timeout. Returns whether there is
        more to do."""
        self._advise()
        while len(self._running) < self._pool.slots and (running := self._next()):
            self._pool.submit(running.job)
            self._running.append(running)
        if not self.searching and not self._finishing():
            return False
        if time.monotonic() > self._last_moment and not self._pool.slots:
            raise Trouble("the time is up, and no worker is left to finish the cases under way")
        for job, result in self._pool.finished(timeout):
            running = next(each for each in self._running if each.job is job)
            self._running.remove(running)
            if isinstance(job, Examination) and running.urgency is not None:
                self._spent[running.urgency] += time.monotonic() - running.since
                self._finished[running.urgency] += 1
                self._recorder.record_examination(job, result)
                if running.urgency is Urgency.FIRST:
                    self._next_advice = 0.0
            elif isinstance(job, SearchJob):
                stream = self._streams[job.spec.name]
                for done, searched in stream.accept(job, result):
                    if not self._enough_findings():
                        most = self._options.max_findings
                        self._recorder.record_search(stream.history, done.cases, searched, most)
        self._name_stalls()
        return True

    def _advise(self) -> None:
        """Renews the advice of each guided target, if that is due."""
        if (now := time.monotonic()) >= self._next_advice:
            self._next_advice = now + max(_ADVICE_SECONDS, _ADVICE_SHARE * (now - self._start))
            for stream in self._streams.values():
                if stream.history.guided:
                    self._recorder.advise(stream.history)

    def _name_stalls(self) -> None:
        """Names the range that has been stalled for longest, since the rest wait behind it."""
        if (now := time.monotonic()) < self._next_stall_note:
            return
        stalled = []
        for running in self._running:
            if isinstance(job := running.job, SearchJob):
                usual = self._streams[job.spec.name].usual_seconds or 0.0
                if now - running.since > max(_STALL_SECONDS, _STALL_FACTOR * usual):
                    stalled.append((job, now - running.since))
        if stalled:
            (job, seconds), others = stalled[0], len(stalled) - 1
            also = f", and {counted(others, 'other range')}" if others else ""
            self._tell(
                f"stalled for {duration(seconds)} on {numbered(job.cases)} of "
                f"{Path(job.spec.name).name}{also}; a tool or the device may be stuck there"
            )
            self._next_stall_note = now + max(
                _STALL_NOTE_SECONDS, _STALL_NOTE_SHARE * (now - self._start)
            )

    def _enough_findings(self) -> bool:
        most = self._options.max_findings
        return most is not None and self._recorder.findings >= most

    def _is_draining(self) -> bool:
        """Whether the search is over with time to spare."""
        has_time = time.monotonic() < self._deadline
        return has_time and not self.searching and not self._enough_findings()

    def _finishing(self) -> bool:
        """Whether to wait on after the search.

        The last ranges are always waited for, since a slow one is likely to hold a hang, and each
        has its own time limit. So is whatever the verdict hangs on.
        """
        awaited: set[Urgency | None] = set()
        if not self._enough_findings():
            awaited |= {None, Urgency.VERDICT}
        if time.monotonic() < self._last_moment:
            awaited.add(Urgency.FIRST)
        if self._is_draining():
            awaited.add(Urgency.FURTHER)
        if any(each.urgency in awaited for each in self._running):
            return True
        # Workers that are all busy with what will be abandoned must first come free.
        has_gap = not self._enough_findings() and any(s.has_gap for s in self._streams.values())
        return has_gap or self._due_task() is not None

    def _next(self) -> _Running | None:
        """Chooses the next job: an examination that is due, or else a range of the target that has
        had the least time."""
        now = time.monotonic()
        if task := self._due_task():
            stream, seconds = self._streams[task.finding.target], _LONGEST_REDUCTION
            if task.urgency is not Urgency.VERDICT:
                seconds = min(seconds, self._last_moment - now - _SECONDS_TO_EXPLAIN)
            job = self._recorder.backlog.job_for(task, stream.spec, stream.history, seconds)
            return _Running(job, now, task.urgency)
        streams = [
            stream
            for stream in self._streams.values()
            if (stream.has_work if self.searching else stream.has_gap)
        ]
        if streams and not self._enough_findings():
            return _Running(min(streams, key=lambda stream: stream.seconds).next_job(), now, None)
        return None

    def _due_task(self) -> Task | None:
        """Returns the most urgent examination, if examining has not used up its share of the
        workers."""
        tasks = self._recorder.backlog.tasks(in_parallel=self._is_draining())
        if self._enough_findings():
            tasks = [task for task in tasks if task.urgency is Urgency.FIRST]
        if tasks and tasks[0].urgency is Urgency.VERDICT:
            return tasks[0]
        now, slots = time.monotonic(), self._pool.slots
        if not tasks or not self._options.reduce or now > self._last_moment - _SHORTEST_REDUCTION:
            return None
        task, is_first = tasks[0], tasks[0].urgency is Urgency.FIRST
        if self._is_draining():
            return task if task.urgency is not Urgency.SAMPLE else None
        firsts = sum(each.urgency is Urgency.FIRST for each in tasks)
        usual = self._spent[Urgency.FIRST] / max(1, self._finished[Urgency.FIRST])
        if not self.searching or now + min(firsts * usual / slots, self._reserve) > self._deadline:
            return task if is_first else None
        if sum(each.urgency is not None for each in self._running) >= max(1, slots // 2):
            return None
        searched = sum(stream.seconds for stream in self._streams.values())
        if is_first:
            return task if self._spent[Urgency.FIRST] <= searched + _HEAD_START_SECONDS else None
        spent = self._spent[Urgency.FURTHER] + self._spent[Urgency.SAMPLE]
        return task if spent < _FURTHER_SHARE * (searched + self._credit) else None
