"""Choosing an adapter, and compiling WGSL for it."""

import contextlib
import os
from array import array
from collections.abc import Sequence
from functools import cache
from typing import Any

from ....base.resident import driver_started
from ...ast import translate, tree
from ...emit.shader import structured
from ...emit.wgsl import MAX_NESTING, emit_wgsl
from ...errors import MissingTool
from ...ir import Buffer, Module, Role, Store, u32
from ...oracle.floats import FloatRules
from ...passes import STANDARD, Passes
from .. import lavapipe
from ..adapters import choose_adapter
from ..base import JUNK, Device, Kernel, Limits, Memory, Rejected, Words, Work
from ..guard import CUT_SHORT, GuardedKernel, guard
from .queue import Pipeline, Queue, WgpuMemory, errors_as

_NO_ADAPTER = (
    "wgpu finds no Vulkan, Metal or D3D12 adapter; install your GPU's driver, "
    "or lavapipe with: apt install mesa-vulkan-drivers"
)
_PREFERRED = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


@cache
def _adapters() -> list[Any]:
    """Real GPUs first."""
    # Mesa's layer for choosing a device would look for a display, and complain if there is none.
    os.environ.setdefault("NODEVICE_SELECT", "1")
    try:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras
    except ImportError:
        raise MissingTool("wgpu needs the wgpu package: pip install 'cfgcut[wgpu]'") from None
    with contextlib.suppress(RuntimeError):  # the caller has already started wgpu
        set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
    found = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] != "OpenGL"]
    rank = {kind: k for k, kind in enumerate(_PREFERRED)}
    return sorted(found, key=lambda adapter: rank.get(adapter.info["adapter_type"], len(rank)))


class WgpuDevice(Device):
    name = "wgpu"
    float_rules = FloatRules.REARRANGED

    def __init__(self, adapter: str | None = None) -> None:
        driver_started.set()
        adapters = _adapters()
        names = [f"{each.info['device']} ({each.info['backend_type']})" for each in adapters]
        chosen = adapters[choose_adapter(names, adapter, _NO_ADAPTER)]
        self._info = chosen.info
        self.adapter_name: str = chosen.info["device"]
        self._is_lavapipe = "llvmpipe" in self.adapter_name
        features = {"shader-int64"} & chosen.features
        self._gpu = chosen.request_device_sync(required_features=list(features))
        self._queue = Queue(self._gpu)
        self._layouts: dict[int, tuple[Any, Any]] = {}
        self.limits = Limits(
            u64=bool(features),
            nesting=lavapipe.NESTING if self._is_lavapipe else MAX_NESTING,
            # The work list and the statuses take two bindings.
            buffers=self._gpu.limits["max-storage-buffers-per-shader-stage"] - 2,
            fuel=lavapipe.FUEL if self._is_lavapipe else Limits().fuel,
        )

    def version(self) -> str:
        import wgpu

        driver = f"{self._info['backend_type']} driver {self._info['description']}"
        return f"{self.adapter_name}, {driver}, wgpu {wgpu.__version__}"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        return [self._load(*self.shader(module, passes)) for module in modules]

    def shader(self, module: Module, passes: Passes = STANDARD) -> tuple[str, Sequence[Buffer]]:
        """The WGSL that `compile` hands to wgpu, and the buffers that it binds."""
        guarded = guard(structured(module, passes), self.limits.fuel)
        if not self._is_lavapipe:
            trees = (translate(body, verified=True) for body in guarded.bodies().values())
            self.limits.check(module, self.name, max(map(tree.depth, trees)))
            return emit_wgsl(guarded), guarded.buffers
        self.limits.check(module, self.name, lavapipe.predicated_depth(guarded))
        cut_short = Store(guarded.buffers[-1].name, u32(0), u32(CUT_SHORT))
        return emit_wgsl(guarded, cut_short), guarded.buffers

    def _load(self, shader: str, buffers: Sequence[Buffer]) -> Kernel:
        with errors_as(Rejected):
            group, layout = self._layout(1 + len(buffers))
        with self.compiling(), errors_as(Rejected):
            stage = {"module": self._gpu.create_shader_module(code=shader), "entry_point": "main"}
            pipeline = Pipeline(
                self._gpu.create_compute_pipeline(layout=layout, compute=stage), group
            )
            if self._is_lavapipe:  # it compiles at the first dispatch
                idle = [self.allocate(1) for _ in buffers]
                self._queue.launch(pipeline, Work(()), idle, wanted=idle[:1])

        def run(work: Work, memory: list[Memory]) -> None:
            frames = [memory[k] for k, buffer in enumerate(buffers) if buffer.role is Role.FRAME]
            self._queue.launch(pipeline, work, memory, wanted=[*frames, memory[-1]])

        return GuardedKernel(self, buffers, run)

    def _layout(self, bindings: int) -> tuple[Any, Any]:
        """The layouts of the bind group and of the pipeline, for this many bindings."""
        if bindings not in self._layouts:
            kind = {"visibility": "COMPUTE", "buffer": {"type": "storage"}}
            entries = [{"binding": k, **kind} for k in range(bindings)]
            group = self._gpu.create_bind_group_layout(entries=entries)
            pipeline = self._gpu.create_pipeline_layout(bind_group_layouts=[group])
            self._layouts[bindings] = group, pipeline
        return self._layouts[bindings]

    def allocate(self, size: int) -> Memory:
        return self.upload(array("I", [JUNK]) * size)

    def upload(self, words: Words) -> Memory:
        memory = WgpuMemory(self._gpu, len(words))
        memory.write(words)
        return memory
