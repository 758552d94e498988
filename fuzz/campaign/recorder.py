"""Records a run's results. Each call is one transaction, after which a kill loses none of it."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...base.text import printable
from ...compiler.clock import Part
from ...corpus.store import add_fixture
from ...targets.module_batch import modules_of
from ...targets.verdict import SUSPENDS
from ...targets.verdict import Outcome as VerdictOutcome
from ...targets.workers.worker import DEFAULT_LIMITS, Limits
from ..guidance.advice import KnownCause
from ..guidance.avoidance import remedies
from .backlog import Backlog, FindingProgress
from .cases import Case
from .causes import causes_of
from .examination import (
    CaseToExamine,
    Examination,
    Gone,
    NotReduced,
    Outcome,
    Reduce,
    Repeat,
    Unexplained,
)
from .examples import keep_example, keep_flaky, recurs
from .findings import read_findings
from .folder import FINDINGS, FIXTURES, STAGING, is_whole, publish, recover
from .history import History
from .known import KnownFailure
from .reduction import Reduced, Variant
from .schema import CaseState
from .search import CaseResult, SearchResult, key_of, with_known_signature
from .store import CampaignStore, FailingCase, limits_in

_TIMELINE_STEP = 0.01
"""The timeline's points are this share of the time apart, so it grows with the log of the time."""
_MOST_AVOIDED = 24
"""A case that had to miss more causes than this would have little left in it."""


def _rounded_share(count: int, total: int) -> float:
    """Returns a share rounded up to a power of two, so that the advice seldom changes."""
    return 2.0 ** math.ceil(math.log2(max(1, count) / total))


class Recorder:
    """Writes what searches and examinations find to the store, the folder and the backlog."""

    def __init__(
        self,
        folder: Path,
        store: CampaignStore,
        known: Sequence[KnownFailure],
        limits: Limits,
        tell: Callable[[str], None],
        started: float,
    ) -> None:
        self._folder, self._store, self._limits, self._tell = folder, store, limits, tell
        self._zero: float = started - store.campaign()["seconds"]
        self._next_point = 0.0
        self._this_run = defaultdict[str, Counter[str]](Counter)
        """For each target, the counts of this run alone."""
        self._checks = defaultdict[str, dict[str, str | None]](dict)
        """For each target and check: None if some passing case had the check, or else why it was
        left out."""
        recover(folder, store.fixtures())
        with store.transaction():
            self._replace_deleted_files()
            store.set_known(known)
            store.set_trouble("")
        self._at_start = read_findings(folder, store)
        self._recorded = {name: row["cases"] for name, row in store.targets().items()}
        """For each target, how many cases earlier runs have recorded."""
        self._relisting: set[str] = set()
        """The targets whose old cases are run again, because an earlier release only counted the
        failing ones."""
        self.backlog = Backlog(store, self._at_start, known)

    def cases_to_run(self, wanted: Mapping[str, int | None]) -> dict[str, tuple[int, int | None]]:
        """Returns where each target's cases start and end in this run, given where they are to end.

        Recorded cases are run again only where the run would otherwise be green on no evidence.
        """
        recorded, findings = self._recorded, self._at_start
        has_them_all = all(end is not None and end <= recorded[t] for t, end in wanted.items())
        is_green = not any(finding.is_new or finding.unexamined for finding in findings)
        if has_them_all and is_green and any(wanted.values()):
            self._tell("the campaign has had all these cases, so they are run again")
            return {target: (0, end) for target, end in wanted.items()}
        ranges = {target: (recorded[target], end) for target, end in wanted.items()}
        self._relisting = {f.target for f in findings if f.unlisted and not f.is_new}
        for target in self._relisting:
            self._tell("an earlier release did not list the failing cases, so they are run again")
            end = wanted[target]
            start = self._store.targets()[target]["relisted"]
            ranges[target] = (start, None if end is None else max(end, recorded[target]))
        return ranges

    @property
    def findings(self) -> int:
        """How many findings are certainly new."""
        return sum(finding.is_new for finding in self.backlog.findings.values())

    def confirmed(self, target: str) -> dict[tuple[str, str], int]:
        """Returns the blocks of the example of each kind and signature that the target
        has shown."""
        own = (each for each in self.backlog.findings.values() if each.target == target)
        return {(each.kind, each.signature): each.example_blocks or 0 for each in own}

    def record_search(
        self,
        history: History,
        cases: Sequence[Case],
        searched: SearchResult,
        most_findings: int | None,
    ) -> None:
        """Records the results of one range, up to the case that brings the findings to
        `most_findings`."""
        store, target, news = self._store, history.target, list[str]()
        sums, checks = Counter[str](), self._checks[history.target]
        is_rerun = cases[0].number < self._recorded[target]
        with store.transaction():
            for case, result in zip(cases, searched.results, strict=False):
                verdict = result.verdict
                if not is_rerun:
                    history.record(case, result.features)
                is_flaky = result.flaky and not recurs(self._folder, target, verdict)
                sums.update(dict(verdict.counters, cases=1, flaky=is_flaky))
                if verdict.outcome is VerdictOutcome.PASS:
                    for check, reason in verdict.unchecked:
                        checks.setdefault(check, reason)
                    checks |= dict.fromkeys(verdict.checked)
                elif verdict.outcome is VerdictOutcome.INVALID:
                    sums["invalid"] += 1
                    store.set_last_invalid(target, printable(verdict.detail))
                elif is_flaky:
                    keep_flaky(self._folder, target, case, verdict)
                else:
                    self._count(target, case, result, self._limits, news)
                    if most_findings and self.findings >= most_findings:
                        break
            if not is_rerun:
                self._add_totals(target, sums, searched)
            elif target in self._relisting:
                self._mark_relisted(target, cases[0].number + sums["cases"])
            if checks:
                store.set_checks(target, checks)
            self._this_run[target].update(sums)
            self._judge_search(target)
            self._mark_time()
        for line in news:  # only now, or Ctrl-C at the sight of a finding would roll it back
            self._tell(line)

    def record_examination(self, job: Examination, outcomes: Sequence[Outcome]) -> None:
        """Records what was found out about each examined case, and publishes a new fixture."""
        pending, news, staged = self.backlog.findings[job.finding], list[str](), ""
        states = [pending.taken.pop(failing.case.number) for failing in job.cases]
        if isinstance(job, Reduce):
            pending.reductions -= 1
        with self._store.transaction():
            for failing, before, outcome in zip(job.cases, states, outcomes, strict=False):
                if isinstance(outcome, NotReduced):
                    pending.taken[failing.case.number] = before
                    pending.failed_reductions += 1
                    news.append(f"case {failing.case.number} was not reduced: {outcome.reason}")
                    continue
                if isinstance(outcome, Reduced):
                    staged = self._stage(pending, failing, outcome, news)
                after, cause = self._settle(pending, failing, outcome, news)
                self._store.set_state(pending.id, failing.case.number, after, cause)
                pending.states[before] -= 1
                pending.states[after] += 1
                if before is CaseState.LOST:
                    self._store.drop_lost_shape(pending.id, failing.case.number)
                    self.backlog.recount()
            self._mark_time()
        if staged:
            publish(self._folder, staged)
        for line in news:
            self._tell(line)

    def advise(self, history: History) -> None:
        """Tells guidance which causes to steer away from, and how common each is."""
        causes = causes_of(read_findings(self._folder, self._store), self._store.known())
        causes = tuple(cause for cause in causes if cause.first.target == history.target)
        total = max(1, history.recorded)
        advice = [
            KnownCause(_rounded_share(cause.count, total), remedies(cause.evidence), cause.graph)
            for cause in sorted(causes[:_MOST_AVOIDED], key=lambda cause: cause.fixture)
        ]
        with self._store.transaction():
            history.advise(tuple(sorted(advice, key=lambda each: -each.share)))

    def close(self) -> None:
        """Ends the run: publishes what is staged, and marks the targets that ran no case as
        trouble."""
        recover(self._folder, self._store.fixtures())  # an interrupt may come between two steps
        with self._store.transaction():
            for name, row in self._store.targets().items():
                if not row["cases"]:
                    self._store.set_target_trouble(name, "no case was run, so nothing was tested")
            self._next_point = 0.0
            self._mark_time()

    def _add_totals(self, target: str, sums: Counter[str], searched: SearchResult) -> None:
        spent = dict(searched.spent)
        compiler = spent.pop(Part.COMPILER, 0.0)
        times = {"timed_seconds": searched.timed_seconds, "compiler_seconds": compiler}
        self._store.add_to_target(target, {**sums, **times})
        for part, seconds in spent.items():
            self._store.add_spent(target, part, seconds)

    def _mark_relisted(self, target: str, cases: int) -> None:
        """Records how many of an earlier release's cases have been run again."""
        self._store.set_relisted(target, cases)
        if cases >= self._recorded[target]:
            self._store.count_only_listed(target)
            self._relisting.remove(target)

    def _judge_search(self, target: str) -> None:
        """Marks a target as trouble if most of its cases were invalid, since such a search is no
        evidence that the compiler is sound.

        Only this run counts, since a compiler may have been mended, or broken, since the last.
        """
        cases, invalid = (self._this_run[target][key] for key in ("cases", "invalid"))
        trouble = ""
        if 2 * invalid > cases:
            reason = self._store.targets()[target]["last_invalid"].partition("\n")[0]
            trouble = f"{invalid:,} of {cases:,} cases were invalid; the last: {reason}"
        elif self._this_run[target].get(SUSPENDS) == 0:
            trouble = "no case suspended, so the lowering was not tested; use --profile coroutines"
        self._store.set_target_trouble(target, trouble)

    def _count(
        self, target: str, case: Case, result: CaseResult, limits: Limits, news: list[str]
    ) -> None:
        """Records one failing case under its finding, where it waits to be examined."""
        key = (target, *key_of(with_known_signature(result.verdict, self.confirmed(target))))
        findings = self.backlog.findings.values()
        pending = next((f for f in findings if (f.target, f.kind, f.signature) == key), None)
        if pending is None:
            pending = self.backlog.add(
                self._store.add_finding(key, case.number, self._seconds()), *key
            )
            what = f"{pending.kind} in {Path(target).name}: {pending.signature}"
            opening = "new" if pending.is_new else "to compare with the known fixtures:"
            news.append(f"{opening} {what} (case {case.number})")
        is_counted = target in self._relisting and any(f.id == pending.id for f in self._at_start)
        failing = FailingCase(case.number, case.blocks, result.batch, limits)
        if self._store.add_failure(pending.id, failing, is_counted):
            pending.states[CaseState.NEW] += 1
        if result.example or pending.example_blocks is None:
            example = result.example or case.build()
            blocks = sum(len(module.blocks) for module in modules_of(example))
            if pending.example_blocks is None or blocks < pending.example_blocks:
                file, detail = keep_example(self._folder, key, example), result.verdict.detail
                self._store.set_example(pending.id, file, blocks, printable(detail), limits)
                pending.example_blocks = blocks

    def _settle(
        self, pending: FindingProgress, failing: CaseToExamine, outcome: Outcome, news: list[str]
    ) -> tuple[CaseState, str | None]:
        """Acts on what an examination found, and returns the case's new state and its cause."""
        match outcome:
            case Repeat(cause):
                return CaseState.REPEAT, cause
            case Variant(known, evidence):
                pending.add_variant(evidence, str(known.fixture))
                return CaseState.REDUCED, str(known.fixture)
            case Reduced():
                pending.shapes.add(outcome.shape)
                pending.causes.setdefault(outcome.evidence, outcome.shape)
                pending.add_variant(outcome.unexplained_form, outcome.shape)
                return CaseState.REDUCED, outcome.shape
            case Gone(None):
                self._store.add_to_target(pending.target, {"flaky": 1})
                if not pending.causes:
                    news.append(f"case {failing.case.number} no longer fails")
                return CaseState.GONE, None
            case Gone(verdict) if verdict:
                result = CaseResult(verdict, example=failing.case.build())
                limits = failing.limits or self._limits
                self._count(pending.target, failing.case, result, limits, news)
                return CaseState.GONE, None
        assert isinstance(outcome, Unexplained)
        return CaseState.UNEXPLAINED, None

    def _stage(
        self, pending: FindingProgress, failing: CaseToExamine, reduced: Reduced, news: list[str]
    ) -> str:
        """Records a reduced case, and returns the name of its fixture if it has a new one to
        publish."""
        name = ""
        if reduced.fixture and reduced.shape not in pending.shapes:
            name = add_fixture(self._folder / STAGING, reduced.fixture).name
            if not pending.is_new:
                news.append(
                    f"new {pending.kind} in {Path(pending.target).name}: {pending.signature} "
                    f"(case {failing.case.number}, which no known fixture explains)"
                )
            pending.is_new = True
            sizes = f"{reduced.curve[0][1]} blocks to {reduced.curve[-1][1]}"
            late = "" if reduced.finished else ", out of time"
            news.append(f"reduced from {sizes}{late}: {self._folder / FIXTURES / name}")
        self._store.add_shape(
            pending.id,
            failing.case.number,
            reduced.shape,
            name,
            reduced.curve,
            reduced.seconds,
            reduced.evidence,
        )
        return name

    def _replace_deleted_files(self) -> None:
        """Writes a deleted example again at once. A deleted fixture's case waits to be reduced."""
        store = self._store
        for row in store.findings():
            if not (self._folder / FINDINGS / row["example"]).is_file():
                module = History(store, row["target"]).recall(row["first_case"]).build()
                file = keep_example(
                    self._folder, (row["target"], row["kind"], row["signature"]), module
                )
                limits = limits_in(row) or DEFAULT_LIMITS
                store.set_example(row["id"], file, len(module.blocks), row["detail"], limits)
            for shape in store.shapes(row["id"]):
                if not is_whole(self._folder / FIXTURES / shape["fixture"]):
                    number = row["first_case"] if shape["number"] is None else shape["number"]
                    store.lose_fixture(row["id"], shape["shape"], number)

    def _seconds(self) -> float:
        return time.monotonic() - self._zero

    def _mark_time(self) -> None:
        """Stores the campaign's running time, and adds a point to the timeline if one is due."""
        seconds = self._seconds()
        self._store.set_seconds(seconds)
        if seconds >= self._next_point:
            self._next_point = seconds + max(0.5, seconds * _TIMELINE_STEP)
            self._store.add_moment(seconds)
