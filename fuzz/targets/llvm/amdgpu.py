"""LLVM's AMDGPU back end, which structurizes divergent control flow. Nothing is run."""

import re

from ....compiler.emit.llvm import Amdgpu
from ....compiler.errors import UserError
from ..base import TargetSpec
from .backend import BackendTarget
from .toolchain import Codegen, allowance


class LlvmAmdgpu(BackendTarget):
    batch_size = 4
    seconds_per_case = 30.0
    platform = Amdgpu()

    def __init__(self, spec: TargetSpec) -> None:
        cpu = spec.option("cpu") or "gfx1030"
        if not re.fullmatch(r"gfx[\w-]+", cpu):
            raise UserError(f"option cpu is a name such as gfx1030 or gfx90a, not {cpu!r}")
        super().__init__(spec, Codegen(self.platform.triple, 2, cpu, ("-verify-machineinstrs",)))

    def seconds(self, source: bytes) -> float:
        return allowance(4 * len(source))  # the verifier runs after each of some 100 passes
