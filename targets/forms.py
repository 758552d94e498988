"""The table of forms: the files that a module can be written as, for a user or for a compiler.

The readers are the reducer's formats, which share these suffixes. Emitters are imported where they
are used, so that looking a suffix up costs nothing.
"""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ..base.errors import UserError
from ..base.programs import locate
from ..compiler.ir import Module, Type
from ..compiler.ir.text import render
from ..compiler.oracle.floats import FloatRules

if TYPE_CHECKING:
    from ..compiler.emit.llvm import Platform

_ENTITY = re.compile(rb"\n(?=de(?:fine|clare) |[@!])")
_OWNER = re.compile(rb"define [^@\n]*@(f\d+)\b")
_MLIR_FUNCTION = re.compile(rb"^func\.func [^@]*@(\w+).*?^}\n", re.M | re.S)

_EXACT_FLOATS = (".cfg", ".ll", ".bc", ".mlir", ".ptx")
_FLOATS_IN_ORDER = (".c", ".cpp", ".cu", ".cl")
"""These may fuse a product into a sum, which changes no exact result, but may not rearrange."""
_PRECISE_FLOATS = (".glsl", ".hlsl", ".spv", ".spvasm")
"""These may rearrange, except where `precise` or `NoContraction` forbids it, as cfgcut's do."""
_SOURCE = (".glsl", ".hlsl", ".wgsl", ".cl", ".cu", ".c", ".cpp")


@dataclass(frozen=True)
class Form:
    suffix: str
    emit: Callable[[Module], bytes]
    lowering: str | None = None
    """What `cfgcut compile --emit` calls it."""
    encode: Callable[[bytes], bytes] = bytes
    """From what `emit` or the lowering gives, to a file of this suffix."""

    entry = "main"
    """The name of the function that runs an instance."""
    bundles = False
    """Whether one file can hold many cases."""

    @property
    def is_source(self) -> bool:
        return self.suffix in _SOURCE

    @property
    def without(self) -> tuple[str, ...]:
        """The types that the standard language lacks, and that are written as an extension."""
        return (Type.U64.value,) if self.suffix == ".wgsl" else ()

    def write(self, module: Module) -> bytes:
        return self.encode(self.emit(module))

    def extension_notice(self, module: Module) -> str | None:
        """Tells a user that the module's file is not in the standard language, if it is not."""
        if Type.U64 not in self.without or Type.U64 not in module.types():
            return None
        return (
            "this is not standard WGSL: the module uses u64, which only naga takes; "
            "`cfgcut gen --without u64` makes modules that have none"
        )

    def float_rules(self, keeps_precise: bool = False) -> FloatRules:
        """`keeps_precise` says that the compiler is known to honour what forbids rearranging."""
        if self.suffix in _EXACT_FLOATS:
            return FloatRules.EXACT
        if self.suffix in _FLOATS_IN_ORDER or (keeps_precise and self.suffix in _PRECISE_FLOATS):
            return FloatRules.IN_ORDER
        return FloatRules.REARRANGED

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        """One file with a function of each name: `f0`, `f1` and so on."""
        raise NotImplementedError

    def cut(self, bundle: bytes, names: Container[str]) -> bytes:
        """With only these of its functions. That is far cheaper than writing them again."""
        raise NotImplementedError

    def choices(self, module: Module) -> dict[str, str]:
        """The part of the module's recipe that writing it uses, by name."""
        return {}

    def objection(self, data: bytes) -> str | None:
        """Why the file is not valid, by the format's own verifier if there is one here."""
        if self.suffix == ".spv" and (validator := locate("spirv-val")):
            run = validator.run(["--target-env", "vulkan1.3", "-"], data)
            return run.messages if run.status > 0 else None
        return None


class LlvmIr(Form):
    """With no `entry`, a batch is one file. `version` is the major version whose dialect to use."""

    def __init__(
        self,
        platform: "Platform | None" = None,
        version: int = 22,
        entry: str | None = None,
        suffix: str = ".ll",
        preamble: str = "",
    ) -> None:
        encode = _bitcode if suffix == ".bc" else bytes
        super().__init__(suffix, lambda module: self._text({self.entry: module}), "ll", encode)
        self.entry, self.bundles = entry or "f0", entry is None and suffix == ".ll"
        self._platform, self.version, self._preamble = platform, version, preamble

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        return self._text(modules)

    def cut(self, bundle: bytes, names: Container[str]) -> bytes:
        return b"\n".join(text for text, owner in _entities(bundle) if not owner or owner in names)

    def choices(self, module: Module) -> dict[str, str]:
        from ..compiler.emit.llvm import named_choices

        return named_choices(module, self._host())

    def objection(self, data: bytes) -> str | None:
        from ..reducer.formats.llvm.library import objection

        return objection(data)

    def _host(self) -> "Platform":
        """A file for the user has every spelling that its recipe names."""
        from ..compiler.emit.llvm import AsmGoto

        return self._platform or AsmGoto()

    def _text(self, modules: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.llvm import LlvmVersion, emit_llvm

        text = emit_llvm(modules, self._host(), LlvmVersion(self.version))
        return (self._preamble + text).encode()


class Source(Form):
    """In the language of this suffix, with the idioms that the module's recipe names."""

    def __init__(self, suffix: str, entry: str = "main", reconverges: bool = False) -> None:
        """With `reconverges`, the runner asks for maximal reconvergence, so the text need not."""
        super().__init__(suffix, self._text, suffix[1:])
        self.entry, self._reconverges = entry, reconverges

    def _text(self, module: Module) -> bytes:
        from ..compiler.emit.source import LANGUAGES, emit_source

        language = LANGUAGES[self.suffix]
        if self._reconverges:
            language = replace(language, reconvergence=None)
        return emit_source(module, language).encode()


class CxxText(Form):
    def __init__(self, bundles: bool = False) -> None:
        super().__init__(".cpp", self._text)
        self.entry, self.bundles = "kernel", bundles

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.source.cxx import RUNTIME, emit_cxx

        texts = (f"// {name}\n{emit_cxx(module, name)}" for name, module in modules.items())
        return (RUNTIME + "".join(texts)).encode()

    def cut(self, bundle: bytes, names: Container[str]) -> bytes:
        runtime, *texts = re.split(rb"(?m)^(?=// f\d+$)", bundle)
        return runtime + b"".join(
            text for text in texts if text.split(None, 2)[1].decode() in names
        )

    def _text(self, module: Module) -> bytes:
        from ..compiler.emit.source.cxx import emit_cxx

        return emit_cxx(module).encode()


class MlirText(Form):
    entry = "kernel"

    def __init__(self, bundles: bool = False) -> None:
        super().__init__(".mlir", lambda module: self.bundle({self.entry: module}))
        self.bundles = bundles

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        from ..compiler.emit.mlir import emit_mlir

        return emit_mlir(modules).encode()

    def cut(self, bundle: bytes, names: Container[str]) -> bytes:
        return b"\n".join(f[0] for f in _MLIR_FUNCTION.finditer(bundle) if f[1].decode() in names)


@lru_cache(maxsize=2)
def _entities(bundle: bytes) -> list[tuple[bytes, str | None]]:
    """Each with the case that owns it. A batch is cut again for each of its failures."""
    pieces = ((piece, _OWNER.match(piece)) for piece in _ENTITY.split(bundle))
    return [(piece, owner[1].decode() if owner else None) for piece, owner in pieces]


def _bitcode(text: bytes) -> bytes:
    from ..compiler.devices.native import bitcode

    return bitcode(text.decode())


def _lowered(lowering: str) -> Callable[[Module], bytes]:
    def emit(module: Module) -> bytes:
        from ..compiler.compiling import Compilation

        return Compilation(module, kernel="unsplit").emit(lowering)

    return emit


def _spirv(module: Module) -> bytes:
    from ..compiler.emit.shader import structured
    from ..compiler.emit.spirv import emit_spirv

    return emit_spirv(structured(module))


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
        Form(".ptx", _lowered("ptx"), "ptx"),
        Form(".spv", _spirv, "spv"),
        Form(".spvasm", _spirv, "spv", _disassembled),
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


def check_suffix(suffix: str) -> str:
    """The suffix in lower case, if a form has it."""
    if suffix.lower() not in FORMS:
        cause = f"no format has the extension {suffix}" if suffix else "the output has no extension"
        raise UserError(f"{cause}; use one of {' '.join(FORMS)}")
    return suffix.lower()


def render_module(module: Module, suffix: str) -> bytes:
    """SPIR-V must be structured, so for it the module is restructured first."""
    return FORMS[check_suffix(suffix)].write(module)
