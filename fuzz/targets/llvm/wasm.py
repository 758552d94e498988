"""LLVM's WebAssembly back end, which must turn any graph into nested blocks and loops."""

import importlib.metadata
from pathlib import Path

from ....compiler.emit.llvm import Function, Wasm32
from ....compiler.errors import MissingTool
from ....compiler.ir import Module
from ....reducer.symptoms import normalise
from ..base import Capture, TargetSpec
from ..expectation import Expectation, expect
from ..tools.shell import Shell
from ..verdict import PASSED, Kind, Verdict, failure
from .backend import BackendTarget
from .toolchain import Codegen

_RUNNER = "wasm_runner.py"


class _Exported(Wasm32):
    def begin(self, function: Function) -> str:
        return f'{super().begin(function)} "wasm-export-name"="kernel"'


class LlvmWasm(BackendTarget):
    platform = _Exported()
    output = "output.wasm"

    def __init__(self, spec: TargetSpec) -> None:
        try:
            self._runtime = importlib.metadata.version("wasmtime")
        except ImportError:
            raise MissingTool("wasmtime is not installed; pip install 'cfgcut[wasm]'") from None
        super().__init__(spec, Codegen(self.platform.triple, 2))

    def version(self) -> str:
        return f"{self.tool.version()}, wasmtime {self._runtime}"

    def inspect(self, subject: Module | Capture, code: bytes) -> Verdict:
        """A captured module is validated, and not run."""
        from wasmtime import Trap, WasmtimeError

        from . import wasm_runner

        try:
            module = wasm_runner.load(code)
        except WasmtimeError as error:
            cause = str(error).strip().rpartition(": ")[2].rpartition("\n")[2]
            return failure(Kind.INVALID_OUTPUT, f"invalid module: {normalise(cause)}", str(error))
        if isinstance(subject, Capture):
            return PASSED
        expectation = expect(subject)
        if isinstance(expectation, Verdict):
            return expectation
        buffers, fuel = expectation.all_before(), _fuel(subject, expectation)
        try:
            wrong = expectation.difference_in(
                wasm_runner.run(module, expectation.instances, fuel, buffers)
            )
        except Trap as trap:
            wrong = "the compiled function traps: " + trap.message.strip().rpartition(": ")[2]
        signature = "the WebAssembly back end changes what the function computes"
        return expectation.counted(
            failure(Kind.WRONG_RESULT, signature, wrong) if wrong else PASSED
        )

    def inspection(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        if verdict.kind not in (Kind.INVALID_OUTPUT, Kind.WRONG_RESULT):
            return []
        script = (_RUNNER, Path(__file__).with_name(_RUNNER).read_bytes())
        if isinstance(subject, Module) and isinstance(expectation := expect(subject), Expectation):
            case = expectation.as_json(
                instances=expectation.instances, fuel=_fuel(subject, expectation)
            )
            return [
                Shell(f"python3 {_RUNNER} {self.output} case.json", (script, ("case.json", case)))
            ]
        load = f"import wasmtime as w; w.Module.from_file(w.Engine(), '{self.output}')"
        return [Shell(f'python3 -c "{load}"')]


def _fuel(module: Module, expectation: Expectation) -> int:
    """In WebAssembly instructions: far more than the interpreter's path can need."""
    longest = max(len(block.instructions) for block in module.blocks)
    return expectation.steps * 100 * (10 + longest + len(module.variables) + len(module.blocks))
