"""The generator of random programs. It works in three steps:

1. `mix` draws the weights of the constructs and the features for one case.
2. `grow` builds a topology: a control-flow graph with no instructions.
3. `fill` writes the instructions. The *payload* computes values, and the *steering* chooses
   conditions under which instances diverge and yet all return.

A stored campaign keeps only seeds, and rebuilds its cases from them. So the order of the random
draws, and every probability and list that one is made from, is part of a stored format. New
behaviour goes behind a new `Feature`, which draws nothing in a campaign that began without it.

A probability that stands beside the two things that it chooses between is there only to make both
common. Its exact value matters little, apart from the stored seeds. The numbers that do trade
something off have names.
"""

from collections.abc import Collection
from dataclasses import replace
from random import Random

from ...base.control_flow import Ending, Node
from ...base.errors import UserError
from ...base.limits import MAX_BLOCKS
from ...compiler.analysis.collector import collector_paused
from ...compiler.ir import Function, Module
from ...compiler.ir.features import (
    PROFILE_NAMES,
    Convergent,
    Feature,
    features_named,
    features_without,
)
from ...compiler.ir.groups import is_cooperative
from .fill import fill
from .grow import grow
from .mix import MIXED, PROFILES, Mix, check_profile, draw_mix
from .payload.callees import CalleePayload
from .payload.events import with_events
from .topology import Topology, topology_of

__all__ = [
    "MIXED",
    "PROFILES",
    "PROFILE_NAMES",
    "Ending",
    "Feature",
    "Mix",
    "Node",
    "Topology",
    "check_profile",
    "draw_mix",
    "features_without",
    "fill",
    "generate",
    "generate_as_asked",
    "grow",
    "mix_with",
    "program",
    "topology_of",
]

_SMALLEST_CALLEE = 6
"""A function has at least this many blocks, which is room for a loop. A smaller kernel
gets none."""
_CALLEE_SHARE, _MOST_EXTRA_BLOCKS = 10, 12
"""A function may have one more block for every ten of the kernel's, up to twelve more. Functions
come on top of the size that was asked for, so they stay small."""
_MOST_DRAWS = 20_000
"""Ends the search for a mix that the profile cannot give. Only a bad request gets this far."""


@collector_paused()
def generate(
    seed: int,
    blocks: int = 60,
    profile: str = MIXED,
    mix: Mix | None = None,
    features: Collection[str] = tuple(Feature),
) -> Module:
    """Generates a module whose kernel has exactly `blocks` blocks. Every instance runs it to a
    return.

    Without a `mix`, one is drawn from the profile, with some of the `features`.
    """
    if not 1 <= blocks <= MAX_BLOCKS:
        raise UserError(f"a module has 1 to {MAX_BLOCKS:,} blocks, not {blocks:,}")
    rng = Random(seed)
    mix = mix or draw_mix(rng, profile, features)
    return program(grow(rng, blocks, mix), rng, mix)


def generate_as_asked(
    seed: int,
    blocks: int,
    profile: str = MIXED,
    without: Collection[str] = (),
    wanted: Collection[str] = (),
    allowed: Collection[str] = (),
) -> Module:
    """Generates a module that has the `wanted` features, and may have the `allowed` ones.

    Both take precedence over `without`. To want `u64` is only to allow it, so that a seed then
    gives the same module for WGSL as for any other form.
    """
    added = features_named((*wanted, *allowed))
    features = (*features_without(without), *added)
    drawn = [name for name in features_named(wanted) if name != Feature.U64]
    mix = mix_with(seed, profile, features, drawn) if drawn else None
    return generate(seed, blocks, profile, mix, features)


def mix_with(seed: int, profile: str, features: Collection[str], wanted: Collection[str]) -> Mix:
    """Returns the first mix that the seed draws with every wanted feature."""
    rng = Random(seed)
    for _ in range(_MOST_DRAWS):
        mix = draw_mix(rng, profile, features)
        present: set[Feature | Convergent] = set(mix.features)
        if not mix.suspend:  # a coroutine gets no convergent operations, whatever its mix says
            present |= mix.convergent
        if present.issuperset(wanted):
            return mix
    raise UserError(f"profile {profile} draws no case with {' and '.join(wanted)}")


def program(topology: Topology, rng: Random, mix: Mix) -> Module:
    """Makes a whole module of a topology: the kernel, the functions that it calls, and events."""
    functions: tuple[Function, ...] = ()
    if mix.features & {Feature.CALLS, Feature.AWAIT} and len(topology) >= _SMALLEST_CALLEE:
        functions = _functions(len(topology), rng, mix)
    module = fill(topology, rng, mix, functions=functions)
    if mix.convergent and is_cooperative(module):  # the IR allows no events beside those
        return module
    return with_events(module, rng, mix.features)


def _functions(kernel_blocks: int, rng: Random, mix: Mix) -> tuple[Function, ...]:
    """Generates one or two functions, rich in loops and early returns. One may call the other."""
    inner = replace(mix, suspend=0, tangle=0, loop=mix.loop + 1, early_return=1, block=0.3)
    largest = _SMALLEST_CALLEE + min(kernel_blocks // _CALLEE_SHARE, _MOST_EXTRA_BLOCKS)
    functions: list[Function] = []
    for number in range(rng.choice((1, 1, 2))):
        topology = grow(rng, rng.randint(_SMALLEST_CALLEE, largest), inner)
        payload = CalleePayload(rng, mix)
        callees = tuple(functions) if rng.random() < 0.3 else ()
        body = replace(fill(topology, rng, inner, payload, callees), functions=())
        functions.append(payload.function(f"fn{number}", body))
    return tuple(functions)
