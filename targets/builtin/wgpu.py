"""wgpu's WGSL compiler, naga, and then the adapter's own shader compiler."""

from functools import lru_cache

from ...compiler.devices.drivers import webgpu
from ...compiler.devices.webgpu import WgpuDevice
from ...compiler.ir import Module
from ..chain.batch import Case
from ..forms import Form
from ..gpu.chain import GpuChain, disable_shader_caches
from ..gpu.runner import GpuRunner
from ..target import TargetSpec


class _WgpuDeviceRunner(GpuRunner):
    device: WgpuDevice

    def arguments(self, case: Case) -> list[str]:
        return [self.device.adapter_name]


class Wgpu(GpuChain):
    """A chain with no stage, since wgpu does not give out what naga makes of the shader."""

    def __init__(self, spec: TargetSpec) -> None:
        disable_shader_caches()
        device = WgpuDevice(spec.option("adapter"))

        @lru_cache(maxsize=self.batch_size)
        def write(module: Module) -> bytes:
            return device.shader(self.with_fault(module))

        runner = _WgpuDeviceRunner(device, device.load, ".wgsl", webgpu, "webgpu")
        super().__init__(spec, Form(".wgsl", write), [], runner)
        self.without = device.limits.without  # naga takes u64 wherever the adapter has it

    def check_limits(self, module: Module) -> None:
        """Writes the shader, since only that shows how deep it nests. `write` keeps the last few,
        so it is not written twice."""
        self.form.write(module)
