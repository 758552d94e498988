"""LLVM's AMDGPU back end."""

import re

from ...base.errors import UserError
from ...compiler.emit.llvm import Amdgpu
from ..target import TargetSpec
from ..tools.llvm.chains import Backend


class LlvmAmdgpu(Backend):
    """The back end, which must structurize divergent control flow. Nothing is run.

    Unless asked, convergent operations have no convergence tokens, as in clang's output for HIP.
    The back end takes tokens, but LLVM 22 then fails its machine verifier on nearly every case.
    """

    batch_size = 4
    seconds_per_case = 30.0

    def __init__(self, spec: TargetSpec) -> None:
        cpu = spec.option("cpu") or "gfx1030"
        if not re.fullmatch(r"gfx[\w-]+", cpu):
            raise UserError(f"option cpu is a name such as gfx1030 or gfx90a, not {cpu!r}")
        tokens = spec.option("tokens") or "off"
        if tokens not in ("off", "on"):
            raise UserError(f"option tokens is off or on, not {tokens!r}")
        self.platform = platform = Amdgpu()
        platform.uses_tokens = tokens == "on"
        super().__init__(spec, ".o", 2, cpu=cpu, flags=("-verify-machineinstrs",))
