"""LLVM's WebAssembly back end."""

from ...compiler.emit.llvm import Function, Wasm32
from ..runners.wasm import Wasm, WasmValidator
from ..target import TargetSpec
from ..tools.llvm.chains import Backend


class _Exported(Wasm32):
    def begin(self, function: Function) -> str:
        return f'{super().begin(function)} "wasm-export-name"="kernel"'


class LlvmWasm(Backend):
    """The back end, which must turn any graph into nested blocks and loops."""

    platform = _Exported()
    title = "the WebAssembly back end"
    compiles_undefined = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, ".wasm", 2, [WasmValidator()], Wasm())
