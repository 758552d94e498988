"""LLVM's O2 pipeline and NVPTX back end, then the PTX compiler in NVIDIA's driver."""

from importlib.resources import files

from ....compiler.devices.cuda import CudaDevice
from ....compiler.devices.guard import guard
from ....compiler.devices.ptx import nvptx_ir
from ....compiler.ir import Module
from ..base import Capture, Reproducer
from ..verdict import Kind, Verdict
from .target import GpuTarget


class Cuda(GpuTarget):
    device: CudaDevice

    def open(self, adapter: str | None) -> CudaDevice:
        return CudaDevice(adapter)

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        if isinstance(subject, Capture) or subject.is_coroutine or verdict.kind is Kind.CRASH:
            return super().explain(subject, verdict)
        optimising, self.device = self.device, CudaDevice(self.spec.option("adapter"), False)
        try:
            fails = self.check(subject).failed
        finally:
            self.device = optimising
        return f"With LLVM's optimisations off, it {'still fails' if fails else 'passes'}."

    def standalone(self, module: Module, case: bytes) -> Reproducer:
        source = nvptx_ir({"kernel0": guard(module, self.device.limits.fuel)})
        script = files(__package__).joinpath("run_ptx.py").read_bytes()
        cpu = f"-mcpu={self.device.architecture}"
        return Reproducer(
            (("kernel.ll", source.encode()), ("case.json", case), ("run_ptx.py", script)),
            f"opt-22 -O2 {cpu} kernel.ll | llc-22 -O2 {cpu} -o kernel.ptx"
            " && python3 run_ptx.py kernel.ptx case.json",
        )
