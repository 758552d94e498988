"""The generator as Hypothesis strategies, for users' own tests (extra `[hypothesis]`).

An example is a size and a seed. With the same seed a smaller size is an earlier stage of the same
growth, so a failing example shrinks towards the step that made it fail. `reduce` goes further.
"""

from random import Random

from hypothesis import strategies as st

from ..compiler.ir import Module
from .generator import MIXED, Mix, Topology, check_profile, draw_mix, generate, grow

__all__ = ["modules", "topologies"]

_SEEDS = st.integers(0, 2**32 - 1)


def modules(
    profile: str = MIXED, *, min_blocks: int = 1, max_blocks: int = 30, mix: Mix | None = None
) -> st.SearchStrategy[Module]:
    """Returns a strategy for valid, defined modules, which every instance runs to a return."""
    check_profile(profile)
    sizes = st.integers(min_blocks, max_blocks)
    return st.builds(lambda blocks, seed: generate(seed, blocks, profile, mix), sizes, _SEEDS)


def topologies(
    profile: str = MIXED, *, min_blocks: int = 1, max_blocks: int = 30, mix: Mix | None = None
) -> st.SearchStrategy[Topology]:
    """Returns a strategy for the control-flow graphs of those modules, with no instructions."""
    check_profile(profile)

    def grown(blocks: int, seed: int) -> Topology:
        rng = Random(seed)
        return grow(rng, blocks, mix or draw_mix(rng, profile))

    return st.builds(grown, st.integers(min_blocks, max_blocks), _SEEDS)
