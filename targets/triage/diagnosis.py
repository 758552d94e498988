"""The slower questions that are put to a target once a failure is small."""

from collections.abc import Callable
from typing import TypeVar

from ...base.errors import Trouble
from ...compiler.ir import Module
from ..target import Reproducer, Subject, Target
from ..verdict import Verdict
from ..workers.protocol import Died
from ..workers.worker import Worker

T = TypeVar("T")

_COST_IN_CASES = 8


def explain(worker: Worker, subject: Subject, verdict: Verdict) -> str:
    return _ask(worker, _explanation, subject, verdict) or ""


def reproducer(worker: Worker, subject: Subject, verdict: Verdict) -> Reproducer | None:
    return _ask(worker, _reproducer, subject, verdict)


def isolated(worker: Worker, module: Module, verdict: Verdict) -> Module | None:
    return _ask(worker, _isolation, module, verdict)


def _isolation(target: Target, subject: Subject, verdict: Verdict) -> Module | None:
    try:
        return target.isolate(subject, verdict) if isinstance(subject, Module) else None
    except Exception:  # the failure itself may be an exception in an earlier pass
        return None


def _ask(
    worker: Worker,
    question: Callable[[Target, Subject, Verdict], T],
    subject: Subject,
    verdict: Verdict,
) -> T | None:
    """Puts a question to the target. None if the bug kills the runner again, which must not lose
    the fixture."""
    seconds = _COST_IN_CASES * worker.time_limit([1])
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
    except Trouble:
        raise
    except Exception:  # the failure itself may be an exception on the way to the tool's input
        return None


def warn_if_broken(worker: Worker, notify: Callable[[str], None]) -> None:
    """After a failure: says so if the target fails on a trivial module too."""
    try:
        worker.probe()
    except Trouble as trouble:
        notify(f"the module may not be the cause: {str(trouble).splitlines()[0]}")
