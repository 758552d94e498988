"""Random programs: grow a topology, then dress it. One seed always gives one module."""

from collections.abc import Collection
from dataclasses import replace
from random import Random

from ...base.control_flow import Ending, Node
from ...base.errors import UserError
from ...base.limits import MAX_BLOCKS
from ...compiler.analysis.collector import collector_paused
from ...compiler.ir import Function, Module
from ...compiler.ir.features import PROFILE_NAMES, Feature, features_named, features_without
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
_MOST_DRAWS = 20_000


@collector_paused()
def generate(
    seed: int,
    blocks: int = 60,
    profile: str = MIXED,
    mix: Mix | None = None,
    features: Collection[str] = tuple(Feature),
) -> Module:
    """A kernel of exactly `blocks` blocks, which every instance runs to a return.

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
    """The first that the seed draws with each wanted feature. Coroutines do not meet."""
    rng = Random(seed)
    for mix in (draw_mix(rng, profile, features) for _ in range(_MOST_DRAWS)):
        if {*mix.features, *(() if mix.suspend else mix.convergent)}.issuperset(wanted):
            return mix
    raise UserError(f"profile {profile} draws no case with {' and '.join(wanted)}")


def program(topology: Topology, rng: Random, mix: Mix) -> Module:
    """Dresses it as a kernel, and grows the functions that it calls."""
    functions: list[Function] = []
    if mix.features & {Feature.CALLS, Feature.AWAIT} and len(topology) >= _SMALLEST_CALLEE:
        inner = replace(mix, suspend=0, tangle=0, loop=mix.loop + 1, early_return=1, block=0.3)
        largest = _SMALLEST_CALLEE + min(len(topology) // 10, 12)
        for number in range(rng.choice((1, 1, 2))):
            graph, payload = (
                grow(rng, rng.randint(_SMALLEST_CALLEE, largest), inner),
                CalleePayload(rng, mix),
            )
            nested = tuple(functions) if rng.random() < 0.3 else ()
            body = replace(fill(graph, rng, inner, payload, nested), functions=())
            functions.append(payload.function(f"fn{number}", body))
    module = fill(topology, rng, mix, functions=tuple(functions))
    return (
        module
        if mix.convergent and is_cooperative(module)
        else with_events(module, rng, mix.features)
    )
