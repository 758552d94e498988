"""The table of forms: the files that a module can be written as, for a user or for a compiler.

Each form has one writer, which `gen`, `convert`, `compile` and the targets all use. The readers
are the reducer's formats, which share these suffixes. Emitters are imported where they are used,
so that looking a suffix up costs nothing.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ..base.errors import UserError
from ..base.programs import locate
from ..compiler.ir import Module, Type
from ..compiler.ir.groups import uses_subgroups
from ..compiler.ir.text import render
from ..compiler.oracle.floats import FloatRules

if TYPE_CHECKING:
    from ..compiler.emit.llvm import Platform

_LLVM_ENTITY = re.compile(rb"\n(?=de(?:fine|clare) |[@!])")
_LLVM_OWNER = re.compile(rb"define [^@\n]*@(f\d+)\b")
_MLIR_FUNCTION = re.compile(rb"^func\.func [^@]*@(\w+).*?^}\n", re.M | re.S)

_EXACT_FLOATS = (".cfg", ".ll", ".bc", ".mlir", ".ptx")
"""Compilers of these must compute each float operation as it is written."""
_FLOATS_IN_ORDER = (".c", ".cpp", ".cu", ".cl")
"""These may fuse a product into a sum, which changes no exact result, but may not rearrange."""
_PRECISE_FLOATS = (".glsl", ".hlsl", ".spv", ".spvasm")
"""These may rearrange, except where `precise` or `NoContraction` forbids it, as cfgcut's do."""
_SOURCE = (".glsl", ".hlsl", ".wgsl", ".cl", ".cu", ".c", ".cpp")


@dataclass(frozen=True)
class Form:
    """A kind of file, and the function that writes a module as one."""

    suffix: str
    emit: Callable[[Module], bytes]
    """Writes a module in the form's first encoding: LLVM IR as text, and SPIR-V as a binary."""
    lowering: str | None = None
    """The word for it after `cfgcut compile --emit`, if that command offers it."""
    encode: Callable[[bytes], bytes] = bytes
    """Converts the first encoding to the one that the suffix names, such as `.bc`."""

    entry = "main"
    """The name of the function that runs an instance."""
    bundles = False
    """Whether one file can hold many of a campaign's cases. If so, `bundle` and `cut` work."""
    holds_stages = False
    """Whether `emit_kernels` takes several kernels, and so all the stages of a coroutine."""
    needs_structure = False
    """Whether the kernels that `emit_kernels` is given must have been restructured."""

    @property
    def is_source(self) -> bool:
        return self.suffix in _SOURCE

    @property
    def without(self) -> tuple[str, ...]:
        """The types that the standard language lacks, and that are written as an extension."""
        return (Type.U64.value,) if self.suffix == ".wgsl" else ()

    def write(self, module: Module) -> bytes:
        """Returns the module as the contents of a file of this form."""
        return self.encode(self.emit(module))

    def emit_kernels(self, kernels: Mapping[str, Module]) -> bytes:
        """Writes kernels that the caller has already lowered, by name, in the first encoding."""
        (kernel,) = kernels.values()
        return self.emit(kernel)

    def extension_notice(self, module: Module) -> str | None:
        """Returns a warning for the user if the module's file is not in the standard language."""
        if Type.U64 not in self.without or Type.U64 not in module.types():
            return None
        return (
            "this is not standard WGSL: the module uses u64, which only naga takes; "
            "`cfgcut gen --without u64` makes modules that have none"
        )

    def float_rules(self, keeps_precise: bool = False) -> FloatRules:
        """Returns the liberties that a compiler of this form may take with float arithmetic.

        `keeps_precise` says that the compiler is known to honour `precise` and `NoContraction`.
        """
        if self.suffix in _EXACT_FLOATS:
            return FloatRules.EXACT
        if self.suffix in _FLOATS_IN_ORDER or (keeps_precise and self.suffix in _PRECISE_FLOATS):
            return FloatRules.IN_ORDER
        return FloatRules.REARRANGED

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        """Writes one file with a function for each module. The names are `f0`, `f1` and so on."""
        raise NotImplementedError

    def cut(self, bundle: bytes, kept: Mapping[str, Module]) -> bytes:
        """Returns a bundle with only these of its cases left in it.

        A form that can delete the others does so, which is far cheaper than writing these again.
        """
        return self.bundle(kept)

    def choices(self, module: Module) -> dict[str, str]:
        """Returns the part of the module's recipe that writing it uses, as named settings."""
        return {}

    def objection(self, data: bytes) -> str | None:
        """Says why a file is not valid, if the format's own verifier is here and refuses it."""
        if self.suffix == ".spv" and (validator := locate("spirv-val")):
            run = validator.run(["--target-env", "vulkan1.3", "-"], data)
            return run.messages if run.status > 0 else None
        return None


class LlvmIr(Form):
    """LLVM IR, as text or as bitcode."""

    holds_stages = True

    def __init__(
        self,
        platform: "Platform | None" = None,
        version: int = 22,
        entry: str | None = None,
        suffix: str = ".ll",
        preamble: str = "",
    ) -> None:
        """Describes IR for one platform, in the dialect of one major `version` of LLVM.

        The default platform is the host, with every spelling that a recipe can name. `entry` names
        the kernel; with none, a batch of cases shares one file. `preamble` starts every file.
        """
        encode = _bitcode if suffix == ".bc" else bytes
        super().__init__(suffix, lambda module: self.bundle({self.entry: module}), "ll", encode)
        self.entry = entry or "f0"
        self.bundles = entry is None and suffix == ".ll"
        self.version = version
        self._given_platform = platform
        self._preamble = preamble

    def in_dialect(self, version: int) -> "LlvmIr":
        """Returns the form of one case, as another major version of LLVM reads it."""
        return LlvmIr(self._given_platform, version, self.entry, self.suffix, self._preamble)

    def emit_kernels(self, kernels: Mapping[str, Module]) -> bytes:
        return self.bundle(kernels)

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.llvm import LlvmVersion, emit_llvm

        text = emit_llvm(modules, self._platform(), LlvmVersion(self.version))
        return (self._preamble + text).encode()

    def cut(self, bundle: bytes, kept: Mapping[str, Module]) -> bytes:
        entities = _llvm_entities(bundle)
        return b"\n".join(text for text, owner in entities if owner is None or owner in kept)

    def choices(self, module: Module) -> dict[str, str]:
        from ..compiler.emit.llvm import named_choices

        return named_choices(module, self._platform())

    def objection(self, data: bytes) -> str | None:
        from ..reducer.formats.llvm.library import objection

        return objection(data)

    def _platform(self) -> "Platform":
        from ..compiler.emit.llvm import AsmGoto

        return self._given_platform or AsmGoto()


class PtxText(Form):
    """PTX, which LLVM's NVPTX back end makes at O2."""

    entry = "kernel"
    holds_stages = True

    def __init__(self) -> None:
        super().__init__(".ptx", lambda module: self.emit_kernels({self.entry: module}), "ptx")

    def emit_kernels(self, kernels: Mapping[str, Module]) -> bytes:
        from ..compiler.devices.ptx import REDUCING, nvptx_ir, to_ptx

        source = nvptx_ir(kernels)
        if any(uses_subgroups(*kernel.blocks) for kernel in kernels.values()):
            return to_ptx(source, REDUCING).encode()
        return to_ptx(source).encode()


class SpirvShader(Form):
    """A Vulkan compute shader in SPIR-V. `write` restructures the module first."""

    needs_structure = True

    def __init__(self, suffix: str, encode: Callable[[bytes], bytes] = bytes) -> None:
        super().__init__(suffix, self._restructure_and_emit, "spv", encode)

    def emit_kernels(self, kernels: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.spirv import emit_spirv

        (kernel,) = kernels.values()
        return emit_spirv(kernel)

    def _restructure_and_emit(self, module: Module) -> bytes:
        from ..compiler.emit.shader import structured

        return self.emit_kernels({self.entry: structured(module)})


class Source(Form):
    """Source text in the language of a suffix, with the idioms that the module's recipe names."""

    def __init__(self, suffix: str, entry: str = "main", reconverges: bool = False) -> None:
        """Set `reconverges` if the runner asks for maximal reconvergence, so the text need not."""
        super().__init__(suffix, self._text, suffix.removeprefix("."))
        self.entry = entry
        self._reconverges = reconverges

    def _text(self, module: Module) -> bytes:
        from ..compiler.emit.source import LANGUAGES, emit_source

        language = LANGUAGES[self.suffix]
        if self._reconverges:
            language = replace(language, reconvergence=None)
        return emit_source(module, language).encode()


class CxxText(Form):
    """C++20, in which a module's events are `co_await`, destructors and exceptions."""

    entry = "kernel"

    def __init__(self, bundles: bool = False) -> None:
        super().__init__(".cpp", self._text)
        self.bundles = bundles

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        """Writes the runtime once, and then each case under a comment that holds its name."""
        from ..compiler.emit.source.cxx import RUNTIME, emit_cxx

        texts = (f"// {name}\n{emit_cxx(module, name)}" for name, module in modules.items())
        return (RUNTIME + "".join(texts)).encode()

    def cut(self, bundle: bytes, kept: Mapping[str, Module]) -> bytes:
        runtime, *texts = re.split(rb"(?m)^(?=// f\d+$)", bundle)
        parts = [runtime]
        for text in texts:
            _, name, _ = text.split(maxsplit=2)
            if name.decode() in kept:
                parts.append(text)
        return b"".join(parts)

    def _text(self, module: Module) -> bytes:
        from ..compiler.emit.source.cxx import emit_cxx

        return emit_cxx(module).encode()


class MlirText(Form):
    """MLIR, in the `cf` and `arith` dialects."""

    entry = "kernel"

    def __init__(self, bundles: bool = False) -> None:
        super().__init__(".mlir", lambda module: self.bundle({self.entry: module}))
        self.bundles = bundles

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.mlir import emit_mlir

        return emit_mlir(modules).encode()

    def cut(self, bundle: bytes, kept: Mapping[str, Module]) -> bytes:
        functions = _MLIR_FUNCTION.finditer(bundle)
        return b"\n".join(match[0] for match in functions if match[1].decode() in kept)


# A batch is cut once for each of its failures, so the latest splits are worth keeping.
@lru_cache(maxsize=2)
def _llvm_entities(bundle: bytes) -> list[tuple[bytes, str | None]]:
    """Splits LLVM IR into its top-level entities, each with the case that owns it, if one does."""
    entities = []
    for text in _LLVM_ENTITY.split(bundle):
        owner = _LLVM_OWNER.match(text)
        entities.append((text, owner[1].decode() if owner else None))
    return entities


def _bitcode(text: bytes) -> bytes:
    from ..compiler.devices.native import bitcode

    return bitcode(text.decode())


def _disassembled(code: bytes) -> bytes:
    from ..reducer.formats.spirv.disassembly import disassemble

    return disassemble(code).encode()


def _xir(module: Module) -> bytes:
    from ..compiler.emit.xir import emit_xir

    return emit_xir(module).encode()


def _dot(module: Module) -> bytes:
    from ..reducer.formats.cfg import CfgDocument
    from ..reducer.formats.dot.document import of_function

    return of_function(CfgDocument(module).outline()[0]).render()


FORMS = {
    form.suffix: form
    for form in (
        Form(".cfg", lambda module: render(module).encode(), "structured"),
        LlvmIr(entry="kernel"),
        LlvmIr(entry="kernel", suffix=".bc"),
        PtxText(),
        SpirvShader(".spv"),
        SpirvShader(".spvasm", _disassembled),
        Source(".glsl"),
        Source(".hlsl"),
        Source(".wgsl"),
        Source(".cl", "compute"),
        Source(".cu", "kernel"),
        Source(".c", "kernel"),
        CxxText(),
        MlirText(),
        Form(".xir", _xir),
        Form(".dot", _dot),
    )
}
"""Every form, by its suffix."""


def check_suffix(suffix: str) -> str:
    """Returns the suffix in lower case, or raises `UserError` if no form has it."""
    if suffix.lower() not in FORMS:
        cause = f"no format has the extension {suffix}" if suffix else "the output has no extension"
        raise UserError(f"{cause}; use one of {' '.join(FORMS)}")
    return suffix.lower()


def render_module(module: Module, suffix: str) -> bytes:
    """Returns the module as the contents of a file with this suffix, such as `.ll`.

    SPIR-V must be structured, so for it the module is restructured first.
    """
    return FORMS[check_suffix(suffix)].write(module)
