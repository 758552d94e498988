"""CUDA C++ through NVRTC, which holds NVVM and ptxas, to a cubin that the GPU runs as it is."""

from collections.abc import Sequence
from dataclasses import replace

from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..chain.chain import Chain
from ..chain.opinions import Opinion, Suspect
from ..chain.routes import Route
from ..forms import FORMS
from ..runners.nvidia import Nvidia
from ..target import Subject, TargetSpec
from ..tools.library import Library
from ..tools.scripts import nvrtc
from ..tools.shaders import Choice

_INSTALL = "pip install 'cfgcut[nvrtc]'"
_LEVELS = ("3", "3", "3", "3", "2", "1")
"""The level of ptxas is drawn from these. Most cases get its default, which users ship."""


class Nvrtc(Chain):
    profiles = ("irreducible", "loops")  # the first has switches too
    title = "NVRTC"
    noun = "kernel"
    takes_captures = False
    runner: Nvidia

    def __init__(self, spec: TargetSpec) -> None:
        self._level = Choice(spec, "level", _LEVELS)
        runner = Nvidia(spec.option("adapter") or "", "kernel")
        self.convergent = [Convergent.BARRIERS]
        if runner.has_subgroups:
            self.convergent = [Convergent.BARRIERS, Convergent.SUBGROUPS]
        flags = (f"-arch={runner.about['architecture']}", "-w")
        self._stage = Library(name="nvrtc", output=".cubin", script=nvrtc, arguments=flags)
        super().__init__(spec, FORMS[".cu"], [self._stage.opened(_INSTALL)], runner)

    def routes(self, subject: Subject) -> list[Route]:
        return [self._with(f"-Xptxas=-O{self._level.of(subject)}")]

    def recipe(self, module: Module) -> dict[str, str]:
        return super().recipe(module) | self._level.named(module)

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        ptxas = Opinion("With -Xptxas=-O0", self._with("-Xptxas=-O0"), self.runner)
        both = Opinion("With -G, so that NVVM does not optimise", self._with("-G"), self.runner)
        return [Suspect("ptxas", [ptxas]), Suspect("NVVM", [both])]

    def _with(self, flag: str) -> Route:
        return (replace(self._stage, arguments=(*self._stage.arguments, flag)),)
