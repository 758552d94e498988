"""LLVM's WebAssembly back end."""

from ..runners.wasm import ExportingWasm32, Wasm, WasmValidator
from ..target import TargetSpec
from ..tools.llvm.chains import Backend


class LlvmWasm(Backend):
    """The back end, which must turn any graph into nested blocks and loops."""

    platform = ExportingWasm32()
    title = "the WebAssembly back end"
    compiles_undefined = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, ".wasm", 2, [WasmValidator()], Wasm())
