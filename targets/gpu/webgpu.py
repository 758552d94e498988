"""wgpu's WGSL compiler, naga, then the adapter's own shader compiler."""

import shlex
from importlib.resources import files

from ...compiler.devices.webgpu import WgpuDevice
from ...compiler.ir import Module
from ..target import Reproducer
from ..verdict import Verdict
from .target import Gpu, GpuTarget


class _Adapter(Gpu):
    device: WgpuDevice

    def open(self, adapter: str | None) -> WgpuDevice:
        return WgpuDevice(adapter)

    def standalone(self, module: Module, verdict: Verdict, case: bytes) -> Reproducer:
        shader = self.device.shader(module)[0].encode()
        script = files(__package__).joinpath("run_wgsl.py").read_bytes()
        return Reproducer(
            (("shader.wgsl", shader), ("case.json", case), ("run_wgsl.py", script)),
            f"python3 run_wgsl.py shader.wgsl case.json {shlex.quote(self.device.adapter_name)}",
        )


class Wgpu(GpuTarget):
    runs_on = _Adapter
