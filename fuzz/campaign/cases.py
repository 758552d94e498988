"""Case number N of a campaign, as a small recipe from which any process can build the module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from ...compiler.ir import Module
from ...compiler.ir.features import ALL, Convergent
from ..generator import Feature, Topology, draw_mix, generate, program
from ..guidance.advice import Advice
from ..guidance.avoidance import avoiding
from ..guidance.mutation import fit, mutate
from ..guidance.neighbours import neighbour

_SIZES = (8, 120)
"""The fewest and the most blocks of a case. Sizes are log-uniform, so most cases are small and
quick, and a few are large enough for deep nesting."""
_AVOIDING_SIZES = (8, 40)
"""For a case that avoids the causes. A larger one seldom lacks them all, and is slow to reduce."""
_NEIGHBOUR_SIZES = (6, 20)
"""For a neighbour of a cause, which starts from a reduced graph and should stay near it."""
_STEERED_SHARE = 0.9
"""The share of a guided campaign's cases that follow the advice. The rest ignore it, so that no
kind of program is shut out for good."""
_NEIGHBOUR_SHARE = 0.75
"""The share of those cases that are neighbours of a cause, since bugs cluster. The others avoid the
causes, to reach the bugs that lie elsewhere."""
_MUTANT_SHARE = 0.5
"""The share of the remaining cases that are mutants of kept graphs. Mutants explore around new
structure, and fresh cases supply it."""
_USER_PARENT_SHARE = 0.5
"""The share of the mutants that start from one of the user's graphs, however many are kept."""
_OPENING_CASES = 64
"""A guided campaign's first cases are as small as neighbours, since a common bug is cheapest to
reduce from these."""


@dataclass(frozen=True, slots=True)
class Case:
    """All that is needed to build one generated program."""

    number: int
    seed: int
    blocks: int
    """Exact for a fresh case, and a guess for a mutant."""
    profile: str
    kept: int = 0
    """How many graphs had been kept when it was drawn."""
    parents: tuple[Topology, ...] = ()
    """The graphs that it is made from: none for a fresh case, one for a user's seed as it is, and
    two for a mutant."""
    features: tuple[str, ...] = tuple(Feature)
    advised: int = 0
    """How often the advice had changed when it was drawn."""
    avoids: Advice | None = None
    """The causes that it must miss, if it is such a case."""
    resembles: Advice | None = None
    """The causes that it may be a neighbour of, if it is such a case."""

    def build(self) -> Module:
        """Generates the module, which is the same in every process."""
        if self.resembles is not None:
            return neighbour(self.resembles, self.seed, self.blocks, self.profile, self.features)
        if self.avoids is not None:
            return avoiding(self.avoids, self.seed, self.blocks, self.profile, self.features)
        if self.parents:
            rng = Random(self.seed)
            first, *second = self.parents
            topology = (
                mutate(first, second[0], rng, self.profile) if second else fit(first, self.profile)
            )
            if topology is not None:
                return program(topology, rng, draw_mix(rng, self.profile, self.features))
        return generate(self.seed, self.blocks, self.profile, features=self.features)

    @property
    def origin(self) -> str:
        """Where the case comes from, for its fixture. For a fresh case that is a `cfgcut gen`
        command."""
        if self.parents or (self.resembles, self.avoids) != (None, None):
            return f"case {self.number} of a guided campaign"
        missing = (
            [name for name in Feature if name not in self.features] if self.features else [ALL]
        )
        flags = f"--seed {self.seed} --blocks {self.blocks} --profile {self.profile}"
        flags += "".join(f" --may-have {each}" for each in Convergent if each in self.features)
        return " --without ".join([f"cfgcut gen {flags}", *missing])


def numbered(cases: Sequence[Case]) -> str:
    """Names a run of consecutive cases, for a message."""
    first, last = cases[0].number, cases[-1].number
    return f"case {first}" if first == last else f"cases {first} to {last}"


@dataclass(frozen=True, slots=True)
class CasePlan:
    """Draws the cases of one target. Each depends only on its number and on what guidance knew."""

    seed: int
    profiles: tuple[str, ...]
    blocks: int | None
    seed_modules: int = 0
    """The first graphs kept are the user's, and the first cases run them unchanged."""
    features: tuple[str, ...] = tuple(Feature)
    most_blocks: int | None = None

    def case(
        self, number: int, graphs: Sequence[Topology], kept: int, advice: Sequence[Advice] = ()
    ) -> Case:
        """Draws the case with this number. The first `kept` graphs may be its parents, and the last
        advice holds."""
        rng = Random(f"{self.seed}/{number}")
        seed, profile, size = rng.getrandbits(48), rng.choice(self.profiles), rng.random()
        blocks = self._size(size, _SIZES[0], self.most_blocks or _SIZES[1])
        fresh = Case(number, seed, blocks, profile, kept, (), self.features, len(advice))
        if number < self.seed_modules:
            return replace(fresh, blocks=len(graphs[number]), parents=(graphs[number],))
        share = _STEERED_SHARE
        if self.seed_modules:
            share = share / 2 if advice and advice[-1] else 0.0
        is_opening = number < _OPENING_CASES and not self.seed_modules
        if advice and (is_opening or rng.random() < share):
            known = advice[-1]
            if is_opening or (known and rng.random() < _NEIGHBOUR_SHARE):
                return replace(fresh, blocks=self._size(size, *_NEIGHBOUR_SIZES), resembles=known)
            return replace(fresh, blocks=self._size(size, *_AVOIDING_SIZES), avoids=known)
        if kept and rng.random() < _MUTANT_SHARE:
            from_user = self.seed_modules and rng.random() < _USER_PARENT_SHARE
            first = graphs[rng.randrange(self.seed_modules if from_user else kept)]
            parents = (first, graphs[rng.randrange(kept)])
            return replace(fresh, blocks=min(len(first), _SIZES[1]), parents=parents)
        return fresh

    def _size(self, draw: float, smallest: int, largest: int) -> int:
        """Turns a number from 0 to 1 into a log-uniform size, unless the user has fixed
        the size."""
        return self.blocks or round(float(smallest * (largest / smallest) ** draw))
