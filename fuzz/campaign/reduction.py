"""The job that reduces one failing case."""

import time
import traceback
from dataclasses import dataclass

from ...compiler.errors import UserError
from ...corpus.fixture import Fixture
from ...reducer.errors import DoesNotFail
from ..targets.base import TargetSpec
from ..targets.verdict import Verdict
from ..workers.worker import Worker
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
            return self._reduce(worker)
        except (UserError, OSError):
            raise
        except Exception:  # one bad reduction must not end a campaign of days
            return NotReduced(f"cfgcut itself failed:\n{traceback.format_exc()}")

    def _reduce(self, worker: Worker) -> Reduced | NotReduced:
        from ...reducer.formats.cfg import CfgDocument
        from ...reducer.reduction import reduce
        from ..triage.failure_test import FailureTest
        from ..triage.fixtures import make_fixture
        from ..triage.shape import shape_of

        start = time.monotonic()
        original, test = CfgDocument(self.case.build()), FailureTest(worker, self.failure)
        steps = [original]
        try:
            reduction = reduce(
                original, test, max_seconds=self.seconds, on_step=lambda best, _: steps.append(best)
            )
        except DoesNotFail:
            return NotReduced("it no longer fails")
        settled = test.settle_among(steps)
        if settled is None:
            return NotReduced("it fails only now and then")
        best, verdict = settled
        shape, fixture = shape_of(best.outline()), None
        if shape not in self.shapes:
            origin = self.case.origin + ("" if reduction.minimal else "; reduction ran out of time")
            fixture = make_fixture(worker, verdict, original, best, origin)
        curve = [(s.tests, *s.size[:2]) for s in reduction.history if s.size >= best.size()]
        curve.append((reduction.tests, *best.size()[:2]))
        return Reduced(shape, fixture, tuple(curve), time.monotonic() - start, reduction.minimal)
