"""Makes cases that lack something which each known cause needs.

A case that has a common bug in it shows no other. So for each cause, more surely the commoner it
is, one remedy is picked: a need to leave out of the mix, or a cure to apply. The picks differ from
case to case, so no feature is lost for good.
"""

from collections.abc import Collection
from dataclasses import replace
from random import Random
from typing import Any

from ...compiler.ir import Module
from ..causes.cures import NEGATING, REWRITES
from ..causes.evidence import Evidence
from ..causes.needs import IDIOM, Trait, idioms_in, needs_of, with_idioms
from ..generator import Feature, draw_mix, grow, program
from .advice import Advice

_SHARED_JOINS = "shared-joins"
_TRIES = 6
"""How many cases are drawn in search of one without the picked needs. Each costs a whole
generation, and the last is used regardless."""
_SURE_SHARE = 0.25
"""A cause with this share of the cases is always avoided, and a rarer one in proportion."""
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
"""For each need, the fields of a mix that make it rare."""


def remedies(evidence: Evidence) -> tuple[str, ...]:
    """Returns the needs of a cause that the generator can leave out, and its cures."""
    found = {n for n in evidence.needs if n in (*_KNOBS, *Feature) or n.startswith(IDIOM)}
    found.update(evidence.cures)
    if Trait.BRANCH in evidence.needs and Trait.LOOP not in evidence.needs:
        found.add(_SHARED_JOINS)
    # Negating the branches brings a bug into as many cases as it takes it out of.
    found.discard(NEGATING)
    return tuple(sorted(found))


def avoiding(
    advice: Advice, seed: int, blocks: int, profile: str, features: Collection[str]
) -> Module:
    """Generates a case to which one remedy for each of the commoner causes has been applied."""
    rng, picked = Random(seed), set[str]()
    for share, choices, _ in advice:
        if choices and picked.isdisjoint(choices) and rng.random() * _SURE_SHARE < share:
            picked.add(rng.choice(choices))
    if Trait.LOOP in picked:
        picked.add(Feature.ENDLESS)
    knobs = {key: value for need in picked for key, value in _KNOBS.get(need, {}).items()}
    # A knob avoids u64. To leave its feature out too would change the cases of stored campaigns.
    allowed = [name for name in features if name not in picked or name == Feature.U64]
    for _ in range(_TRIES):  # a knob makes a trait rare, but other constructs can bring it about
        mix = draw_mix(rng, profile, allowed)
        mix = replace(mix, **{"conditional": mix.conditional or 1.0, **knobs})
        module = program(grow(rng, blocks, mix), rng, mix)
        module = with_idioms(module, (name for name in idioms_in(module) if name not in picked))
        if picked.isdisjoint(needs_of(module)):
            break
    for name, rewrite in REWRITES.items():
        if name in picked:
            module = module.with_bodies(rewrite)
    return module
