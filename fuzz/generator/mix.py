"""A mix is the generator's settings for one case, and a profile is a named family of mixes.

A bug that needs few constructs hides when all of them are on. So each case leaves some constructs
out and stresses others, as in Groce and others, "Swarm Testing" (2012).
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from random import Random

from ...compiler.errors import UserError
from ...compiler.ir.features import PROFILE_NAMES, Convergent, Feature
from .features import OF_COROUTINES, draw_convergent, draw_features


@dataclass(frozen=True, slots=True)
class Mix:
    """The weights, probabilities and features from which one case is generated."""

    # How often each construct is grown, relative to the others.
    block: float = 1.0
    conditional: float = 3.0
    short_circuit: float = 1.0  # `a && b`: two conditionals that share an arm
    loop: float = 2.0
    switch: float = 1.5
    leave: float = 2.0  # break or continue, of any enclosing loop
    skip: float = 0.7  # forward, to the join of any enclosing construct
    early_return: float = 0.7
    trap: float = 0.2  # an edge, never taken, to `unreachable` or into an endless loop
    parallel: float = 0.3  # both edges of a branch go to one block
    dead: float = 0.3  # blocks that nothing reaches
    goto: float = 0.0  # to any block at all, so often into the middle of a loop
    tangle: float = 0.0  # a cycle with two entries
    knot: float = 0.0  # a few branches that lead into each other, with two entries
    suspend: float = 0.0
    suspends: int = 6  # at most: stages share blocks, so lowering costs stages times blocks

    # Probabilities.
    nest: float = 0.4  # the next construct grows inside the last one
    shared_join: float = 0.35  # a construct has no join block of its own
    forward: float = 0.25  # a block is empty
    constant: float = 0.05  # a predicate is a literal
    shuffle: float = 0.3  # the module's block order is random
    lone: float = 0.3  # a block's payload is one cheap instruction

    # The payload's variables.
    words: int = 3
    flags: int = 2
    wides: int = 1  # u64
    arrays: int = 1
    dormant: int = 2  # the usual number of u32 values that sleep in a coroutine's frame

    features: frozenset[Feature] = frozenset()
    convergent: frozenset[Convergent] = frozenset()
    allows_u64: bool = True  # if not, there are no `wides`, and no u64 in a coroutine's frame


PROFILES = {
    "loops": Mix(loop=4.0, leave=3.5, switch=0.0),
    "switches": Mix(switch=4.0, loop=1.5, conditional=1.5),
    "reducible": Mix(),
    "irreducible": Mix(goto=2.5, tangle=1.0, knot=0.2),
    "coroutines": Mix(suspend=4.0, goto=0.2, flags=3),
}
MIXED = "mixed"
_MIXED_SHARES = {"loops": 2, "switches": 2, "reducible": 2, "irreducible": 3, "coroutines": 3}
"""How often `mixed` picks each profile. The two that exercise passes of their own get a little
more."""


_SCALES = (0.0, 0.3, 1.0, 1.0, 1.0, 3.0)
"""Each weight is multiplied by one of these, so one construct in six is left out."""
_WEIGHTS = (
    *("conditional", "short_circuit", "loop", "switch", "leave", "skip", "early_return"),
    *("trap", "parallel", "dead", "goto", "tangle", "knot", "suspend"),
)
_DEFINING = {
    "loops": "loop",
    "switches": "switch",
    "irreducible": "tangle",
    "coroutines": "suspend",
}
"""The construct that gives each profile its name, and so is never left out."""


def check_profile(profile: str) -> None:
    """Raises `UserError` unless there is a profile of this name."""
    if profile not in PROFILE_NAMES:
        raise UserError(f"there is no profile {profile!r}; choose from {', '.join(PROFILE_NAMES)}")


def draw_mix(rng: Random, profile: str = MIXED, features: Collection[str] = tuple(Feature)) -> Mix:
    """Draws a random variation on a profile, with some of these features."""
    check_profile(profile)
    if profile == MIXED:
        profile = rng.choices(list(_MIXED_SHARES), list(_MIXED_SHARES.values()))[0]
    base = PROFILES[profile]
    features = [each for each in features if base.suspend or each not in OF_COROUTINES]
    weights = {}
    for name in _WEIGHTS:
        scales = _SCALES[1:] if name == _DEFINING.get(profile) else _SCALES
        weights[name] = getattr(base, name) * rng.choice(scales)
    if not any(weights[name] for name in ("conditional", "short_circuit", "loop", "switch")):
        weights["conditional"] = base.conditional
    mix = replace(
        base,
        **weights,
        nest=rng.choice((0.0, 0.3, 0.6)),
        shared_join=rng.choice((0.0, 0.35, 0.7)),
        forward=rng.choice((0.05, 0.25, 0.5)),
        constant=rng.choice((0.0, 0.0, 0.1)),
        lone=rng.choice((0.1, 0.3, 0.7)),
        words=rng.randint(1, base.words + 1),
        flags=rng.randint(base.flags // 3, base.flags + 1),
        wides=1 if rng.random() < 0.3 else 0,
        arrays=1 if rng.random() < 0.3 else 0,
        features=draw_features(rng, features),
        convergent=draw_convergent(rng, features),
        allows_u64=Feature.U64 in features,
    )
    if Convergent.BARRIERS in mix.convergent:
        # A barrier needs uniform control flow, which few branches and loops have without these.
        uniform = {each for each in (Feature.UNIFORM, Feature.COUNTED) if each in features}
        return replace(mix, features=mix.features | uniform)
    return mix
