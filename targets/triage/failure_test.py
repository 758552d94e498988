"""A target as the reducer's judge: does this candidate still fail in the same way?"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from operator import methodcaller
from typing import Any

from ...compiler.recipe import STYLE
from ...reducer.document import Document
from ...reducer.errors import DoesNotFail
from ...reducer.formats.cfg import CfgDocument
from ...reducer.running.command import stamps
from ...reducer.running.judge import Judge, NotJudged
from ..table import files_of
from ..target import Input, TargetSpec
from ..verdict import Kind, Outcome, Unchecked, Verdict
from ..workers.worker import DEFAULT_LIMITS, Limits, Worker
from .facts import facts_of
from .reruns import RERUNS, confirmed, is_sought
from .subjects import subject_of


class FailureTest(Judge):
    """Each concurrent call gets a worker of its own, like the one that was lent."""

    def __init__(self, worker: Worker, verdict: Verdict) -> None:
        super().__init__()
        self.worker, self.verdict = worker, verdict
        self.signature = f"{verdict.kind}: {verdict.signature}"
        self.hangs = verdict.kind is Kind.HANG
        self._idle, self._extra = [worker], list[Worker]()

    def subject(self, document: Document) -> Input:
        """What the target is given for a candidate."""
        return subject_of(document)

    def __call__(self, document: Document, exact: bool = False) -> bool:
        worker, sought = self._borrow(), None if exact else self.verdict
        try:
            verdict = worker.check(
                self.subject(document), None, sought, exact if self.hangs else None
            )
        except Unchecked:  # it got past every check that can be made, and so past the failure
            return False
        finally:
            self._idle.append(worker)
        fails = is_sought(verdict, self.verdict)
        if verdict.failed and not fails and not verdict.same_failure(self.verdict):
            self.on_other(document, f"{verdict.kind}: {verdict.signature}")
        return fails

    def with_named_recipe(self, document: Document) -> Document:
        """Replaces a module's `style` seed by nothing, or else by the choices that it stands for,
        if the module still fails. A reduction can then drop those choices one by one."""
        if not isinstance(document, CfgDocument) or STYLE not in dict(document.module.settings):
            return document
        module, ask = document.module, methodcaller("recipe", document.module)
        plain = {key: value for key, value in module.settings if key != STYLE}
        named = self.worker.call(ask, seconds=self.worker.time_limit([len(module.blocks)]))
        for settings in (plain, plain | named)[: 1 + bool(named)]:
            self.runs += 1
            candidate = CfgDocument(replace(module, settings=tuple(settings.items())))
            if self(candidate, exact=True):
                return candidate
        return document

    def settle(self, document: Document, tries: int = RERUNS) -> Verdict | None:
        """The document's own verdict, with its output and place, if it fails in the way that is
        sought."""
        verdicts = (self.worker.check(self.subject(document)) for _ in range(tries))
        return next((each for each in verdicts if is_sought(each, self.verdict)), None)

    def identity(self) -> str:
        worker, files = self.worker, sorted(stamps(files_of(self.worker.spec)))
        return repr((worker.spec, worker.info.version, worker.limits, self.signature, files))

    def facts(self, document: Document) -> dict[str, Any]:
        own = self.settle(document) or self.verdict
        return facts_of(self.worker, self.subject(document), own, self.verdict)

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


def learn_failure(worker: Worker, document: Document, retries: int = 0) -> FailureTest:
    """Holds on to the failure that `document` shows. Raises `DoesNotFail` if it shows none."""
    subject, name = subject_of(document), worker.spec.name
    for runs in range(1, 2 * retries + 2):  # noqa: B007
        if (verdict := worker.check(subject)).failed:
            break
    if verdict.outcome is Outcome.INVALID:
        raise NotJudged(f"the input is invalid for target {name}:\n{verdict.detail}")
    if not verdict.failed:
        raise DoesNotFail("\n".join([f"the input passes target {name}", *verdict.coverage()]))
    again = verdict if verdict.kind is Kind.HANG else confirmed(worker, subject, verdict)
    test = FailureTest(worker, again or verdict)
    test.runs, test.flaky = runs + (again is not verdict), runs > 1 or again is None
    return test


@contextmanager
def failure_test(
    spec: TargetSpec, document: Document, limits: Limits = DEFAULT_LIMITS, retries: int = 0
) -> Iterator[FailureTest]:
    with (
        Worker(spec, limits) as worker,
        closing(learn_failure(worker, document, retries)) as test,
    ):
        yield test
