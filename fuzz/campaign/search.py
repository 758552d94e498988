"""The job that runs a range of cases, and pins each failure on one of them."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..generator import topology_of
from ..guidance.features import features_of
from ..targets.base import Target, TargetSpec
from ..targets.verdict import Verdict
from ..workers.checking import check_batch
from ..workers.protocol import Died
from ..workers.worker import Worker
from .cases import Case

_RERUNS = 3
_LONGEST_DETAIL = 16_000
_FULL_DISK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    features: frozenset[int] = frozenset()
    flaky: bool = False
    """It failed, but not again when it was rerun alone."""


@dataclass(slots=True)
class Searched:
    results: list[Result] = field(default_factory=list)
    """For the first so many cases."""
    seconds: float = 0.0
    deaths: int = 0
    timed_seconds: float = 0.0
    """Of the calls that returned: one that dies takes its clock with it."""
    compiler_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Search:
    """Comes back early with a new failure, so that it is seen at once, or when time is up."""

    spec: TargetSpec
    cases: tuple[Case, ...]
    batch_size: int
    confirmed: frozenset[tuple[str, str]]
    """Kinds and signatures that need no rerun."""
    seconds: float
    survey_every: int
    """Features are listed for every so-manyth case."""

    def run(self, worker: Worker) -> Searched:
        start, searched = time.monotonic(), Searched()
        for first in range(0, len(self.cases), self.batch_size):
            batch = self.cases[first : first + self.batch_size]
            news = False
            for case, result in zip(batch, self._check(worker, batch, searched), strict=True):
                if result.verdict.failed and key_of(result.verdict) not in self.confirmed:
                    result, news = self._confirm(worker, case, result), True
                searched.results.append(result)
            if news or time.monotonic() - start > self.seconds:
                break
        searched.seconds = time.monotonic() - start
        return searched

    def _check(self, worker: Worker, batch: Sequence[Case], searched: Searched) -> list[Result]:
        limit = worker.time_limit([case.blocks for case in batch])
        start = time.monotonic()
        try:
            results, compiling = worker.call(_run_batch, batch, self.survey_every, seconds=limit)
        except Died as death:
            if len(batch) == 1:
                searched.deaths += 1
                return [Result(death.verdict)]
            results = [self._check(worker, [case], searched)[0] for case in batch]
            if not any(result.verdict.failed for result in results):
                detail = f"only in a batch of {len(batch)} from here on:\n{death.verdict.detail}"
                results[0] = Result(replace(death.verdict, detail=detail), flaky=True)
            return results
        searched.timed_seconds += time.monotonic() - start
        searched.compiler_seconds += compiling
        return results

    def _confirm(self, worker: Worker, case: Case, result: Result) -> Result:
        """A failure is real once it has been seen twice."""
        _refuse_full_disk()
        module, seen = case.build(), [result.verdict]
        for _ in range(0 if result.flaky else _RERUNS):
            again = worker.check(module)
            if any(again.same_failure(earlier) for earlier in seen):
                return replace(result, verdict=_brief(again))
            seen.append(again)
        return replace(result, flaky=True)


def key_of(verdict: Verdict) -> tuple[str, str]:
    return str(verdict.kind), (verdict.signature or "").encode(errors="replace").decode()


def _run_batch(
    target: Target, batch: Sequence[Case], survey_every: int
) -> tuple[list[Result], float]:
    """In the runner, so that modules never cross a process boundary."""
    modules = [case.build() for case in batch]
    before = target.compiler_seconds
    results = []
    for case, module, verdict in zip(batch, modules, check_batch(target, modules), strict=True):
        surveyed = case.number % survey_every == 0
        results.append(
            Result(_brief(verdict), features_of(topology_of(module)) if surveyed else frozenset())
        )
    return results, target.compiler_seconds - before


def _brief(verdict: Verdict) -> Verdict:
    return replace(verdict, detail=verdict.detail[:_LONGEST_DETAIL])


def _refuse_full_disk() -> None:
    """Tools fail in all sorts of ways then, and none of those is a finding."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _FULL_DISK_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)
