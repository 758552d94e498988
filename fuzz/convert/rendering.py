"""A module as a file in any format, chosen by its suffix."""

from collections.abc import Callable

from ...compiler.errors import UserError
from ...compiler.ir import Module
from ...compiler.ir.text import render


def _cfg(module: Module) -> bytes:
    return render(module).encode()


def _llvm(module: Module) -> bytes:
    from ...compiler.emit.llvm import emit_llvm

    return emit_llvm({"kernel": module}).encode()


def _bitcode(module: Module) -> bytes:
    from llvmlite import binding

    return bytes(binding.parse_assembly(_llvm(module).decode()).as_bitcode())


def _spirv(module: Module) -> bytes:
    from ...compiler.emit.shader import structured
    from ...compiler.emit.spirv import emit_spirv

    return emit_spirv(structured(module))


def _spirv_assembly(module: Module) -> bytes:
    from ...reducer.formats.spirv.disassembly import disassemble

    return disassemble(_spirv(module)).encode()


def _xir(module: Module) -> bytes:
    from ...compiler.emit.xir import emit_xir

    return emit_xir(module).encode()


def _dot(module: Module) -> bytes:
    from ...reducer.formats.cfg import CfgDocument
    from ...reducer.formats.dot.document import of_function

    return of_function(CfgDocument(module).outline()[0]).render()


_RENDERERS: dict[str, Callable[[Module], bytes]] = {
    ".cfg": _cfg,
    ".ll": _llvm,
    ".bc": _bitcode,
    ".spv": _spirv,
    ".spvasm": _spirv_assembly,
    ".xir": _xir,
    ".dot": _dot,
}
SUFFIXES = tuple(_RENDERERS)


def check_suffix(suffix: str) -> str:
    """The suffix in lower case, if a format has it."""
    if suffix.lower() not in _RENDERERS:
        cause = f"no format has the extension {suffix}" if suffix else "the output has no extension"
        raise UserError(f"{cause}; use one of {' '.join(SUFFIXES)}")
    return suffix.lower()


def render_module(module: Module, suffix: str) -> bytes:
    """SPIR-V must be structured, so for it alone the module is restructured first."""
    return _RENDERERS[check_suffix(suffix)](module)
