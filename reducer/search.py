"""Tests the candidates that passes offer, and keeps the best document.

A pass offers candidates lazily, each made on the assumption that all before it were refused, and
the search takes the first that still fails. No file is tested twice, and none that is not smaller
than the best. With several jobs the search tests ahead, but it reads the answers in order and
learns from nothing else, so the result does not depend on the number of jobs.

A detour works on a larger document for a while. It is kept only if it ends up smaller than where it
began, and nothing on the way is reported as a step until it is.
"""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Generic

from .result import Cost, D, Step
from .traits import ShapeChange, Traits

# Python handles a signal only in the main thread, and only while that runs. So a wait for a test
# wakes this often, which is soon enough for Ctrl-C to feel immediate.
_WAKE_SECONDS = 0.1


class OutOfBudget(Exception):
    """The allowed tests or time are spent."""


@dataclass(frozen=True, slots=True)
class _Trial(Generic[D]):
    """A candidate that is worth a test, with its position among those that the pass offered."""

    position: int
    candidate: D
    digest: bytes
    changes: frozenset[ShapeChange]


class Search(Generic[D]):
    """The state of one reduction: the best document, the answers so far and the refused moves.

    The arguments are those of `reduce`. `check` sees each candidate, and the name of the pass that
    made it, before the test does.
    """

    def __init__(
        self,
        document: D,
        test: Callable[[D], bool],
        jobs: int = 1,
        max_tests: int | None = None,
        max_seconds: float | None = None,
        on_step: Callable[[D, Step], None] | None = None,
        on_test: Callable[[int], None] | None = None,
        check: Callable[[D, str], None] | None = None,
    ) -> None:
        self.best = document  # larger than the smallest only on a detour
        self.smallest = document
        self.accepted = 0  # how many candidates, those of detours included
        self.history: list[Step] = []
        self.tests = 0
        self.pass_name = "input"
        self.thorough = False  # in the last rounds, which try costly and unlikely moves too
        # The candidates that `traits` kept from the test in this round, counted by the reason.
        self.withheld: Counter[ShapeChange] = Counter()
        # The moves refused in this round, and in earlier ones, by the passes' names for them.
        self.refused: set[Hashable] = set()
        self.refused_before: set[Hashable] = set()
        self._test, self._jobs = test, jobs
        self._on_step, self._on_test, self._check = on_step, on_test, check
        self._max_tests, self._max_seconds = max_tests, max_seconds
        self._started = time.monotonic()
        self._size = document.size()  # a candidate must be smaller than this
        self.traits = Traits(document.outline())
        # By digest: the tests that were started, and those whose answers have been read.
        self._answers: dict[bytes, Future[bool]] = {}
        self._read: set[bytes] = set()
        self._pool = ThreadPoolExecutor(jobs, "cfgcut-test") if jobs > 1 else None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @contextmanager
    def running(self, name: str, cost: Cost) -> Iterator[None]:
        """Credits a pass with the steps that are made meanwhile, and charges it for the tests."""
        self.pass_name = name
        tests, seconds = self.tests, self.seconds
        steps, size = len(self.history), self.smallest.size()
        try:
            yield
        finally:
            cost.tests += self.tests - tests
            cost.seconds += self.seconds - seconds
            cost.steps += len(self.history) - steps
            cost.blocks += size.blocks - self.smallest.size().blocks
            cost.instructions += size.instructions - self.smallest.size().instructions

    def input_fails(self) -> bool:
        """Tests the input, and records it as the first step if it fails."""
        self.tests += 1
        if not self._test(self.best):
            return False
        self._record()
        return True

    def first(self, candidates: Iterable[D | None]) -> int | None:
        """Makes the first candidate that still fails the best, and returns its position.

        Returns None if there is no such candidate. An entry of None stands for an edit that could
        not be made.
        """
        trials = self._trials(candidates)
        ahead: deque[_Trial[D]] = deque()
        while True:
            for trial in islice(trials, self._jobs - len(ahead)):
                if not self.traits.reason_to_withhold(trial.changes, self.thorough):
                    self._start(trial)
                ahead.append(trial)
            if not ahead:
                return None
            trial = ahead.popleft()
            if self._read_answer(trial):
                return trial.position

    def attempt(self, candidate: D | None) -> bool:
        """Makes the candidate the best if it is smaller and still fails. Says whether it did."""
        return self.first([candidate]) is not None

    def detour(self, candidate: D | None, clean_up: Callable[[], object]) -> None:
        """Goes on from a candidate of any size that still fails, and runs `clean_up` on it.

        Unless that leads to a new smallest document, the search returns to where it was.
        """
        refused, steps = set(self.refused), len(self.history)
        if candidate is not None:  # raise the bar just enough for it to count as smaller
            size = candidate.size()
            self._size = max(self._size, size._replace(blocks=size.blocks + 1))
        if self.attempt(candidate):
            clean_up()
        if self.best is not self.smallest:
            self.best = self.smallest
            self.traits.accept(self.best.outline(), frozenset())
        if len(self.history) == steps:
            self.refused = refused
        self._size = self.best.size()

    def was_ever_refused(self, move: Hashable) -> bool:
        return move in self.refused or move in self.refused_before

    def forget_refusals(self) -> None:
        """Starts a new round, since a move that a larger document refused may be accepted now."""
        self.refused_before |= self.refused
        self.refused.clear()
        self.withheld.clear()

    def close(self, wait: bool) -> None:
        """Cancels the tests that have not started. With `wait`, waits for the others."""
        if self._pool:
            self._pool.shutdown(wait, cancel_futures=True)

    def _trials(self, candidates: Iterable[D | None]) -> Iterator[_Trial[D]]:
        """Yields the candidates that are smaller than the best and have not been tested."""
        for position, candidate in enumerate(candidates):
            if self._max_seconds is not None and self.seconds > self._max_seconds:
                raise OutOfBudget
            if candidate is None or candidate.size() >= self._size:
                continue
            digest = hashlib.blake2b(candidate.render(), digest_size=16).digest()
            if digest not in self._read:
                yield _Trial(position, candidate, digest, self.traits.changes(candidate.outline()))

    def _start(self, trial: _Trial[D]) -> None:
        """Starts a trial's test, unless it is running already. With one job, runs it to its end."""
        if trial.digest in self._answers:
            return
        if self._max_tests is not None and self.tests >= self._max_tests:
            raise OutOfBudget
        if self._check:
            self._check(trial.candidate, self.pass_name)
        self.tests += 1
        if self._pool:
            self._answers[trial.digest] = self._pool.submit(self._test, trial.candidate)
        else:
            self._answers[trial.digest] = Future()
            self._answers[trial.digest].set_result(self._test(trial.candidate))

    def _read_answer(self, trial: _Trial[D]) -> bool:
        """Waits for a trial's answer, and makes it the best if it still fails."""
        if trial.digest in self._read:
            return False
        if change := self.traits.reason_to_withhold(trial.changes, self.thorough):
            self.withheld[change] += 1
            return False
        answer = self._answers.pop(trial.digest)
        while not answer.done():
            futures.wait([answer], _WAKE_SECONDS)
        fails = answer.result()
        self._read.add(trial.digest)
        if self._on_test:
            self._on_test(self.tests)
        if not fails:
            self.traits.refuse(trial.changes)
            return False
        self.best, self._size = trial.candidate, trial.candidate.size()
        self.traits.accept(self.best.outline(), trial.changes)
        self.accepted += 1
        if self._size < self.smallest.size():
            self.smallest = self.best
            self._record()
        return True

    def _record(self) -> None:
        self.history.append(Step(self.tests, self.seconds, self.pass_name, self._size))
        if self._on_step:
            self._on_step(self.best, self.history[-1])
