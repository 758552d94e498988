"""Any Vulkan driver, given our own SPIR-V. Unlike wgpu, it puts no other compiler in between."""

import weakref
from array import array
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..emit.shader import structured
from ..emit.spirv import emit_spirv
from ..errors import MissingTool
from ..ir import Buffer, Module
from ..oracle.floats import FloatRules
from ..oracle.interpreter import Status
from ..passes import STANDARD, Passes
from . import lavapipe
from .base import JUNK, Device, DeviceLost, Kernel, Limits, Memory, Rejected, Work
from .cpu import HostMemory
from .drivers.adapters import choose_adapter
from .drivers.vulkan import Driver
from .guard import OWN_BINDINGS, GuardedKernel, guard

INSTALL = "install a Vulkan driver (for lavapipe on Debian: apt install mesa-vulkan-drivers)"


class _VulkanKernel(Kernel):
    """A compiled shader with no guard of its own: nothing stops a loop that does not end."""

    def __init__(self, driver: Driver, code: bytes, buffers: Sequence[Buffer]) -> None:
        super().__init__(buffers)
        self._driver, cleanup = driver, ExitStack()
        weakref.finalize(self, cleanup.close).atexit = False
        try:
            self._pipeline = driver.pipeline(cleanup, code, 1 + len(buffers))
        except RuntimeError as error:
            raise Rejected(str(error)) from None

    def _launch(self, work: Work, memory: list[Memory], instances: int) -> dict[int, Status]:
        self.run(work, memory)
        return {}

    def run(self, work: Work, memory: list[Memory]) -> None:
        words = [each.read() for each in memory]
        try:
            _, *after = self._driver.dispatch(self._pipeline, [work.encoded(), *words])
        except RuntimeError as error:
            raise DeviceLost(str(error)) from None
        for each, found in zip(memory, after, strict=True):
            each.write(found)


class VulkanDevice(Device):
    """One Vulkan adapter. Its memory is the host's, and is copied in and out for each launch."""

    name = "vulkan"
    float_rules = FloatRules.IN_ORDER

    def __init__(self, adapter: str | None = None) -> None:
        try:
            self._driver = Driver(partial(choose_adapter, adapter or ""))
        except RuntimeError as error:
            raise MissingTool(f"Vulkan: {error}; {INSTALL}") from None
        self.adapter_name = self._driver.name
        buffers = self._driver.most_buffers - OWN_BINDINGS
        self.limits = Limits(u64=self._driver.has_u64, buffers=buffers)
        if lavapipe.NAME in self.adapter_name:
            self.limits = replace(self.limits, nesting=lavapipe.NESTING, fuel=lavapipe.FUEL)

    def version(self) -> str:
        return self.adapter_name

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        kernels: list[Kernel] = []
        for module in modules:
            guarded = guard(structured(module, passes), self.limits.fuel)
            self.limits.check(module, self.name, lavapipe.predicated_depth(guarded))
            shader = self.load(emit_spirv(guarded), guarded.buffers)
            kernels.append(GuardedKernel(self, module.buffers, shader.run))
        return kernels

    def load(self, code: bytes, buffers: Sequence[Buffer]) -> _VulkanKernel:
        """Compiles SPIR-V that has cfgcut's interface. Run it in a process that may die."""
        with self.compiling():
            return _VulkanKernel(self._driver, code, buffers)

    def allocate(self, size: int) -> Memory:
        return HostMemory(array("I", [JUNK]) * size)
