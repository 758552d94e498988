"""Makes cases that lack something which each known cause needs.

A case that has a common bug in it shows no other. So for each cause, more surely the commoner it
is, one remedy is picked: a need to leave out of the mix, or a cure to apply. The picks differ from
case to case, so no feature is lost for good.

Bugs also have neighbours. So half of these cases grow from the causes' own reduced graphs, by a
few edits. They are tiny, so they are quick to run and to reduce.
"""

from collections.abc import Collection
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple, TypeAlias

from ...compiler.ir import Module
from ...compiler.recipe import IDIOMS
from ..causes.cures import NEGATING, REWRITES
from ..causes.evidence import Evidence
from ..causes.needs import Trait, needs_of
from ..generator import Feature, Topology, draw_mix, grow, program
from .mutation import mutate


class KnownCause(NamedTuple):
    share: float
    """Of the failures."""
    remedies: tuple[str, ...]
    graph: Topology = ()


Advice: TypeAlias = tuple[KnownCause, ...]

_NEIGHBOUR_SHARE = 0.5
_SHARED_JOINS = "shared-joins"
_TRIES = 6
_SURE_SHARE = 0.1
"""A cause with this share is always avoided."""
_NO_CYCLE: dict[str, Any] = {"goto": 0.0, "tangle": 0.0, "knot": 0.0}
_KNOBS: dict[str, dict[str, Any]] = {
    _SHARED_JOINS: {"skip": 0.0, "short_circuit": 0.0, "shared_join": 0.0, "parallel": 0.0},
    Trait.SWITCH: {"switch": 0.0},
    Trait.LOOP: {"loop": 0.0, "trap": 0.0, **_NO_CYCLE},
    Trait.IRREDUCIBLE: _NO_CYCLE,
    Trait.OUTER_CONTINUE: {"leave": 0.0},
    Trait.SEVERAL_EXITS: {"leave": 0.0, "skip": 0.0, "early_return": 0.0, "trap": 0.0},
    Trait.UNREACHABLE: {"trap": 0.0},
    Trait.DEAD_BLOCKS: {"dead": 0.0},
    Trait.SUSPEND: {"suspend": 0.0},
    Trait.ARRAYS: {"arrays": 0},
    Trait.WIDE: {"wides": 0},
    Trait.NESTED_LOOPS: {"nest": 0.0},
    Trait.SWITCH_IN_LOOP: {"nest": 0.0},
}


def remedies(evidence: Evidence) -> tuple[str, ...]:
    """Negating is none, since it brings a bug into as many cases as it takes it out of."""
    needs = (n for n in evidence.needs if n in (*_KNOBS, *Feature) or n.startswith("idiom="))
    is_acyclic = Trait.BRANCH in evidence.needs and Trait.LOOP not in evidence.needs
    return tuple(sorted({*needs, *evidence.cures, *[_SHARED_JOINS] * is_acyclic} - {NEGATING}))


def avoiding(
    advice: Advice, seed: int, blocks: int, profile: str, features: Collection[str]
) -> Module:
    rng, picked = Random(seed), set[str]()
    parents = [known.graph for known in advice if known.graph]
    if parents and rng.random() < _NEIGHBOUR_SHARE and (graph := _neighbour(parents, rng, profile)):
        plain = [name for name in features if name != Feature.CALLS]
        return program(graph, rng, draw_mix(rng, profile, plain))
    for share, choices, _ in advice:
        if choices and picked.isdisjoint(choices) and rng.random() * _SURE_SHARE < share:
            picked.add(rng.choice(choices))
    if Trait.LOOP in picked:
        picked.add(Feature.ENDLESS)
    knobs = {key: value for need in picked for key, value in _KNOBS.get(need, {}).items()}
    for _ in range(_TRIES):  # a knob makes a trait rare, but other constructs can bring it about
        mix = draw_mix(rng, profile, [name for name in features if name not in picked])
        mix = replace(mix, **{"conditional": mix.conditional or 1.0, **knobs})
        module = _without_idioms(program(grow(rng, blocks, mix), rng, mix), picked)
        if picked.isdisjoint(needs_of(module)):
            break
    for name, rewrite in REWRITES.items():
        module = module.with_bodies(rewrite) if name in picked else module
    return module


def _neighbour(parents: list[Topology], rng: Random, profile: str) -> Topology | None:
    first = mutate(rng.choice(parents), rng.choice(parents), rng, profile)
    return first and (mutate(first, rng.choice(parents), rng, profile) or first)


def _without_idioms(module: Module, unwanted: Collection[str]) -> Module:
    settings = dict(module.settings)
    if IDIOMS in settings:
        words = [word for word in settings[IDIOMS].split(",") if f"idiom={word}" not in unwanted]
        settings[IDIOMS] = ",".join(words)
    return replace(module, settings=tuple(item for item in settings.items() if item[1]))
