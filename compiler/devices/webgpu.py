"""Any Vulkan, Metal or D3D12 adapter, through wgpu. Without a GPU, Mesa's lavapipe is one."""

import contextlib
import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from ..ast import translate, tree
from ..emit.shader import WORKGROUP_SIZE, structured
from ..emit.wgsl import MAX_NESTING, emit_wgsl
from ..errors import MissingTool
from ..ir import Buffer, Module, Return, Store, Unreachable, u32
from ..passes import STANDARD, Passes
from .adapters import choose_adapter
from .base import (
    JUNK,
    BeyondLimits,
    Device,
    DeviceLost,
    Kernel,
    Limits,
    Memory,
    Rejected,
    Words,
    Work,
)
from .guard import CUT_SHORT, GuardedKernel, guard

_NO_ADAPTER = (
    "wgpu finds no Vulkan, Metal or D3D12 adapter; install your GPU's driver, "
    "or lavapipe with: apt install mesa-vulkan-drivers"
)
_PREFERRED = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_INT64 = "shader-int64"

# Past either of these, lavapipe computes wrong results and says nothing. It ends every loop once a
# vector of lanes has made 65,535 iterations in all, and ignores conditions nested over 80 deep.
_LAVAPIPE_FUEL = 65_535 // 16
_LAVAPIPE_NESTING = 76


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


@contextlib.contextmanager
def _errors_as(kind: Callable[[str], Exception]) -> Iterator[None]:
    import wgpu

    try:
        yield
    except (wgpu.GPUError, wgpu.GPUPipelineError) as error:
        lost = "device is lost" in str(error).lower()
        raise (DeviceLost if lost else kind)(str(error).strip()) from None


def _predicated_depth(body: tree.Body) -> int:
    """The nesting once early exits are gone: Mesa puts all that follows one under a condition."""
    deepest = now = 0
    opened: list[tuple[int, int]] = []
    exits = 0
    for event in tree.walk(body):
        match event:
            case tree.If() | tree.Switch() | tree.Arm() | tree.Loop():
                opened.append((now, exits))
                now += 1
            case tree.Else():
                now = opened[-1][0] + 1
            case tree.End(of):
                now, exits_before = opened.pop()
                now += exits > exits_before and not isinstance(of, tree.Arm)
            case Return() | Unreachable() | tree.Break() | tree.Continue():
                exits += 1
        deepest = max(deepest, now)
    return deepest


class _Memory(Memory):
    def __init__(self, gpu: Any, size: int) -> None:
        super().__init__(size)
        self._queue = gpu.queue
        self.buffer = gpu.create_buffer(size=4 * max(size, 1), usage="STORAGE|COPY_SRC|COPY_DST")

    def _read(self, start: int, count: int) -> Words:
        words = array("I")
        with _errors_as(DeviceLost):
            words.frombytes(self._queue.read_buffer(self.buffer, 4 * start, 4 * count))
        return words

    def _write(self, words: Words, start: int) -> None:
        self._queue.write_buffer(self.buffer, 4 * start, words)


class _Kernel(GuardedKernel):
    def __init__(self, device: "WgpuDevice", pipeline: Any, buffers: Sequence[Buffer]) -> None:
        super().__init__(device, buffers)
        self._device, self._pipeline = device, pipeline

    def _run(self, work: Work, memory: list[Memory]) -> None:
        self._device.submit(self._pipeline, work, memory)


class WgpuDevice(Device):
    name = "wgpu"

    def __init__(self, adapter: str | None = None) -> None:
        adapters = _adapters()
        names = [f"{each.info['device']} ({each.info['backend_type']})" for each in adapters]
        self._adapter = chosen = adapters[choose_adapter(names, adapter, _NO_ADAPTER)]
        self.adapter_name: str = chosen.info["device"]
        self._is_lavapipe = "llvmpipe" in self.adapter_name
        features = {_INT64} & chosen.features
        self._gpu = chosen.request_device_sync(required_features=list(features))
        self.limits = Limits(
            u64=bool(features),
            nesting=_LAVAPIPE_NESTING if self._is_lavapipe else MAX_NESTING,
            buffers=self._gpu.limits["max-storage-buffers-per-shader-stage"] - 2,
            fuel=_LAVAPIPE_FUEL if self._is_lavapipe else Limits().fuel,
        )
        self._layouts: dict[int, tuple[Any, Any]] = {}

    def version(self) -> str:
        import wgpu

        info = self._adapter.info
        return f"{info['device']}, {info['backend_type']} driver {info['description']}, wgpu {wgpu.__version__}"

    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        return [self._load(*self.shader(module, passes)) for module in modules]

    def shader(self, module: Module, passes: Passes = STANDARD) -> tuple[str, Sequence[Buffer]]:
        """The WGSL that `compile` hands to wgpu, and the buffers that it binds."""
        guarded = guard(structured(module, passes), self.limits.fuel)
        body = translate(guarded, verified=True)
        if not self._is_lavapipe:
            self.limits.check(module, self.name, tree.depth(body))
            return emit_wgsl(guarded, body), guarded.buffers
        self.limits.check(module, self.name, _predicated_depth(body))
        cut_short = Store(guarded.buffers[-1].name, u32(0), u32(CUT_SHORT))
        return emit_wgsl(guarded, body, cut_short), guarded.buffers

    def _load(self, shader: str, buffers: Sequence[Buffer]) -> Kernel:
        layout = self._layout(1 + len(buffers))[1]
        with self.compiling(), _errors_as(Rejected):
            stage = {"module": self._gpu.create_shader_module(code=shader), "entry_point": "main"}
            pipeline = self._gpu.create_compute_pipeline(layout=layout, compute=stage)
            if self._is_lavapipe:  # it compiles at the first dispatch
                idle = [self.allocate(1) for _ in buffers]
                self.submit(pipeline, Work(()), idle)
                idle[0].read()
        return _Kernel(self, pipeline, buffers)

    def _layout(self, bindings: int) -> tuple[Any, Any]:
        """Of the bind group and of the pipeline."""
        if bindings not in self._layouts:
            entry = {"visibility": "COMPUTE", "buffer": {"type": "storage"}}
            entries = [{"binding": k, **entry} for k in range(bindings)]
            group = self._gpu.create_bind_group_layout(entries=entries)
            self._layouts[bindings] = (
                group,
                self._gpu.create_pipeline_layout(bind_group_layouts=[group]),
            )
        return self._layouts[bindings]

    def submit(self, pipeline: Any, work: Work, memory: list[Memory]) -> None:
        groups = -(-len(work.instances) // WORKGROUP_SIZE)
        if groups > self._gpu.limits["max-compute-workgroups-per-dimension"]:
            raise BeyondLimits(
                f"this adapter cannot launch {len(work.instances):,} threads at once"
            )
        bound = [m.buffer for m in (self.upload(work.encoded()), *memory) if isinstance(m, _Memory)]
        entries = [{"binding": k, "resource": {"buffer": each}} for k, each in enumerate(bound)]
        with _errors_as(DeviceLost):
            group = self._gpu.create_bind_group(layout=self._layout(len(bound))[0], entries=entries)
            encoder = self._gpu.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, group)
            compute.dispatch_workgroups(max(groups, 1))
            compute.end()
            self._gpu.queue.submit([encoder.finish()])

    def allocate(self, size: int) -> Memory:
        return self.upload(array("I", [JUNK]) * size)

    def upload(self, words: Words) -> Memory:
        if 4 * len(words) > self._gpu.limits["max-storage-buffer-binding-size"]:
            raise BeyondLimits(
                f"this adapter cannot bind {len(words):,} words; use fewer instances"
            )
        memory = _Memory(self._gpu, len(words))
        memory.write(words)
        return memory
