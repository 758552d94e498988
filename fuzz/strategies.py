"""The generator as Hypothesis strategies, for users' own tests (extra `[hypothesis]`).

A topology is drawn from Hypothesis's own choices, so a failing example shrinks. The payload comes
from one drawn seed, since it would otherwise take most of an example's budget.
"""

from random import Random

from hypothesis import strategies as st

from ..compiler.ir import Module
from .generate import MIXED, Mix, Topology, check_profile, draw_mix, dress, grow

__all__ = ["modules", "topologies"]


def topologies(
    profile: str = MIXED, *, min_blocks: int = 1, max_blocks: int = 30, mix: Mix | None = None
) -> st.SearchStrategy[Topology]:
    check_profile(profile)
    return _grown(profile, min_blocks, max_blocks, mix).map(lambda grown: grown[0])


def modules(
    profile: str = MIXED, *, min_blocks: int = 1, max_blocks: int = 30, mix: Mix | None = None
) -> st.SearchStrategy[Module]:
    """Valid, defined modules, which every instance runs to a return."""
    check_profile(profile)
    return st.builds(
        lambda grown, seed: dress(grown[0], Random(seed), grown[1]),
        _grown(profile, min_blocks, max_blocks, mix),
        st.integers(0, 2**32 - 1),
    )


@st.composite
def _grown(
    draw: st.DrawFn, profile: str, min_blocks: int, max_blocks: int, mix: Mix | None
) -> tuple[Topology, Mix]:
    blocks = draw(st.integers(min_blocks, max_blocks))
    mix = mix or draw_mix(Random(draw(st.integers(0, 2**32 - 1))), profile)
    return grow(_Drawn(draw), blocks, mix), mix


class _Drawn(Random):
    """Small integers shrink much faster than the floats that `st.randoms` would draw."""

    def __init__(self, draw: st.DrawFn) -> None:
        super().__init__(0)
        self._draw = draw

    def random(self) -> float:
        return self.getrandbits(6) / 64

    def getrandbits(self, k: int) -> int:
        return self._draw(st.integers(0, (1 << k) - 1))
