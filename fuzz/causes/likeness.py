"""Says whether two reduced cases with one signature show the same bug, on their evidence.

A bug seldom has a single smallest case. LLVM 22's `structurizecfg` hoists a value wrongly out of a
switch, and also out of two branches; lowering the switches cures only the first, while splitting
the edges of forks cures both. Two different bugs of `fix-irreducible` share that second cure too,
but each also has one that does nothing for the other. So two cases with the same needs are
one bug if they share a cure. If one needs more than the other, then the cures of one must include
all those of the other.
"""

from .cures import OF_OPERATIONS
from .evidence import BATCH, Evidence
from .needs import IDIOM, OF_THE_PAYLOAD, Trait, is_setting

_SAME_TO_A_COMPILER = {
    Trait.SWITCH: Trait.BRANCH,
    Trait.SHARED_CASE: Trait.PARALLEL_EDGES,
    Trait.SWITCH_IN_LOOP: Trait.LOOP,
}
"""A compiler lowers a switch to branches, so either can lead it to one bug."""
_ENOUGH_CURES = 2
"""How many cures a case must share with a known bug that has another signature. One is too often
shared by chance."""


def is_variant(known: Evidence, reduced: Evidence, has_specific_signature: bool) -> bool:
    """Whether a reduced case is another form of a known one that has its signature.

    A crash's message is specific. "The result is wrong" is not, and nor is a hang.
    """
    if has_trigger_of(known, reduced):
        return True
    if known.cures != reduced.cures and not (known.cures and reduced.cures):
        return False
    if not known.cures:
        if has_specific_signature:
            return known.needs <= reduced.needs
        # Nothing else ties the two together, so the case may hold nothing that the known one lacks.
        return known.needs == reduced.needs and reduced.words <= known.words
    ours, theirs = known.firm_cures, reduced.firm_cures
    if _essentials(known) == _essentials(reduced):
        return not ours.isdisjoint(theirs)
    return (ours <= theirs or theirs <= ours) and _essentials(known) <= _essentials(reduced)


def is_same_under_another_signature(known: Evidence, reduced: Evidence) -> bool:
    """Whether a reduced case is a known one that has another signature, as when a pass's bug is
    caught by the verifier in one case, and gives a wrong result in the next."""
    has_enough_cures = len(known.firm_cures) >= _ENOUGH_CURES
    return has_enough_cures and known.firm_cures <= reduced.cures and known.needs <= reduced.needs


def has_trigger_of(known: Evidence, reduced: Evidence) -> bool:
    """Whether a case fails by the instruction that triggers a known one, whatever its module holds.

    In LLVM IR, for example, `not` is written as `xor`, and an array's index wraps by `urem`. It is
    not enough that the instruction occurs: a division is guarded by an `icmp eq`, and a case that
    is cured by taking out its `udiv` alone does not fail by that comparison.
    """
    if not known.triggers or not (known.cures | reduced.cures) <= OF_OPERATIONS.keys():
        return False
    if reduced.triggers and reduced.triggers.isdisjoint(known.triggers):
        return False
    return known.triggers <= reduced.words


def share_a_trigger(one: Evidence, other: Evidence) -> bool:
    return has_trigger_of(one, other) or has_trigger_of(other, one)


def are_unrelated(one: Evidence, other: Evidence) -> bool:
    """Whether one needs an operation that the other does not, and nothing cures both."""
    needs_an_operation = not OF_OPERATIONS.keys().isdisjoint(one.cures | other.cures)
    is_apart = one.cures.isdisjoint(other.cures) and not share_a_trigger(one, other)
    return needs_an_operation and is_apart


def _essentials(evidence: Evidence) -> set[str]:
    """Returns the needs that are no accident of a reduction: the graph's traits, idioms and
    settings."""
    traits = {Trait(need) for need in evidence.needs.intersection(Trait)} - OF_THE_PAYLOAD
    others = {n for n in evidence.needs if n == BATCH or is_setting(n) or n.startswith(IDIOM)}
    return others | {_SAME_TO_A_COMPILER.get(trait, trait) for trait in traits}
