"""An OpenCL platform, which is its own front end."""

from collections.abc import Sequence
from functools import cached_property

from ...compiler.dressing.features import Meeting
from ...compiler.ir import Module
from ..chain import REDUCIBLE_PROFILES, Chain
from ..forms import FORMS
from ..opinions import Opinion, Suspect
from ..routes import Route
from ..runners.driver import Driver
from ..standalone import opencl
from ..target import TargetSpec


class _Platform(Driver):
    name = "opencl"
    suffixes = (".cl",)
    compile_seconds = 10.0
    script, package = opencl, "pyopencl"
    remedy = (
        "pip install 'cfgcut[opencl]', and install a platform "
        "(for PoCL on Debian: apt install pocl-opencl-icd)"
    )


class OpenCl(Chain):
    batch_size = 4
    profiles = REDUCIBLE_PROFILES  # OpenCL C lets a platform forbid irreducible control flow
    meetings = (Meeting.BARRIERS,)
    title = "the OpenCL platform"
    noun = "kernel"
    takes_captures = False

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, FORMS[".cl"], (), _Platform(spec.option("adapter") or ""))

    @cached_property
    def _unoptimised(self) -> _Platform:
        return _Platform(self.spec.option("adapter") or "", "-cl-opt-disable")

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        plain = Opinion("Built with -cl-opt-disable", route, self._unoptimised)
        return [Suspect("the platform's optimiser", [plain])]
