"""SPIRV-Tools as stages, and what the targets that turn one valid shader into another share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import ClassVar

from ....base.errors import MissingTool, UserError
from ....base.process import Run
from ....base.programs import Program, require
from ....compiler.ir import Module
from ....compiler.recipe import Recipe
from ....reducer.formats.spirv.assembly import assembly_version
from ....reducer.formats.spirv.binary import HEADER_BYTES, little_endian
from ...chain.chain import Chain
from ...chain.stages import Command, Job, Stage
from ...forms import Form
from ...target import Capture, Subject, TargetSpec
from ...verdict import Check
from .linking import compiled_together

INSTALL = "install SPIRV-Tools (on Debian: apt install spirv-tools)"
ENVIRONMENT = "vulkan1.1"
_NEWER_ENVIRONMENTS = {"1.4": "vulkan1.1spv1.4", "1.5": "vulkan1.2", "1.6": "vulkan1.3"}
"""By the version of SPIR-V that a capture has."""
FLAG = re.compile(r"-Os?|--[a-z][a-z0-9-]+(=\d+)?")


@dataclass(frozen=True, kw_only=True)
class ShaderTool(Command):
    piped: ClassVar[tuple[str, ...]] = ("-", "-o", "-")
    named = ("{input}", "-o", "{output}")

    def seconds(self, length: int) -> float:
        return 1 + super().seconds(2 * length)


@dataclass(frozen=True, kw_only=True)
class Validator(Command):
    name: str = "spirv-val"
    output: None = None
    trusted: bool = True

    piped = ("-",)
    named = ("{input}",)

    def seconds(self, length: int) -> float:
        return 10 * super().seconds(length)

    def version(self) -> str:
        return f"spirv-val {self.program.release()}"

    def for_case(self, subject: Subject) -> "Validator":
        if (environment := environment_of(subject)) == ENVIRONMENT:
            return self
        return replace(self, arguments=("--target-env", environment))

    def objection(self, data: bytes) -> str | None:
        run = self.program.run([*self.arguments, "-"], data)
        return None if run.ok else run.messages

    def sibling(self, name: str) -> Program:
        """Finds another of SPIRV-Tools, from the same installation if that has it."""
        return self.program.beside("spirv-val", name) or require(name, INSTALL)


@dataclass(frozen=True, kw_only=True)
class Glslang(ShaderTool):
    name: str = "glslang"
    output: str = ".spv"
    arguments: tuple[str, ...] = ("--target-env", ENVIRONMENT, "-S", "comp")

    piped = named = ("{input}", "-o", "{output}")

    def run_all(self, jobs: Sequence[Job]) -> list[Run]:
        done = compiled_together(self, dict(enumerate(jobs)))
        return [Run(0, done[k]) if k in done else self.run(job) for k, job in enumerate(jobs)]

    def version(self) -> str:
        return "glslang " + self.program.release(r"Glslang Version: (?:\d+:)?(\S+)")


def required_validator(
    choice: str | None, environment: str, tool: Program | None = None
) -> Validator:
    """Returns the `spirv-val` that the user chose. With no choice, it is the one beside the
    `spirv-opt` under test, or else the one on the PATH."""
    beside = tool.beside("spirv-opt", "spirv-val") if tool and not choice else None
    program = beside or require(choice or "spirv-val", INSTALL)
    return Validator(program=program, arguments=("--target-env", environment))


def drawn_flags(
    subject: Subject, name: str, draw: Callable[[Random], Sequence[str]]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Returns the flags for `spirv-opt` that a recipe holds under this name, and the setting that
    names them."""
    recipe = Recipe(subject.settings if isinstance(subject, Module) else ())
    chosen = recipe.choose(name, lambda seed: ",".join(draw(Random(seed))))
    flags = () if chosen == "plain" else tuple(chosen.split(","))
    for flag in flags:
        if not FLAG.fullmatch(flag):
            raise UserError(f"recipe.{name} holds {flag!r}, which is no pass of spirv-opt")
    return flags, recipe.named()


class ShaderChain(Chain):
    """A chain from valid SPIR-V to valid SPIR-V, which is then run."""

    captures = (".spv", ".spvasm")
    noun = "shader"
    keeps_precise = True

    def __init__(
        self, spec: TargetSpec, form: Form, stages: Sequence[Stage], validator: Validator
    ) -> None:
        from ...runners.vulkan import InterpretedFirst, Vulkan

        adapter, runner = spec.option("adapter"), None
        if adapter == "none":
            self.turned_off = {Check.RAN: "the option adapter=none turns that off"}
        elif adapter is not None:
            runner = Vulkan(adapter)  # a driver that is named runs every case
        else:
            try:
                runner = InterpretedFirst()
            except MissingTool as error:  # a crash, or a capture, can still be judged
                self.unavailable = {Check.RAN: f"{error}, or go without by --adapter none"}
        super().__init__(spec, form, stages, runner)
        self.validator = validator

    def objection(self, subject: Subject, data: bytes) -> str | None:
        return self.validator.for_case(subject).objection(data)

    def precondition(self, subject: Subject) -> str | None:
        return self.objection(subject, subject.data) if isinstance(subject, Capture) else None

    def prepared(self, subject: Subject) -> Subject:
        return as_binary(self.validator, subject)


def environment_of(subject: Subject) -> str:
    """Returns the oldest Vulkan, from 1.1, that takes a subject's version of SPIR-V."""
    if isinstance(subject, Module) or subject.suffix != ".spv" or len(subject.data) < HEADER_BYTES:
        return ENVIRONMENT
    return _NEWER_ENVIRONMENTS.get(f"1.{little_endian(subject.data)[5]}", ENVIRONMENT)


def as_binary(validator: Validator, subject: Subject) -> Subject:
    if isinstance(subject, Capture) and subject.suffix == ".spvasm":
        environment = _NEWER_ENVIRONMENTS.get(assembly_version(subject.data), ENVIRONMENT)
        return Capture(".spv", assembled(validator, subject.data, environment))
    return subject


def assembled(validator: Validator, text: bytes, environment: str) -> bytes:
    """Returns the binary for some assembly text. It is empty, and so not valid, if the text does
    not assemble."""
    return (
        validator.sibling("spirv-as")
        .run(["--target-env", environment, "-", "-o", "-"], text)
        .output
    )
