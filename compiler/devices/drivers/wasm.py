"""Runs the `kernel` of a WebAssembly object file in wasmtime, with no linker.

An object file is a valid module that imports its memory and its stack pointer.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from itertools import accumulate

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


class Driver:
    """Runs kernels in wasmtime. `fuel` is how many WebAssembly instructions a dispatch may run."""

    name = "wasmtime"

    def __init__(self, choose: Callable[[Sequence[str]], int], fuel: str = "0") -> None:
        self._fuel = int(fuel)

    @property
    def version(self) -> str:
        return f"wasmtime {version('wasmtime')}"

    def load(self, code: bytes, count: int) -> wasmtime.Module:
        try:
            return wasmtime.Module(_engine(), code)
        except wasmtime.WasmtimeError as error:
            raise RuntimeError(str(error)) from None

    def dispatch(
        self, kernel: wasmtime.Module, buffers: Sequence[Sequence[int]]
    ) -> list[Sequence[int]]:
        """Calls `kernel(instance, buffer, ...)` for every instance, one after another."""
        work, *own = buffers
        instances = work[0]
        store = wasmtime.Store(_engine())
        store.set_fuel(self._fuel)
        *starts, end = accumulate((4 * len(words) for words in own), initial=_STACK_TOP)
        pages = wasmtime.Limits(end // _PAGE + 1, None)
        memory = wasmtime.Memory(store, wasmtime.MemoryType(pages))
        pointer = wasmtime.GlobalType(wasmtime.ValType.i32(), True)
        linker = wasmtime.Linker(_engine())
        linker.define(store, "env", "__linear_memory", memory)
        linker.define(store, "env", "__stack_pointer", wasmtime.Global(store, pointer, _STACK_TOP))
        function = linker.instantiate(store, kernel).exports(store)["kernel"]
        assert isinstance(function, wasmtime.Func)
        placed = list(zip(starts, map(len, own), strict=True))
        for start, words in zip(starts, own, strict=True):
            memory.write(store, struct.pack(f"<{len(words)}I", *words), start)
        try:
            for k in range(instances):
                function(store, k, *[start + 4 * k * size // instances for start, size in placed])
        except wasmtime.Trap as trap:
            raise RuntimeError(trap.message.strip().rpartition(": ")[2]) from None
        after = [
            struct.unpack(f"<{size}I", memory.read(store, start, start + 4 * size))
            for start, size in placed
        ]
        return [work, *after]
