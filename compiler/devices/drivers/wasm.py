"""Runs the `kernel` of a WebAssembly module in wasmtime.

The module may be linked, and export its memory. Or it may be an object file, which is a valid
module that imports its memory and its stack pointer.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from itertools import accumulate

import wasmtime

_PAGE = 1 << 16
_STACK_PAGES = 16
"""The size of an imported memory. Constant data lies at its bottom, and the stack at its top."""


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
        """Calls `kernel(instance, buffer, ...)` for every instance, one after another.

        Raises `LookupError` if the module has no such function, or no memory for the buffers,
        and `ImportError` if it calls a function that it does not define.
        """
        work, *own = buffers
        instances = work[0]
        store = wasmtime.Store(_engine())
        store.set_fuel(self._fuel)
        function, memory = _instantiate(store, kernel, 1 + len(own))
        size = sum(4 * len(words) for words in own)
        try:
            first = _PAGE * memory.grow(store, size // _PAGE + 1)
        except wasmtime.WasmtimeError:
            raise LookupError("its memory cannot grow, to hold the buffers") from None
        *starts, _ = accumulate((4 * len(words) for words in own), initial=first)
        placed = list(zip(starts, map(len, own), strict=True))
        for start, words in zip(starts, own, strict=True):
            memory.write(store, struct.pack(f"<{len(words)}I", *words), start)
        try:
            for k in range(instances):
                function(store, k, *[start + 4 * k * size // instances for start, size in placed])
        except wasmtime.Trap as trap:
            raise RuntimeError(trap.message.strip().rpartition(": ")[2]) from None
        except wasmtime.WasmtimeError as error:
            cause = str(error).strip().rpartition("\n")[2].strip()
            raise ImportError(f"it calls a function that it only imports: {cause}") from None
        after = [
            struct.unpack(f"<{size}I", memory.read(store, start, start + 4 * size))
            for start, size in placed
        ]
        return [work, *after]


def _imported_pages(module: wasmtime.Module) -> int:
    """Returns the size at which an imported memory starts. The stack ends there.

    A memory with a small maximum starts at its minimum, so that it can still grow for the buffers.
    """
    size = _STACK_PAGES
    for wanted in module.imports:
        if isinstance(wanted.type, wasmtime.MemoryType):
            limits = wanted.type.limits
            is_small = limits.max is not None and limits.max <= 2 * _STACK_PAGES
            size = limits.min if is_small else max(limits.min, _STACK_PAGES)
    return size


def _instantiate(
    store: wasmtime.Store, module: wasmtime.Module, parameters: int
) -> tuple[wasmtime.Func, wasmtime.Memory]:
    """Returns the kernel and its memory. A call to an imported function is an error."""
    linker, memories = wasmtime.Linker(_engine()), []
    size = _imported_pages(module)
    for wanted in module.imports:
        name, kind = wanted.name or "", wanted.type
        if isinstance(kind, wasmtime.MemoryType):
            pages = wasmtime.Limits(size, kind.limits.max)
            memories.append(wasmtime.Memory(store, wasmtime.MemoryType(pages)))
            linker.define(store, wanted.module, name, memories[-1])
        elif isinstance(kind, wasmtime.GlobalType) and name == "__stack_pointer":
            top = wasmtime.Global(store, kind, size * _PAGE)
            linker.define(store, wanted.module, name, top)
    try:
        linker.define_unknown_imports_as_traps(module)
        exports = linker.instantiate(store, module).exports(store)
    except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
        raise LookupError(f"it cannot be instantiated: {error}") from None
    memories += [each for each in exports.values() if isinstance(each, wasmtime.Memory)]
    function = exports.get("kernel")
    if not isinstance(function, wasmtime.Func):
        raise LookupError("it exports no function `kernel`")
    if list(map(str, function.type(store).params)) != ["i32"] * parameters:
        raise LookupError(f"its `kernel` does not take {parameters} parameters of type i32")
    if not memories:  # then the kernel touches no memory, and its outputs will show if it should
        memories.append(wasmtime.Memory(store, wasmtime.MemoryType(wasmtime.Limits(0, None))))
    return function, memories[0]
