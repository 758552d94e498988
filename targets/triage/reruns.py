"""Runs a failing input again, to see that the failure repeats and what in its text is noise."""

from contextlib import suppress

from ...reducer.errors import ReducerError
from ...reducer.noise import without_names
from ..target import Subject
from ..verdict import Kind, Verdict, without_noise
from ..workers.worker import Worker
from .subjects import document_of

RERUNS = 3


def confirmed(worker: Worker, subject: Subject, first: Verdict) -> Verdict | None:
    """The failure without its noise, once a rerun fails too, in whatever words. Else None."""
    seen = [first]
    for _ in range(RERUNS):
        again = worker.check(subject)
        if again.same_failure(seen[-1]) and len(seen) < RERUNS:
            return _without_names(worker, subject, again)
        seen += [again] * again.failed
    if len(seen) == 1:
        return None
    alike = max(([other for other in seen if other.kind is one.kind] for one in seen), key=len)
    return _without_names(worker, subject, without_noise(alike))


def _without_names(worker: Worker, subject: Subject, verdict: Verdict) -> Verdict:
    """Takes the input's names out of a signature, since they differ from case to case."""
    if (
        worker.info.isolated
        and verdict.failure
        and verdict.kind in (Kind.CRASH, Kind.INVALID_OUTPUT)
    ):
        with suppress(ReducerError):
            outline = document_of(subject).outline()
            return verdict.but(symptom=without_names(verdict.failure.symptom, outline))
    return verdict
