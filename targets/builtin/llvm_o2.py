"""LLVM's standard O2 pipeline."""

from ...compiler.emit.llvm import AsmGoto, Platform
from ..chain.routes import Route
from ..target import Subject, TargetSpec
from ..tools.llvm.chains import Optimiser
from ..tools.llvm.installation import LLVMLITE, open_llvm
from ..tools.llvm.stages import Opt


class LlvmO2(Optimiser):
    platform: Platform = AsmGoto()
    levels: tuple[int, ...] = (2,)

    def __init__(self, spec: TargetSpec) -> None:
        llvm = open_llvm("opt", spec.option("tool") or LLVMLITE)
        pipelines = [f"default<O{level}>" for level in self.levels]
        self._levels = [Opt(name=name, guilty=name, llvm=llvm, passes=name) for name in pipelines]
        super().__init__(spec, llvm, self._levels[-1], self.platform)

    def routes(self, subject: Subject) -> list[Route]:
        return [(stage.for_case(subject),) for stage in self._levels]
