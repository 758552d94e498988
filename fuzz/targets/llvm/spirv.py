"""LLVM's SPIR-V back end for Vulkan, whose structurizer must add every merge."""

from ....compiler.emit.llvm import Vulkan
from ....compiler.ir import Module
from ..base import Capture, TargetSpec
from ..preconditions import REDUCIBLE_PROFILES, irreducibility
from ..spirv.validator import optional_validator
from ..tools.run import tool_failure
from ..tools.shell import Shell
from ..verdict import PASSED, Kind, Verdict
from .backend import BackendTarget
from .toolchain import Codegen


class LlvmSpirv(BackendTarget):
    profiles = REDUCIBLE_PROFILES
    platform = Vulkan()
    function = "main"
    output = "output.spv"

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, Codegen(self.platform.triple, 0))
        self._validator = optional_validator(spec.option("validator"), "vulkan1.3")

    def version(self) -> str:
        judge = self._validator.version() if self._validator else "output not validated"
        return f"{self.tool.version()}, {judge}"

    def precondition(self, subject: Module | Capture) -> str | None:
        return irreducibility(subject)  # shader languages have no goto

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        if failure.kind is Kind.INVALID_OUTPUT or self.precondition(module):
            return self.check(module)
        (run,) = self.generate([self.emit(module)], self.codegen)
        return PASSED if run.ok else tool_failure(run)

    def inspect(self, subject: Module | Capture, code: bytes) -> Verdict:
        return self._validator.judge(code) if self._validator else PASSED

    def inspection(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        if self._validator and verdict.kind is Kind.INVALID_OUTPUT:
            return [self._validator.shell(self.output)]
        return []
