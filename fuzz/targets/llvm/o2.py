"""LLVM's standard optimiser. The output is compiled with no optimisation, and run."""

from collections.abc import Sequence

from ..base import TargetSpec
from .execution import host_preamble
from .pipeline import PipelineTarget
from .toolchain import LLVMLITE, open_optimiser


class LlvmO2(PipelineTarget):
    batch_size = 16

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, open_optimiser(spec.option("tool") or LLVMLITE))
        self.preamble = host_preamble(self.tool.dialect)

    def pipelines(self) -> Sequence[str]:
        return ("default<O2>",)
