"""What a fixture records of a target's failure."""

from dataclasses import replace
from typing import Any

from ..target import Input
from ..verdict import Kind, Verdict
from ..workers.deaths import OVER_MEMORY
from ..workers.worker import DEFAULT_LIMITS, Limits, Worker
from .commands import check_command
from .diagnosis import artifacts, explain, reproducer
from .subjects import file_of


def facts_of(worker: Worker, subject: Input, own: Verdict, sought: Verdict) -> dict[str, Any]:
    """By the names of a fixture's fields. `own` is the subject's verdict, and `sought` the failure
    that it was reduced for, whose signature may have wildcards."""
    spec, limits = worker.spec, needed_limits(worker, subject, own)
    named = sought if own.same_failure(sought) else own
    # No tool's own command line fails for its use of memory, so a reproducer would pass.
    alone = None if own.signature == OVER_MEMORY else reproducer(worker, subject, own)
    parts = ("symptom", "stage", "guilty", "device")
    return {
        "target": spec.name,
        "target_version": worker.info.version,
        "options": spec.options,
        "fault": spec.fault,
        "timeout": limits.seconds,
        "memory": None if limits.memory == DEFAULT_LIMITS.memory else limits.memory >> 20,
        "kind": own.kind,
        "signature": named.signature,
        **{part: getattr(named.failure, part, "") for part in parts},
        "checked": tuple(map(str, own.checked)),
        "place": own.place,
        "command": check_command(spec, f"module{file_of(subject)[0]}", limits),
        "diagnosis": explain(worker, subject, own),
        "output": own.detail,
        "artifacts": artifacts(worker, subject, own),
        "reproducer_files": alone.files if alone else (),
        "reproducer_command": alone.command if alone else "",
        "reproducer_steps": alone.steps if alone else (),
    }


def needed_limits(worker: Worker, subject: Input, failure: Verdict) -> Limits:
    """Of the limits in force, those without which the failure does not show.

    Any other would only make its fixture fail on a slower or a smaller machine.
    """

    def without(limits: Limits, **default: Any) -> Limits:
        if (relaxed := replace(limits, **default)) == limits:
            return limits
        with worker.under(relaxed):
            return relaxed if worker.check(subject).same_failure(failure) else limits

    needed = worker.limits
    if failure.kind is not Kind.HANG:
        needed = without(needed, seconds=DEFAULT_LIMITS.seconds)
    if failure.signature != OVER_MEMORY:
        needed = without(needed, memory=DEFAULT_LIMITS.memory)
    return needed
