"""The slower questions that are put to a target once a failure is small."""

from collections.abc import Callable
from typing import TypeVar

from ...base.errors import Trouble
from ...compiler.ir import Module
from ..module_batch import ModuleBatch
from ..target import Files, Input, Reproducer, Target
from ..verdict import Verdict
from ..workers.protocol import Died
from ..workers.worker import Worker

T = TypeVar("T")

_COST_IN_CASES = 8


def explain(worker: Worker, subject: Input, verdict: Verdict) -> str:
    return _ask(worker, _explanation, subject, verdict) or ""


def reproducer(worker: Worker, subject: Input, verdict: Verdict) -> Reproducer | None:
    return _ask(worker, _reproducer, subject, verdict)


def artifacts(worker: Worker, subject: Input, verdict: Verdict) -> Files:
    return _ask(worker, _artifacts, subject, verdict) or ()


def suspect_kernels(worker: Worker, module: Module, verdict: Verdict) -> list[Module]:
    return _ask(worker, _suspect_kernels, module, verdict) or []


def _suspect_kernels(target: Target, subject: Input, verdict: Verdict) -> list[Module]:
    assert isinstance(subject, Module)
    try:
        return target.suspect_kernels(subject, verdict)
    except Exception:  # the failure itself may be an exception in an earlier pass
        return []


def _ask(
    worker: Worker,
    question: Callable[[Target, Input, Verdict], T],
    subject: Input,
    verdict: Verdict,
) -> T | None:
    """Puts a question to the target. None if the bug kills the runner again, which must not lose
    the fixture."""
    seconds = _COST_IN_CASES * worker.time_limit([1])
    try:
        return worker.call(question, subject, verdict, seconds=seconds)
    except Died:
        return None


def _explanation(target: Target, subject: Input, verdict: Verdict) -> str:
    if isinstance(subject, ModuleBatch):
        return f"It takes these {len(subject.modules)} modules in one batch. Each passes alone."
    try:
        return target.explain(subject, verdict)
    except Exception as error:
        return f"no diagnosis: the target raised {error!r}"


def _reproducer(target: Target, subject: Input, verdict: Verdict) -> Reproducer | None:
    try:
        if isinstance(subject, ModuleBatch):
            return target.batch_reproducer(subject, verdict)
        return target.reproducer(subject, verdict)
    except Trouble:
        raise
    except Exception:  # the failure itself may be an exception on the way to the tool's input
        return None


def _artifacts(target: Target, subject: Input, verdict: Verdict) -> Files:
    try:
        return tuple(target.artifacts(subject, verdict))
    except Trouble:
        raise
    except Exception:  # as for a reproducer
        return ()


def refuse_if_broken(worker: Worker, failure: Verdict, notify: Callable[[str], None]) -> None:
    """After a failure, raises `Trouble` if the target fails on a trivial module too.

    A tool that refuses everything lacks something, such as a licence, and has said nothing of the
    input. One that dies of a signal has a bug whatever it was given, so that only gets a warning.
    """
    try:
        worker.probe()
    except Trouble as trouble:
        if not (failure.failure and failure.failure.killed):
            raise
        notify(f"the module may not be the cause: {str(trouble).splitlines()[0]}")
