"""Makes small cases that resemble the known causes, since bugs come in clusters.

A neighbour is a cause's reduced graph after a few edits or, where causes need idioms, a new graph
written with those. It has little payload beyond what the causes need. So it is quick to run and to
reduce, and seldom holds a second bug that would hide the first.
"""

from collections.abc import Collection
from dataclasses import replace
from random import Random

from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..causes.needs import IDIOM, Trait, idioms_in, with_idioms
from ..generator import Feature, Topology, draw_mix, grow, program
from .advice import Advice
from .mutation import mutate

_NEW_GRAPH_SHARE = 0.75
"""Where causes need idioms, the share of neighbours that get a new graph. The others edit a
cause's."""
_IDIOM_SHARE = 0.6
"""How often each needed idiom is used, so that many cases have only a part of what a
cause needs."""


def neighbour(
    advice: Advice, seed: int, blocks: int, profile: str, features: Collection[str]
) -> Module:
    """Generates a neighbour of the known causes. If it gets a new graph, that has
    `blocks` blocks."""
    rng, needed = Random(seed), {name for known in advice for name in known.remedies}
    kept = (*needed, Feature.IDIOMS, Feature.U64, *Convergent)
    mix = draw_mix(rng, profile, [name for name in features if name in kept])
    mix = replace(
        mix,
        lone=0.8,
        words=1,
        flags=1,
        wides=mix.wides if Trait.WIDE in needed else 0,
        arrays=mix.arrays if Trait.ARRAYS in needed else 0,
    )
    idioms = sorted(name for name in needed if name.startswith(IDIOM))
    is_new = idioms and rng.random() < _NEW_GRAPH_SHARE
    graph = None if is_new else _edited(advice, rng, profile)
    module = program(graph or grow(rng, blocks, mix), rng, mix)
    added = [name for name in idioms if Feature.IDIOMS in features and rng.random() < _IDIOM_SHARE]
    return with_idioms(module, [*idioms_in(module), *added])


def _edited(advice: Advice, rng: Random, profile: str) -> Topology | None:
    """Returns a known cause's graph after two rounds of edits, or None if there is none to edit.

    A rare cause is picked more often, since the edits of a common one mostly repeat it.
    """
    parents = [known for known in advice if known.graph]
    if not parents:
        return None
    weights = [known.share**-0.5 for known in parents]
    start, *donors = (known.graph for known in rng.choices(parents, weights, k=3))
    first = mutate(start, donors[0], rng, profile)
    if first is None:
        return None
    return mutate(first, donors[1], rng, profile) or first
