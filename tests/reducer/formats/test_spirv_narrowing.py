"""Unused struct members and parameters."""

import pytest
from formats_support import assemble, tool

from cfgcut.reducer.edits import Aspect, Simplify
from cfgcut.reducer.formats.table import parse_document
from support import needs

TEXT = b"""
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpName %spare "spare"
OpMemberName %block 1 "count"
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpMemberDecorate %block 1 Offset 4
OpMemberDecorate %block 2 Offset 8
OpDecorate %list ArrayStride 4
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%int = OpTypeInt 32 0
%one = OpConstant %int 1
%list = OpTypeRuntimeArray %int
%block = OpTypeStruct %int %int %list
%carry = OpTypeStruct %int %int
%inner = OpTypeStruct %int %int %int
%outer = OpTypeStruct %int %inner
%filled = OpConstantComposite %inner %one %one %one
%to_block = OpTypePointer StorageBuffer %block
%to_int = OpTypePointer StorageBuffer %int
%buffer = OpVariable %to_block StorageBuffer
%plain = OpTypeFunction %void
%binary = OpTypeFunction %int %int %outer
%pick = OpFunction %int None %binary
%spare = OpFunctionParameter %int
%whole = OpFunctionParameter %outer
%p = OpLabel
%deep = OpCompositeExtract %int %whole 1 2
OpReturnValue %deep
OpFunctionEnd
%main = OpFunction %void None %plain
%m = OpLabel
%length = OpArrayLength %int %buffer 2
%sum = OpIAddCarry %carry %length %length
%made = OpCompositeConstruct %outer %length %filled
%changed = OpCompositeInsert %outer %length %made 1 1
%got = OpFunctionCall %int %pick %length %changed
%place = OpAccessChain %to_int %buffer %one
OpStore %place %got
OpReturn
OpFunctionEnd
"""


def test_only_what_nothing_selects_goes_and_offsets_stay():
    document = parse_document(TEXT)
    parts = document.parts(Aspect.ARGUMENTS)
    assert parts == [("pick", "spare"), ("block", 0), ("inner", 0), ("outer", 0)]
    text = document.apply(Simplify(Aspect.ARGUMENTS, tuple(parts))).render().decode()
    assert "OpMemberDecorate %block 0 Offset 4\n" in text
    assert 'OpMemberName %block 0 "count"\n' in text
    assert "OpCompositeExtract %int %whole 0 1\n" in text
    assert "OpFunctionCall %int %pick %changed\n" in text
    assert "%binary" not in text


@needs("spirv-as", "spirv-val")
@pytest.mark.parametrize("form", [bytes, assemble])
def test_each_part_and_all_together_leave_a_valid_and_smaller_module(form):
    document = parse_document(form(TEXT))
    parts = document.parts(Aspect.ARGUMENTS)
    for chosen in (parts, *zip(parts)):
        edited = document.apply(Simplify(Aspect.ARGUMENTS, tuple(chosen)))
        data = assemble(edited.render()) if form is bytes else edited.render()
        done = tool("spirv-val", "--target-env", "vulkan1.1", "-", data=data)
        assert done.returncode == 0, done.stderr
        assert edited.size() < document.size()
