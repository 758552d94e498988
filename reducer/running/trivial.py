"""The smallest module of each format, on which a command that works at all should succeed."""

import struct

from ..document import Document
from ..formats.llvm.bitcode import BitcodeDocument, other_form
from ..formats.table import parse_document

_LLVM = b"define void @main() {\n  ret void\n}\n"
_SPIRV_TEXT = b"""\
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %1 "main"
OpExecutionMode %1 LocalSize 1 1 1
%2 = OpTypeVoid
%3 = OpTypeFunction %2
%1 = OpFunction %2 None %3
%4 = OpLabel
OpReturn
OpFunctionEnd
"""
_SPIRV_HEADER = (0x07230203, 0x10000, 0, 5, 0)  # magic, version 1.0, generator, bound, schema
_SPIRV_INSTRUCTIONS = (  # the lines above, each as its opcode and its operands
    (17, 1),
    (14, 0, 1),
    (15, 5, 1, int.from_bytes(b"main", "little"), 0),
    (16, 1, 17, 1, 1, 1),
    (19, 2),
    (33, 3, 2),
    (54, 2, 1, 0, 3),
    (248, 4),
    (253,),
    (56,),
)
_XIR = b"""\
xir.text 1
module {
  globals 0
  functions 1
  function 0 kernel "void" 64 1 1 {
    arguments 0
    blocks 1
    block 1
    body 1
    instructions 1
    instruction 2 1 return "void" -1 1 -1 0
  }
}
"""
_TEXTS = {
    "ll": _LLVM,
    "spvasm": _SPIRV_TEXT,
    "xir": _XIR,
    "cfg": b"cfg 1\nentry:\n  return\n",
    "dot": b"digraph {\n  entry\n}\n",
}


def trivial_like(document: Document) -> bytes:
    """Returns a trivial module in a document's format.

    Bitcode is made by the LLVM that made the document, since an older one cannot read llvmlite's.
    """
    if isinstance(document, BitcodeDocument) and document.assembler:
        return document.assembler.run(["-o", "-"], _LLVM).output
    return trivial_module(document.format)


def trivial_module(format: str) -> bytes:
    """Returns a module with one empty function, or for plain text, an empty file."""
    if format == "bc":
        return other_form(parse_document(_LLVM), ".bc") or b""
    if format == "spv":
        words = list(_SPIRV_HEADER)
        for opcode, *operands in _SPIRV_INSTRUCTIONS:
            words += [(1 + len(operands)) << 16 | opcode, *operands]
        return struct.pack(f"<{len(words)}I", *words)
    return _TEXTS.get(format, b"")
