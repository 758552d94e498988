"""LLVM's O2 pipeline and NVPTX back end, then the PTX compiler in NVIDIA's driver."""

from ...compiler.devices.cuda import CudaDevice
from ...compiler.devices.ptx import REDUCING, nvptx_ir, to_ptx
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..gpu.target import Gpu, GpuTarget
from ..oracles.expectation import Expectation
from ..runners.driver import scripted
from ..standalone import nvidia
from ..target import Reproducer, Subject
from ..verdict import Kind, Verdict


class _Nvidia(Gpu):
    device: CudaDevice

    def open(self, adapter: str | None) -> CudaDevice:
        return CudaDevice(adapter)

    @property
    def convergent(self) -> list[Convergent]:
        return [
            Convergent.BARRIERS,
            *[Convergent.SUBGROUPS] * (self.device.architecture >= REDUCING),
        ]

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or verdict.kind is Kind.CRASH or self.fault:
            return super().explain(subject, verdict)
        if self._blames_driver(subject):
            return "The same PTX is right when the driver does not optimise it."
        return "It also fails when the driver does not optimise the PTX, which points to LLVM."

    def _blames_driver(self, module: Module) -> bool:
        usual, self.device.driver_level = self.device.driver_level, 0
        try:
            return not self._check([module], confirm=True)[0].failed
        finally:
            self.device.driver_level = usual

    def standalone(self, module: Module, verdict: Verdict, wanted: Expectation) -> Reproducer:
        source = nvptx_ir({"kernel0": self.device.guarded(module)})
        run = scripted("nvidia", nvidia, "kernel.ptx", wanted, ["", "kernel0"])
        rest, command = (("kernel.ll", source.encode()), *run.scripts), run.command
        if verdict.kind is not Kind.CRASH and self._blames_driver(module):
            ptx = to_ptx(source, self.device.architecture)
            return Reproducer((("kernel.ptx", ptx.encode()), *rest), command)
        flags = f"-O2 -mcpu={self.device.architecture}"
        return Reproducer(
            rest, f"opt-22 {flags} kernel.ll | llc-22 {flags} -o kernel.ptx && {command}"
        )


class Cuda(GpuTarget):
    runs_on = _Nvidia
