"""Records results: each call is one transaction, after which a kill loses none of it."""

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
from ...targets.verdict import Outcome as Answer
from ...targets.workers.worker import DEFAULT_LIMITS, Limits
from ..guidance.advice import KnownCause
from ..guidance.avoidance import remedies
from .backlog import Backlog, Pending
from .cases import Case
from .causes import causes_of
from .examination import (
    Examination,
    Gone,
    NotReduced,
    Outcome,
    Reduce,
    Repeat,
    Suspect,
    Unexplained,
)
from .examples import keep_example, keep_flaky, recurs
from .findings import read_findings
from .folder import FINDINGS, FIXTURES, STAGING, is_whole, publish, recover
from .history import History
from .known import KnownFailure
from .reduction import Reduced, Variant
from .schema import State
from .search import Result, Searched, absorbed, key_of
from .store import FailingCase, Store, limits_in

_TIMELINE_STEP = 0.01
"""The timeline's points are this share of the time apart, so it grows with the log of the time."""
_MOST_AVOIDED = 24
"""A case that had to miss more causes than this would have little left in it."""


class Ledger:
    """Writes what searches and examinations find to the store, the folder and the backlog."""

    def __init__(
        self,
        folder: Path,
        store: Store,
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
        recover(folder, store.fixtures())
        with store.transaction():
            self._replace_deleted_files()
            store.set_known(known)
            store.set_trouble("")
        self._at_start = read_findings(folder, store)
        self._recorded = {name: row["cases"] for name, row in store.targets().items()}
        """For each target, how many cases earlier runs have recorded."""
        self._relisting: set[str] = set()
        self.backlog = Backlog(store, self._at_start, known)

    def cases_to_run(self, wanted: Mapping[str, int | None]) -> dict[str, tuple[int, int | None]]:
        """Given where each target's cases are to end, returns where they start and end in this run.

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
        """How many are new for certain."""
        return sum(finding.is_new for finding in self.backlog.findings.values())

    def confirmed(self, target: str) -> dict[tuple[str, str], int]:
        """For each kind and signature of the target's, the blocks of its example."""
        own = (each for each in self.backlog.findings.values() if each.target == target)
        return {(each.kind, each.signature): each.example_blocks or 0 for each in own}

    def record_search(
        self, history: History, cases: Sequence[Case], searched: Searched, most_findings: int | None
    ) -> None:
        """Stops at the case that brings the findings up to `most_findings`."""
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
                if verdict.outcome is Answer.PASS:
                    checks |= dict(verdict.unchecked) | checks | dict.fromkeys(verdict.checked)
                elif verdict.outcome is Answer.INVALID:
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
        pending, news, staged = self.backlog.findings[job.finding], list[str](), ""
        states = [pending.taken.pop(suspect.case.number) for suspect in job.suspects]
        if isinstance(job, Reduce):
            pending.reductions -= 1
        with self._store.transaction():
            for suspect, before, outcome in zip(job.suspects, states, outcomes, strict=False):
                if isinstance(outcome, NotReduced):
                    pending.taken[suspect.case.number] = before
                    pending.setbacks += 1
                    news.append(f"case {suspect.case.number} was not reduced: {outcome.reason}")
                    continue
                if isinstance(outcome, Reduced):
                    staged = self._stage(pending, suspect, outcome, news)
                after, cause = self._settle(pending, suspect, outcome, news)
                self._store.set_state(pending.id, suspect.case.number, after, cause)
                pending.states.update({before: -1})
                pending.states.update({after: 1})
                if before is State.LOST:
                    self._store.drop_lost_shape(pending.id, suspect.case.number)
                    self.backlog.recount()
            self._mark_time()
        if staged:
            publish(self._folder, staged)
        for line in news:
            self._tell(line)

    def advise(self, history: History) -> None:
        """Tells guidance which causes to steer away from. Their shares are rounded up to powers of
        two, so that the advice seldom changes."""
        causes = causes_of(read_findings(self._folder, self._store), self._store.known())
        causes = tuple(cause for cause in causes if cause.first.target == history.target)
        total = max(1, history.recorded)
        advice = [
            KnownCause(
                2.0 ** math.ceil(math.log2(max(1, c.count) / total)), remedies(c.evidence), c.graph
            )
            for c in sorted(causes[:_MOST_AVOIDED], key=lambda cause: cause.fixture)
        ]
        with self._store.transaction():
            history.advise(tuple(sorted(advice, key=lambda each: -each.share)))

    def close(self) -> None:
        recover(self._folder, self._store.fixtures())  # an interrupt may come between two steps
        with self._store.transaction():
            for name, row in self._store.targets().items():
                if not row["cases"]:
                    self._store.set_target_trouble(name, "no case was run, so nothing was tested")
            self._next_point = 0.0
            self._mark_time()

    def _add_totals(self, target: str, sums: Counter[str], searched: Searched) -> None:
        spent = dict(searched.spent)
        compiler = spent.pop(Part.COMPILER, 0.0)
        times = {"timed_seconds": searched.timed_seconds, "compiler_seconds": compiler}
        self._store.add_to_target(target, {**sums, **times})
        for part, seconds in spent.items():
            self._store.add_spent(target, part, seconds)

    def _mark_relisted(self, target: str, cases: int) -> None:
        self._store.set_relisted(target, cases)
        if cases >= self._recorded[target]:
            self._store.count_only_listed(target)
            self._relisting.remove(target)

    def _judge_search(self, target: str) -> None:
        """A search is no evidence that a compiler is sound if most of its cases were invalid.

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
        self, target: str, case: Case, result: Result, limits: Limits, news: list[str]
    ) -> None:
        """Records one failing case under its finding, where it waits to be examined."""
        key = (target, *key_of(absorbed(result.verdict, self.confirmed(target))))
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
            pending.states[State.NEW] += 1
        if result.example or pending.example_blocks is None:
            example = result.example or case.build()
            blocks = sum(len(module.blocks) for module in modules_of(example))
            if pending.example_blocks is None or blocks < pending.example_blocks:
                file, detail = keep_example(self._folder, key, example), result.verdict.detail
                self._store.set_example(pending.id, file, blocks, printable(detail), limits)
                pending.example_blocks = blocks

    def _settle(
        self, pending: Pending, suspect: Suspect, outcome: Outcome, news: list[str]
    ) -> tuple[State, str | None]:
        """Acts on what an examination found. Gives the case's new state, and its cause."""
        match outcome:
            case Repeat(cause):
                return State.REPEAT, cause
            case Variant(known, evidence):
                pending.add_variant(evidence, str(known.fixture))
                return State.REDUCED, str(known.fixture)
            case Reduced():
                pending.shapes.add(outcome.shape)
                pending.causes.setdefault(outcome.evidence, outcome.shape)
                pending.add_variant(outcome.before_release, outcome.shape)
                return State.REDUCED, outcome.shape
            case Gone(None):
                self._store.add_to_target(pending.target, {"flaky": 1})
                if not pending.causes:
                    news.append(f"case {suspect.case.number} no longer fails")
                return State.GONE, None
            case Gone(verdict) if verdict:
                result = Result(verdict, example=suspect.case.build())
                limits = suspect.limits or self._limits
                self._count(pending.target, suspect.case, result, limits, news)
                return State.GONE, None
        assert isinstance(outcome, Unexplained)
        return State.UNEXPLAINED, None

    def _stage(self, pending: Pending, suspect: Suspect, reduced: Reduced, news: list[str]) -> str:
        """Records a reduced case. Gives the name of its fixture, if it has a new one to publish."""
        name = ""
        if reduced.fixture and reduced.shape not in pending.shapes:
            name = add_fixture(self._folder / STAGING, reduced.fixture).name
            if not pending.is_new:
                news.append(
                    f"new {pending.kind} in {Path(pending.target).name}: {pending.signature} "
                    f"(case {suspect.case.number}, which no known fixture explains)"
                )
            pending.is_new = True
            sizes = f"{reduced.curve[0][1]} blocks to {reduced.curve[-1][1]}"
            late = "" if reduced.finished else ", out of time"
            news.append(f"reduced from {sizes}{late}: {self._folder / FIXTURES / name}")
        self._store.add_shape(
            pending.id,
            suspect.case.number,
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
        seconds = self._seconds()
        self._store.set_seconds(seconds)
        if seconds >= self._next_point:
            self._next_point = seconds + max(0.5, seconds * _TIMELINE_STEP)
            self._store.add_moment(seconds)
