"""Compiles a module to WGSL, within the limits of the adapter that is to run it."""

import os
from array import array
from collections.abc import Mapping, Sequence
from functools import partial

from ....base.resident import driver_started
from ...ast import translate, tree
from ...emit.shader import structured
from ...emit.wgsl import MAX_NESTING, emit_wgsl
from ...errors import MissingTool
from ...ir import Buffer, Module, Role, Store, u32
from ...oracle.floats import FloatRules
from ...passes import STANDARD, Passes
from .. import lavapipe
from ..base import JUNK, Device, Kernel, Limits, Memory, Rejected, Words, Work
from ..drivers.adapters import choose_adapter
from ..drivers.webgpu import Driver
from ..guard import CUT_SHORT, OWN_BINDINGS, GuardedKernel, guard
from .queue import BoundPipeline, Queue, WgpuMemory, errors_as

_INSTALL = "install your GPU's driver, or lavapipe with: apt install mesa-vulkan-drivers"


class WgpuDevice(Device):
    name = "wgpu"
    float_rules = FloatRules.REARRANGED

    def __init__(self, adapter: str | None = None) -> None:
        driver_started.set()
        # Mesa's layer for choosing a device would look for a display, and complain of having none.
        os.environ.setdefault("NODEVICE_SELECT", "1")
        try:
            self.driver = driver = Driver(partial(choose_adapter, adapter or ""))
        except ImportError:
            raise MissingTool("wgpu needs the wgpu package: pip install 'cfgcut[wgpu]'") from None
        except RuntimeError as error:
            raise MissingTool(f"wgpu: {error}; {_INSTALL}") from None
        self.adapter_name: str = driver.name
        self._is_lavapipe = lavapipe.NAME in driver.name
        self._queue = Queue(driver)
        self.limits = Limits(
            u64=driver.has_u64,
            nesting=lavapipe.NESTING if self._is_lavapipe else MAX_NESTING,
            buffers=driver.most_buffers - OWN_BINDINGS,
            fuel=lavapipe.FUEL if self._is_lavapipe else Limits().fuel,
        )

    def version(self) -> str:
        import wgpu

        info = self.driver.info
        driver = f"{info['backend_type']} driver {info['description']}"
        return f"{self.adapter_name}, {driver}, wgpu {wgpu.__version__}"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        return [self._kernel(self.shader(each, passes), each.buffers) for each in modules]

    def shader(self, module: Module, passes: Passes = STANDARD) -> bytes:
        """Returns the WGSL of the guarded module, or raises `BeyondLimits`."""
        guarded = guard(structured(module, passes), self.limits.fuel)
        if not self._is_lavapipe:
            trees = (translate(body, verified=True) for body in guarded.bodies().values())
            self.limits.check(module, self.name, max(map(tree.depth, trees)))
            return emit_wgsl(guarded).encode()
        self.limits.check(module, self.name, lavapipe.predicated_depth(guarded))
        cut_short = Store(guarded.buffers[-1].name, u32(0), u32(CUT_SHORT))
        return emit_wgsl(guarded, cut_short).encode()

    def load(self, code: bytes, buffers: Mapping[str, Sequence[Buffer]]) -> list[Kernel]:
        """Returns the one kernel of a `shader`."""
        return [self._kernel(code, own) for own in buffers.values()]

    def allocate(self, size: int) -> Memory:
        return self.upload(array("I", [JUNK]) * size)

    def upload(self, words: Words) -> Memory:
        memory = WgpuMemory(self.driver, len(words))
        memory.write(words)
        return memory

    def _kernel(self, shader: bytes, buffers: Sequence[Buffer]) -> Kernel:
        with self.compiling(), errors_as(Rejected):
            pipeline = BoundPipeline(self.driver.load(shader, len(buffers) + OWN_BINDINGS))
            if self._is_lavapipe:  # it compiles at the first dispatch
                idle = [self.allocate(1) for _ in range(len(buffers) + 1)]
                self._queue.launch(pipeline, Work(()), idle, wanted=idle[:1])

        def run(work: Work, memory: list[Memory]) -> None:
            frames = [memory[k] for k, buffer in enumerate(buffers) if buffer.role is Role.FRAME]
            self._queue.launch(pipeline, work, memory, wanted=[*frames, memory[-1]])

        return GuardedKernel(self, buffers, run)
