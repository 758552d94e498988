"""Says how often a case has each generator feature. A campaign may leave any of them out.

A feature that is left out draws no random number. So a stored campaign, which names the features
that it began with, goes on making the same cases when one is added here.

`u64` has no share. It only allows the 64-bit variables that a mix and a coroutine's payload draw by
themselves. A case without it makes the same draws, and then leaves those variables out.
"""

from collections.abc import Collection
from random import Random

from ...compiler.ir.features import Convergent, Feature

OF_COROUTINES = {
    Feature.DESTROY: 0.5,  # guards, and a schedule that destroys instances
    Feature.RESULTS: 0.35,  # what a suspend gave is read long after it
    Feature.ESCAPE: 0.4,
    Feature.THROW: 0.45,
    Feature.AWAIT: 0.4,
    Feature.RETCON: 0.15,
    Feature.MSVC: 0.3,  # of those that throw
}
"""The shares of the features that only a case with suspends draws."""

SHARES = {
    **OF_COROUTINES,
    Feature.SIGNED: 0.6,  # comparison, division, remainder, shifts and extension
    Feature.NARROW: 0.45,  # u8 and u16
    Feature.BOOLEANS: 0.45,  # many are live, and branches test them
    Feature.MINMAX: 0.45,
    Feature.FLOATS: 0.4,
    Feature.UNIFORM: 0.5,  # values and branches, and loop counters that are read after the loop
    Feature.CALLS: 0.4,
    Feature.COUNTED: 0.5,  # loops with a constant or variable trip count
    Feature.UNROLL: 0.5,  # hints on loops
    Feature.ENDLESS: 0.25,  # cycles with no exit, behind a test that no compiler can see through
    Feature.CALLBR: 0.1,
    Feature.IDIOMS: 0.75,  # tests that fit `while` and `&&`, no `default`, and source idioms
    Feature.NESTS: 0.4,  # one construct several deep in a loop, and a jump out from the innermost
}
"""The share of the cases that have each feature. Most are near a half, so that any two features
often occur together and often apart."""


_CONVERGENT_SHARE = 0.25
"""The share for each convergent feature. Such a case runs whole workgroups in lockstep, and so
costs more than others."""


def draw_features(rng: Random, allowed: Collection[str]) -> frozenset[Feature]:
    """Draws a case's features from those that are allowed."""
    drawn = (each for each in Feature if each in SHARES and each in allowed)
    return frozenset(each for each in drawn if rng.random() < SHARES[each])


def draw_convergent(rng: Random, allowed: Collection[str]) -> frozenset[Convergent]:
    """Draws a case's convergent features from those that are allowed."""
    return frozenset(
        each for each in Convergent if each in allowed and rng.random() < _CONVERGENT_SHARE
    )
