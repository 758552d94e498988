"""A target as the reducer's test: does this candidate still fail in the same way?"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...reducer.document import Document
from ...reducer.errors import DoesNotFail
from ..targets.base import TargetSpec
from ..targets.verdict import Kind, Outcome, Verdict
from ..workers.worker import Limits, Worker
from .subjects import subject_of

_HANG_SHORTCUT = 10


class FailureTest:
    """Thread-safe: each concurrent call gets a worker of its own, like the one that was lent.

    Every candidate that hangs would cost the whole time limit, so for a hang a tenth of the limit
    counts, and `settle` then holds the result to the whole.
    """

    def __init__(self, worker: Worker, verdict: Verdict) -> None:
        self.worker, self.verdict = worker, verdict
        self._idle = [worker]
        self._extra: list[Worker] = []
        self._on_other: Callable[[Document, str], None] = lambda document, failure: None
        self._hang_seconds = None
        if verdict.kind is Kind.HANG:
            limit = worker.time_limit([1])
            self._hang_seconds = max(min(limit, 1.0), limit / _HANG_SHORTCUT)

    def __call__(self, document: Document) -> bool:
        worker = self._borrow()
        try:
            verdict = worker.check(subject_of(document), self._hang_seconds, self.verdict)
        finally:
            self._idle.append(worker)
        if verdict.same_failure(self.verdict) or verdict.kind is self.verdict.kind is Kind.HANG:
            return True
        if verdict.failed:
            self._on_other(document, f"{verdict.kind}: {verdict.signature}")
        return False

    def report_others(self, on_other: Callable[[Document, str], None]) -> None:
        """It is told of each candidate that fails in another way, and how."""
        self._on_other = on_other

    def settle(self, document: Document, tries: int = 3) -> Verdict | None:
        """The document's own verdict, with its own output and place, if it is the same failure."""
        verdicts = (self.worker.check(subject_of(document)) for _ in range(tries))
        return next((verdict for verdict in verdicts if verdict.same_failure(self.verdict)), None)

    def settle_among(self, steps: Sequence[Document]) -> tuple[Document, Verdict] | None:
        """The last of a reduction's steps or, if that was a fluke, an earlier one that holds."""
        count = len(steps)
        while count:
            if verdict := self.settle(steps[count - 1]):
                return steps[count - 1], verdict
            count //= 2
        return None

    def close(self) -> None:
        for worker in self._extra:
            worker.close()

    def _borrow(self) -> Worker:
        try:
            return self._idle.pop()
        except IndexError:
            worker = Worker(self.worker.spec, self.worker.limits)
            self._extra.append(worker)
            return worker


@contextmanager
def failure_test(
    spec: TargetSpec, document: Document, seconds: float | None = None
) -> Iterator[FailureTest]:
    """Holds on to the failure that `document` shows. Raises `DoesNotFail` if it shows none."""
    with Worker(spec, Limits(seconds)) as worker:
        verdict = worker.check(subject_of(document))
        if verdict.outcome is Outcome.INVALID:
            raise DoesNotFail(f"the input is invalid for target {spec.name}:\n{verdict.detail}")
        if not verdict.failed:
            raise DoesNotFail(f"the input passes target {spec.name}")
        test = FailureTest(worker, verdict)
        try:
            yield test
        finally:
            test.close()
