"""Reduces one document under one judge, and keeps the output and the work folder up to date."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...base.guard import Guard
from ..document import Document
from ..errors import InvalidCandidate, ReducerError
from ..intake.start import Notify
from ..result import Cost, Reduction, Step
from .journal import Journal, digest
from .judge import Blind, Judge
from .output import Output
from .request import Request
from .session import Session


class Shrinker:
    """Runs the reductions of one request, of which `--isolate` may need two.

    `on_progress` gets the latest step and the count of tests.
    """

    def __init__(
        self,
        request: Request,
        guard: Guard,
        notify: Notify,
        on_progress: Callable[[Step, int], None],
    ) -> None:
        self._request, self._guard, self._notify = request, guard, notify
        self._on_progress = on_progress
        self.costs: dict[str, Cost] = {}
        self.best: Path | None = None
        """Where the best document so far is, once the same command would resume."""

    def shrink(
        self,
        judge: Judge,
        document: Document,
        output: Output,
        convert: Callable[[Document], bytes] | None,
    ) -> tuple[Reduction[Document], Journal]:
        """Reduces a document that fails, or resumes doing so, and writes the result."""
        request = self._request
        admits = self._filter_for(document)
        output.begin(document, judge.identity(), convert)
        journal = self._open_journal(judge, document, output)
        session = Session(
            judge, journal, output.save, self._notify, request.retries, request.strict, admits
        )
        session.costs = self.costs
        if "regions" not in request.skip:  # narrowing is a guess at what that pass would delete
            document = _narrowed(judge, document, session)
        try:
            result = session.reduce(
                document,
                request.jobs,
                request.skip,
                lambda step: self._on_progress(step, session.runs),
            )
        except InvalidCandidate as error:
            kept = output.folder / f"invalid.{document.format}"
            output.write(kept, error.data)
            raise ReducerError(f"{error}; it is kept in {kept}") from None
        judge.runs = result.tests

        if all(journal.known.values()):  # every candidate has failed, which is suspect
            try:
                judge.refuse_if_blind(result.best)
            except Blind:
                output.withdraw()
                raise
        for larger in judge.enlarged(result.best):
            judge.runs += 1
            if result.minimal and judge(larger):
                result = self._better_of(result, judge, larger, journal)
                output.save(result.best)
                if not any(judge.enlarged(result.best)):  # it is now too small to gain more
                    break
        return replace(result, best=output.finish(result.best, session.holds)), journal

    def _filter_for(self, document: Document) -> Callable[[Document], bool]:
        """Returns what tells the candidates that the test may see, for `--keep-defined`."""
        request = self._request
        if not request.keep_defined or request.compares:
            return lambda candidate: True
        from ..meaning.defined import Definedness, meaning_for_a_script

        return Definedness(meaning_for_a_script(document, request.entry), request.inputs)

    def _open_journal(self, judge: Judge, document: Document, output: Output) -> Journal:
        identity, resume = digest(document) + judge.identity(), not self._request.fresh
        journal = Journal(
            output.folder, identity, resume, self._guard.privacy, judge.secrets, output.write
        )
        self.best = output.best
        if journal.known:
            self._notify(
                f"resuming, with {len(journal.known)} answers known (--fresh starts again)"
            )
        return journal

    def _better_of(
        self, first: Reduction[Document], judge: Judge, larger: Document, journal: Journal
    ) -> Reduction[Document]:
        """Reduces a larger form of the result, and returns the smaller of the two outcomes."""
        session = Session(judge, strict=self._request.strict)
        session.costs, judge.on_other = self.costs, journal.add_other
        request = self._request
        second = session.reduce(
            larger, request.jobs, request.skip, lambda step: self._on_progress(step, session.runs)
        )
        judge.runs, seconds = second.tests, first.seconds + second.seconds
        if second.after < first.after:
            journal.add_step(Step(second.tests, seconds, "observe", second.after))
        best = min(first, second, key=lambda each: each.after)
        return replace(best, tests=second.tests, seconds=seconds)


def _narrowed(judge: Judge, document: Document, session: Session) -> Document:
    """Returns the first of the judge's smaller forms that fails, or else the document itself."""
    for smaller in judge.narrowed(document):
        session.runs += 1
        if judge(smaller, exact=True):
            return smaller
    return document
