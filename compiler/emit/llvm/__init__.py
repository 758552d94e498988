"""LLVM IR as text, in SSA form."""

from .emitter import emit_llvm
from .function import Function, Unit
from .gpu import Amdgpu, Nvptx, Vulkan
from .platform import HOST, Platform, Wasm32
from .program import emit_main
from .style import ALL_SPELLINGS, Spelling
from .syntax import LATEST, Dialect, identifier

__all__ = [
    "ALL_SPELLINGS",
    "HOST",
    "LATEST",
    "Amdgpu",
    "Dialect",
    "Function",
    "Nvptx",
    "Platform",
    "Spelling",
    "Unit",
    "Vulkan",
    "Wasm32",
    "emit_llvm",
    "emit_main",
    "identifier",
]
