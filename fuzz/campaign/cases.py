"""Case number N of a campaign, as a small recipe from which any process can build the module."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from ...compiler.dressing.features import ALL
from ...compiler.ir import Module
from ..generator import Feature, Topology, draw_mix, generate, program
from ..guidance.mutation import fit, mutate

_SMALLEST, _LARGEST = 8, 120
_MUTANT_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Case:
    number: int
    seed: int
    blocks: int
    """Exact for a fresh case, and a guess for a mutant."""
    profile: str
    kept: int = 0
    """How many graphs had been kept when it was drawn: all that it depends on but its number."""
    parents: tuple[Topology, ...] = ()
    """None for a fresh case, one for a user's seed as it is, and two for a mutant."""
    features: tuple[str, ...] = tuple(Feature)

    def build(self) -> Module:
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
        if self.parents:
            return f"case {self.number} of a guided campaign"
        missing = (
            [name for name in Feature if name not in self.features] if self.features else [ALL]
        )
        flags = f"--seed {self.seed} --blocks {self.blocks} --profile {self.profile}"
        return " --without ".join([f"cfgcut gen {flags}", *missing])


@dataclass(frozen=True, slots=True)
class Plan:
    """The cases of one target."""

    seed: int
    profiles: tuple[str, ...]
    blocks: int | None
    seed_modules: int = 0
    """The first graphs kept are the user's, and the first cases run them unchanged."""
    features: tuple[str, ...] = tuple(Feature)

    def case(self, number: int, graphs: Sequence[Topology], kept: int) -> Case:
        """`graphs` only grows, and the first `kept` of them may be parents."""
        rng = Random(f"{self.seed}/{number}")
        seed, profile = rng.getrandbits(48), rng.choice(self.profiles)
        varied = round(_SMALLEST * (_LARGEST / _SMALLEST) ** rng.random())
        blocks = self.blocks or varied
        if number < self.seed_modules:
            return Case(
                number, seed, len(graphs[number]), profile, kept, (graphs[number],), self.features
            )
        if kept and rng.random() < _MUTANT_SHARE:
            from_user = self.seed_modules and rng.random() < 0.5
            first = graphs[rng.randrange(self.seed_modules if from_user else kept)]
            parents = (first, graphs[rng.randrange(kept)])
            return Case(
                number, seed, min(len(first), _LARGEST), profile, kept, parents, self.features
            )
        return Case(number, seed, blocks, profile, kept, (), self.features)
