"""Runs a reduction while it checks that the test is reliable. Only confirmed results are saved.

One false yes would send the search after a document that does not fail. While the test seems sound,
one yes still accepts a candidate, and that is confirmed for free if the very next test accepts a
smaller one. Otherwise it is tested again: after a long run of refusals, which is what follows a
false yes, and at the end.

If it then passes, that is a *setback*. The search goes back to the last confirmed document, and
from there on confirms each candidate before it accepts it. For a flaky test that is a vote, and for
a hang it is a run under the whole time limit.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace

from ..document import Document
from ..errors import Unreliable
from ..reduction import reduce
from ..result import Cost, Reduction, Step
from .journal import Journal, digest
from .judge import Judge

# After this many refusals in a row the best document is tested again. So a sound test spends at
# most one run in 25 on that, and a false yes wastes no more than 25.
_SUSPECT_REFUSALS = 25
# An interrupted reduction should lose no more than about this much work, however slow its test.
_LONGEST_UNSAVED_SECONDS = 60.0
# The margin of yeses that a candidate needs once the test is known to be flaky. A test that says a
# false yes once in fifty runs says three in a row about once in 125,000.
_LEAD = 3
# Before a confirmed document is given up, it gets this many times the refusals of a candidate,
# since a wrong no here throws progress away.
_CONFIRMING_FACTOR = 3
# The input is run this often to estimate how often the test misses. The estimate only sets a count
# of retries, so it may be rough. If no run has failed yet, more are made before the end.
_INPUT_SAMPLES = 8
_MOST_INPUT_SAMPLES = 40
# Each setback raises the margin, so a test that has this many is hardly better than chance.
_MOST_SETBACKS = 20
# A confirmation can itself be false, so a few earlier documents are kept to go back to.
_CONFIRMED_KEPT = 4
_FLAKY = "The test is flaky, so some of the moves that it refused may in fact still fail."


class _Setback(Exception):
    """What the search has built on is in doubt."""


class Session:
    """One reduction under one judge, which it checks for flakiness as it goes.

    `save` gets each confirmed document, and `retries` is how often a refusal is asked again. `runs`
    counts every run of the test, those that confirm included. The judge sees only the candidates
    that `admits` lets through.
    """

    def __init__(
        self,
        judge: Judge,
        journal: Journal | None = None,
        save: Callable[[Document], None] = lambda document: None,
        notify: Callable[[str], None] = lambda message: None,
        retries: int = 0,
        strict: bool = False,
        admits: Callable[[Document], bool] = lambda document: True,
    ) -> None:
        self.runs = judge.runs
        self.costs: dict[str, Cost] = {}
        self._judge, self._journal = judge, journal or Journal()
        self._save, self._notify, self._strict = save, notify, strict
        self._admits = admits
        judge.on_other = self._journal.add_other
        self._tries = retries + 1
        """How many refusals settle an answer. In a vote, one yes outweighs that many."""
        self._lead = 0
        """Once the test is known to be flaky: the margin of yeses that a candidate needs."""
        self._exact = False
        """Whether every test is made without the judge's short cuts."""
        self._tests_since_step = 0
        """Tests since the last one that was accepted."""
        self._seems_flaky = judge.flaky
        """Whether the test has been seen to give two answers for one document."""
        self._lock = threading.Lock()

    def reduce(
        self,
        document: Document,
        jobs: int = 1,
        skip: Collection[str] = (),
        on_progress: Callable[[Step], None] = lambda step: None,
        max_seconds: float = math.inf,
    ) -> Reduction[Document]:
        """Reduces a document that the judge has seen to fail, starting again after each setback.

        Raises `Unreliable` if the test's answers cannot be trusted.
        """
        self._input, self._confirmed = document, deque[Document](maxlen=_CONFIRMED_KEPT)
        self._started, self._on_progress = time.monotonic(), on_progress
        self._steps: list[Step] = []
        self._commit(document)
        for _ in range(_MOST_SETBACKS):
            self._start = self._best = self._confirmed[-1]
            try:
                result = reduce(
                    self._start,
                    self._answer,
                    jobs=jobs,
                    skip=skip,
                    max_seconds=max_seconds - self._seconds(),
                    on_step=self._on_step,
                    on_test=self._on_test,
                    costs=self.costs,
                    strict=self._strict,
                )
                if not self._exact:
                    self._confirm()
            except _Setback:
                self._go_back()
                continue
            if not (self._lead and result.minimal and self._best is not self._start):
                return self._summed_up(result)
            self._journal.forget_refused()  # Some refusals were misses, so it looks once more.
        raise Unreliable("the test is too flaky to reduce with: results keep ceasing to fail")

    def holds(self, document: Document) -> bool:
        """Whether a document fails, by as strict a check as the test has been found to need."""
        if not self._admits(document):
            return False
        if self._lead:
            return self._vote(document, self._lead + 1, _CONFIRMING_FACTOR)
        return self._test(document, exact=True)

    def _answer(self, document: Document) -> bool:
        """Answers the search: from the journal if it can, and otherwise by the judge."""
        if document is self._start:
            return True
        if not self._admits(document):
            return False
        key = digest(document)
        if (fails := self._journal.known.get(key)) is None:
            fails = self._vote(document, self._lead) if self._lead else self._ask(document)
            self._journal.add_answer(key, fails)
        return fails

    def _test(self, document: Document, exact: bool = False) -> bool:
        with self._lock:
            self.runs += 1
        return self._judge(document, exact or self._exact)

    def _ask(self, document: Document) -> bool:
        """Tests a document until it fails, at most `_tries` times."""
        for attempt in range(self._tries):
            if self._test(document):
                if attempt > 0:
                    self._seems_flaky = True
                return True
        return False

    def _vote(self, document: Document, lead: int, factor: int = 1) -> bool:
        """Tests until the yeses lead by `lead`, or the refusals by `factor` times `_tries`."""
        score = 0
        while -factor * self._tries < score < lead * self._tries:
            score += self._tries if self._test(document, exact=True) else -1
        return score > 0

    def _on_step(self, best: Document, step: Step) -> None:
        """Records a new best document, and saves whichever document that confirms."""
        if best is not self._start:
            if self._lead or self._exact:
                self._commit(best)  # The strict check has confirmed it already.
            elif self._tests_since_step == 1 and not self._judge.hangs:
                self._commit(self._best)  # Two yeses in a row confirm the first.
        self._best, self._tests_since_step = best, 0
        name = "go-back" if self._steps and best is self._start else step.name
        step = Step(self.runs, self._seconds(), name, step.size)
        if not self._steps or self._steps[-1].size != step.size:
            self._journal.add_step(step)
        self._steps = [each for each in self._steps if each.size >= step.size]
        if not self._steps or self._steps[-1].size != step.size:
            self._steps.append(step)
        self._on_progress(step)

    def _on_test(self, _: int) -> None:
        """Confirms the best document if a false yes is likely, or nothing was saved for long."""
        self._tests_since_step += 1
        self._on_progress(self._steps[-1])
        if self._seems_flaky and not self._lead:
            raise _Setback
        is_replaying = self.runs == self._judge.runs
        if self._best is self._confirmed[-1] or is_replaying or self._tests_since_step < 2:
            return
        is_overdue = self._seconds() > self._saved_at + _LONGEST_UNSAVED_SECONDS
        if (
            self._tests_since_step >= _SUSPECT_REFUSALS
            or is_overdue
            or self._confirmed[-1] is self._input
        ):
            self._confirm()

    def _confirm(self) -> None:
        """Tests the best document again, and saves it. Raises `_Setback` if it does not hold."""
        if not self.holds(self._best) or (self._seems_flaky and not self._lead):
            raise _Setback
        self._commit(self._best)

    def _commit(self, document: Document) -> None:
        """Takes a document as confirmed, and saves it."""
        if not self._confirmed or self._confirmed[-1] is not document:
            self._confirmed.append(document)
            self._save(document)
            self._saved_at = self._seconds()

    def _go_back(self) -> None:
        """Tightens the checks after a setback, and returns to a document that is known to fail."""
        if self._journal.resumed and not self._judge.hangs:
            self._notify("the test has changed its answers since the last run, so they are dropped")
            self._journal.forget_refused()
            start = self._input
        elif self._judge.hangs and not self._exact:
            self._exact, start = True, self._confirmed[-1]
        elif self._judge.defers_checks and not self._exact:
            self._exact, start = True, self._last_that_holds()
        else:
            self._measure_misses()
            self._lead = self._lead + 1 if self._lead else _LEAD
            start = self._last_that_holds()
        self._journal.forget_accepted()
        self._confirmed.clear()
        self._commit(start)

    def _last_that_holds(self) -> Document:
        documents = list(self._confirmed)
        if self._best is not documents[-1]:
            documents.append(self._best)
        for document in reversed(documents):
            if document is self._input or self.holds(document):
                return document
        return self._input

    def _measure_misses(self) -> None:
        """Reruns the input, which is known to fail, to learn how often a refusal is wrong."""
        hits = samples = 0
        while samples < (_INPUT_SAMPLES if hits else _MOST_INPUT_SAMPLES):
            samples += 1
            if self._test(self._input):
                hits += 1
        if not hits:
            self._journal.forget_refused()
            raise Unreliable(
                "the input no longer fails the test; has the test or its tool changed?"
            )
        if hits < samples:
            # A failing candidate gets twice the runs that it needs on average.
            self._tries = max(self._tries, math.ceil(2 * samples / hits))
            self._journal.forget_refused()
        if not self._lead:
            self._notify("the test is flaky, so each step is now confirmed by several runs")

    def _summed_up(self, result: Reduction[Document]) -> Reduction[Document]:
        """Returns the last search's result, with the steps, tests and time of the whole session."""
        if result.minimal:
            self._journal.finish()
        if self._lead and result.minimal:
            result = replace(result, minimality=_FLAKY, minimal=False)
        result = replace(result, before=self._input.size(), history=tuple(self._steps))
        return replace(result, tests=self.runs, seconds=self._seconds())

    def _seconds(self) -> float:
        return time.monotonic() - self._started
