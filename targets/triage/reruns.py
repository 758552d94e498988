"""Runs a failing input again, to see that the failure repeats and what in its text is noise."""

from contextlib import suppress
from dataclasses import replace

from ...reducer.errors import ReducerError
from ...reducer.noise import without_names
from ..target import Input
from ..verdict import Kind, Verdict, without_noise
from ..workers.worker import Worker
from .subjects import documents_of

RERUNS = 3


def is_sought(verdict: Verdict, sought: Verdict) -> bool:
    """Whether a verdict is the failure that is sought.

    Where a hang is stopped is chance, so any hang will do. If second opinions could not find the
    guilty part of the one that is sought, any part will do. A capture must be as well defined.
    """
    own, other = sought.failure, verdict.failure
    if own and other and not other.latitude.is_within(own.latitude):
        return False
    if own and other and own.undecided and (own.kind, own.symptom) == (other.kind, other.symptom):
        return True
    return verdict.same_failure(sought) or verdict.kind is sought.kind is Kind.HANG


def confirmed(worker: Worker, subject: Input, first: Verdict) -> Verdict | None:
    """The failure without its noise, once a rerun fails too, in whatever words. Else None."""
    seen = [first]
    for _ in range(RERUNS):
        again = worker.check(subject)
        if first.kind is Kind.HANG:  # each try costs the whole time limit
            return again if again.failed else None
        if again.same_failure(seen[-1]) and len(seen) < RERUNS:
            return _without_names(worker, subject, again)
        if again.failed:
            seen.append(again)
    if len(seen) == 1:
        return None
    alike = max(([other for other in seen if other.kind is one.kind] for one in seen), key=len)
    return _without_names(worker, subject, without_noise(alike))


def _without_names(worker: Worker, subject: Input, verdict: Verdict) -> Verdict:
    """Takes the input's names out of a signature, since they differ from case to case."""
    if (
        worker.info.isolated
        and verdict.failure
        and verdict.kind in (Kind.CRASH, Kind.INVALID_OUTPUT)
    ):
        with suppress(ReducerError):
            outline = tuple(f for document in documents_of(subject) for f in document.outline())
            symptom = without_names(verdict.failure.symptom, outline)
            return verdict.with_failure(replace(verdict.failure, symptom=symptom))
    return verdict
