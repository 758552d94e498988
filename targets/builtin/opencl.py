"""An OpenCL platform, which is its own front end."""

from collections.abc import Sequence
from functools import cached_property

from ...base.errors import UserError
from ...compiler.devices.drivers import opencl
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ...compiler.recipe import Idiom, idioms_of
from ..chain.chain import Chain
from ..chain.definition import PLAIN_PROFILES, REDUCIBLE_PROFILES
from ..chain.opinions import Opinion, Suspect
from ..chain.routes import Route
from ..forms import FORMS
from ..runners.driver import DriverRunner
from ..target import Subject, TargetSpec


class _OpenClRunner(DriverRunner):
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
    profiles: tuple[str, ...] = REDUCIBLE_PROFILES
    convergent = (Convergent.BARRIERS,)
    title = "the OpenCL platform"
    noun = "kernel"
    takes_captures = False

    def __init__(self, spec: TargetSpec) -> None:
        choice = spec.option("irreducible") or "off"
        if choice not in ("on", "off"):
            raise UserError(f"option irreducible is on or off, not {choice!r}")
        self.reducible = choice == "off"
        if not self.reducible:
            self.profiles = PLAIN_PROFILES
        super().__init__(spec, FORMS[".cl"], (), _OpenClRunner(spec.option("adapter") or ""))

    def precondition(self, subject: Subject) -> str | None:
        """Says why an irreducible graph is refused, unless its text has no `goto`.

        Without `goto`, the text has a dispatcher, and is reducible whatever the graph is.
        """
        if isinstance(subject, Module) and Idiom.GOTO not in idioms_of(subject.settings):
            return None
        if cause := super().precondition(subject):
            remedy = "`--option irreducible=on` tests such graphs all the same"
            return f"{cause}, which OpenCL C leaves to the implementation; {remedy}"
        return None

    @cached_property
    def _unoptimised(self) -> _OpenClRunner:
        return _OpenClRunner(self.spec.option("adapter") or "", "-cl-opt-disable")

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        plain = Opinion("Built with -cl-opt-disable", route, self._unoptimised)
        return [Suspect("the platform's optimiser", [plain])]
