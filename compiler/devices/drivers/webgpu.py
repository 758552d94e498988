"""Runs a WGSL or SPIR-V compute shader with wgpu alone. Either goes through naga."""

import contextlib
import re
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_LOCAL_SIZE = re.compile(rb"\x10\0\x06\0....\x11\0\0\0(.)", re.S)  # in an OpExecutionMode
_WORKGROUP_SIZE = re.compile(rb"@workgroup_size\((\d+)")
_PREFERRED = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


class ComputePipeline(NamedTuple):
    """A compiled shader, with what it takes to launch it."""

    handle: Any
    group_layout: Any
    workgroup_size: int


@cache
def _adapters() -> list[Any]:
    """Returns the Vulkan, Metal and D3D12 adapters, with real GPUs first."""
    import wgpu
    from wgpu.backends.wgpu_native import extras

    with contextlib.suppress(RuntimeError):  # the caller has already started wgpu
        extras.set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
    found = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] != "OpenGL"]
    rank = {kind: k for k, kind in enumerate(_PREFERRED)}
    return sorted(found, key=lambda adapter: rank.get(adapter.info["adapter_type"], len(rank)))


def _described(adapter: Any) -> str:
    driver = adapter.info["description"].partition(" (")[0]
    return f"{adapter.info['device']}, {driver}".rstrip(", ")


class Driver:
    """Runs shaders on one of wgpu's adapters."""

    def __init__(self, choose: Callable[[Sequence[str]], int]) -> None:
        import wgpu
        from wgpu.backends.wgpu_native import lib_version_info

        adapters = _adapters()
        adapter = adapters[
            choose([f"{_described(a)} ({a.info['backend_type']})" for a in adapters])
        ]
        self.info, self.name = adapter.info, adapter.info["device"]
        library = f"wgpu {wgpu.__version__} (wgpu-native {'.'.join(map(str, lib_version_info))})"
        self.version = f"{_described(adapter)}, through {library}"
        features = {"shader-int64"} & adapter.features
        self.has_u64 = bool(features)
        self.gpu = adapter.request_device_sync(required_features=list(features))
        self.most_buffers = self.gpu.limits["max-storage-buffers-per-shader-stage"]
        self._errors = (wgpu.GPUError, wgpu.GPUPipelineError)
        self._layouts: dict[tuple[str, ...], tuple[Any, Any]] = {}

    def load(self, code: bytes, count: int) -> ComputePipeline:
        """Compiles a shader. The cause of its `RuntimeError` is wgpu's own exception."""
        is_spirv = code.startswith(_SPIRV_MAGIC)
        try:
            group, layout = self._layout(code, count)
            module = self.gpu.create_shader_module(code=code if is_spirv else code.decode())
            stage = {"module": module, "entry_point": "main"}
            pipeline = self.gpu.create_compute_pipeline(layout=layout, compute=stage)
        except self._errors as error:
            lines = str(error).strip().splitlines()
            causes = [line.strip() for line in lines if re.match(r" *[A-Z]|Shader", line)]
            raise RuntimeError(f"error: {(causes or lines)[-1]}\n{error}") from error
        if is_spirv:
            return ComputePipeline(pipeline, group, ord(_LOCAL_SIZE.findall(code)[0]))
        return ComputePipeline(pipeline, group, int(_WORKGROUP_SIZE.findall(code)[0]))

    def dispatch(
        self, kernel: ComputePipeline, buffers: Sequence[Sequence[int]]
    ) -> list["array[int]"]:
        queue, made = self.gpu.queue, [self.allocate(len(words)) for words in buffers]
        for buffer, words in zip(made, buffers, strict=True):
            queue.write_buffer(buffer, 0, array("I", words))
        queue.submit([self.record(kernel, self.bind(kernel, made), buffers[0][0]).finish()])
        return [array("I", queue.read_buffer(buffer).cast("I")) for buffer in made]

    def allocate(self, count: int) -> Any:
        """Returns a buffer of so many words."""
        return self.gpu.create_buffer(size=4 * max(count, 1), usage="STORAGE|COPY_SRC|COPY_DST")

    def bind(self, kernel: ComputePipeline, buffers: Sequence[Any]) -> Any:
        """Returns a bind group that has buffer k at binding k."""
        entries = [{"binding": k, "resource": {"buffer": each}} for k, each in enumerate(buffers)]
        return self.gpu.create_bind_group(layout=kernel.group_layout, entries=entries)

    def record(self, kernel: ComputePipeline, group: Any, threads: int) -> Any:
        """Returns a command encoder that holds one dispatch, for the caller to submit."""
        size = kernel.workgroup_size
        encoder = self.gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(kernel.handle)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(max(1, (threads + size - 1) // size))
        compute.end()
        return encoder

    def _layout(self, code: bytes, count: int) -> tuple[Any, Any]:
        """Returns the layouts of the bind group and of the pipeline."""
        kinds = tuple(
            "read-only-storage" if b"@binding(%d) var<storage, read>" % k in code else "storage"
            for k in range(count)
        )
        if kinds not in self._layouts:
            entries = [
                {"binding": k, "visibility": "COMPUTE", "buffer": {"type": kind}}
                for k, kind in enumerate(kinds)
            ]
            group = self.gpu.create_bind_group_layout(entries=entries)
            self._layouts[kinds] = (
                group,
                self.gpu.create_pipeline_layout(bind_group_layouts=[group]),
            )
        return self._layouts[kinds]
