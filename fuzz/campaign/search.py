"""The job that runs a range of cases, and pins each failure on one of them."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from ...base.process import refuse_full_disk
from ...compiler.clock import Part
from ...reducer.noise import absorbing
from ...targets.target import Target, TargetSpec
from ...targets.triage.reruns import confirmed
from ...targets.verdict import Verdict
from ...targets.workers.checking import check_batch
from ...targets.workers.protocol import Died
from ...targets.workers.worker import Worker
from ..generator import topology_of
from ..guidance.features import features_of
from .cases import Case

_LONGEST_DETAIL = 16_000
_SUSPECT_STREAK = 4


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
    spent: dict[Part, float] = field(default_factory=dict)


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
        known, news = set(self.confirmed), False
        for first in range(0, len(self.cases), self.batch_size):
            batch = self.cases[first : first + self.batch_size]
            for case, result in zip(batch, self._check(worker, batch, searched), strict=True):
                result = replace(result, verdict=absorbed(result.verdict, known))
                if result.verdict.failed and key_of(result.verdict) not in known:
                    result, news = self._confirm(worker, case, result), True
                    known.update([key_of(result.verdict)] * (not result.flaky))
                searched.results.append(result)
            if news or time.monotonic() - start > self.seconds:
                break
        streak = [result.verdict.failed for result in searched.results[-_SUSPECT_STREAK:]]
        if news or all(streak):  # a tool that has broken since the start fails on anything
            worker.probe()
        searched.seconds = time.monotonic() - start
        return searched

    def _check(self, worker: Worker, batch: Sequence[Case], searched: Searched) -> list[Result]:
        limit = worker.time_limit([case.blocks for case in batch])
        start = time.monotonic()
        try:
            results, spent = worker.call(_run_batch, batch, self.survey_every, seconds=limit)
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
        for part, seconds in spent.items():
            searched.spent[part] = searched.spent.get(part, 0.0) + seconds
        return results

    def _confirm(self, worker: Worker, case: Case, result: Result) -> Result:
        refuse_full_disk()
        verdict = None if result.flaky else confirmed(worker, case.build(), result.verdict)
        return replace(result, verdict=_brief(verdict or result.verdict), flaky=verdict is None)


def absorbed(verdict: Verdict, known: Collection[tuple[str, str]]) -> Verdict:
    """Under the signature of a known failure from which it differs only by noise."""
    if not verdict.failed or key_of(verdict) in known:
        return verdict
    patterns = sorted(signature for kind, signature in known if kind == verdict.kind)
    pattern = absorbing(patterns, verdict.signature or "")
    return replace(verdict, signature=pattern or verdict.signature)


def key_of(verdict: Verdict) -> tuple[str, str]:
    return str(verdict.kind), (verdict.signature or "").encode(errors="replace").decode()


def _run_batch(
    target: Target, batch: Sequence[Case], survey_every: int
) -> tuple[list[Result], dict[Part, float]]:
    """In the runner, so that modules never cross a process boundary."""
    target.spent.clear()
    with target.timing(Part.GENERATE):
        modules = [case.build() for case in batch]
    results = []
    for case, module, verdict in zip(batch, modules, check_batch(target, modules), strict=True):
        surveyed = case.number % survey_every == 0
        results.append(
            Result(_brief(verdict), features_of(topology_of(module)) if surveyed else frozenset())
        )
    return results, dict(target.spent)


def _brief(verdict: Verdict) -> Verdict:
    return replace(verdict, detail=verdict.detail[:_LONGEST_DETAIL])
