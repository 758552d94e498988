"""The table of generator features. A case has some of them, and a campaign may leave any out.

A feature that is left out draws no random number, so a stored campaign, which names the features
that it began with, goes on making the same cases when one is added here.

`u64` is not drawn. It allows the 64-bit variables that a mix and a coroutine's payload draw by
themselves, and a case that lacks it draws them all the same, and then leaves them out.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum
from random import Random

from ..errors import UserError
from ..ir import NARROW, Op, Type


class Feature(StrEnum):
    SIGNED = "signed"
    NARROW = "narrow"
    BOOLEANS = "booleans"
    MINMAX = "minmax"
    FLOATS = "floats"
    UNIFORM = "uniform"
    CALLS = "calls"
    COUNTED = "counted"
    UNROLL = "unroll"
    ENDLESS = "endless"
    CALLBR = "callbr"
    IDIOMS = "idioms"
    DESTROY = "destroy"
    RESULTS = "results"
    ESCAPE = "escape"
    THROW = "throw"
    AWAIT = "await"
    RETCON = "retcon"
    MSVC = "msvc"
    NESTS = "nests"
    U64 = "u64"


OF_COROUTINES = {
    Feature.DESTROY: 0.5,  # guards, and a schedule that destroys instances
    Feature.RESULTS: 0.35,  # what a suspend gave is read long after it
    Feature.ESCAPE: 0.4,
    Feature.THROW: 0.45,
    Feature.AWAIT: 0.4,
    Feature.RETCON: 0.15,
    Feature.MSVC: 0.3,  # of those that throw
}
"""Only a case whose mix has suspends draws these."""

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
"""Of the cases that have each."""


class Meeting(StrEnum):
    """Features that few toolchains define. A case has one only where it is asked for."""

    BARRIERS = "barriers"  # and shared memory, where a whole workgroup is together
    SUBGROUPS = "subgroups"  # also under divergent control, where ballots give the lanes' mask
    RECONVERGENCE = "reconvergence"  # subgroup operations anywhere


_MEETING_SHARE = 0.25
EVERY_FEATURE: tuple[str, ...] = (*Feature, *Meeting)
ALL = "all"

_TYPES_OF: dict[str, tuple[Type, ...]] = {
    Feature.NARROW: NARROW,
    Feature.FLOATS: (Type.F32,),
    Feature.U64: (Type.U64,),
}
"""The features that bring types of their own. Every case has `bool` and `u32`."""
_FEATURE_OF: dict[str, str] = {
    type_: feature for feature, types in _TYPES_OF.items() for type_ in types
}
LACKABLE = tuple(dict.fromkeys((*EVERY_FEATURE, *_FEATURE_OF, ALL)))
"""The names by which a user or a target can leave something out."""


def features_named(names: Iterable[str]) -> list[str]:
    """Refuses an unknown name. The name of a type stands for the feature that brings it."""
    names = list(names)
    for name in names:
        if name not in LACKABLE:
            raise UserError(f"there is no feature {name!r}; choose from {', '.join(LACKABLE)}")
    return [_FEATURE_OF.get(name, name) for name in names]


def features_without(names: Iterable[str], among: Iterable[str] = Feature) -> tuple[str, ...]:
    """The features that remain when these are left out."""
    left_out = features_named(names)
    return () if ALL in left_out else tuple(each for each in among if each not in left_out)


def types_lacking(without: Collection[str]) -> set[Type]:
    """The types that these names rule out, each by itself or by the feature that brings it."""
    return {
        type_
        for feature, types in _TYPES_OF.items()
        for type_ in types
        if type_ in without or feature in without or ALL in without
    }


def draw_features(rng: Random, allowed: Collection[str]) -> frozenset[Feature]:
    drawn = (each for each in Feature if each in SHARES and each in allowed)
    return frozenset(each for each in drawn if rng.random() < SHARES[each])


def draw_meetings(rng: Random, allowed: Collection[str]) -> frozenset[Meeting]:
    return frozenset(each for each in Meeting if each in allowed and rng.random() < _MEETING_SHARE)


def needed_for(op: Op) -> set[Feature]:
    """The features that a case must have to use the operation."""
    if op.types == (Type.F32,) or op.gives is Type.F32:
        return {Feature.FLOATS}
    needs = {Feature.SIGNED: op.signed, Feature.MINMAX: op.meaning in (min, max)}
    return {feature for feature, needed in needs.items() if needed}
