"""Slang, from HLSL to SPIR-V: a `slangc`, or else the library that `slangpy` holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...base.process import Run
from ...base.programs import locate, require
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent
from ..chain.opinions import DRIVER, Opinion, Suspect
from ..chain.routes import Route
from ..chain.stages import Command, Stage
from ..forms import FORMS
from ..runners.vulkan import InterpretedFirst, Vulkan
from ..target import Subject, TargetSpec
from ..tools.library import Library
from ..tools.scripts import slangc
from ..tools.shaders import Choice, OnVulkan
from ..tools.spirv.stages import Glslang, required_validator
from ..verdict import Verdict

_INSTALL = "put Slang's slangc on the PATH, or: pip install 'cfgcut[slang]'"
_ARGUMENTS = ("-target", "spirv", "-entry", "main", "-stage", "compute")
_LEVELS = ("1", "1", "1", "1", "0", "2")
"""The level of a case is drawn from these. Above 0 Slang runs spirv-opt, which mends some of its
mistakes and makes others worse."""
_WARNING = re.compile(r"^(?:\S+: )?warning.*\n(?:(?![^\n]*\berror\b).*\n?)*", re.M)


@dataclass(frozen=True, kw_only=True)
class _Slang(Stage):
    """What the program and the library share: their warnings are no part of a signature."""

    name: str = "slangc"
    output: str | None = ".spv"

    def verdict(self, run: Run) -> Verdict:
        return super().verdict(replace(run, log=_WARNING.sub("", run.log)))


@dataclass(frozen=True, kw_only=True)
class _SlangcProgram(_Slang, Command):
    piped = named = ("{input}", "-o", "{output}")
    environment = slangc.ENVIRONMENT

    def seconds(self, length: int) -> float:
        return 10 + super().seconds(10 * length)

    def version(self) -> str:
        return f"Slang {self.program.release(flag='-version')}"


@dataclass(frozen=True, kw_only=True)
class _SlangLibrary(_Slang, Library):
    pass


class Slang(OnVulkan):
    title = "Slang or the driver"
    convergent = (Convergent.BARRIERS,)

    def __init__(self, spec: TargetSpec) -> None:
        self._level = Choice(spec, "level", _LEVELS)
        tool = spec.option("tool")
        program = require(tool, _INSTALL) if tool else locate("slangc")
        self._stage = stage = (
            _SlangcProgram(program=program, arguments=_ARGUMENTS)
            if program
            else _SlangLibrary(script=slangc, arguments=_ARGUMENTS).opened(_INSTALL)
        )
        validator = required_validator(spec.option("validator"), "vulkan1.3")
        adapter = spec.option("adapter")
        runner = Vulkan(adapter) if adapter else InterpretedFirst("")
        super().__init__(spec, FORMS[".hlsl"], [stage, validator], runner)

    def routes(self, subject: Subject) -> list[Route]:
        arguments = (*_ARGUMENTS, f"-O{self._level.of(subject)}")
        return [(replace(self._stage, arguments=arguments), *self.stages[1:])]

    def recipe(self, module: Module) -> dict[str, str]:
        return super().recipe(module) | self._level.named(module)

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        without = [self.from_own_spirv()]
        if program := locate("glslang") or locate("glslangValidator"):
            flags = ("-D", "-e", "main", *Glslang.arguments)
            other = (Glslang(program=program, arguments=flags), *route[1:])
            without.insert(0, Opinion("With glslang as the HLSL compiler", other, self.runner))
        return [Suspect(DRIVER, self.on_other_drivers(route)), Suspect("Slang", without)]
