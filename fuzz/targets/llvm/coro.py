"""LLVM's coroutine lowering. Each suspend is an `llvm.coro.suspend`, resumed until it is done."""

from collections.abc import Sequence

from ....compiler.emit.llvm.coroutine import SwitchedResume
from ..base import TargetSpec
from .execution import host_preamble
from .pipeline import PipelineTarget
from .toolchain import LLVMLITE, open_optimiser


class LlvmCoro(PipelineTarget):
    batch_size = 8
    profiles = ("coroutines",)
    platform = SwitchedResume()

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, open_optimiser(spec.option("tool") or LLVMLITE))
        self.preamble = host_preamble(self.tool.dialect)

    def pipelines(self) -> Sequence[str]:
        return ("default<O0>", "default<O2>")
