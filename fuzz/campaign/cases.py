"""Case number N of a campaign, as a small recipe from which any process can build the module."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from ...compiler.ir import Module
from ..generator import Topology, draw_mix, dress, generate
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

    def build(self) -> Module:
        if self.parents:
            rng = Random(self.seed)
            first, *second = self.parents
            topology = (
                mutate(first, second[0], rng, self.profile) if second else fit(first, self.profile)
            )
            if topology is not None:
                return dress(topology, rng, draw_mix(rng, self.profile))
        return generate(self.seed, self.blocks, self.profile)

    @property
    def origin(self) -> str:
        if self.parents:
            return f"case {self.number} of a guided campaign"
        return f"cfgcut gen --seed {self.seed} --blocks {self.blocks} --profile {self.profile}"


@dataclass(frozen=True, slots=True)
class Plan:
    """The cases of one target."""

    seed: int
    profiles: tuple[str, ...]
    blocks: int | None
    seed_modules: int = 0
    """The first graphs kept are the user's, and the first cases run them unchanged."""

    def case(self, number: int, graphs: Sequence[Topology], kept: int) -> Case:
        """`graphs` only grows, and the first `kept` of them may be parents."""
        rng = Random(f"{self.seed}/{number}")
        seed, profile = rng.getrandbits(48), rng.choice(self.profiles)
        varied = round(_SMALLEST * (_LARGEST / _SMALLEST) ** rng.random())
        blocks = self.blocks or varied
        if number < self.seed_modules:
            return Case(number, seed, len(graphs[number]), profile, kept, (graphs[number],))
        if kept and rng.random() < _MUTANT_SHARE:
            from_user = self.seed_modules and rng.random() < 0.5
            first = graphs[rng.randrange(self.seed_modules if from_user else kept)]
            parents = (first, graphs[rng.randrange(kept)])
            return Case(number, seed, min(len(first), _LARGEST), profile, kept, parents)
        return Case(number, seed, blocks, profile, kept)
