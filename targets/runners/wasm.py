"""Validates a WebAssembly object file in wasmtime, as a stage, and runs it there."""

import atexit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...base.errors import MissingTool
from ...base.process import Run
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, wrong_result
from ..chain.stages import Job, Shell, Stage
from ..verdict import Kind, Verdict, failure

_SCRIPT = Path(__file__).with_name("wasm_runner.py")


@dataclass(frozen=True, kw_only=True)
class WasmValidator(Stage):
    name: str = "wasmtime"
    output: None = None

    def run(self, job: Job) -> Run:
        from wasmtime import WasmtimeError

        try:
            _load(job.data)
        except WasmtimeError as error:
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
        from wasmtime import Trap

        from .wasm_runner import run

        found = {}
        for batch in batches:
            case, wanted = batch.cases[0], batch.cases[0].expectation
            try:
                words = run(_load(batch.data), wanted.instances, _fuel(case), wanted.all_before())
                wrong = wanted.difference_in(words)
            except Trap as trap:
                wrong = "the compiled function traps: " + trap.message.strip().rpartition(": ")[2]
            if wrong:
                found[case] = wrong_result(wrong)
        return found

    def command(self, file: str, case: Case) -> Shell:
        words = case.expectation.as_json(instances=case.expectation.instances, fuel=_fuel(case))
        files = ((_SCRIPT.name, _SCRIPT.read_bytes()), ("case.json", words))
        return Shell(f"python3 {_SCRIPT.name} {file} case.json", files)


@lru_cache(maxsize=16)
def _load(code: bytes) -> Any:
    """To validate a file is to compile it, so the runner is spared that for a whole batch."""
    from .wasm_runner import load

    return load(code)


atexit.register(_load.cache_clear)  # wasmtime cannot free a module once Python is shutting down


def _fuel(case: Case) -> int:
    """In WebAssembly instructions: far more than the interpreter's path can need."""
    module = case.module
    longest = max(len(block.instructions) for block in module.blocks)
    size = 10 + longest + len(module.variables) + len(module.blocks)
    return case.expectation.steps * 100 * size
