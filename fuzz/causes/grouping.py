"""Groups one target's reduced cases into causes, on their evidence alone.

A reduction ends either at its bug's smallest case, or stuck at a larger one with more in it. So the
cases are taken smallest first, and a case joins the cause whose first case *explains* it: it has
all of that case's needs and cures. A case that none explains starts a cause, unless only one
reduction came to it and it may as well be a stuck one. The cost is cases times causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ...targets.verdict import Kind
from .evidence import VAGUE, Evidence
from .likeness import are_unrelated, share_a_trigger
from .needs import Trait, is_setting

T = TypeVar("T")

_ENOUGH_NEEDS = 3
"""How many needs a cause with no cure must have to explain a wrong result that has another
signature. Nearly every case has one or two, such as `branch` and `loop`, and so few would merge
unrelated bugs."""
_NEVER_INCIDENTAL = (Trait.LOOP, Trait.SUSPEND, "calls")
"""The needs that a reduction takes out whenever it can, so that a case which keeps one depends on
it."""


@dataclass(frozen=True, slots=True)
class GroupedCase(Generic[T]):
    """One distinct reduced case. `item` is the caller's, and `reductions` counts those that came to
    it."""

    item: T
    kind: str
    signature: str
    evidence: Evidence
    blocks: int
    reductions: int


def group(members: Sequence[GroupedCase[T]]) -> list[list[GroupedCase[T]]]:
    """Returns the members of each cause. The first of them stands for the cause."""
    causes: list[list[GroupedCase[T]]] = []
    for member in sorted(members, key=lambda m: (m.blocks, len(m.evidence.needs), -m.reductions)):
        fitting = [cause for cause in causes if _explains(cause[0], member)]
        fitting += [cause for cause in causes if any(_is_same_bug(m, member) for m in cause)]
        if fitting:
            _nearest(fitting, member).append(member)
        else:
            causes.append([member])
    # A cause that rests on one reduction is merged into an earlier one that it may be a case of.
    for cause in causes[::-1]:
        if sum(member.reductions for member in cause) == 1:
            earlier = causes[: causes.index(cause)]
            if fitting := [other for other in earlier if _may_be_stuck(other, cause[0])]:
                _nearest(fitting, cause[0]).append(cause[0])
                causes.remove(cause)
    return causes


def _nearest(causes: list[list[GroupedCase[T]]], member: GroupedCase[T]) -> list[GroupedCase[T]]:
    """Returns the cause whose cures, and then whose needs, differ least from the member's."""
    own = member.evidence

    def distance(cause: list[GroupedCase[T]]) -> tuple[int, int]:
        other = cause[0].evidence
        return len(own.cures ^ other.cures), len(own.needs ^ other.needs)

    return min(causes, key=distance)


def _firm_evidence(evidence: Evidence) -> object:
    """Returns the part of the evidence that a stuck reduction does not add to."""
    needs = {need for need in evidence.needs if need in _NEVER_INCIDENTAL or is_setting(need)}
    return evidence.guilty, evidence.passes_with, needs


def _have_one_signature(one: GroupedCase[T], other: GroupedCase[T]) -> bool:
    return (one.kind, one.signature) == (other.kind, other.signature)


def _is_same_bug(one: GroupedCase[T], other: GroupedCase[T]) -> bool:
    """Whether two cases with one signature are one bug whatever their needs.

    They are if they crash or hang and are not unrelated, or if one instruction triggers both.
    """
    if (
        not _have_one_signature(one, other)
        or one.evidence.passes_with != other.evidence.passes_with
    ):
        return False
    is_crash = one.kind in (Kind.CRASH, Kind.HANG)
    if is_crash and not are_unrelated(one.evidence, other.evidence):
        return True
    return share_a_trigger(one.evidence, other.evidence)


def _explains(first: GroupedCase[T], member: GroupedCase[T]) -> bool:
    """Whether a member is a case of the cause that `first` stands for.

    It must have all the cause's needs and cures. If its signature is another, that is not enough.
    Between vague kinds, such as wrong results, the cause must have a cure or enough needs. Where
    either signature is specific, as a crash's is, the cause must have a cure and the evidence must
    be equal.
    """
    known, own = first.evidence, member.evidence
    if not (known.needs <= own.needs and known.cures <= own.cures) or are_unrelated(known, own):
        return False
    is_cured_alike = len(known.cures) > 1 and replace(own, needs=known.needs) == known
    if _firm_evidence(known) != _firm_evidence(own) and not is_cured_alike:
        return False
    if _have_one_signature(first, member):
        return True
    if first.kind in VAGUE and member.kind in VAGUE:
        return bool(known.cures) or len(known.needs) >= _ENOUGH_NEEDS
    return bool(known.cures) and known == own


def _may_be_stuck(cause: list[GroupedCase[T]], member: GroupedCase[T]) -> bool:
    """Whether a member may be a reduction of this cause that stopped short of its smallest case."""
    known, own = cause[0].evidence, member.evidence
    if not any(_have_one_signature(other, member) for other in cause) or are_unrelated(known, own):
        return False
    if member.kind not in VAGUE:
        return (known.guilty, known.passes_with) == (own.guilty, own.passes_with)
    return _firm_evidence(known) == _firm_evidence(own) and known.needs <= own.needs
