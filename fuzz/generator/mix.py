"""The generator's knobs, and the profiles that set them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from random import Random

from ...compiler.errors import UserError
from ...compiler.ir.features import PROFILE_NAMES, Convergent, Feature
from .features import OF_COROUTINES, draw_convergent, draw_features


@dataclass(frozen=True, slots=True)
class Mix:
    # How often each construct is grown, relative to the others.
    block: float = 1.0
    conditional: float = 3.0
    short_circuit: float = 1.0  # `a && b`: two conditionals that share an arm
    loop: float = 2.0
    switch: float = 1.5
    leave: float = 2.0  # break or continue, of any enclosing loop
    skip: float = 0.7  # forward, to the join of any enclosing construct
    early_return: float = 0.7
    trap: float = 0.2  # a way, never taken, to `unreachable` or into an endless loop
    parallel: float = 0.3  # both ways of a branch go to one block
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

# A bug that needs few features hides when all are on, so each case leaves some out and stresses
# others. The features that give a profile its name are never left out.
_SCALES = (0.0, 0.3, 1.0, 1.0, 1.0, 3.0)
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


def check_profile(profile: str) -> None:
    if profile not in PROFILE_NAMES:
        raise UserError(f"there is no profile {profile!r}; choose from {', '.join(PROFILE_NAMES)}")


def draw_mix(rng: Random, profile: str = MIXED, features: Collection[str] = tuple(Feature)) -> Mix:
    """A random variation on a profile, with some of these features."""
    check_profile(profile)
    if profile == MIXED:
        profile = rng.choices(list(_MIXED_SHARES), list(_MIXED_SHARES.values()))[0]
    base = PROFILES[profile]
    features = [each for each in features if base.suspend or each not in OF_COROUTINES]
    weights = {
        name: getattr(base, name) * rng.choice(_SCALES[name == _DEFINING.get(profile) :])
        for name in _WEIGHTS
    }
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
        wides=int(rng.random() < 0.3),
        arrays=int(rng.random() < 0.3),
        features=draw_features(rng, features),
        convergent=draw_convergent(rng, features),
        allows_u64=Feature.U64 in features,
    )
    if Convergent.BARRIERS in mix.convergent:  # or few branches and loops could hold one
        steady = {each for each in (Feature.UNIFORM, Feature.COUNTED) if each in features}
        return replace(mix, features=mix.features | steady)
    return mix
