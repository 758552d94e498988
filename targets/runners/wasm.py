"""Validates a WebAssembly module in wasmtime, as a stage, and runs it there."""

import atexit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

from ...base.errors import MissingTool
from ...base.process import Run
from ...compiler.devices import Work
from ...compiler.devices.drivers.adapters import first_adapter
from ...compiler.emit.llvm import Function, Wasm32
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, lost_interface, wrong_result
from ..chain.stages import Job, Shell, Stage
from ..verdict import Kind, Verdict, failure, invalid
from .driver import scripted


class ExportingWasm32(Wasm32):
    """Marks the kernel as an export, so that an object file can be run with no linker."""

    def begin(self, function: Function) -> str:
        return f'{super().begin(function)} "wasm-export-name"="kernel"'


@dataclass(frozen=True, kw_only=True)
class WasmValidator(Stage):
    name: str = "wasmtime"
    output: None = None

    def run(self, job: Job) -> Run:
        try:
            _load(job.data)
        except RuntimeError as error:
            return Run(1, log=str(error))
        return Run(0)

    def verdict(self, run: Run) -> Verdict:
        cause = run.log.strip().rpartition(": ")[2].rpartition("\n")[2]
        return failure(Kind.INVALID_OUTPUT, f"invalid module: {normalise(cause)}", run.log)

    def command(self, source: str, output: str) -> Shell:
        load = f"import wasmtime as w; w.Module.from_file(w.Engine(), '{source}')"
        return Shell(f'python3 -c "{load}"')


class Wasm(Runner):
    name = "wasm"
    suffixes = (".wasm",)

    def __init__(self) -> None:
        from importlib.metadata import version

        try:
            self._release = version("wasmtime")
        except ImportError:
            raise MissingTool("wasmtime is not installed; pip install 'cfgcut[wasm]'") from None

    def version(self) -> str:
        return f"wasmtime {self._release}"

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        found = {}
        for batch in batches:
            (case,) = batch.cases
            wanted, driver = case.expectation, _script().Driver(first_adapter, str(_fuel(case)))
            buffers = [Work(range(wanted.instances)).encoded(), *wanted.all_before()]
            try:
                wrong = wanted.difference_in(driver.dispatch(_load(batch.data), buffers)[1:])
            except ImportError as error:  # a correct compiler may call `memset`
                found[case] = invalid(f"the output cannot be run, since {error}; link that in")
                continue
            except LookupError as error:
                found[case] = lost_interface(str(error))
                continue
            except RuntimeError as trap:
                wrong = f"the compiled function traps: {trap}"
            if wrong:
                found[case] = wrong_result(wrong)
        return found

    def command(self, file: str, case: Case) -> Shell:
        return scripted(self.name, _script(), file, case.expectation, ["", str(_fuel(case))])


def _script() -> ModuleType:
    """Imports the driver script, which needs wasmtime."""
    from ...compiler.devices.drivers import wasm

    return wasm


@lru_cache(maxsize=16)
def _load(code: bytes) -> Any:
    """To validate a file is to compile it, so the runner is spared that for a whole batch."""
    return _script().Driver(first_adapter).load(code, 0)


atexit.register(_load.cache_clear)  # wasmtime cannot free a module once Python is shutting down


def _fuel(case: Case) -> int:
    """Returns far more WebAssembly instructions than the interpreter's path can need."""
    module = case.module
    longest = max(len(block.instructions) for block in module.blocks)
    size = 10 + longest + len(module.variables) + len(module.blocks)
    return case.expectation.steps * 100 * size
