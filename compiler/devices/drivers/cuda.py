"""Runs a cubin or PTX on an NVIDIA GPU, with cuda-bindings alone."""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

HIGHEST_LEVEL = 4
"""How hard the driver optimises PTX by default. At 0 it does not optimise."""

_THREADS_PER_BLOCK = 128
"""A kernel's `__launch_bounds__` may lower this."""
_FIRST_WITH_REDUCTIONS = 80
"""The first compute capability, times ten, whose warps have `redux.sync`."""


def _invoke(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


@cache
def _frame_named(name: str) -> Callable[[Callable[..., Any], Sequence[Any]], Any]:
    """Returns a copy of `_invoke` that has the name of a driver call.

    When the driver crashes, Python prints only its own frames. The innermost then names the call.
    """
    return FunctionType(_invoke.__code__.replace(co_name=name), {})


def _try(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """Makes a driver call, and returns its status and its result, if it has one."""
    status, *results = _frame_named(function.__name__)(function, arguments)
    return status, results[0] if results else None


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Makes a driver call that must succeed, and returns its result."""
    status, result = _try(function, *arguments)
    if status:
        raise RuntimeError(f"{function.__name__}: {status.name}")
    return result


class Driver:
    """Runs kernels on one GPU. `load` optimises PTX at `level`, and returns the kernel `entry`.

    A driver belongs to the thread that opened it.
    """

    def __init__(
        self,
        choose: Callable[[Sequence[str]], int],
        entry: str = "",
        level: str = str(HIGHEST_LEVEL),
    ) -> None:
        from cuda.bindings import driver as cuda

        self._cuda, self._entry, self._loaded = cuda, entry, None
        self._level = int(level)
        _call(cuda.cuInit, 0)
        cards = [_call(cuda.cuDeviceGet, k) for k in range(_call(cuda.cuDeviceGetCount))]
        names = [_text(_call(cuda.cuDeviceGetName, 256, card)) for card in cards]
        chosen = choose(names)
        self._card, self.name = cards[chosen], names[chosen]
        major = self._attribute("COMPUTE_CAPABILITY_MAJOR")
        self.capability = 10 * major + self._attribute("COMPUTE_CAPABILITY_MINOR")
        self.architecture = f"sm_{self.capability}"
        self.subgroup_size = 0
        """The size of a warp, or 0 on a card that lacks some of the subgroup operations."""
        if self.capability >= _FIRST_WITH_REDUCTIONS:
            self.subgroup_size = self._attribute("WARP_SIZE")
        major, minor = divmod(_call(cuda.cuDriverGetVersion) // 10, 100)
        self.release = f"CUDA driver {major}.{minor}"
        self.version = f"{self.name} ({self.architecture}), {self.release}"
        _call(cuda.cuCtxSetCurrent, _call(cuda.cuDevicePrimaryCtxRetain, self._card))

    def load(self, code: bytes, count: int) -> tuple[Any, int]:
        """Returns a kernel that lasts until the next is loaded."""
        if self._loaded is not None:
            self.unload(self._loaded)
            self._loaded = None
        self._loaded = self.load_module(code, self._level)
        return self.kernel(self._loaded, self._entry)

    def dispatch(
        self, kernel: tuple[Any, int], buffers: Sequence[Sequence[int]]
    ) -> list["array[int]"]:
        addresses = [self.allocate(len(words)) for words in buffers]
        placed = list(zip(addresses, buffers, strict=True))
        for address, words in placed:
            self.write(address, array("I", words))
        self.launch(kernel, buffers[0][0], addresses)
        after = [self.read(address, len(words)) for address, words in placed]
        for address in addresses:
            self.free(address)
        return after

    def load_module(self, code: bytes, level: int = HIGHEST_LEVEL) -> Any:
        """Compiles PTX, or loads a cubin. An error holds the compiler's log."""
        log, option = bytearray(1 << 14), self._cuda.CUjit_option
        keys = [
            option.CU_JIT_ERROR_LOG_BUFFER,
            option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            option.CU_JIT_OPTIMIZATION_LEVEL,
        ]
        values = [log, len(log), level]
        status, module = _try(self._cuda.cuModuleLoadDataEx, code + b"\0", len(keys), keys, values)
        if status:
            raise RuntimeError(f"{_text(log)}\n{status.name}".strip())
        return module

    def unload(self, module: Any) -> None:
        _try(self._cuda.cuModuleUnload, module)

    def kernel(self, module: Any, name: str) -> tuple[Any, int]:
        """Returns a module's function, and the number of threads in each of its blocks."""
        cuda = self._cuda
        function = _call(cuda.cuModuleGetFunction, module, name.encode())
        bound = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        return function, min(_THREADS_PER_BLOCK, _call(cuda.cuFuncGetAttribute, bound, function))

    def launch(self, kernel: tuple[Any, int], threads: int, addresses: Sequence[int]) -> None:
        """Runs a kernel, whose parameters are these addresses, and waits for it."""
        function, block_size = kernel
        blocks = max(1, (threads + block_size - 1) // block_size)
        shape = (blocks, 1, 1, block_size, 1, 1)
        arguments = (tuple(addresses), (ctypes.c_void_p,) * len(addresses))
        _call(self._cuda.cuLaunchKernel, function, *shape, 0, 0, arguments, 0)
        _call(self._cuda.cuCtxSynchronize)

    def launch_with(self, function: Any, shape: Sequence[int], arguments: Sequence[bytes]) -> None:
        """Runs a kernel on the bytes of its arguments. `shape` is the grid's, then a block's."""
        values = [ctypes.create_string_buffer(each) for each in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        _call(self._cuda.cuLaunchKernel, function, *shape, 0, 0, ctypes.addressof(pointers), 0)
        _call(self._cuda.cuCtxSynchronize)

    def variable(self, module: Any, name: str) -> int:
        """Returns the address of one of a module's variables."""
        return int(_call(self._cuda.cuModuleGetGlobal, module, name.encode()))

    def allocate(self, count: int) -> int:
        """Returns the address of so many words on the device."""
        return int(_call(self._cuda.cuMemAlloc, 4 * max(count, 1)))

    def free(self, address: int) -> None:
        _try(self._cuda.cuMemFree, address)

    def fill(self, address: int, word: int, count: int) -> None:
        _call(self._cuda.cuMemsetD32, address, word, count)

    def write(self, address: int, words: "array[int]") -> None:
        _call(self._cuda.cuMemcpyHtoD, address, words.buffer_info()[0], 4 * len(words))

    def read(self, address: int, count: int) -> "array[int]":
        words = array("I", bytes(4 * count))
        _call(self._cuda.cuMemcpyDtoH, words.buffer_info()[0], address, 4 * count)
        return words

    def write_bytes(self, address: int, data: bytes) -> None:
        given = array("B", data)
        _call(self._cuda.cuMemcpyHtoD, address, given.buffer_info()[0], len(data))

    def read_bytes(self, address: int, size: int) -> bytes:
        data = array("B", bytes(size))
        _call(self._cuda.cuMemcpyDtoH, data.buffer_info()[0], address, size)
        return data.tobytes()

    def _attribute(self, name: str) -> int:
        key = getattr(self._cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call(self._cuda.cuDeviceGetAttribute, key, self._card))


def _text(buffer: bytes | bytearray) -> str:
    return buffer.partition(b"\0")[0].decode(errors="replace")
