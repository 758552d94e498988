"""A reduction that can be stopped at any moment, and whose test is itself kept under watch.

The best document is tested a second time after the first step, now and then, and at the end. A
test that changes its answer is flaky; a result that then never fails again is not handed over.
"""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace

from ..document import Document
from ..reduction import reduce
from ..result import Reduction, Step
from .journal import Journal, digest

_TESTS_BETWEEN_CHECKS = 100
_LAST_TRIES = 5


class Session:
    """The caller has already seen the input fail, in `runs` runs."""

    def __init__(
        self,
        test: Callable[[Document], bool],
        journal: Journal,
        save: Callable[[Document], None],
        notify: Callable[[str], None],
        retries: int = 0,
        runs: int = 1,
    ) -> None:
        self.runs, self.flaky = runs, False
        self._test, self._journal, self._save, self._notify = test, journal, save, notify
        self._retries = retries
        self._lock = threading.Lock()
        self._next_check = runs + 1
        if runs > 1:
            self._found_flaky()

    def reduce(
        self,
        document: Document,
        jobs: int = 1,
        skip: Collection[str] = (),
        on_progress: Callable[[Step], None] = lambda step: None,
    ) -> Reduction[Document]:
        self._input = self._confirmed = document

        def on_step(best: Document, step: Step) -> None:
            self._latest = step
            self._on_step(best)
            self._journal.add_step(step)
            on_progress(step)

        result = reduce(
            document,
            self._answer,
            jobs=jobs,
            skip=skip,
            on_step=on_step,
            on_test=lambda _: on_progress(self._latest),
        )
        return self._settled(result)

    def _answer(self, document: Document) -> bool:
        if document is self._input:
            return True
        key = digest(document)
        if key not in self._journal.known:
            fails = self._fails(document, self._retries + 1)
            self._journal.add_answer(key, fails)
            return fails
        return self._journal.known[key]

    def _fails(self, document: Document, tries: int) -> bool:
        for attempt in range(tries):
            with self._lock:
                self.runs += 1
            if self._test(document):
                if attempt:
                    self._found_flaky()
                return True
        return False

    def _on_step(self, best: Document) -> None:
        # While known answers are replayed, the file on disk is ahead of the search.
        if self._journal.saved is None or best.size() <= self._journal.saved:
            self._save(best)
        if self.runs >= self._next_check:
            self._next_check = self.runs + _TESTS_BETWEEN_CHECKS
            self._confirm(best, self._retries + 1)

    def _confirm(self, best: Document, tries: int) -> None:
        if self._fails(best, tries):
            self._confirmed = best
        else:
            self._found_flaky()

    def _settled(self, result: Reduction[Document]) -> Reduction[Document]:
        if result.best is not self._confirmed:
            self._confirm(result.best, max(_LAST_TRIES, self._retries + 1))
        self._save(self._confirmed)
        if result.minimal:
            self._journal.finish()
        if result.best is not self._confirmed:
            doubt = (
                "The smallest file did not fail again, so this is the last one that failed twice."
            )
            result = replace(result, best=self._confirmed, minimal=False, minimality=doubt)
        elif self.flaky:
            doubt = (
                "The test is flaky, so some of the moves that it refused may in fact still fail."
            )
            result = replace(result, minimal=False, minimality=doubt)
        return replace(result, tests=self.runs)

    def _found_flaky(self) -> None:
        if not self.flaky:
            advice = "" if self._retries else "; --retries N asks again after each refusal"
            self._notify(f"the test is flaky: it gave two answers for one file{advice}")
        self.flaky = True
