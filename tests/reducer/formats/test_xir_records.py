"""Suspends with exports and extensions, and the metadata that describes external functions."""

import re

import pytest
from formats_support import candidates
from xir_support import verify

from cfgcut.reducer.edits import Abstract, Aspect, Reshape, Simplify, Strength
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce

NUMBERS = "9 2 4 2  3 0 2 2 2  2 1 3  0 1 0  3 4  1 1 0 2 0  1 2 2  0 0 1  -1 1 2 1 3 1 3 0 0"
STRINGS = (
    '"wait" "hint" "a payloads 1 ;" "shade" "cell" "guard" "gain" "3ff0000000000000" "tag" "x y" '
    '"sort" "out" "key" "picked"'
)
MMA = "md strided_mma contraction 4 1 8 1 0 2 3 8 0 5 0 1"


def module(numbers=NUMBERS, strings=STRINGS, values="24 0 25 24 22 21", descriptor=MMA):
    numbers, values = numbers.split(), values.split()
    operands = " ".join(map(str, (len(values) + 1, 20, *values, len(numbers), *numbers)))
    count = strings.count('"') // 2
    return f"""xir.text 1
module {{
  globals 1
  constant 0 "uint" "07000000"
  functions 3
  function 1 external "void" 0 0 0 {{ metadata 2 md name "product" {descriptor}
    arguments 1 argument 2 reference "uint" blocks 0 body -1 instructions 0 }}
  function 3 external "void" 0 0 0 {{
    metadata 2 md comment "md contiguous_copy 1 1" md contiguous_copy 16 4
    arguments 0 blocks 0 body -1 instructions 0 }}
  function 4 callable "void" 0 0 0 {{ metadata 2 md no_inline md name "main"
    arguments 1 argument 5 value "bool"
    blocks 5 block 10 block 11 block 12 block 13 block 14
    body 10
    instructions 14
    instruction 20 10 alloca "struct<4,uint>" local 0 0
    instruction 21 10 alloca "uint" local 0 0
    instruction 19 10 call "void" -1 2 1 21 0
    instruction 18 10 conditional_branch "void" -1 3 5 11 14 0
    instruction 22 11 gep "uint" -1 2 20 0 0
    instruction 23 11 branch "void" -1 1 12 0
    instruction 24 12 load "uint" -1 1 21 0
    instruction 25 12 arithmetic "bool" binary_less 2 24 0 0
    instruction 26 12 coro_suspend "void" -1 {operands} payloads {count} {strings}
    instruction 27 13 coro_resume "void" -1 1 20 1 9
    instruction 28 13 store "void" -1 2 21 24 0
    instruction 29 13 conditional_branch "void" -1 3 5 12 14 0
    instruction 30 14 call "void" -1 1 3 0
    instruction 31 14 return "void" -1 1 -1 0
  }}
}}
"""


def read(text):
    return parse_document(text.encode())


def check(document):
    """The rules of these records, on the text and with none of the adapter's code."""
    text = document.render().decode()
    verify(text)
    assert [f.blocks for f in read(text).outline()] == [f.blocks for f in document.outline()]
    assert ("function 1 " in text) == (MMA in text)
    assert ("function 3 " in text) == ("md contiguous_copy 16 4" in text)
    pointers = re.findall(r"instruction (\d+) \d+ (?:alloca|gep)", text)
    for fields, count in re.findall(r'coro_suspend "void" -1 (.*?) payloads (\d+)', text):
        size, *numbers = fields.split()
        values, aux = numbers[1 : int(size)], [int(n) for n in numbers[int(size) + 2 :]]
        exported, bound, extensions, *aux = aux or (0, 0, 0)
        assert len(values) == exported + bound
        strings, slots = 1 + exported + extensions, []
        for _ in range(extensions):
            _, _, _, bindings, attributes, *aux = aux
            slots.append(aux[2 : 3 * bindings : 3])
            for access, slot in zip(aux[: 3 * bindings : 3], slots[-1], strict=True):
                assert not access or values[exported + slot] in pointers
            strings += bindings + 2 * attributes
            aux = aux[3 * bindings + attributes :]
        assert sorted(slot for own in slots for slot in own) == list(range(bound))
        if aux:
            assert aux.pop(0) == -1
            for own in slots:
                for _ in range(aux.pop(0)):
                    _, _, slot, pairs, *aux = aux
                    assert {slot, *aux[: 2 * pairs]} <= set(own)
                    strings, aux = strings + 1, aux[2 * pairs :]
        assert (aux, strings) == ([], int(count))
    return text


def test_a_suspend_with_extensions_leads_to_its_resume_and_is_written_back():
    document = read(module())
    block = document.outline()[0].blocks[2]
    assert (block.ending, block.successors) == ("suspend", ("13",))
    assert check(document.apply(Simplify(Aspect.GLOBALS, ()))).split() == module().split()


def test_each_part_of_a_suspend_goes_alone():
    document = read(module())
    parts = document.parts(Aspect.ATTRIBUTES)
    assert len(parts) == 9
    for part in parts:
        candidate = document.apply(Simplify(Aspect.ATTRIBUTES, (part,)))
        assert candidate.size() < document.size()
        check(candidate)
    bare = check(document.apply(Simplify(Aspect.ATTRIBUTES, tuple(parts))))
    assert 'coro_suspend "void" -1 1 20 1 9 payloads 1 "wait"\n' in bare


def test_a_suspend_outlives_any_statement():
    document = read(module())
    edits = [Simplify(Aspect.STATEMENTS, (part,)) for part in document.parts(Aspect.STATEMENTS)]
    for edit in (*edits, Abstract(Strength.GRAPH), Abstract(Strength.PAYLOAD)):
        assert '"hint"' in check(document.apply(edit))


def test_a_bound_pointer_that_no_longer_dominates_leaves_no_lone_resume():
    check(read(module()).apply(Reshape("main", {"10": ("11", "12")})))


def test_only_the_metadata_that_defines_a_function_stays():
    document = read(module())
    bare = document.apply(Simplify(Aspect.METADATA, tuple(document.parts(Aspect.METADATA))))
    assert re.findall(r"metadata .*", check(bare)) == [
        f"metadata 1 {MMA}",
        "metadata 1 md contiguous_copy 16 4",
    ]
    assert not bare.parts(Aspect.METADATA)


@pytest.mark.parametrize(
    "needle", ['"hint"', '"picked"', '"key"', '"gain"', "strided", "no_inline"]
)
def test_every_candidate_is_well_formed(needle):
    best = reduce(read(module()), lambda candidate: needle in check(candidate)).best
    assert best.size().blocks <= 2
    assert '"tag"' not in check(best)


@pytest.mark.parametrize("seed", range(6))
def test_candidates_stay_well_formed_whatever_the_test_accepts(seed):
    offered = candidates(read(module()), seed, count=60)
    assert offered
    for candidate in offered:
        check(candidate)


def numbers(old, new):
    return module(NUMBERS.replace(old, new, 1))


def strings(old, new):
    return module(strings=STRINGS.replace(old, new, 1))


BROKEN = {
    ":24:5: this coro_suspend declares 3 exported and 4 bound": numbers("9 2", "9 3"),
    "the value count is missing": module("9 0", '"wait"', ""),
    "the export count is missing": module("9", '"wait"', "24"),
    "version 0, which must be at least 1": numbers("3 0 2", "0 0 2"),
    "fallback 3, which must be below 3": numbers("3 0 2", "3 0 3"),
    "binding index 4": numbers("2 1 3", "2 1 4"),
    "claims bound value 0 in 2 bindings": numbers("2 1 3", "2 1 0"),
    "attribute type 5": numbers("3 4", "3 5"),
    "numbers left over": module(NUMBERS + " 0"),
    "payloads left over": module(strings=STRINGS + ' "more"'),
    "another extension's value": numbers("3 1 3 0", "3 1 3 1"),
    "the projection name is missing": strings('"picked"', ""),
    "export name .* twice": strings("a payloads 1 ;", r"\x68int"),
    "not 16 hex digits": strings("3ff0000000000000", "1.0"),
    "coro_suspend has the wrong operands": module(values="-1 0 25 24 22 21"),
    "uses block 14 as a value": module(values="14 0 25 24 22 21"),
    ":6:.*found 'unroll'": module(descriptor="md unroll 4"),
    "an element count from 1": module(descriptor="md contiguous_copy 0 4"),
    "must allow reassociation": module(descriptor=MMA.replace("4 1 8", "4 0 8")),
    "an extent from 1": module(descriptor=MMA.replace("5 0 1", "0 0 1")),
    "a rank from 1": module(descriptor="md strided_mma output 4 0 8 1 1 0"),
    "only an external": module().replace("no_inline", "contiguous_copy 4 4"),
    "branch has payloads": module().replace("1 12 0", '1 12 0 payloads 1 "likely"'),
    "branch has the operation": module().replace('"void" -1 1 12', '"void" likely 1 12'),
    "one frame and one token": module().replace("1 20 1 9", "1 20 2 9 0"),
    "token 8, which no coro_resume has": numbers("9", "8"),
    "resumed twice": module().replace('call "void" -1 1 3 0', 'coro_resume "void" -1 1 -1 1 9'),
    "coro_terminate has the wrong": module().replace("14 return", "14 coro_terminate"),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_record_that_is_not_understood_is_refused(message):
    with pytest.raises(FormatError, match=message):
        read(BROKEN[message])
