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
_AVOIDING_SIZES = (8, 40)  # a larger case seldom lacks every known bug, and is slow to reduce
_NEIGHBOUR_SIZES = (6, 20)
_MUTANT_SHARE = 0.5
_STEERED_SHARE = 0.9
_NEIGHBOUR_SHARE = 0.75  # of those, once a cause is known
_OPENING_CASES = 64  # as small as neighbours, since a common bug is cheapest to reduce from these


@dataclass(frozen=True, slots=True)
class Case:
    number: int
    seed: int
    blocks: int
    """Exact for a fresh case, and a guess for a mutant."""
    profile: str
    kept: int = 0
    """How many graphs had been kept when it was drawn."""
    parents: tuple[Topology, ...] = ()
    """None for a fresh case, one for a user's seed as it is, and two for a mutant."""
    features: tuple[str, ...] = tuple(Feature)
    advised: int = 0
    """How often the advice had changed when it was drawn."""
    avoids: Advice | None = None
    resembles: Advice | None = None

    def build(self) -> Module:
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
class Plan:
    """The cases of one target."""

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
        """The first `kept` of the graphs may be parents, and the last advice holds."""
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
            from_user = self.seed_modules and rng.random() < 0.5
            first = graphs[rng.randrange(self.seed_modules if from_user else kept)]
            parents = (first, graphs[rng.randrange(kept)])
            return replace(fresh, blocks=min(len(first), _SIZES[1]), parents=parents)
        return fresh

    def _size(self, draw: float, smallest: int, largest: int) -> int:
        return self.blocks or round(float(smallest * (largest / smallest) ** draw))
