"""naga's SPIR-V and WGSL readers, and its writer for the adapter, through wgpu."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ...base.errors import MissingTool
from ...compiler.devices.drivers import webgpu
from ...compiler.devices.vulkan import INSTALL
from ...compiler.ir import Module
from ..chain.opinions import DRIVER, Opinion, Suspect
from ..chain.routes import Route
from ..runners.driver import IMPATIENT, DriverRunner
from ..runners.vulkan import Vulkan
from ..target import TargetSpec
from ..tools.shaders import ManyInputs

_INPUTS = ("glsl", "glsl", "wgsl", "spv")
"""The language of a case is drawn from these, so half of the cases are GLSL."""


class _WgpuRunner(DriverRunner):
    name = "webgpu"
    suffixes = (".spv", ".wgsl")
    package = "wgpu.backends.wgpu_native"
    compile_seconds = 10.0
    together = False
    script, remedy = webgpu, f"pip install 'cfgcut[wgpu]', and {INSTALL}"


class Naga(ManyInputs):
    title = "naga or the driver"

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, _INPUTS, _WgpuRunner(spec.option("adapter") or ""))

    @cached_property
    def vulkan(self) -> Vulkan:
        return Vulkan(self.runner.about["name"], {})

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        is_wgsl = self.input_of(module) == "wgsl"
        name = "naga on WGSL" if is_wgsl else "naga on SPIR-V"
        with suppress(MissingTool):  # on Metal and D3D12
            others = zip(self.on_other_drivers(route), self._through_wgpu, strict=True)
            drivers = [replace(opinion, runner=runner) for opinion, runner in others if runner]
            direct = Opinion("Given to the driver without wgpu", route, self.vulkan)
            without = [self.from_own_spirv() if is_wgsl else direct]
            return [
                Suspect(DRIVER, drivers, likely=True),
                Suspect(name, without),
                *self.front_end(route),
            ]
        return [Suspect(name, ())]

    @cached_property
    def _through_wgpu(self) -> list[DriverRunner | None]:
        """A runner for each of the other Vulkan drivers, or None where wgpu cannot open it."""

        def opened(other: Vulkan) -> DriverRunner | None:
            with suppress(MissingTool):
                runner = _WgpuRunner(other.about["name"], environment=other.environment)
                runner.compile_seconds = IMPATIENT
                return runner
            return None

        return list(map(opened, self.vulkan.others))
