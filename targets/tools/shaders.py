"""What the targets that end on a Vulkan driver share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from ...base.errors import UserError
from ...base.process import Run
from ...base.programs import locate, require
from ...compiler.ir import Module
from ...compiler.ir.features import Convergent, Feature
from ...compiler.ir.groups import is_cooperative
from ...compiler.recipe import Recipe
from ..chain.chain import Chain
from ..chain.definition import REDUCIBLE_PROFILES
from ..chain.opinions import Opinion, Suspect
from ..chain.routes import Route
from ..forms import FORMS, Form
from ..runners.driver import DriverRunner
from ..runners.vulkan import Vulkan
from ..target import Reproducer, Subject, TargetSpec
from ..verdict import Verdict, invalid
from .spirv.stages import ENVIRONMENT, Glslang, required_validator


@dataclass(frozen=True, kw_only=True)
class _FrontEnd(Glslang):
    guilty: str = "glslang"

    def verdict(self, run: Run) -> Verdict:
        """Takes a plain refusal for an invalid case, since that is far more likely to be the fault
        of cfgcut's printer than of glslang."""
        if run.status > 0 and not run.timed_out:
            return invalid(f"glslang refuses cfgcut's GLSL: {run.messages}")
        return super().verdict(run)


class Choice:
    """One of a few words: the user's option, or else what the case's recipe has under that name.

    A seed draws a position in `drawn`, so that list must never change. Its first word is the
    default.
    """

    def __init__(self, spec: TargetSpec, name: str, drawn: Sequence[str]) -> None:
        self._name, self._drawn, self.option = name, drawn, spec.option(name)
        if self.option not in (None, *drawn):
            known = ", ".join(dict.fromkeys(drawn))
            raise UserError(f"option {name} is one of {known}, not {self.option!r}")

    def of(self, subject: Subject) -> str:
        """Returns the word for a case."""
        recipe = Recipe(subject.settings if isinstance(subject, Module) else ())
        word = recipe.choose(
            self._name, lambda seed: Random(f"{self._name} {seed}").choice(self._drawn)
        )
        return self.option or (word if word in self._drawn else self._drawn[0])

    def named(self, module: Module) -> dict[str, str]:
        """Returns the setting that names a case's word, or nothing if that is the default or the
        user's."""
        word = self.of(module)
        return {} if self.option or word == self._drawn[0] else {f"recipe.{self._name}": word}


class OnVulkan(Chain):
    """A chain from a shader's source text to a Vulkan driver.

    Source text has no `goto` here, so an irreducible graph would show only our own guards.
    """

    batch_size = 8
    profiles = REDUCIBLE_PROFILES
    noun = "shader"
    takes_captures = False
    runner: DriverRunner

    @cached_property
    def without(self) -> Sequence[str]:  # type: ignore[override]
        """The types that the device lacks. naga takes u64 even in WGSL, as an extension of
        its own."""
        return () if self.runner.about["has_u64"] else (Feature.U64.value,)

    @property
    def vulkan(self) -> Vulkan:
        """The same driver, with nothing in between."""
        assert isinstance(self.runner, Vulkan)
        return self.runner

    def on_other_drivers(self, route: Route) -> list[Opinion]:
        """Returns a second opinion from each of the other Vulkan drivers."""
        family = self.vulkan.about["name"].split()[0]
        return [
            Opinion(
                f"On {other.about['version']}",
                route,
                other,
                independent=not other.about["name"].startswith(family),
            )
            for other in self.vulkan.others
        ]

    def from_own_spirv(self) -> Opinion:
        """Returns the second opinion that leaves out every front end."""
        change = "From cfgcut's own SPIR-V for the module"
        return Opinion(change, (), self.vulkan, FORMS[".spv"], is_fallback=True)


class ManyInputs(OnVulkan):
    """A chain whose cases come in several languages. glslang compiles the GLSL ones, and the others
    run as they are."""

    def __init__(self, spec: TargetSpec, inputs: Sequence[str], runner: DriverRunner) -> None:
        self.input = Choice(spec, "input", inputs)
        self.validator = required_validator(spec.option("validator"), ENVIRONMENT)
        self._routes: dict[str, Route] = {"spv": (), "wgsl": ()}
        if self.input.option in (None, "glsl"):
            remedy = "install it (on Debian: apt install glslang-tools), or use --option input=spv"
            tool = spec.option("tool") or ("glslang" if locate("glslang") else "glslangValidator")
            front_end = _FrontEnd(program=require(tool, remedy))
            self._routes["glsl"] = (front_end, self.validator)
        first = self.input.option or inputs[0]
        super().__init__(spec, FORMS[f".{first}"], self._routes[first], runner)
        if first != "spv":
            self.convergent = [Convergent.BARRIERS]

    def input_of(self, subject: Subject) -> str:
        """Returns the case's language. cfgcut's own SPIR-V has no convergent operations."""
        if not isinstance(subject, Module):
            return "spv"
        word = self.input.of(subject)
        return "glsl" if word == "spv" and is_cooperative(subject) and self.convergent else word

    def form_for(self, subject: Subject) -> Form:
        return FORMS[f".{self.input_of(subject)}"]

    def routes(self, subject: Subject) -> list[Route]:
        return [self._routes[self.input_of(subject)]]

    def recipe(self, module: Module) -> dict[str, str]:
        return super().recipe(module) | self.input.named(module)

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        found = super().reproducer(subject, verdict)
        if found and isinstance(subject, Module) and self.input_of(subject) == "spv":
            readable = ("input.spvasm", FORMS[".spvasm"].write(subject))
            return Reproducer((found.files[0], readable, *found.files[1:]), found.command)
        return found

    def front_end(self, route: Route) -> list[Suspect]:
        return [Suspect("glslang", [self.from_own_spirv()])] if route else []
