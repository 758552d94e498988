"""An NVIDIA GPU: llvmlite makes PTX, which the driver compiles and launches."""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from ...base.resident import driver_started
from ..emit.masks import with_masks
from ..errors import MissingTool
from ..ir import Buffer, Module
from ..passes import STANDARD, Passes
from . import native
from .base import JUNK, Device, DeviceLost, Kernel, Limits, Memory, Rejected, Words, Work
from .drivers.adapters import choose_adapter
from .drivers.cuda import HIGHEST_LEVEL, Driver
from .guard import GuardedKernel, guard
from .ptx import architecture, nvptx_ir, to_ptx

_NO_DRIVER = "cuda needs an NVIDIA GPU and its driver (libcuda); install the driver for your card"


@contextmanager
def _errors_as(kind: type[Exception]) -> Iterator[None]:
    """Raises the driver script's errors as `kind`."""
    try:
        yield
    except RuntimeError as error:
        raise kind(str(error)) from None


class _Memory(Memory):
    def __init__(self, driver: Driver, size: int) -> None:
        super().__init__(size)
        self._driver = driver
        with _errors_as(DeviceLost):
            self.address = driver.allocate(size)
            weakref.finalize(self, driver.free, self.address).atexit = False
            driver.fill(self.address, JUNK, size)

    def _read(self, start: int, count: int) -> Words:
        with _errors_as(DeviceLost):
            return self._driver.read(self.address + 4 * start, count)

    def _write(self, words: Words, start: int) -> None:
        with _errors_as(DeviceLost):
            self._driver.write(self.address + 4 * start, words)


class _MachineCode:
    """The machine code of one file. It is unloaded with the last of its kernels."""

    def __init__(self, driver: Driver, ptx: bytes, level: int) -> None:
        with _errors_as(Rejected):
            self.handle = driver.load_module(ptx, level)
        weakref.finalize(self, driver.unload, self.handle).atexit = False


class CudaDevice(Device):
    """One NVIDIA GPU. Only the thread that opened it may use it."""

    name = "cuda"
    # A kernel's parameters may take 4 KiB, and the work list and the statuses are two of them.
    limits = Limits(buffers=510)
    driver_level = HIGHEST_LEVEL
    """How hard the driver optimises PTX."""

    def __init__(self, adapter: str | None = None, optimise: bool = True) -> None:
        driver_started.set()
        try:
            self.driver = Driver(partial(choose_adapter, adapter or ""))
        except ImportError:
            raise MissingTool("cuda needs cuda-bindings: pip install 'cfgcut[cuda]'") from None
        except (RuntimeError, OSError) as error:
            raise MissingTool(f"{_NO_DRIVER} ({str(error).splitlines()[0]})") from None
        self._optimise = optimise
        self.architecture = architecture(self.driver.capability)
        self._work_list = _Memory(self.driver, 0)

    def version(self) -> str:
        compiler = f"{native.llvm_version()} for {self.architecture}"
        return f"{self.driver.name}, {self.driver.release}, {compiler}"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        guarded = {f"kernel{k}": self.guarded(each) for k, each in enumerate(modules)}
        source = nvptx_ir(guarded)
        with self.compiling():
            ptx = to_ptx(source, self.architecture, self._optimise)
        return self.load(ptx.encode(), {name: each.buffers[:-1] for name, each in guarded.items()})

    def guarded(self, module: Module) -> Module:
        """Returns the module as it is compiled, or raises `BeyondLimits`.

        Masks come first, since each of the guard's exits would seem to split a subgroup.
        """
        self.limits.check(module, self.name)
        return guard(with_masks(module), self.limits.fuel)

    def load(self, code: bytes, buffers: Mapping[str, Sequence[Buffer]]) -> list[Kernel]:
        """Returns the named kernels of PTX that was made from guarded modules."""
        with self.compiling():
            loaded = _MachineCode(self.driver, code, self.driver_level)
            return [self._kernel(loaded, name, own) for name, own in buffers.items()]

    def allocate(self, size: int) -> Memory:
        return _Memory(self.driver, size)

    def _kernel(self, loaded: _MachineCode, name: str, buffers: Sequence[Buffer]) -> Kernel:
        with _errors_as(DeviceLost):
            kernel = self.driver.kernel(loaded.handle, name)

        def run(work: Work, memory: list[Memory], _kept_loaded: _MachineCode = loaded) -> None:
            bound = (self._upload_work(work), *memory)
            addresses = [each.address for each in bound if isinstance(each, _Memory)]
            with _errors_as(DeviceLost):
                self.driver.launch(kernel, len(work.instances), addresses)

        return GuardedKernel(self, buffers, run)

    def _upload_work(self, work: Work) -> Memory:
        """Puts the work list on the device, where it stays until the next launch."""
        words = work.encoded()
        if self._work_list.size < len(words):
            self._work_list = _Memory(self.driver, 2 * len(words))
        self._work_list.write(words)
        return self._work_list
