"""Runs a reduction's candidates on the inputs that show a failure, and keeps them defined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..document import Document
from .given import GivenInput
from .interface import Meaning
from .narrowing import narrowed
from .runs import End, Run, flaw_of
from .search import FEWEST_SEEDS, STEPS_FOR_AN_INPUT, Search

_SEEKING_STEPS = 8_000
"""What a candidate may spend on other inputs than the failing ones, in case it now fails on those.
Most candidates are refused, so this is about what it costs to start a compiler."""
_CHECKING_STEPS = 40_000
"""What a candidate that fails may spend on the other inputs, to show that it is defined on them."""
_WORTH_NARROWING = 100
"""With fewer blocks than this, the ordinary passes are as quick as narrowing."""


@dataclass(frozen=True, slots=True)
class Trial:
    """The inputs on which each candidate is run. They are fixed, so that answers repeat."""

    failing: Sequence[GivenInput]
    others: Sequence[GivenInput]
    """An edit may move the failure to one of these, and must not make the module go wrong on it."""
    step_limit: int
    flaws: frozenset[End]
    """The ways in which the first module went wrong, and in which a candidate therefore may."""

    @classmethod
    def after(cls, search: Search[Any], first: int = 0) -> Self:
        """Keeps to the witnesses of a search, from the one in the place `first`."""
        failing = [each.before.given for each in search.witnesses[first:]]
        seeds = () if search.is_given else map(GivenInput, range(2 * FEWEST_SEEDS))
        others = [each for each in seeds if each not in failing]
        return cls(failing, others, search.step_limit, frozenset(search.flaws))

    def defined_runs(self, source: Meaning[Any]) -> list[Run]:
        """Returns a candidate's defined runs, on the failing inputs and on a few others. Returns
        none if it goes wrong in a new way."""
        runs = [source.run(given, self.step_limit) for given in self.failing]
        if not (runs[0].given.is_drawn and source.takes_nothing(runs[0])):
            # One that is stopped by this shorter limit may yet end.
            others = self._other_runs(source, min(self.step_limit, _SEEKING_STEPS), _SEEKING_STEPS)
            runs += (run for run in others if run.end is not End.RUNNING)
        if any(self._is_new_flaw(source, run) for run in runs):
            return []
        defined = [run for run in runs if source.objection(run) is None]
        return sorted(defined, key=lambda run: run.given.seed % 4 > 0)  # small numbers read best

    def stays_defined(self, source: Meaning[Any]) -> bool:
        """Whether a candidate goes wrong in no new way on the other inputs."""
        if {End.UNDEFINED, End.RUNNING} <= self.flaws:
            return True
        runs = self._other_runs(source, self.step_limit, _CHECKING_STEPS)
        return not any(self._is_new_flaw(source, run) for run in runs)

    def _other_runs(self, source: Meaning[Any], limit: int, budget: int) -> Iterator[Run]:
        for given in self.others:
            run = source.run(given, limit)
            yield run
            budget -= run.steps + STEPS_FOR_AN_INPUT
            if budget < 0 or source.takes_nothing(run):
                return

    def _is_new_flaw(self, source: Meaning[Any], run: Run) -> bool:
        return source.objection(run) is not None and flaw_of(run) not in self.flaws

    def narrowed(
        self, source: Meaning[Any], along_with: Sequence[GivenInput] = ()
    ) -> Iterator[Document]:
        """Yields the module with only the blocks that one failing input enters, and then with those
        that any of the inputs does. Those of the inputs `along_with` always stay."""
        if source.document.size().blocks < _WORTH_NARROWING:
            return
        runs, labelled = self.defined_runs(source), source.labelled()
        failing = sorted((r for r in runs if r.given in self.failing), key=lambda r: r.steps)
        kept = [source.run(given, self.step_limit) for given in along_with]
        for chosen in (*([run] for run in failing), runs):
            yield from narrowed(labelled, [*chosen, *kept])
