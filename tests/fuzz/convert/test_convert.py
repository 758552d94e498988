import subprocess

import pytest
from formats_support import sample, shape

from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir.text import parse, render
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.fuzz.convert import SUFFIXES, convert, module_of, render_module
from cfgcut.fuzz.generator import features_without, generate, topology_of
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from support import needs


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_is_read_back_as_a_module_that_runs(suffix):
    document = parse_document(render_module(generate(7, 20, "reducible"), suffix))
    assert f".{document.format}" == suffix
    module = parse(render(module_of(document)), "converted.cfg")
    assert len(module.blocks) >= 10
    assert {Interpreter(module).run(instance).status for instance in range(8)} == {Status.RETURNED}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("suffix", [".dot", ".xir", ".ll"])
def test_order_edges_and_constant_predicates_survive_a_round_trip(suffix, seed):
    module = generate(seed, 30, "irreducible", features=features_without(["callbr"]))
    back = module_of(parse_document(render_module(module, suffix)))
    assert [(n.ending, n.successors, n.constant) for n in topology_of(back)] == [
        (n.ending, n.successors, n.constant) for n in topology_of(module)
    ]


def test_suspends_and_empty_blocks_survive():
    document = parse_document(b"""digraph {
        a -> b -> c -> "true" -> "2 x"
        b [ending=suspend, payload=false]; "true" [payload=false] }""")
    module = parse(convert(document, ".cfg").decode(), "converted.cfg")
    assert [(n.ending, n.payload) for n in topology_of(module)] == [
        ("jump", True),
        ("suspend", False),
        ("jump", True),
        ("jump", False),
        ("return", True),
    ]


def test_the_largest_function_is_taken_unless_one_is_named():
    document = sample("shader.spvasm")
    assert len(module_of(document).blocks) == 11
    assert len(module_of(document, "twice").blocks) == 1
    with pytest.raises(ReducerError, match=r"no function 'thrice'.*main, twice"):
        module_of(document, "thrice")


@pytest.mark.parametrize("ending", ["return", "unreachable"])
def test_the_eight_block_capture_fails_only_under_its_fault(ending):
    module = module_of(sample(f"eight-block-{ending}.interchange.xir"))
    assert len(module.blocks) == 8
    assert open_target(TargetSpec()).check(module).outcome == "pass"
    assert open_target(TargetSpec(fault="epoch-merge")).check(module).kind == "unstructured"


@needs("spirv-as", "spirv-val")
def test_spirv_text_and_binary_convert_whole():
    binary = convert(sample("shader.spvasm"), ".spv")
    subprocess.run(["spirv-val", "-"], input=binary, check=True)
    text = convert(parse_document(binary), ".spvasm")
    assert b"OpKill" in text
    assert shape(parse_document(text).outline()[1]) == shape(sample("shader.spvasm").outline()[1])


def test_an_unknown_extension_lists_the_known_ones():
    with pytest.raises(UserError, match=r"\.txt; use one of \.cfg \.ll"):
        render_module(generate(0, 3), ".txt")
