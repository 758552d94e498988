"""The job that reduces one failing case."""

import time
import traceback
from dataclasses import dataclass, replace

from ...base.errors import UserError
from ...corpus.fixture import Fixture, fixture_of
from ...reducer.errors import Unreliable
from ...targets.target import TargetSpec
from ...targets.triage.reruns import confirmed
from ...targets.verdict import Kind, Verdict
from ...targets.workers.worker import Worker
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

    def run(self, worker: Worker) -> Reduced | NotReduced:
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

    def _reduce(self, worker: Worker) -> Reduced | NotReduced:
        from ...reducer.formats.cfg import CfgDocument
        from ...reducer.running.session import Session
        from ...targets.triage.failure_test import FailureTest
        from .shape import shape_of

        start, original = time.monotonic(), CfgDocument(self.case.build())
        if (own := FailureTest(worker, self.failure).settle(original)) is None:
            return NotReduced("it no longer fails")
        if own.signature != self.failure.signature and own.kind is not Kind.HANG:
            own = confirmed(worker, original.module, own) or own
        test = FailureTest(worker, replace(own, signature=self.failure.signature))
        reduction = Session(test).reduce(test.with_named_recipe(original), max_seconds=self.seconds)
        best = reduction.best
        shape, fixture = shape_of(best.outline()), None
        is_late = reduction.seconds >= self.seconds
        if shape not in self.shapes:
            origin = self.case.origin + "; reduction ran out of time" * is_late
            fixture = fixture_of(original, best, origin, **test.facts(best))
        curve = [(step.tests, *step.size[:2]) for step in reduction.history]
        curve.append((reduction.tests, *best.size()[:2]))
        return Reduced(shape, fixture, tuple(curve), time.monotonic() - start, not is_late)
