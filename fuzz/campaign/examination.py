"""The two jobs that examine failing cases: comparing them with the causes, and reducing one.

Comparing takes a few runs of the compiler, and reducing takes about a hundred. So a case is reduced
only if no cause explains it.
"""

import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...base.errors import Trouble, UserError
from ...reducer.errors import Unreliable
from ...targets.target import TargetSpec
from ...targets.triage.batches import smallest_batch
from ...targets.triage.reruns import RERUNS, confirmed, is_sought
from ...targets.verdict import Kind, Verdict
from ...targets.workers.worker import Limits, Worker
from ..causes.evidence import Evidence, Program, repeated
from .cases import Case
from .known import KnownFailure
from .reduction import CaseReduction, Reduced, Variant

_COMPARING_SECONDS = 1.0
"""After this a comparison comes back, so that its worker can take a turn at something else."""


@dataclass(frozen=True, slots=True)
class CaseToExamine:
    """A failing case, with all that it takes to make it fail again."""

    case: Case
    batch: tuple[Case, ...]
    limits: Limits | None


@dataclass(frozen=True, slots=True)
class Repeat:
    """A cause explains the case."""

    cause: str


@dataclass(frozen=True, slots=True)
class Unexplained:
    """No cause explains the case."""


@dataclass(frozen=True, slots=True)
class Gone:
    """The case no longer fails in its finding's way."""

    instead: Verdict | None
    """Its failure now, if it has another."""


@dataclass(frozen=True, slots=True)
class NotReduced:
    """The reduction gave no result, so the case waits for another run."""

    reason: str


Outcome: TypeAlias = Repeat | Unexplained | Gone | NotReduced | Variant | Reduced


@dataclass(frozen=True, slots=True)
class Examination:
    """A job on some failing cases of one finding. `Compare` and `Reduce` say what is done
    to each."""

    spec: TargetSpec
    finding: int
    failure: Verdict
    cases: tuple[CaseToExamine, ...]
    causes: Mapping[Evidence, str]
    """The evidence that can explain a case, each with the shape or known fixture that it is of."""

    def run(self, worker: Worker) -> list[Outcome]:
        """Returns an outcome for each case, or for only the first ones if time runs out."""
        start, outcomes = time.monotonic(), list[Outcome]()
        for failing in self.cases:
            try:
                with worker.under(failing.limits or worker.limits):
                    outcomes.append(self._outcome(worker, failing))
            except Trouble as trouble:
                raise Trouble(f"case {failing.case.number}: {trouble}") from None
            if time.monotonic() - start > _COMPARING_SECONDS:
                break
        if not all(isinstance(outcome, Repeat) for outcome in outcomes):
            worker.probe()  # if the tool broke meanwhile, these cases are for another run
        return outcomes

    def _outcome(self, worker: Worker, failing: CaseToExamine) -> Outcome:
        raise NotImplementedError

    def _reproduced(
        self, worker: Worker, failing: CaseToExamine, check: Callable[[Program], Verdict]
    ) -> tuple[Program, Verdict] | Gone:
        """Makes a case fail again in its finding's way. Returns its module, or else the smallest
        batch that fails, with the verdict."""
        module, other = failing.case.build(), None
        for _ in range(1 if self.failure.kind is Kind.HANG else RERUNS):
            if is_sought(verdict := check(module), self.failure):
                return module, verdict
            other = verdict if verdict.failed else other
        batch = [case.build() for case in failing.batch]
        if found := smallest_batch(worker, batch, self.failure):
            return found
        return Gone(confirmed(worker, module, other) if other else None)


@dataclass(frozen=True, slots=True)
class Compare(Examination):
    """Asks of each case whether one of the causes explains it."""

    def _outcome(self, worker: Worker, failing: CaseToExamine) -> Outcome:
        def check(program: Program) -> Verdict:
            if self.failure.kind is Kind.HANG:  # the full time limit is for a reduction to spend
                return worker.check(program, sought=self.failure)
            return worker.check(program)

        if not self.causes:
            return Unexplained()
        if isinstance(found := self._reproduced(worker, failing, check), Gone):
            return found
        program, own = found
        cause = repeated(
            worker, program, replace(own, signature=self.failure.signature), self.causes
        )
        return Repeat(self.causes[cause]) if cause else Unexplained()


@dataclass(frozen=True, slots=True)
class Reduce(Examination):
    """Reduces one case that no cause explains."""

    known: tuple[KnownFailure, ...]
    shapes: frozenset[str]
    """The shapes that the finding has so far, which need no new fixture."""
    seconds: float
    versus: tuple[tuple[str, str], ...]

    def _outcome(self, worker: Worker, failing: CaseToExamine) -> Outcome:
        try:
            return self._reduce(worker, failing)
        except Unreliable:
            return NotReduced("it fails only now and then")
        except (UserError, OSError):
            raise
        except Exception:  # one bad reduction must not end a campaign of days
            return NotReduced(f"cfgcut itself failed:\n{traceback.format_exc()}")

    def _reduce(self, worker: Worker, failing: CaseToExamine) -> Outcome:
        if isinstance(found := self._reproduced(worker, failing, worker.check), Gone):
            return found
        program, own = found
        if own.signature != self.failure.signature and own.kind is not Kind.HANG:
            own = confirmed(worker, program, own) or own
        reduction = CaseReduction(worker, program, replace(own, signature=self.failure.signature))
        # There may be more causes by now, and a cause's needs may be in the recipe, just named.
        if cause := repeated(worker, reduction.best, reduction.sought, self.causes):
            return Repeat(self.causes[cause])
        fixtures = {str(each.fixture) for each in self.known}
        known = [evidence for evidence, name in self.causes.items() if name in fixtures]
        reduction.run(list(self.causes), known, self.seconds)
        return reduction.outcome(failing.case.origin, self.known, self.shapes, self.versus)
