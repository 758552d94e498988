"""Runs a WGSL or SPIR-V compute shader with wgpu alone. Either goes through naga."""

import contextlib
import re
from array import array
from collections.abc import Sequence
from typing import Any

_SPIRV = b"\x03\x02\x23\x07"
_LOCAL_SIZE = re.compile(rb"\x10\0\x06\0....\x11\0\0\0(.)", re.S)  # in an OpExecutionMode


class Driver:
    """`adapter` is a position, or part of a name or of a driver's version. GPUs come first."""

    def __init__(self, adapter: str) -> None:
        import wgpu
        from wgpu.backends.wgpu_native import extras, lib_version_info

        with contextlib.suppress(RuntimeError):  # wgpu has been started already
            extras.set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
        self._errors = (wgpu.GPUError, wgpu.GPUPipelineError)
        adapters = wgpu.gpu.enumerate_adapters_sync()
        adapters.sort(key=lambda each: each.info["adapter_type"] == "CPU")
        for k, each in enumerate(adapters):
            self.name = each.info["device"]
            about = f"{self.name}, {each.info['description'].partition(' (')[0]}".rstrip(", ")
            if adapter == str(k) or (len(adapter) != 1 and adapter.lower() in about.lower()):
                break
        else:
            raise RuntimeError(f"no adapter of wgpu's matches {adapter!r}")
        native = ".".join(map(str, lib_version_info))
        self.version = f"{about}, through wgpu {wgpu.__version__} (wgpu-native {native})"
        self.has_u64 = "shader-int64" in each.features
        self._gpu = each.request_device_sync(required_features=["shader-int64"] * self.has_u64)
        self.most_buffers = self._gpu.limits["max-storage-buffers-per-shader-stage"]

    def load(self, code: bytes, count: int) -> tuple[Any, Any, int]:
        """The pipeline, its group's layout, and the size of its workgroups."""
        gpu, entries = self._gpu, []
        for k in range(count):
            kind = "read-only-" * (b"@binding(%d) var<storage, read>" % k in code) + "storage"
            entries.append({"binding": k, "visibility": "COMPUTE", "buffer": {"type": kind}})
        try:
            group = gpu.create_bind_group_layout(entries=entries)
            module = gpu.create_shader_module(code=code if code[:4] == _SPIRV else code.decode())
            pipeline = gpu.create_compute_pipeline(
                layout=gpu.create_pipeline_layout(bind_group_layouts=[group]),
                compute={"module": module, "entry_point": "main"},
            )
        except self._errors as error:
            lines = str(error).strip().splitlines()
            causes = [line.strip() for line in lines if re.match(r" *[A-Z]|Shader", line)]
            raise RuntimeError(f"error: {(causes or lines)[-1]}\n{error}") from None
        if code[:4] == _SPIRV:
            return pipeline, group, ord(_LOCAL_SIZE.findall(code)[0])
        return pipeline, group, int(re.findall(rb"@workgroup_size\((\d+)", code)[0])

    def dispatch(
        self, kernel: tuple[Any, Any, int], buffers: Sequence[Sequence[int]]
    ) -> list["array[int]"]:
        gpu, usage = self._gpu, "STORAGE|COPY_SRC"
        made = [gpu.create_buffer_with_data(data=array("I", each), usage=usage) for each in buffers]
        entries = [{"binding": k, "resource": {"buffer": each}} for k, each in enumerate(made)]
        encoder = gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(kernel[0])
        compute.set_bind_group(0, gpu.create_bind_group(layout=kernel[1], entries=entries))
        compute.dispatch_workgroups(max(1, -(-buffers[0][0] // kernel[2])))
        compute.end()
        gpu.queue.submit([encoder.finish()])
        return [array("I", gpu.queue.read_buffer(each).cast("I")) for each in made]
