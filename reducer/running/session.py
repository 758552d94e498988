"""A reduction whose test is itself kept under watch. Only a confirmed document is ever saved.

While the test seems sound, one yes accepts a candidate. That is confirmed for nothing if the very
next test accepts a smaller one. Otherwise it is tested again: after a long run of refusals, which
is what follows a false yes, and at the end. If it then passes, the search goes back to the last
confirmed document, and from there on confirms each candidate before it accepts it. For a flaky
test that is a vote, and for a hang it is a run under the whole time limit.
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

_SUSPECT_REFUSALS = 25
_LONGEST_UNSAVED_SECONDS = 60.0
_LEAD = 3
_INPUT_SAMPLES, _MOST_INPUT_SAMPLES = 8, 40
_MOST_SETBACKS = 20
_FLAKY = "The test is flaky, so some of the moves that it refused may in fact still fail."


class _Setback(Exception):
    """What the search has built on is in doubt."""


class Session:
    """One reduction under one judge, which it checks for flakiness as it goes."""

    def __init__(
        self,
        judge: Judge,
        journal: Journal | None = None,
        save: Callable[[Document], None] = lambda document: None,
        notify: Callable[[str], None] = lambda message: None,
        retries: int = 0,
        strict: bool = False,
    ) -> None:
        self.runs = judge.runs
        self.costs: dict[str, Cost] = {}
        self._judge, self._journal = judge, journal or Journal()
        self._save, self._notify, self._strict = save, notify, strict
        judge.on_other = self._journal.add_other
        self._tries = retries + 1
        """How many refusals settle an answer. In a vote, one yes outweighs that many."""
        self._lead = 0
        """Once the test is known to be flaky: the margin of yeses that a candidate needs."""
        self._exact = False
        self._waited = 0
        """Tests since the last one that was accepted."""
        self._doubt = judge.flaky
        self._lock = threading.Lock()

    def reduce(
        self,
        document: Document,
        jobs: int = 1,
        skip: Collection[str] = (),
        on_progress: Callable[[Step], None] = lambda step: None,
        max_seconds: float = math.inf,
    ) -> Reduction[Document]:
        self._input, self._confirmed = document, deque[Document](maxlen=4)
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
            self._journal.forget(False)  # one more look, since some refusals were misses
        raise Unreliable("the test is too flaky to reduce with: results keep ceasing to fail")

    def holds(self, document: Document) -> bool:
        """Whether it fails, by as strict a check as the test has been found to need."""
        lead = self._lead and self._lead + 1
        return self._vote(document, lead, _LEAD) if lead else self._test(document, exact=True)

    def _answer(self, document: Document) -> bool:
        if document is self._start:
            return True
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
        for attempt in range(self._tries):
            if self._test(document):
                self._doubt |= attempt > 0
                return True
        return False

    def _vote(self, document: Document, lead: int, patience: int = 1) -> bool:
        """Tests until yeses lead by `lead`, or refusals by `patience` times `_tries`."""
        score = 0
        while -patience * self._tries < score < lead * self._tries:
            score += self._tries if self._test(document, exact=True) else -1
        return score > 0

    def _on_step(self, best: Document, step: Step) -> None:
        if best is not self._start and (self._lead or self._exact):
            self._commit(best)
        elif best is not self._start and self._waited == 1 and not self._judge.hangs:
            self._commit(self._best)
        self._best, self._waited = best, 0
        name = "go-back" if self._steps and best is self._start else step.name
        step = Step(self.runs, self._seconds(), name, step.size)
        if not self._steps or self._steps[-1].size != step.size:
            self._journal.add_step(step)
        self._steps = [each for each in self._steps if each.size >= step.size]
        self._steps += [step] * (not self._steps or self._steps[-1].size != step.size)
        self._on_progress(step)

    def _on_test(self, _: int) -> None:
        """Confirms the best document when a false yes is likely, or nothing has been saved for
        long."""
        self._waited += 1
        self._on_progress(self._steps[-1])
        if self._doubt and not self._lead:
            raise _Setback
        is_replaying = self.runs == self._judge.runs
        if self._best is self._confirmed[-1] or is_replaying or self._waited < 2:
            return
        is_overdue = self._seconds() > self._saved_at + _LONGEST_UNSAVED_SECONDS
        if self._waited >= _SUSPECT_REFUSALS or is_overdue or self._confirmed[-1] is self._input:
            self._confirm()

    def _confirm(self) -> None:
        if not self.holds(self._best) or (self._doubt and not self._lead):
            raise _Setback
        self._commit(self._best)

    def _commit(self, document: Document) -> None:
        if not self._confirmed or self._confirmed[-1] is not document:
            self._confirmed.append(document)
            self._save(document)
            self._saved_at = self._seconds()

    def _go_back(self) -> None:
        """After a setback: tightens the checks, and returns to a document that is known to fail."""
        if self._journal.resumed and not self._judge.hangs:
            self._notify("the test has changed its answers since the last run, so they are dropped")
            self._journal.forget(True, False)
            start = self._input
        elif self._judge.hangs and not self._exact:
            self._exact, start = True, self._confirmed[-1]
        elif self._judge.defers_checks and not self._exact:
            self._exact, start = True, self._last_that_holds()
        else:
            self._measure_misses()
            self._lead = self._lead + 1 if self._lead else _LEAD
            start = self._last_that_holds()
        self._journal.forget(True)
        self._confirmed.clear()
        self._commit(start)

    def _last_that_holds(self) -> Document:
        last = [self._best] * (self._best is not self._confirmed[-1])
        for document in (*last, *reversed(self._confirmed)):
            if document is self._input or self.holds(document):
                return document
        return self._input

    def _measure_misses(self) -> None:
        """Reruns the input, which is known to fail, to learn how often a refusal is wrong."""
        hits = samples = 0
        while samples < (_INPUT_SAMPLES if hits else _MOST_INPUT_SAMPLES):
            hits, samples = hits + self._test(self._input), samples + 1
        if not hits:
            self._journal.forget(False)
            raise Unreliable(
                "the input no longer fails the test; has the test or its tool changed?"
            )
        if hits < samples:
            self._tries = max(self._tries, math.ceil(2 * samples / hits))
            self._journal.forget(False)
        if not self._lead:
            self._notify("the test is flaky, so each step is now confirmed by several runs")

    def _summed_up(self, result: Reduction[Document]) -> Reduction[Document]:
        if result.minimal:
            self._journal.finish()
        if self._lead and result.minimal:
            result = replace(result, minimality=_FLAKY, minimal=False)
        result = replace(result, before=self._input.size(), history=tuple(self._steps))
        return replace(result, tests=self.runs, seconds=self._seconds())

    def _seconds(self) -> float:
        return time.monotonic() - self._started
