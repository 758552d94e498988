"""wgpu's WGSL compiler, naga, then the adapter's own shader compiler."""

from collections.abc import Sequence
from functools import cached_property

from ...compiler.devices.webgpu import WgpuDevice
from ...compiler.ir import Module
from ..gpu.target import Gpu, GpuTarget
from ..oracles.expectation import Expectation
from ..runners.driver import scripted
from ..standalone import webgpu
from ..target import Reproducer
from ..verdict import Verdict


class _Adapter(Gpu):
    device: WgpuDevice

    def open(self, adapter: str | None) -> WgpuDevice:
        return WgpuDevice(adapter)

    def standalone(self, module: Module, verdict: Verdict, wanted: Expectation) -> Reproducer:
        shader = self.device.shader(module)[0].encode()
        run = scripted("webgpu", webgpu, "shader.wgsl", wanted, [self.device.adapter_name])
        return Reproducer((("shader.wgsl", shader), *run.scripts), run.command)


class Wgpu(GpuTarget):
    runs_on = _Adapter

    @cached_property
    def without(self) -> Sequence[str]:  # type: ignore[override]
        """naga takes u64 wherever the adapter has it."""
        return self.device.limits.without
