"""Which reduced cases are forms of one bug. The graphs' evidence is LLVM 22's, as measured."""

import pytest

from cfgcut.fuzz.causes.evidence import Evidence
from cfgcut.fuzz.causes.likeness import are_unrelated, is_same_under_another_signature, is_variant

FORKS, LOWERING = "splitting the edges of forks", "lowering the switches"
LATCH, PARALLEL = "giving each loop one latch", "splitting parallel edges"
NEGATING = "negating the branches"


def evidence(needs="", *cures, words="", triggers=""):
    sets = (needs.split(), cures, (), words.split(), triggers.split())
    return Evidence("", *map(frozenset, sets))


HOISTING = evidence("switch", LOWERING, FORKS)
PARALLEL_ENTRY = evidence("branch irreducible loop parallel-edges", PARALLEL, FORKS)
SELF_LOOP = evidence("branch irreducible loop", LATCH, NEGATING, FORKS)
XOR = evidence("", "avoiding xor", words="xor store", triggers="xor")


@pytest.mark.parametrize(
    ("known", "reduced", "is_one_bug"),
    [
        (HOISTING, evidence("branch spelling=cast", FORKS), True),
        (HOISTING, evidence("branch spelling=freeze", NEGATING, FORKS), True),
        (HOISTING, evidence("shared-case switch", LOWERING, PARALLEL, FORKS), True),
        (HOISTING, evidence("branch spelling=freeze", "avoiding rem", PARALLEL, FORKS), True),
        (HOISTING, SELF_LOOP, False),
        (SELF_LOOP, evidence("branch irreducible loop nested-loops", LATCH, FORKS), True),
        (PARALLEL_ENTRY, SELF_LOOP, False),
        (SELF_LOOP, PARALLEL_ENTRY, False),
        (PARALLEL_ENTRY, evidence("branch", FORKS), False),
        (evidence("loop switch", LOWERING), evidence("switch", LOWERING), False),
        (HOISTING, XOR, False),
        (XOR, evidence("", "avoiding not", words="xor store", triggers="xor"), True),
        (XOR, evidence("", "avoiding le", words="ule store", triggers="ule"), False),
        (XOR, evidence("switch", LOWERING, words="xor switch"), False),
        (evidence(), XOR, False),
        (evidence("arrays"), evidence("arrays loop"), True),
        (evidence("arrays"), evidence("loop"), False),
    ],
)
def test_variants(known, reduced, is_one_bug):
    assert is_variant(known, reduced, has_specific_signature=True) == is_one_bug


def test_a_wrong_result_with_no_cure_explains_only_a_case_with_nothing_more_in_it():
    store = evidence(words="store")
    assert is_variant(store, store, has_specific_signature=False)
    for other in (evidence("arrays", words="store"), evidence(words="load store")):
        assert not is_variant(store, other, has_specific_signature=False)


def test_an_instruction_that_only_guards_another_is_not_its_trigger():
    rem = evidence("", "avoiding rem", words="eq select urem", triggers="urem")
    equal = evidence("", "avoiding eq", words="eq", triggers="eq")
    assert not is_variant(rem, equal, False) and not is_variant(equal, rem, False)
    assert are_unrelated(rem, equal)


def test_another_signature_takes_every_need_and_more_than_one_cure():
    reduced = evidence("branch irreducible loop switch", LATCH, LOWERING, FORKS)
    assert is_same_under_another_signature(SELF_LOOP, reduced)
    assert not is_same_under_another_signature(PARALLEL_ENTRY, reduced)
    assert not is_same_under_another_signature(evidence("switch", LOWERING), reduced)


def test_two_operations_are_two_bugs_unless_one_instruction_triggers_both():
    assert are_unrelated(XOR, evidence("", "avoiding le", words="ule", triggers="ule"))
    assert not are_unrelated(XOR, evidence("", "avoiding not", words="xor", triggers="xor"))
    assert not are_unrelated(HOISTING, SELF_LOOP)
