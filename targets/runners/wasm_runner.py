"""Runs the `kernel` of a WebAssembly object file in wasmtime, with no linker.

An object file is a valid module that imports its memory and its stack pointer. This file is also
copied into reproducers, where it is a program:

    python3 wasm_runner.py OBJECT CASE.json

CASE.json holds `instances`, `fuel`, `buffers` (the words of each, one instance after another) and
`expected` (the same, afterwards). The exit status is 0 if the buffers end as expected.
"""

import json
import struct
import sys
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

import wasmtime

_PAGE = 1 << 16
_STACK_TOP = 16 * _PAGE  # constant data lies below the stack, and the buffers above


@cache
def _engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.consume_fuel = True
    config.cranelift_opt_level = "none"
    config.parallel_compilation = False
    return wasmtime.Engine(config)


def load(code: bytes) -> wasmtime.Module:
    """Raises `WasmtimeError` if the code is not valid."""
    return wasmtime.Module(_engine(), code)


def run(
    module: wasmtime.Module, instances: int, fuel: int, buffers: Sequence[Sequence[int]]
) -> list[list[int]]:
    """Calls `kernel(instance, buffer, ...)` for each instance. May raise `Trap`."""
    store = wasmtime.Store(_engine())
    store.set_fuel(fuel)
    *starts, end = accumulate((4 * len(words) for words in buffers), initial=_STACK_TOP)
    memory = wasmtime.Memory(store, wasmtime.MemoryType(wasmtime.Limits(end // _PAGE + 1, None)))
    stack = wasmtime.Global(store, wasmtime.GlobalType(wasmtime.ValType.i32(), True), _STACK_TOP)
    linker = wasmtime.Linker(_engine())
    linker.define(store, "env", "__linear_memory", memory)
    linker.define(store, "env", "__stack_pointer", stack)
    kernel = linker.instantiate(store, module).exports(store)["kernel"]
    assert isinstance(kernel, wasmtime.Func)
    placed = list(zip(starts, buffers, strict=True))
    for start, words in placed:
        memory.write(store, struct.pack(f"<{len(words)}I", *words), start)
    for k in range(instances):
        kernel(store, k, *[start + 4 * k * (len(words) // instances) for start, words in placed])
    return [
        list(struct.unpack(f"<{len(words)}I", memory.read(store, start, start + 4 * len(words))))
        for start, words in placed
    ]


def _main(object_file: str, case_file: str) -> int:
    case = json.loads(Path(case_file).read_text())
    module = load(Path(object_file).read_bytes())
    if run(module, case["instances"], case["fuel"], case["buffers"]) != case["expected"]:
        print("the buffers do not end as expected")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
