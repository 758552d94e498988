"""Gathers all that a fixture says of a reduced failure."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ...corpus.fixture import Fixture, Size, Status
from ...corpus.store import add_fixture
from ...reducer.document import Document
from ..targets.base import Reproducer, Target
from ..targets.verdict import Verdict
from ..workers.checking import Subject
from ..workers.protocol import Died
from ..workers.worker import Worker
from .commands import check_command
from .failure_test import FailureTest
from .subjects import source_of, subject_of

T = TypeVar("T")

_EXPLAINING_COSTS_CASES = 8


def make_fixture(
    worker: Worker, verdict: Verdict, original: Document, reduced: Document, origin: str
) -> Fixture:
    """`verdict` is the reduced document's own.

    A failure under a fault is recorded as fixed, since the compiler as it ships does not have it.
    """
    spec, subject, module = worker.spec, subject_of(reduced), source_of(reduced)
    reproducer = _ask(worker, _reproducer, subject, verdict)
    return Fixture(
        module=module,
        target=spec.name,
        target_version=worker.info.version,
        options=spec.options,
        fault=spec.fault,
        status=Status.FIXED if spec.fault else Status.OPEN,
        kind=verdict.kind,
        signature=verdict.signature,
        place=verdict.place,
        origin=origin,
        before=Size(*original.size()[:2]),
        after=Size(*reduced.size()[:2]),
        command=check_command(spec, f"module{module.suffix}"),
        diagnosis=explain(worker, subject, verdict),
        output=verdict.detail,
        original=source_of(original),
        reproducer_files=reproducer.files if reproducer else (),
        reproducer_command=reproducer.command if reproducer else "",
    )


def keep_fixture(
    corpus: Path, test: FailureTest, original: Document, reduced: Document, origin: str
) -> Path:
    """Adds a reduction's result to a folder of fixtures, and returns the fixture's own folder."""
    verdict = test.settle(reduced) or test.verdict
    return add_fixture(corpus, make_fixture(test.worker, verdict, original, reduced, origin))


def explain(worker: Worker, subject: Subject, verdict: Verdict) -> str:
    return _ask(worker, _explanation, subject, verdict) or ""


def _ask(
    worker: Worker,
    question: Callable[[Target, Subject, Verdict], T],
    subject: Subject,
    verdict: Verdict,
) -> T | None:
    """None if the bug under study kills the runner again, which must not lose the fixture."""
    seconds = _EXPLAINING_COSTS_CASES * worker.time_limit([1])
    try:
        return worker.call(question, subject, verdict, seconds=seconds)
    except Died:
        return None


def _explanation(target: Target, subject: Subject, verdict: Verdict) -> str:
    try:
        return target.explain(subject, verdict)
    except Exception as error:
        return f"no diagnosis: the target raised {error!r}"


def _reproducer(target: Target, subject: Subject, verdict: Verdict) -> Reproducer | None:
    try:
        return target.reproducer(subject, verdict)
    except Exception:  # the failure itself may be an exception on the way to the tool's input
        return None
