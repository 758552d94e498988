"""Random programs: grow a topology, then dress it. One seed always gives one module."""

from random import Random

from ...base.errors import UserError
from ...base.limits import MAX_BLOCKS
from ...compiler.dressing.dress import dress
from ...compiler.dressing.mix import MIXED, PROFILE_NAMES, PROFILES, Mix, check_profile, draw_mix
from ...compiler.dressing.topology import End, Node, Topology, topology_of
from ...compiler.ir import Module
from .grow import grow

__all__ = [
    "MIXED",
    "PROFILES",
    "PROFILE_NAMES",
    "End",
    "Mix",
    "Node",
    "Topology",
    "check_profile",
    "draw_mix",
    "dress",
    "generate",
    "grow",
    "topology_of",
]


def generate(seed: int, blocks: int = 60, profile: str = MIXED, mix: Mix | None = None) -> Module:
    """A module of exactly `blocks` blocks, which every instance runs to a return.

    Without a `mix`, one is drawn from the profile.
    """
    if not 1 <= blocks <= MAX_BLOCKS:
        raise UserError(f"a module has 1 to {MAX_BLOCKS:,} blocks, not {blocks:,}")
    rng = Random(seed)
    mix = mix or draw_mix(rng, profile)
    return dress(grow(rng, blocks, mix), rng, mix)
