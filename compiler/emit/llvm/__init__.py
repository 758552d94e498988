"""Writes modules as the text of LLVM IR, in SSA form.

`emitter` writes the control flow and `payload` the instructions, both into a `Function`. A
`Platform` supplies the kernel's signature and the addresses of its buffers.
"""

from ...recipe import ALL_SPELLINGS, Spelling
from .emitter import emit_llvm, named_choices
from .function import Function, Unit
from .gpu import Amdgpu, Nvptx, Vulkan
from .platform import HOST, AsmGoto, Platform, Wasm32
from .program import emit_main
from .syntax import LATEST, LlvmVersion, identifier

__all__ = [
    "ALL_SPELLINGS",
    "HOST",
    "LATEST",
    "Amdgpu",
    "AsmGoto",
    "Function",
    "LlvmVersion",
    "Nvptx",
    "Platform",
    "Spelling",
    "Unit",
    "Vulkan",
    "Wasm32",
    "emit_llvm",
    "emit_main",
    "identifier",
    "named_choices",
]
