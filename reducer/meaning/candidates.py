"""Runs a reduction's candidates on the inputs that show a failure, and keeps them defined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..document import Document
from .given import GivenInput
from .interface import Meaning
from .narrowing import narrowed
from .runs import End, Run, flaw_of
from .search import FEWEST_SEEDS, Search

_OTHER_STEPS = 40_000
"""A candidate is run on other inputs than the failing ones until it has executed so many steps."""
_MOST_ENDLESS = 3
"""Each endless run uses up the whole limit, so no more other inputs are tried after this many."""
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
        """Returns a candidate's defined runs, or none if it goes wrong in a new way."""
        runs, steps, endless = [], 0, 0
        for place, given in enumerate([*self.failing, *self.others]):
            if place >= len(self.failing) and (steps > _OTHER_STEPS or endless >= _MOST_ENDLESS):
                break
            run = source.run(given, self.step_limit)
            steps += run.steps
            if run.end is End.RUNNING:
                endless += 1
            if source.objection(run) is None:
                runs.append(run)
                if source.takes_nothing(run) and given.is_drawn:
                    break
            elif flaw_of(run) not in self.flaws:
                return []
        return sorted(runs, key=lambda run: run.given.seed % 4 > 0)  # small numbers read best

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
