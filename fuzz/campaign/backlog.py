"""Keeps track of the failing cases that wait to be examined, and says which are the most urgent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from ...targets.target import TargetSpec
from ...targets.verdict import Kind, failure
from ..causes.evidence import Evidence
from .examination import Compare, Examination, Reduce, Suspect
from .findings import Finding
from .history import History
from .known import KnownFailure
from .schema import State
from .store import Store

_COMPARED_AT_ONCE = 32
# A cause with no cure can explain a case only by its needs, which another bug's cases may have too.
# So some of its finding's cases are reduced first, and more where a green run would rest on it.
_FIRST_REDUCTIONS, _FIRST_REDUCTIONS_IF_KNOWN = 4, 12
_MOST_SETBACKS = 3
"""After so many of a finding's reductions have come to nothing, the rest is left to another run."""


class Urgency(IntEnum):
    """Why a case is to be examined, the most urgent reason first."""

    VERDICT = 0  # it has a known fixture's signature, and the run is green only if that explains it
    FIRST = 1  # its finding has no fixture yet, or has lost one
    FURTHER = 2  # it may be of another cause than those that its finding has
    SAMPLE = 3  # a cause explains it, but a second bug may hide behind that one


@dataclass(slots=True)
class Pending:
    """One finding, and how far the examination of its cases has come."""

    id: int
    target: str
    kind: str
    signature: str
    is_new: bool
    """No known fixture has its signature, or one of its reduced cases is no known bug."""
    example_blocks: int | None = None
    causes: dict[Evidence, str] = field(default_factory=dict)
    """The evidence that can explain its cases, each with the shape or fixture that it is of."""
    shapes: set[str] = field(default_factory=set)
    states: Counter[State] = field(default_factory=Counter)
    taken: dict[int, State] = field(default_factory=dict)
    """The cases that a job is examining, or that could not be reduced in this run."""
    reductions: int = 0
    """Of those that are running."""
    setbacks: int = 0

    def add_variant(self, evidence: Evidence | None, cause: str) -> None:
        """Remembers another form of a cause, so that further cases of it need no reduction."""
        if evidence and evidence.cures:
            self.causes.setdefault(evidence, cause)

    def free(self, state: State) -> int:
        return self.states[state] - sum(1 for taken in self.taken.values() if taken is state)


@dataclass(frozen=True, slots=True)
class Task:
    urgency: Urgency
    finding: Pending
    state: State
    """The cases to choose from."""
    reduces: bool


class Backlog:
    """It mirrors the store, so that choosing the next task needs no query."""

    def __init__(
        self, store: Store, findings: Sequence[Finding], known: Sequence[KnownFailure]
    ) -> None:
        self._store, self._known, self._guided = store, tuple(known), store.settings().guided
        self.findings: dict[int, Pending] = {}
        for finding in findings:
            pending = self.add(finding.id, finding.target, finding.kind, finding.signature)
            pending.is_new, pending.example_blocks = finding.is_new, finding.example_blocks
            for shape in finding.shapes:
                pending.shapes.add(shape.name)
                pending.causes.setdefault(shape.evidence, shape.name)
        self.recount()

    def add(self, finding: int, target: str, kind: str, signature: str) -> Pending:
        alike = [each for each in self._known if each.has_signature(target, kind, signature)]
        pending = self.findings[finding] = Pending(finding, target, kind, signature, not alike)
        pending.causes = {each.evidence: str(each.fixture) for each in alike}
        return pending

    def recount(self) -> None:
        for pending in self.findings.values():
            pending.states.clear()
            for state, _, count in self._store.count_failures(pending.id):
                pending.states[state] += count

    def tasks(self, in_parallel: bool) -> list[Task]:
        """The most urgent task of each finding that has one, most urgent first.

        Among equals, the least reduced finding comes first, and then the smallest, since the others
        may be seen in smaller cases meanwhile. Unless `in_parallel`, a finding has one reduction at
        a time, since each may explain the cases that the next would take.
        """
        firsts = (next(self._tasks_of(each, in_parallel), None) for each in self.findings.values())

        def rank(task: Task) -> tuple[int, int, int]:
            return (
                task.urgency,
                task.finding.states[State.REDUCED],
                task.finding.example_blocks or 0,
            )

        return sorted(filter(None, firsts), key=rank)

    def job_for(
        self, task: Task, spec: TargetSpec, history: History, seconds: float
    ) -> Examination:
        """Takes the smallest of the task's cases. `seconds` is the longest a reduction may take."""
        pending, most = task.finding, 1 if task.reduces else _COMPARED_AT_ONCE
        rows = self._store.smallest_failures(pending.id, task.state, most + len(pending.taken))
        rows = [row for row in rows if row.number not in pending.taken][:most]
        pending.taken |= {row.number: task.state for row in rows}
        batches = {row.batch: tuple(map(history.recall, row.batch)) for row in set(rows)}
        suspects = tuple(
            Suspect(history.recall(row.number), batches[row.batch], row.limits) for row in rows
        )
        sought = failure(Kind(pending.kind), pending.signature)
        # A lost fixture's case, and a sample, are reduced whatever explains them.
        causes = {} if task.state in (State.LOST, State.REPEAT) else self._explaining(pending)
        if not task.reduces:
            return Compare(spec, pending.id, sought, suspects, causes)
        pending.reductions += 1
        shapes, versus = frozenset(pending.shapes), history.versus
        return Reduce(
            spec, pending.id, sought, suspects, causes, self._known, shapes, seconds, versus
        )

    def _explaining(self, pending: Pending) -> dict[Evidence, str]:
        enough = _FIRST_REDUCTIONS if pending.is_new else _FIRST_REDUCTIONS_IF_KNOWN
        if pending.states[State.REDUCED] >= enough or (self._guided and pending.is_new):
            return dict(pending.causes)
        return {evidence: name for evidence, name in pending.causes.items() if evidence.cures}

    def _tasks_of(self, pending: Pending, in_parallel: bool) -> Iterator[Task]:
        may_reduce = pending.setbacks < _MOST_SETBACKS
        is_idle = may_reduce and not pending.reductions
        if may_reduce and pending.free(State.LOST):
            yield Task(
                Urgency.FIRST if pending.is_new else Urgency.VERDICT, pending, State.LOST, True
            )
        if not pending.causes:
            for state in (State.UNEXPLAINED, State.NEW):
                if is_idle and pending.free(state):
                    yield Task(Urgency.FIRST, pending, state, True)
            return
        urgency = Urgency.FURTHER if pending.is_new else Urgency.VERDICT
        is_welcome = is_idle or (may_reduce and (in_parallel or urgency is Urgency.VERDICT))
        if is_welcome and pending.free(State.UNEXPLAINED):
            yield Task(urgency, pending, State.UNEXPLAINED, True)
        if pending.free(State.NEW):
            yield Task(urgency, pending, State.NEW, False)
        if is_idle and pending.free(State.REPEAT) and self._wants_a_sample(pending):
            yield Task(Urgency.SAMPLE, pending, State.REPEAT, True)

    def _wants_a_sample(self, pending: Pending) -> bool:
        """A repeat is reduced each time that a finding's cases double, unless guidance steers away
        from repeats. Where a green run rests on a cause's needs alone, all are, as time allows."""
        if not pending.is_new and any(not evidence.cures for evidence in pending.causes):
            return True
        is_due = pending.states[State.REDUCED] < pending.states.total().bit_length()
        return is_due and not self._guided
