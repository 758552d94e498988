"""A Vulkan driver's shader compiler, with instances that diverge."""

from collections.abc import Sequence
from dataclasses import replace

from ...compiler.emit.shader import WORKGROUP_SIZE
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..chain.opinions import DRIVER, Opinion, Suspect
from ..chain.routes import Route
from ..forms import Form, Source
from ..runners.vulkan import Vulkan
from ..target import Capture, Subject, TargetSpec
from ..tools.shaders import ManyInputs
from ..tools.spirv.stages import ShaderTool, as_binary
from ..verdict import Check

_INPUTS = (*["glsl"] * 7, "spv")
"""The language of a case is drawn from these. Most are GLSL, since only that has convergent
operations, and one in eight is cfgcut's own SPIR-V."""
_GLSL = Source(".glsl", reconverges=True)
"""GLSL that counts on maximal reconvergence. An older glslang lacks the attribute for that, so the
runner adds the mode."""


class _UnderTest(Vulkan):
    tested = together = True
    instances = WORKGROUP_SIZE


class VulkanDriver(ManyInputs):
    batch_size = 32
    title = "the driver or its front end"
    keeps_precise = True
    captures = (".spv", ".spvasm")

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, _INPUTS, _UnderTest(spec.option("adapter") or ""))
        if self.convergent and self.runner.has_subgroups:
            self.convergent = tuple(Convergent)

    def form_for(self, subject: Subject) -> Form:
        return _GLSL if self.input_of(subject) == "glsl" else super().form_for(subject)

    def prepared(self, subject: Subject) -> Subject:
        return as_binary(self.validator, subject)

    def precondition(self, subject: Subject) -> str | None:
        if isinstance(subject, Capture):
            return self.validator.for_case(subject).objection(subject.data)
        return None

    def reason_to_omit(self, check: Check, subject: Subject) -> str | None:
        if isinstance(subject, Capture):
            return "a driver writes no file"
        return super().reason_to_omit(check, subject)

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        opinions = self.on_other_drivers(route)
        if program := self.validator.program.beside("spirv-val", "spirv-opt"):
            optimiser = ShaderTool(
                name="spirv-opt", output=".spv", program=program, arguments=("-O",)
            )
            after = Opinion("After spirv-opt -O", (*route, optimiser), self.vulkan)
            opinions.append(replace(after, independent=False))
        return [Suspect(DRIVER, opinions, likely=True), *self.front_end(route)]
