"""Keeps track of the failing cases that wait to be examined, and says which are the most urgent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from ...targets.target import TargetSpec
from ...targets.verdict import Kind, failure
from ..causes.evidence import Evidence
from .examination import CaseToExamine, Compare, Examination, Reduce
from .findings import Finding
from .history import History
from .known import KnownFailure
from .schema import CaseState
from .store import CampaignStore

_COMPARED_AT_ONCE = 32
"""The most cases in one comparing job. More would share its overhead, but keep them from other
workers."""
# A cause with no cure can explain a case only by its needs, which another bug's cases may have too.
# So some of its finding's cases are reduced first, and more where a green run would rest on it.
_FIRST_REDUCTIONS, _FIRST_REDUCTIONS_IF_KNOWN = 4, 12
_MOST_FAILED_REDUCTIONS = 3
"""After this many of a finding's reductions have failed, its other cases are left to another run.
"""


class Urgency(IntEnum):
    """Why a case is to be examined, the most urgent reason first."""

    VERDICT = 0  # it has a known fixture's signature, and the run is green only if that explains it
    FIRST = 1  # its finding has no fixture yet, or has lost one
    FURTHER = 2  # it may be of another cause than those that its finding has
    SAMPLE = 3  # a cause explains it, but a second bug may hide behind that one


@dataclass(slots=True)
class FindingProgress:
    """One finding, and how far the examination of its cases has come."""

    id: int
    target: str
    kind: str
    signature: str
    is_new: bool
    """Whether no known fixture has its signature, or one of its reduced cases is no known bug."""
    example_blocks: int | None = None
    causes: dict[Evidence, str] = field(default_factory=dict)
    """The evidence that can explain its cases, each with the shape or fixture that it is of."""
    shapes: set[str] = field(default_factory=set)
    states: Counter[CaseState] = field(default_factory=Counter)
    taken: dict[int, CaseState] = field(default_factory=dict)
    """The cases that a job is examining, or that could not be reduced in this run."""
    reductions: int = 0
    """How many of its cases are being reduced just now."""
    failed_reductions: int = 0
    """How many of its reductions gave no result in this run."""

    def add_variant(self, evidence: Evidence | None, cause: str) -> None:
        """Remembers another form of a cause, so that further cases of it need no reduction."""
        if evidence and evidence.cures:
            self.causes.setdefault(evidence, cause)

    def free(self, state: CaseState) -> int:
        """Returns how many of its cases are in this state, and not taken by a job."""
        return self.states[state] - sum(1 for taken in self.taken.values() if taken is state)


@dataclass(frozen=True, slots=True)
class Task:
    """One examination that could be handed out: comparing some of a finding's cases, or reducing
    one."""

    urgency: Urgency
    finding: FindingProgress
    state: CaseState
    """The state of the cases to choose from."""
    reduces: bool


class Backlog:
    """The progress of every finding. It mirrors the store, so that choosing the next task needs no
    query."""

    def __init__(
        self, store: CampaignStore, findings: Sequence[Finding], known: Sequence[KnownFailure]
    ) -> None:
        self._store, self._known, self._guided = store, tuple(known), store.settings().guided
        self.findings: dict[int, FindingProgress] = {}
        for finding in findings:
            pending = self.add(finding.id, finding.target, finding.kind, finding.signature)
            pending.is_new, pending.example_blocks = finding.is_new, finding.example_blocks
            for shape in finding.shapes:
                pending.shapes.add(shape.name)
                pending.causes.setdefault(shape.evidence, shape.name)
        self.recount()

    def add(self, finding: int, target: str, kind: str, signature: str) -> FindingProgress:
        """Starts to track a finding. The known fixtures with its signature are its first causes."""
        alike = [each for each in self._known if each.has_signature(target, kind, signature)]
        pending = self.findings[finding] = FindingProgress(
            finding, target, kind, signature, not alike
        )
        pending.causes = {each.evidence: str(each.fixture) for each in alike}
        return pending

    def recount(self) -> None:
        """Reads from the store again how many of each finding's cases are in each state."""
        for pending in self.findings.values():
            pending.states.clear()
            for state, _, count in self._store.count_failures(pending.id):
                pending.states[state] += count

    def tasks(self, in_parallel: bool) -> list[Task]:
        """Returns the most urgent task of each finding that has one, most urgent first.

        Among equals, the least reduced finding comes first, and then the smallest, since the others
        may be seen in smaller cases meanwhile. Unless `in_parallel`, a finding has one reduction at
        a time, since each may explain the cases that the next would take.
        """
        firsts = (next(self._tasks_of(each, in_parallel), None) for each in self.findings.values())

        def rank(task: Task) -> tuple[int, int, int]:
            return (
                task.urgency,
                task.finding.states[CaseState.REDUCED],
                task.finding.example_blocks or 0,
            )

        return sorted(filter(None, firsts), key=rank)

    def job_for(
        self, task: Task, spec: TargetSpec, history: History, seconds: float
    ) -> Examination:
        """Makes a job of the task's smallest cases, and marks them as taken.

        `seconds` is the longest that a reduction may take.
        """
        pending = task.finding
        most = 1 if task.reduces else _COMPARED_AT_ONCE
        rows = self._store.smallest_failures(pending.id, task.state, most + len(pending.taken))
        rows = [row for row in rows if row.number not in pending.taken][:most]
        pending.taken |= {row.number: task.state for row in rows}
        batches = {row.batch: tuple(map(history.recall, row.batch)) for row in set(rows)}
        cases = tuple(
            CaseToExamine(history.recall(row.number), batches[row.batch], row.limits)
            for row in rows
        )
        sought = failure(Kind(pending.kind), pending.signature)
        # A lost fixture's case, and a sample, are reduced whatever explains them.
        causes = (
            {} if task.state in (CaseState.LOST, CaseState.REPEAT) else self._explaining(pending)
        )
        if not task.reduces:
            return Compare(spec, pending.id, sought, cases, causes)
        pending.reductions += 1
        shapes, versus = frozenset(pending.shapes), history.versus
        return Reduce(spec, pending.id, sought, cases, causes, self._known, shapes, seconds, versus)

    def _explaining(self, pending: FindingProgress) -> dict[Evidence, str]:
        """Returns the causes that may explain a case. One with no cure counts only once enough of
        the finding's cases have been reduced."""
        enough = _FIRST_REDUCTIONS if pending.is_new else _FIRST_REDUCTIONS_IF_KNOWN
        if pending.states[CaseState.REDUCED] >= enough or (self._guided and pending.is_new):
            return dict(pending.causes)
        return {evidence: name for evidence, name in pending.causes.items() if evidence.cures}

    def _tasks_of(self, pending: FindingProgress, in_parallel: bool) -> Iterator[Task]:
        """Yields the tasks that a finding has, most urgent first."""
        may_reduce = pending.failed_reductions < _MOST_FAILED_REDUCTIONS
        is_idle = may_reduce and not pending.reductions
        if may_reduce and pending.free(CaseState.LOST):
            yield Task(
                Urgency.FIRST if pending.is_new else Urgency.VERDICT, pending, CaseState.LOST, True
            )
        if not pending.causes:
            for state in (CaseState.UNEXPLAINED, CaseState.NEW):
                if is_idle and pending.free(state):
                    yield Task(Urgency.FIRST, pending, state, True)
            return
        urgency = Urgency.FURTHER if pending.is_new else Urgency.VERDICT
        may_start_another = is_idle or (may_reduce and (in_parallel or urgency is Urgency.VERDICT))
        if may_start_another and pending.free(CaseState.UNEXPLAINED):
            yield Task(urgency, pending, CaseState.UNEXPLAINED, True)
        if pending.free(CaseState.NEW):
            yield Task(urgency, pending, CaseState.NEW, False)
        if is_idle and pending.free(CaseState.REPEAT) and self._wants_a_sample(pending):
            yield Task(Urgency.SAMPLE, pending, CaseState.REPEAT, True)

    def _wants_a_sample(self, pending: FindingProgress) -> bool:
        """Whether to reduce a case that a cause already explains, to look for a second bug.

        That is done each time that a finding's cases double, unless guidance steers away from such
        repeats. Where a green run rests on a cause's needs alone, it is done for all of them, as
        time allows.
        """
        if not pending.is_new and any(not evidence.cures for evidence in pending.causes):
            return True
        doublings = pending.states.total().bit_length()
        is_due = pending.states[CaseState.REDUCED] < doublings
        return is_due and not self._guided
