import subprocess
from array import array
from dataclasses import replace

import pytest
from formats_support import SAMPLES, assemble, candidates, sample, shape, tool

from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.edits import Abstract, Aspect, Join, Reshape, Simplify, Strength, Unwrap
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.spirv.disassembly import disassemble
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from support import needs

TEXT = (SAMPLES / "shader.spvasm").read_text()
BINARY = (SAMPLES / "shader.spv").read_bytes()


def objection(document):
    data = document.render() if document.format == "spv" else assemble(document.render())
    done = tool("spirv-val", "--target-env", "vulkan1.1", "-", data=data)
    return done.returncode and done.stderr + done.stdout


def blocks(document):
    return {block.label: block for block in document.outline()[-1].blocks}


def swapped(data):
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


def test_text_and_binary_give_one_graph():
    text, binary = sample("shader.spvasm"), sample("shader.spv")
    assert [f.name for f in text.outline()] == ["twice", "main"]
    assert shape(text.outline()[1]) == shape(binary.outline()[1])
    found = blocks(text)
    assert (found["header"].merge, found["header"].continue_target) == ("exit", "latch")
    assert found["body"].successors == ("join", "first", "second", "stop")
    assert found["first"].payload
    assert not found["header"].payload


@pytest.mark.parametrize("data", [BINARY, swapped(BINARY)], ids=["little", "big"])
def test_an_empty_edit_keeps_every_word_and_the_byte_order(data):
    assert parse_document(data).apply(Simplify(Aspect.GLOBALS, ())).render() == data


def test_an_unknown_opcode_is_carried():
    unknown = array("I", [3 << 16 | 65000, 1, 2]).tobytes()
    data = BINARY[:28] + unknown + BINARY[28:]
    assert unknown in parse_document(data).apply(Abstract(Strength.GRAPH)).render()


def test_edited_text_keeps_friendly_names_strings_and_the_header():
    text = (
        sample("shader.spvasm")
        .apply(Simplify(Aspect.STATEMENTS, (("twice", "y"),)))
        .render()
        .decode()
    )
    assert text.startswith("; SPIR-V\n; Version: 1.3\n")
    assert '%file = OpString "größe; \\"OpLabel\\"\ntwo lines"' in text
    assert "OpReturnValue %x" in text


def test_a_deleted_value_takes_its_name_and_decorations_and_an_unused_input_its_interface():
    edited = sample("shader.spvasm").apply(Abstract(Strength.GRAPH))
    edited = edited.apply(Simplify(Aspect.GLOBALS, tuple(edited.parts(Aspect.GLOBALS))))
    text = edited.render().decode()
    assert "%sum" not in text
    assert "%in " not in text
    assert 'OpEntryPoint Fragment %main "main"\n' in text


def test_the_last_entry_point_stays():
    document = sample("shader.spvasm")
    assert document.apply(Simplify(Aspect.FUNCTIONS, ("main",))) is None
    assert b"OpFunctionCall" not in document.apply(Simplify(Aspect.FUNCTIONS, ("twice",))).render()


@needs("spirv-as", "spirv-val")
@pytest.mark.parametrize("header", ["header", "body", "second"])
def test_a_loop_a_switch_and_a_selection_can_each_go_while_the_others_stay(header):
    document = sample("shader.spvasm")
    dissolved = document.apply(Simplify(Aspect.CONSTRUCTS, (header,)))
    assert set(dissolved.parts(Aspect.CONSTRUCTS)) == {"header", "body", "second"} - {header}
    assert not objection(dissolved)
    unwrapped = document.apply(Unwrap("main", frozenset({header})))
    assert blocks(unwrapped)[header].merge is None
    assert not objection(unwrapped)


def test_an_edit_that_breaks_the_structure_costs_no_test():
    document = sample("shader.spvasm")
    assert document.apply(Reshape("main", {"first": ("after",)})) is None  # into a selection
    assert document.apply(Reshape("main", {"again": ("header",)})) is None  # a second back edge
    assert document.apply(Join("main", frozenset({"again"}))) is None  # an arm into its header


def test_an_input_that_breaks_the_rules_keeps_its_flaw_and_can_still_be_edited():
    broken = TEXT.replace("OpSelectionMerge %join None\n", "").replace("%out %sum", "%out %a")
    edited = parse_document(broken.encode()).apply(Reshape("main", {"after": ("join", None)}))
    assert b"OpStore %out %a" in edited.render()


@needs("spirv-as", "spirv-val")
@pytest.mark.parametrize("name", ["shader.spvasm", "shader.spv", "cross-loop-assert.spv", "made"])
def test_every_candidate_validates(name):
    if name == "made":
        document = parse_document(render_module(generate(4, 25, "reducible"), ".spv"))
    else:
        document = sample(name)
    offered = candidates(document, seed=1, count=50)
    assert len(offered) > 30
    assert [error for error in map(objection, offered) if error] == []


@needs("spirv-val")
def test_our_structure_check_agrees_with_spirv_val():
    """Leads the last edge of each block to every other block in turn."""
    document = sample("shader.spv").apply(Abstract(Strength.GRAPH))
    _, main = document.program.functions
    accepted, refused = [], []
    for label, block in main.blocks.items():
        for target in list(main.blocks)[1:]:
            if not block.exit.targets or target == block.exit.targets[-1]:
                continue
            targets = (*block.exit.targets[:-1], target)
            edited = document.apply(Reshape("main", {label: targets}))
            if edited is None:
                moved = main.with_exits({label: block.exit._replace(targets=targets)})
                program = document.program.with_functions([moved])
                refused.append(replace(document, program=program))
            else:
                accepted.append(edited)
    assert len(accepted) >= 10 and len(refused) >= 10
    assert [each.render() for each in accepted if objection(each)] == []
    assert [each.render() for each in refused if not objection(each)] == []


@needs("spirv-val", "spirv-cross")
def test_a_real_spirv_cross_assertion_reduces_to_a_few_blocks(tmp_path):
    def asserts(document):
        (tmp_path / "a.spv").write_bytes(document.render())
        command = ["sh", "-c", "ulimit -c 0; ulimit -t 5; exec spirv-cross -V a.spv"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        return b"loop_header_block.merge == SPIRBlock::MergeLoop" in done.stderr

    document = sample("cross-loop-assert.spv")
    if not asserts(document):
        pytest.skip("this spirv-cross does not have the bug")
    result = reduce(document, asserts)
    assert result.best.size().blocks <= 6
    assert result.tests <= 100
    assert not objection(result.best)


@needs("spirv-as")
def test_disassembly_assembles_to_the_same_words():
    assert assemble(disassemble(BINARY).encode())[20:] == BINARY[20:]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (BINARY[:-4], r"at byte \d+: the file ends inside function main; it looks truncated"),
        (BINARY[:-2], "ends inside a word"),
        (BINARY[:8], "ends inside its header"),
        (BINARY[:24], "at byte 20: the file ends inside this instruction"),
        (BINARY + BINARY, f"at byte {len(BINARY)}: a second module starts here"),
        (
            TEXT.replace("OpBranch %second", "OpBranch %none").encode(),
            ":57:1: %none is not a block",
        ),
        (TEXT.replace("OpKill\n", "").encode(), "block %stop has no terminator"),
        (TEXT.replace("%b =", "%a =").encode(), "%a is defined twice"),
        (
            TEXT[: TEXT.index("%twice =")].encode(),
            "function is not defined; the file looks truncated",
        ),
        (TEXT[: TEXT.index("two lines")].encode(), ":10:18: this string has no end"),
        ((TEXT + TEXT).encode(), "holds 2 dumps"),
    ],
    ids=range(11),
)
def test_a_broken_file_gets_its_cause_and_place(data, message):
    with pytest.raises(FormatError, match=message):
        parse_document(data)
