"""The job that examines one failing case: a repeat of a known cause, or one to reduce.

A reduction tends to slip from a rare bug to a common one with the same signature. So a case that
repeats no known cause is reduced through candidates that repeat none either. That would also
hold it at a mere variant of a known cause, so once it is small it is let go.
"""

import hashlib
import time
import traceback
from dataclasses import dataclass, replace

from ...base.errors import UserError
from ...corpus.fixture import Fixture, fixture_of
from ...reducer.errors import Unreliable
from ...targets.target import TargetSpec
from ...targets.triage.diagnosis import isolated
from ...targets.triage.reruns import confirmed
from ...targets.verdict import Kind, Verdict
from ...targets.workers.worker import Worker
from ..causes.evidence import Evidence, gather, repeated
from .cases import Case


@dataclass(frozen=True, slots=True)
class Reduced:
    shape: str
    fixture: Fixture | None
    """None for a shape that the finding has already."""
    curve: tuple[tuple[int, int, int], ...]
    """Tests so far, blocks and instructions, at each improvement and at the end."""
    seconds: float
    finished: bool
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class Repeat:
    fixture: str


@dataclass(frozen=True, slots=True)
class NotReduced:
    reason: str


@dataclass(frozen=True, slots=True)
class Reduce:
    spec: TargetSpec
    finding: int
    case: Case
    failure: Verdict
    shapes: frozenset[str]
    seconds: float
    causes: dict[Evidence, str]
    """The finding's so far, each with the name of one of its fixtures."""
    reduces_repeats: bool
    versus: tuple[tuple[str, str], ...]

    def run(self, worker: Worker) -> Reduced | Repeat | NotReduced:
        try:
            outcome = self._reduce(worker)
        except Unreliable:
            outcome = NotReduced("it fails only now and then")
        except (UserError, OSError):
            raise
        except Exception:  # one bad reduction must not end a campaign of days
            return NotReduced(f"cfgcut itself failed:\n{traceback.format_exc()}")
        worker.probe()  # if the tool broke meanwhile, the case is for another run
        return outcome

    def _reduce(self, worker: Worker) -> Reduced | Repeat | NotReduced:
        from ...reducer.document import Document
        from ...reducer.formats.cfg import CfgDocument
        from ...reducer.running.session import Session
        from ...targets.triage.failure_test import FailureTest
        from .shape import shape_of

        start, original = time.monotonic(), CfgDocument(self.case.build())
        if (own := FailureTest(worker, self.failure).settle(original)) is None:
            return NotReduced("it no longer fails")
        if own.signature != self.failure.signature and own.kind is not Kind.HANG:
            own = confirmed(worker, original.module, own) or own
        sought = replace(own, signature=self.failure.signature)
        inner = isolated(worker, original.module, own)
        if inner and (direct := worker.check(inner)).failed:
            original, sought = CfgDocument(inner), direct
        test, causes = FailureTest(worker, sought), self.causes
        best, curve, tests = test.with_named_recipe(original), list[tuple[int, int, int]](), 0
        assert isinstance(best, CfgDocument)
        cause = repeated(worker, best.module, sought, causes)  # its needs may be in the recipe
        if cause and not self.reduces_repeats:
            return Repeat(causes[cause])

        class Avoiding(FailureTest):
            def __call__(self, document: Document, exact: bool = False) -> bool:
                assert isinstance(document, CfgDocument)
                fails = super().__call__(document, exact)
                return fails and not repeated(worker, document.module, sought, causes)

        deadline = time.monotonic() + self.seconds
        for judge in [Avoiding(worker, sought), test] if causes and not cause else [test]:
            reduction = Session(judge).reduce(best, max_seconds=max(0, deadline - time.monotonic()))
            curve += [(tests + step.tests, *step.size[:2]) for step in reduction.history]
            best, tests = reduction.best, tests + reduction.tests
        assert isinstance(best, CfgDocument)
        evidence = gather(worker, best.module, test.settle(best) or sought, self.versus)
        shape = (
            shape_of(best.outline()) + hashlib.sha256(evidence.to_json().encode()).hexdigest()[:8]
        )
        fixture = None
        is_late = time.monotonic() >= deadline
        if shape not in self.shapes:
            origin = self.case.origin + ", isolated" * bool(inner)
            origin += "; reduction ran out of time" * is_late
            fixture = fixture_of(original, best, origin, **test.facts(best))
        curve.append((tests, *best.size()[:2]))
        return Reduced(
            shape, fixture, tuple(curve), time.monotonic() - start, not is_late, evidence
        )
