"""An NVIDIA GPU: PTX from llvmlite, compiled and launched by the driver through cuda-bindings."""

import ctypes
import weakref
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

from ...base.resident import driver_started
from ..emit.masks import with_masks
from ..errors import MissingTool
from ..ir import Buffer, Module
from ..passes import STANDARD, Passes
from . import native
from .adapters import choose_adapter
from .base import JUNK, Device, DeviceLost, Kernel, Limits, Memory, Rejected, Words, Work
from .guard import GuardedKernel, guard
from .ptx import architecture, nvptx_ir, to_ptx

_THREADS_PER_BLOCK = 128
"""Unless the kernel asks for smaller workgroups."""
_NO_DRIVER = "cuda needs an NVIDIA GPU and its driver (libcuda); install the driver for your card"


def _open_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise MissingTool("cuda needs cuda-bindings: pip install 'cfgcut[cuda]'") from None
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError):
        raise MissingTool(_NO_DRIVER) from None
    if status:
        raise MissingTool(f"{_NO_DRIVER} ({status.name})")
    return driver


def _invoke(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


@cache
def _frame_named(name: str) -> Callable[[Callable[..., Any], Sequence[Any]], Any]:
    """`_invoke` under the name of a driver call. When the driver crashes, Python prints only its
    own frames, and the innermost one signs the failure."""
    return FunctionType(_invoke.__code__.replace(co_name=name), {})


def _try(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """The status of a driver call, and its result if it has one."""
    status, *results = _frame_named(function.__name__)(function, arguments)
    return status, results[0] if results else None


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a driver call that must succeed."""
    status, result = _try(function, *arguments)
    if status:
        raise DeviceLost(f"{function.__name__}: {status.name}")
    return result


class _Memory(Memory):
    def __init__(self, driver: Any, size: int) -> None:
        super().__init__(size)
        self._driver = driver
        self.address = int(_call(driver.cuMemAlloc, 4 * max(size, 1)))
        weakref.finalize(self, _try, driver.cuMemFree, self.address).atexit = False

    def _read(self, start: int, count: int) -> Words:
        words = array("I", bytes(4 * count))
        _call(
            self._driver.cuMemcpyDtoH, words.buffer_info()[0], self.address + 4 * start, 4 * count
        )
        return words

    def _write(self, words: Words, start: int) -> None:
        host, count = words.buffer_info()
        _call(self._driver.cuMemcpyHtoD, self.address + 4 * start, host, 4 * count)


class _Library:
    """The machine code of one batch, unloaded with the last of its kernels."""

    def __init__(self, driver: Any, ptx: str, level: int) -> None:
        log, option = bytearray(1 << 14), driver.CUjit_option
        keys = [
            option.CU_JIT_ERROR_LOG_BUFFER,
            option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            option.CU_JIT_OPTIMIZATION_LEVEL,
        ]
        status, self.handle = _try(
            driver.cuModuleLoadDataEx, ptx.encode() + b"\0", len(keys), keys, [log, len(log), level]
        )
        if status:
            message = log.partition(b"\0")[0].decode(errors="replace")
            raise Rejected(f"{message}\n{status.name}".strip())
        weakref.finalize(self, _try, driver.cuModuleUnload, self.handle).atexit = False


class CudaDevice(Device):
    """Belongs to the thread that opened it."""

    name = "cuda"
    # A kernel's parameters may take 4 KiB, and the work list and the statuses are two of them.
    limits = Limits(buffers=510)
    driver_level = 4
    """How hard the driver optimises PTX, from 0 to its default of 4."""

    def __init__(self, adapter: str | None = None, optimise: bool = True) -> None:
        driver_started.set()
        self.driver = driver = _open_driver()
        self._optimise = optimise
        cards = [_call(driver.cuDeviceGet, k) for k in range(_call(driver.cuDeviceGetCount))]
        names = [_call(driver.cuDeviceGetName, 256, c).partition(b"\0")[0].decode() for c in cards]
        chosen = choose_adapter(names, adapter, _NO_DRIVER)
        card, self._card_name = cards[chosen], names[chosen]
        major, minor = (
            _call(driver.cuDeviceGetAttribute, getattr(driver.CUdevice_attribute, key), card)
            for key in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{n}" for n in ("MAJOR", "MINOR"))
        )
        self.architecture = architecture(10 * major + minor)
        try:
            _call(driver.cuCtxSetCurrent, _call(driver.cuDevicePrimaryCtxRetain, card))
        except DeviceLost as error:
            raise MissingTool(f"{self._card_name} is busy or out of memory ({error})") from None
        self._listing: Memory = self.allocate(0)

    def version(self) -> str:
        major, minor = divmod(_call(self.driver.cuDriverGetVersion) // 10, 100)
        return (
            f"{self._card_name}, CUDA driver {major}.{minor}, "
            f"{native.llvm_version()} for {self.architecture}"
        )

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        for module in modules:
            self.limits.check(module, self.name)
        guarded = {f"kernel{k}": self.guarded(each) for k, each in enumerate(modules)}
        source = nvptx_ir(guarded)
        with self.compiling():
            ptx = to_ptx(source, self.architecture, self._optimise)
            library = _Library(self.driver, ptx, self.driver_level)
            return [self._kernel(library, name, each.buffers) for name, each in guarded.items()]

    def guarded(self, module: Module) -> Module:
        """Masks come first, since each of the guard's exits would seem to split a subgroup."""
        return guard(with_masks(module), self.limits.fuel)

    def _kernel(self, library: _Library, name: str, buffers: Sequence[Buffer]) -> Kernel:
        function = _call(self.driver.cuModuleGetFunction, library.handle, name.encode())
        bound = self.driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        size = min(_THREADS_PER_BLOCK, _call(self.driver.cuFuncGetAttribute, bound, function))

        def run(work: Work, memory: list[Memory], _loaded: _Library = library) -> None:
            bound = (self.listing(work), *memory)
            addresses = tuple(each.address for each in bound if isinstance(each, _Memory))
            shape = (-(-len(work.instances) // size), 1, 1, size, 1, 1)
            arguments = (addresses, (ctypes.c_void_p,) * len(addresses))
            _call(self.driver.cuLaunchKernel, function, *shape, 0, 0, arguments, 0)
            _call(self.driver.cuCtxSynchronize)

        return GuardedKernel(self, buffers, run)

    def allocate(self, size: int) -> Memory:
        memory = _Memory(self.driver, size)
        _call(self.driver.cuMemsetD32, memory.address, JUNK, size)
        return memory

    def listing(self, work: Work) -> Memory:
        """The work list on the device, until the next launch."""
        words = work.encoded()
        if self._listing.size < len(words):
            self._listing = self.allocate(2 * len(words))
        self._listing.write(words)
        return self._listing
