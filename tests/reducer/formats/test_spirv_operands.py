"""Extended instructions, and instructions that lie in no block."""

from array import array

import pytest
from formats_support import assemble, candidates, tool

from cfgcut.reducer.edits import Aspect, Join, Simplify
from cfgcut.reducer.formats.spirv.disassembly import disassemble
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from support import needs

pytestmark = needs("spirv-as", "spirv-val")

KERNEL = """
OpCapability Addresses
OpCapability Kernel
OpCapability Float16Buffer
%20 = OpExtInstImport "OpenCL.std"
%21 = OpExtInstImport "OpenCL.DebugInfo.100"
OpMemoryModel Physical32 OpenCL
OpEntryPoint Kernel %main "main"
%file = OpString "a.cl"
%void = OpTypeVoid
%int = OpTypeInt 32 0
%half = OpTypeFloat 16
%float = OpTypeFloat 32
%pair = OpTypeVector %float 2
%pointer = OpTypePointer CrossWorkgroup %half
%one = OpConstant %float 1
%fn = OpTypeFunction %void %pointer %int
%source = OpExtInst %void %21 DebugSource %file
%main = OpFunction %void None %fn
%p = OpFunctionParameter %pointer
%i = OpFunctionParameter %int
%entry = OpLabel
%2 = OpIAdd %int %i %i
%30 = OpExtInst {}
OpReturn
OpFunctionEnd
"""
NOTES = """
OpCapability Shader
OpExtension "SPV_KHR_non_semantic_info"
%set = OpExtInstImport "NonSemantic.Remarks"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpName %about_leaf "remark"
%void = OpTypeVoid
%fn = OpTypeFunction %void
%leaf = OpFunction %void None %fn
%l = OpLabel
OpReturn
OpFunctionEnd
%about_leaf = OpExtInst %void %set 1 %leaf
%alone = OpExtInst %void %set 2
%spare = OpFunction %void None %fn
%s = OpLabel
OpReturn
OpFunctionEnd
%main = OpFunction %void None %fn
%first = OpLabel
%inner = OpExtInst %void %set 3 %about_leaf %alone
OpBranch %second
%second = OpLabel
OpReturn
OpFunctionEnd
%last = OpExtInst %void %set 4 %about_leaf %spare
"""


def is_valid(document):
    data = document.render() if document.format == "spv" else assemble(document.render())
    return tool("spirv-val", "-", data=data).returncode == 0


@pytest.mark.parametrize(
    "instruction",
    [
        "%pair %20 vload_halfn %i %p 2",
        "%pair %20 vloada_halfn %i %p 2",
        "%void %20 vstore_half_r %one %i %p RTP",
        "%void %21 DebugOperation PlusUconst 2",
    ],
)
def test_a_literal_of_an_extended_instruction_is_no_id(instruction):
    data = assemble(KERNEL.format(instruction).encode())
    document = parse_document(data)
    edited = document.apply(Simplify(Aspect.STATEMENTS, document.parts(Aspect.STATEMENTS)[:1]))
    assert array("I", edited.render())[-3] == 2
    assert len(edited.render()) == len(data) - 20
    assert assemble(disassemble(data).encode())[20:] == data[20:]


def test_a_function_takes_the_remarks_about_it_and_leaves_the_others():
    document = parse_document(NOTES.encode())
    without_leaf = document.apply(Simplify(Aspect.FUNCTIONS, ("leaf",)))
    assert b"about_leaf" not in without_leaf.render()
    assert is_valid(without_leaf)
    without_spare = document.apply(Simplify(Aspect.FUNCTIONS, ("spare",)))
    assert b"%inner =" in without_spare.render()
    assert is_valid(without_spare)


@pytest.mark.parametrize("data", [str.encode, lambda text: assemble(text.encode())])
def test_remarks_between_functions_go_and_every_candidate_validates(data):
    document = parse_document(data(NOTES))
    assert all(map(is_valid, candidates(document, seed=1, count=25)))
    best = reduce(document, lambda _: True).best
    assert is_valid(best)
    assert b"Remarks" not in best.render()


STRAY = "%90 = OpExtInst %void %set 77"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("OpBranch %second", f"OpBranch %second\n{STRAY}"),
        ("OpFunctionEnd\n%last", f"{STRAY}\nOpReturn\nOpFunctionEnd\n%last"),
        ("OpBranch %second", f"OpSelectionMerge %second None\n{STRAY}\nOpBranch %second"),
        ("%first =", f"OpNop\n{STRAY}\n%first ="),
    ],
    ids=["after a branch", "after a return", "after a merge", "before the entry"],
)
def test_a_misplaced_instruction_stays_in_place_while_the_rest_is_reduced(old, new):
    data = assemble(NOTES.replace(old, new).encode())
    document = parse_document(data)
    assert document.apply(Simplify(Aspect.GLOBALS, ())).render() == data
    best = reduce(document, lambda candidate: not is_valid(candidate)).best
    assert len(best.outline()) == 1
    assert not is_valid(best)


def test_joined_blocks_keep_what_follows_the_last_terminator():
    text = NOTES.replace("OpFunctionEnd\n%last", f"{STRAY}\nOpFunctionEnd\n%last")
    joined = parse_document(text.encode()).apply(Join("main", frozenset({"second"})))
    assert STRAY in joined.render().decode()
