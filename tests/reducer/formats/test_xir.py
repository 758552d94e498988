import json
import re

import pytest
from formats_support import SAMPLES, candidates, sample
from xir_support import verify

from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.edits import Aspect, Reshape, Simplify, Unwrap
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.summary import summarise

CONSTRUCTS = (SAMPLES / "constructs.interchange.xir").read_text()


def test_the_checker_of_these_tests_can_fail():
    verify(CONSTRUCTS)
    with pytest.raises(AssertionError, match="does not dominate"):
        verify(CONSTRUCTS.replace("2 11 51 0", "2 11 56 0"))


def test_interchange_text_has_its_structured_and_coroutine_edges():
    helper, main = sample("constructs.interchange.xir").outline()
    blocks = {block.label: block for block in main.blocks}
    assert (helper.name, main.name, main.entry) == ("helper", "main", "20")
    assert (blocks["20"].successors, blocks["20"].merge, blocks["20"].continue_target) == (
        ("21",),
        "30",
        "29",
    )
    assert blocks["22"].successors == ("23", "24", "25")
    assert (blocks["30"].ending, blocks["30"].successors) == ("suspend", ("31",))


def test_an_empty_edit_keeps_every_token_and_the_owned_order():
    document = sample("constructs.interchange.xir")
    assert document.render().decode() == CONSTRUCTS
    text = document.apply(Simplify(Aspect.GLOBALS, ())).render().decode()
    assert sorted(text.split()) == sorted(CONSTRUCTS.split())
    assert re.findall(r"block \d+", text) == re.findall(r"block \d+", CONSTRUCTS)


def test_a_suspend_takes_its_resume_with_it():
    text = sample("constructs.interchange.xir").apply(Unwrap("main", frozenset({"30"}))).render()
    assert b"coro_resume" not in text
    assert b"coro_suspend" not in text


def test_a_break_out_of_a_loop_that_is_gone_is_a_branch():
    text = sample("constructs.interchange.xir").apply(Unwrap("main", frozenset({"34"}))).render()
    assert b"instruction 66 35 branch" in text
    assert b"instruction 48 23 break" in text


def test_a_ray_query_loop_keeps_its_dispatch():
    assert (
        sample("constructs.interchange.xir").apply(Reshape("main", {"32": ("34", None, None)}))
        is None
    )


@pytest.mark.parametrize("seed", range(9))
def test_every_candidate_is_valid(seed):
    module = generate(seed, 14, ("coroutines", "switches", "irreducible")[seed % 3])
    if seed < 3:
        document = sample("constructs.interchange.xir")
    else:
        document = parse_document(
            render_module(restructure(module).module if seed < 6 else module, ".xir")
        )
    offered = candidates(document, seed, count=40)
    assert len(offered) > 20
    for candidate in offered:
        verify(candidate.render().decode())
        assert (
            parse_document(candidate.render()).outline()[-1].blocks
            == candidate.outline()[-1].blocks
        )


def test_a_generated_file_reduces_to_a_few_blocks():
    def nests_two_loops(document):
        return any(summarise(function).depth > 1 for function in document.outline())

    document = parse_document(render_module(generate(1, 150, "loops"), ".xir"))
    best = reduce(document, nests_two_loops).best
    verify(best.render().decode())
    assert best.size().blocks <= 5


@pytest.mark.parametrize("name", ["structured.debug.xir", "dsl-kernel.debug.xir"])
def test_a_nested_dump_has_the_graph_that_luisa_printed_beside_it(name):
    printed = re.findall(r"^// CFG = (.*)", (SAMPLES / name).read_text(), re.M)
    for function, luisa in zip(sample(name).outline(), map(json.loads, printed), strict=True):
        assert {b.label: set(b.successors) for b in function.blocks} == {
            label: set(targets) for label, targets in luisa["edges"].items()
        }
        assert {b.label: b.merge for b in function.blocks if b.merge} == luisa["merges"]


def test_a_flat_dump_and_its_json_envelope():
    text = (SAMPLES / "flat.xir").read_text()
    envelope = json.dumps(
        {"ok": True, "schema": "luisa.xir.debug", "version": 1, "text": text}, indent=1
    )
    (function,) = parse_document(envelope.encode()).outline()
    assert (function,) == sample("flat.xir").outline()
    assert function.graph() == {
        "%3": ("%5", "%8"),
        "%5": ("%10",),
        "%8": ("%10", "%8", "%5"),
        "%10": (),
    }
    assert (function.name, function.blocks[0].constant, function.blocks[0].merge) == (
        "flat",
        0,
        None,
    )


def test_a_dump_nested_deeper_than_the_python_stack():
    depth = 3000
    opening = "".join(
        f"%{3 * n + 1}: {{ %{3 * n + 2}: void = simple_loop body " for n in range(depth)
    )
    text = f"module;\nkernel %0 () = define {opening}%99999: {{ %99998: void = return; }}"
    document = parse_document((text + ", merge null; }" * depth + ";").encode())
    assert document.size().blocks == depth + 1


def test_a_dump_is_not_reduced():
    with pytest.raises(FormatError, match="capture interchange text"):
        reduce(sample("flat.xir"), lambda _: True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            (SAMPLES / "raw.xir").read_text(),
            ":7:12: this dump is incomplete: %3 leads to a block %5",
        ),
        ((SAMPLES / "flat.xir").read_text()[:-30], "ends inside function %1; it looks truncated"),
        (CONSTRUCTS[:1500], "ends inside function 9; it looks truncated"),
        (CONSTRUCTS.replace("instructions 28", "instructions 29"), ":51:3: expected `instruction`"),
        (CONSTRUCTS.replace("xir.text 1", "xir.text 2"), "interchange version 2"),
        (CONSTRUCTS.replace("2 11 51 0", "2 11 99 0"), ":37:5: this instruction uses 99"),
        (CONSTRUCTS.replace("instruction 55 28", "instruction 54 28"), "id 54 is defined twice"),
        (CONSTRUCTS * 2, "holds 2 dumps"),
    ],
    ids=range(8),
)
def test_a_broken_file_gets_its_cause_and_place(text, message):
    with pytest.raises(FormatError, match=message):
        parse_document(text.encode())
