"""LLVM's O2 pipeline and NVPTX back end, and then the PTX compiler in NVIDIA's driver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...base.process import Run
from ...compiler.devices import Rejected
from ...compiler.devices.cuda import CudaDevice
from ...compiler.devices.drivers import cuda
from ...compiler.devices.ptx import nvptx_ir, to_ptx
from ...compiler.emit.llvm import Nvptx
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..chain.batch import Batch, Case
from ..chain.routes import Route
from ..chain.stages import Job, Shell, Stage
from ..forms import LlvmIr
from ..gpu.chain import GpuChain, disable_shader_caches
from ..gpu.runner import GpuRunner, rejection
from ..target import Subject, TargetSpec
from ..verdict import Kind, Verdict


class _GuardedIr(LlvmIr):
    """LLVM IR for NVPTX, of each module with its fuel checks."""

    def __init__(self, guarded: Callable[[Module], Module]) -> None:
        super().__init__(Nvptx())
        self._guarded = guarded

    def write(self, module: Module) -> bytes:
        return self.bundle({self.entry: module})

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        return nvptx_ir({name: self._guarded(each) for name, each in modules.items()}).encode()

    def cut(self, bundle: bytes, kept: Mapping[str, Module]) -> bytes:
        return self.bundle(kept)


@dataclass(frozen=True, kw_only=True)
class _LlvmToPtx(Stage):
    """Compiles LLVM IR to PTX in this process, as `cfgcut run --device cuda` does."""

    name: str = "llvm"
    output: str = ".ptx"
    architecture: str

    verifies_input = True

    def run(self, job: Job) -> Run:
        try:
            return Run(0, to_ptx(job.data.decode(), self.architecture).encode())
        except Rejected as error:
            return Run(1, log=str(error))

    def verdict(self, run: Run) -> Verdict:
        return rejection(Rejected(run.log))

    def command(self, source: str, output: str) -> Shell:
        flags = f"-O2 -mcpu={self.architecture}"
        return Shell(f"opt-22 {flags} {source} | llc-22 {flags} -o {output}")


class _NvidiaRunner(GpuRunner):
    def arguments(self, case: Case) -> list[str]:
        return ["", case.entry]


class Cuda(GpuChain):
    device: CudaDevice

    def __init__(self, spec: TargetSpec) -> None:
        disable_shader_caches()
        device = CudaDevice(spec.option("adapter"))
        form = _GuardedIr(lambda module: device.guarded(self.with_fault(module)))
        # The script's copy has another name, or it would hide the `cuda` package.
        runner = _NvidiaRunner(device, device.load, ".ptx", cuda, "nvidia")
        super().__init__(spec, form, [_LlvmToPtx(architecture=device.architecture)], runner)
        if spec.fault is None:
            self.convergent = [Convergent.BARRIERS]
            if device.driver.subgroup_size:
                self.convergent = [Convergent.BARRIERS, Convergent.SUBGROUPS]

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        if not isinstance(subject, Module) or verdict.kind is Kind.CRASH or self.spec.fault:
            return super().explain(subject, verdict)
        if self._driver_is_guilty(subject):
            return "The same PTX is right when the driver does not optimise it."
        return "It also fails when the driver does not optimise the PTX, which points to LLVM."

    def smallest_start(self, case: Case, verdict: Verdict) -> tuple[Batch, Route]:
        """Starts from the PTX if the driver is guilty, so that a report needs no LLVM."""
        batch, route = super().smallest_start(case, verdict)
        if verdict.kind is Kind.CRASH or not self._driver_is_guilty(case.module):
            return batch, route
        ptx = to_ptx(batch.data.decode(), self.device.architecture)
        return Batch(None, ptx.encode(), batch.cases, ".ptx"), ()

    def _driver_is_guilty(self, module: Module) -> bool:
        """Whether a module passes when the driver does not optimise its PTX."""
        usual, self.device.driver_level = self.device.driver_level, 0
        try:
            return not self.check(module).failed
        finally:
            self.device.driver_level = usual
