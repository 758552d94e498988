"""The names of what a program may have.

A target says with them which programs it takes, and the generator draws them.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum

from ..errors import UserError
from .operations import Op
from .scalars import NARROW, Type

PROFILE_NAMES = ("loops", "switches", "reducible", "irreducible", "coroutines", "mixed")
"""The families of control-flow graphs that can be asked for."""


class Feature(StrEnum):
    """Something that a generated case may have or lack. `fuzz.generator.features` describes each,
    and draws them in this order, which stored campaigns rely on."""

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


class Convergent(StrEnum):
    """Features that few toolchains define. A case has one only where it is asked for."""

    BARRIERS = "barriers"  # and shared memory, where a whole workgroup is together
    SUBGROUPS = "subgroups"  # also under divergent control, where ballots give the lanes' mask
    RECONVERGENCE = "reconvergence"  # subgroup operations anywhere


EVERY_FEATURE: tuple[str, ...] = (*Feature, *Convergent)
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
    """Returns the features that these names stand for, and raises `UserError` for an unknown one.

    The name of a type stands for the feature that brings it.
    """
    names = list(names)
    for name in names:
        if name not in LACKABLE:
            raise UserError(f"there is no feature {name!r}; choose from {', '.join(LACKABLE)}")
    return [_FEATURE_OF.get(name, name) for name in names]


def features_without(names: Iterable[str], among: Iterable[str] = Feature) -> tuple[str, ...]:
    """Returns the features that remain when these are left out."""
    left_out = features_named(names)
    return () if ALL in left_out else tuple(each for each in among if each not in left_out)


def types_lacking(without: Collection[str]) -> set[Type]:
    """Returns the types that these names rule out, each by itself or by its feature."""
    return {
        type_
        for feature, types in _TYPES_OF.items()
        for type_ in types
        if type_ in without or feature in without or ALL in without
    }


def needed_for(op: Op) -> set[Feature]:
    """Returns the features that a case must have to use the operation."""
    if op.types == (Type.F32,) or op.gives is Type.F32:
        return {Feature.FLOATS}
    needed = set()
    if op.signed:
        needed.add(Feature.SIGNED)
    if op.meaning in (min, max):
        needed.add(Feature.MINMAX)
    return needed
