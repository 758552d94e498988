"""Groups one target's reduced cases into causes, on their evidence alone.

Idea: a reduction ends either at its bug's smallest case, or stuck at a larger one with more in it.
So, smallest first, a case joins the cause whose first case *explains* it: it has all that case's
needs and cures. A case that none explains starts a cause, unless it was seen only once and may as
well be a stuck reduction. Cost: cases times causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ...targets.verdict import Kind
from .evidence import VAGUE, Evidence
from .likeness import are_unrelated, share_a_trigger
from .needs import Trait, is_setting

T = TypeVar("T")

_TELLING_NEEDS = 3
_NEVER_INCIDENTAL = (Trait.LOOP, Trait.SUSPEND, "calls")


@dataclass(frozen=True, slots=True)
class Member(Generic[T]):
    item: T
    kind: str
    signature: str
    evidence: Evidence
    blocks: int
    reductions: int


def group(members: Sequence[Member[T]]) -> list[list[Member[T]]]:
    """Each cause's members. The first stands for it."""
    causes: list[list[Member[T]]] = []
    for member in sorted(members, key=lambda m: (m.blocks, len(m.evidence.needs), -m.reductions)):
        homes = [cause for cause in causes if _explains(cause[0], member)]
        homes += [cause for cause in causes if any(_is_same_bug(m, member) for m in cause)]
        if homes:
            _nearest(homes, member).append(member)
        else:
            causes.append([member])
    for cause in causes[::-1]:
        if sum(member.reductions for member in cause) == 1:
            earlier = causes[: causes.index(cause)]
            if homes := [other for other in earlier if _may_be_stuck(other, cause[0])]:
                _nearest(homes, cause[0]).append(cause[0])
                causes.remove(cause)
    return causes


def _nearest(causes: list[list[Member[T]]], member: Member[T]) -> list[Member[T]]:
    own = member.evidence

    def distance(cause: list[Member[T]]) -> tuple[int, int]:
        other = cause[0].evidence
        return len(own.cures ^ other.cures), len(own.needs ^ other.needs)

    return min(causes, key=distance)


def _firm(evidence: Evidence) -> object:
    """What a stuck reduction does not add."""
    needs = {need for need in evidence.needs if need in _NEVER_INCIDENTAL or is_setting(need)}
    return evidence.guilty, evidence.passes_with, needs


def _says_the_same(one: Member[T], other: Member[T]) -> bool:
    return (one.kind, one.signature) == (other.kind, other.signature)


def _is_same_bug(one: Member[T], other: Member[T]) -> bool:
    """Whether two cases with one signature need no more evidence than that they crash with one
    message, or that one instruction triggers both."""
    if not _says_the_same(one, other) or one.evidence.passes_with != other.evidence.passes_with:
        return False
    is_crash = one.kind in (Kind.CRASH, Kind.HANG)
    if is_crash and not are_unrelated(one.evidence, other.evidence):
        return True
    return share_a_trigger(one.evidence, other.evidence)


def _explains(first: Member[T], member: Member[T]) -> bool:
    """Another message takes more: evidence that is telling, and for a specific one, equal."""
    known, own = first.evidence, member.evidence
    if not (known.needs <= own.needs and known.cures <= own.cures) or are_unrelated(known, own):
        return False
    is_cured_alike = len(known.cures) > 1 and replace(own, needs=known.needs) == known
    if _firm(known) != _firm(own) and not is_cured_alike:
        return False
    if _says_the_same(first, member):
        return True
    if first.kind in VAGUE and member.kind in VAGUE:
        return bool(known.cures) or len(known.needs) >= _TELLING_NEEDS
    return bool(known.cures) and known == own


def _may_be_stuck(cause: list[Member[T]], member: Member[T]) -> bool:
    known, own = cause[0].evidence, member.evidence
    if not any(_says_the_same(other, member) for other in cause) or are_unrelated(known, own):
        return False
    if member.kind not in VAGUE:
        return (known.guilty, known.passes_with) == (own.guilty, own.passes_with)
    return _firm(known) == _firm(own) and known.needs <= own.needs
