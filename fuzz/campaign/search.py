"""The job that runs a range of cases, and pins each failure on one case or on a batch of them."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...base.environment import Secrets
from ...base.errors import Trouble
from ...base.process import refuse_full_disk
from ...compiler.clock import Part
from ...reducer.noise import absorbing
from ...targets.module_batch import ModuleBatch
from ...targets.target import Target, TargetSpec
from ...targets.triage.batches import smallest_batch
from ...targets.triage.reruns import confirmed
from ...targets.verdict import PASSED, Kind, Verdict
from ...targets.workers.checking import check_batch, with_batch_failure
from ...targets.workers.protocol import Died
from ...targets.workers.worker import Worker
from ..causes.evidence import Program
from ..generator import topology_of
from ..guidance.features import features_of
from .cases import Case, numbered

_LONGEST_DETAIL = 16_000
"""The characters of a tool's output that are kept. They cross processes and go into the store."""
_SUSPECT_STREAK = 4
"""So many failures in a row suggest a tool that has broken since the start."""


@dataclass(frozen=True, slots=True)
class CaseResult:
    """What the search found out about one case."""

    verdict: Verdict
    features: frozenset[int] = frozenset()
    """The structural features of its graph, if they were listed."""
    flaky: bool = False
    """Whether it failed, but not again when it was rerun, alone or with its batch."""
    batch: range = range(0)
    """The numbers of the cases that it was compiled with."""
    example: Program | None = None
    """Its module, or the smallest batch that fails, if it was rerun."""


@dataclass(slots=True)
class SearchResult:
    """What a `SearchJob` found, and what that cost."""

    results: list[CaseResult] = field(default_factory=list)
    """One for each case, or for only the first ones if the job came back early."""
    seconds: float = 0.0
    deaths: int = 0
    timed_seconds: float = 0.0
    """The time of the calls that returned. One that dies takes its clock with it."""
    spent: dict[Part, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SearchJob:
    """Runs a range of cases, a batch at a time.

    It comes back early with a new failure, so that this is seen at once, or when its time is up.
    """

    spec: TargetSpec
    cases: tuple[Case, ...]
    batch_size: int
    confirmed: Mapping[tuple[str, str], int]
    """For each kind and signature, the blocks of the smallest case that has failed on a rerun. Only
    a smaller case is rerun now, since it will be shown as the finding's example."""
    seconds: float
    features_every: int
    """The structural features are listed for one case in this many."""

    def run(self, worker: Worker) -> SearchResult:
        start, searched = time.monotonic(), SearchResult()
        smallest, has_news = dict(self.confirmed), False
        for first in range(0, len(self.cases), self.batch_size):
            batch = self.cases[first : first + self.batch_size]
            numbers = range(batch[0].number, batch[-1].number + 1)
            for case, result in zip(batch, self._check(worker, batch, searched), strict=True):
                result = replace(
                    result, verdict=with_known_signature(result.verdict, smallest), batch=numbers
                )
                key = key_of(result.verdict)
                if result.verdict.failed and case.blocks < smallest.get(key, case.blocks + 1):
                    has_news |= key not in smallest
                    result = _confirm(worker, case, batch, result)
                    if result.verdict.failed and not result.flaky:
                        smallest[key_of(with_known_signature(result.verdict, smallest))] = (
                            case.blocks
                        )
                searched.results.append(result)
            if has_news or time.monotonic() - start > self.seconds:
                break
        if has_news or all(each.verdict.failed for each in searched.results[-_SUSPECT_STREAK:]):
            try:
                worker.probe()
            except Trouble as trouble:
                done = self.cases[: len(searched.results)]
                raise Trouble(f"after {numbered(done)}: {trouble}") from None
        searched.seconds = time.monotonic() - start
        return searched

    def _check(
        self, worker: Worker, batch: Sequence[Case], searched: SearchResult
    ) -> list[CaseResult]:
        """Checks a batch in the worker. If the worker dies, its cases are checked one by one."""
        limit = worker.time_limit([case.blocks for case in batch])
        start = time.monotonic()
        try:
            results, spent = worker.call(_run_batch, batch, self.features_every, seconds=limit)
        except Died as death:
            if len(batch) == 1:
                searched.deaths += 1
                return [CaseResult(_storable(death.verdict))]
            alone = [self._check(worker, [case], searched)[0] for case in batch]
            verdicts = with_batch_failure(
                [result.verdict for result in alone], _storable(death.verdict)
            )
            return [replace(each, verdict=v) for each, v in zip(alone, verdicts, strict=True)]
        except Trouble as trouble:
            if len(batch) > 1:
                for case in batch:  # the one that meets the trouble raises it under its own number
                    self._check(worker, [case], searched)
            raise Trouble(f"{numbered(batch)}: {trouble}") from None
        searched.timed_seconds += time.monotonic() - start
        for part, seconds in spent.items():
            searched.spent[part] = searched.spent.get(part, 0.0) + seconds
        return results


def _confirm(worker: Worker, case: Case, batch: Sequence[Case], result: CaseResult) -> CaseResult:
    """Runs a failing case again: alone, and if it then passes, with its batch."""
    refuse_full_disk()
    first, module = result.verdict, case.build()
    if not first.needs_batch and (verdict := confirmed(worker, module, first)):
        return replace(result, verdict=_storable(verdict), example=module)
    modules = [each.build() for each in batch]
    if found := smallest_batch(worker, modules, first):
        together, verdict = found
        return replace(result, verdict=_storable(verdict), example=together)
    if first.kind is Kind.HANG:
        stopped: Program = ModuleBatch(tuple(modules)) if first.needs_batch else module
        if _is_slow(worker, stopped, first):
            return replace(result, verdict=replace(PASSED, counters=first.counters))
    if first.needs_batch:
        first = replace(first, detail=f"in a batch of {numbered(batch)}:\n{first.detail}")
    return replace(result, verdict=first, flaky=True, example=module)


def _is_slow(worker: Worker, program: Program, hang: Verdict) -> bool:
    """Whether a program that was stopped, and has since passed, always takes long.

    If it now ends well within the limit, then the compiler hangs on it only now and then.
    """
    return worker.check(program, sought=hang, exact=False).kind is Kind.HANG


def with_known_signature(verdict: Verdict, known: Collection[tuple[str, str]]) -> Verdict:
    """Gives a verdict the signature of a known failure from which it differs only by noise."""
    if not verdict.failed or key_of(verdict) in known:
        return verdict
    patterns = sorted(signature for kind, signature in known if kind == verdict.kind)
    pattern = absorbing(patterns, verdict.signature or "")
    return replace(verdict, signature=pattern or verdict.signature)


def key_of(verdict: Verdict) -> tuple[str, str]:
    """Returns the kind and the signature, as text that the store can hold."""
    return str(verdict.kind), (verdict.signature or "").encode(errors="replace").decode()


def _run_batch(
    target: Target, batch: Sequence[Case], features_every: int
) -> tuple[list[CaseResult], dict[Part, float]]:
    """Builds and checks a batch, and says where the time went.

    It is called in the runner, so that modules never cross a process boundary.
    """
    target.spent.clear()
    with target.timing(Part.GENERATE):
        modules = [case.build() for case in batch]
    results = []
    for case, module, verdict in zip(batch, modules, check_batch(target, modules), strict=True):
        lists_features = case.number % features_every == 0
        results.append(
            CaseResult(
                _storable(verdict),
                features_of(topology_of(module)) if lists_features else frozenset(),
            )
        )
    return results, dict(target.spent)


def _storable(verdict: Verdict) -> Verdict:
    """Takes secrets out of a verdict's detail and cuts it short, since CI may publish it in a
    report."""
    if not verdict.detail:
        return verdict
    return replace(verdict, detail=Secrets().out_of_message(verdict.detail)[:_LONGEST_DETAIL])
