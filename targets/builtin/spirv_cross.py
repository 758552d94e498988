"""SPIRV-Cross, from SPIR-V to GLSL. glslang compiles that back, so that it can be run.

Most cases go through `spirv-opt` first, as shipped shaders do: phis, and loops whose blocks have
been merged, are what SPIRV-Cross finds hard.
"""

import hashlib
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from ...base.process import Run
from ...base.programs import require
from ...compiler.ir import Module
from ...reducer.symptoms import symptom
from ..chain.stages import Stage
from ..forms import FORMS, Form
from ..target import Capture, Subject, TargetSpec
from ..tools.spirv.stages import (
    ENVIRONMENT,
    Glslang,
    ShaderChain,
    ShaderTool,
    drawn_flags,
    environment_of,
    required_validator,
)
from ..verdict import Check, Kind, Verdict, failure

# Frozen: a `style` seed draws from these.
_PREPARATIONS = (
    ("-O",),
    ("--ssa-rewrite",),
    ("--merge-blocks",),
    ("--ssa-rewrite", "--eliminate-dead-code-aggressive", "--merge-blocks"),
)
_MAGIC, _HEADER_WORDS, _OP_ENTRY_POINT = 0x07230203, 5, 15
_STAGES = dict(enumerate(("vert", "tesc", "tese", "geom", "frag", "comp")))


def _draw(rng: Random) -> Sequence[str]:
    return rng.choice(_PREPARATIONS)


@dataclass(frozen=True, kw_only=True)
class _Cross(ShaderTool):
    name: str = "spirv-cross"
    output: str = ".glsl"

    piped = ("-",)
    named = ("{input}", "--output", "{output}")

    def version(self) -> str:
        release = self.program.release(r"Git commit: (\S+)", "--revision")
        if release.startswith(("of unknown", "unknown")):  # distributions leave it out
            release = (
                f"build {hashlib.sha256(Path(self.program.path).read_bytes()).hexdigest()[:8]}"
            )
        return f"spirv-cross {release}"

    def choices(self, subject: Subject) -> dict[str, str]:
        return drawn_flags(subject, "prepare", _draw)[1]


@dataclass(frozen=True, kw_only=True)
class _GlslValidator(Glslang):
    """Compiles SPIRV-Cross's output back to SPIR-V. If glslang refuses it, the output
    is invalid."""

    trusted: bool = True

    @property
    def checks(self) -> tuple[Check, ...]:
        return (Check.VALIDATED,)

    def for_case(self, subject: Subject) -> Stage:
        kind = _stage(subject.data) if isinstance(subject, Capture) else "comp"
        environment = environment_of(subject).replace("1.1spv1.4", "1.2")  # glslang lacks the name
        return replace(self, arguments=("--target-env", environment, "-S", kind))

    def verdict(self, run: Run) -> Verdict:
        found = super().verdict(run)
        if not found.failed:
            return found
        cause = symptom(run.status, re.sub(r"'_\w+'|\bfn\d+\b", "_", run.messages))
        return failure(Kind.INVALID_OUTPUT, f"glslang refuses the GLSL: {cause}", run.messages)


class SpirvCross(ShaderChain):
    batch_size = 32
    title = "the round trip through GLSL"

    def __init__(self, spec: TargetSpec) -> None:
        remedy = "install it (on Debian: apt install spirv-cross glslang-tools)"
        cross = _Cross(
            program=require(spec.option("tool") or "spirv-cross", remedy), arguments=("-V",)
        )
        glslang = _GlslValidator(program=require("glslangValidator", remedy))
        validator = required_validator(spec.option("validator"), ENVIRONMENT)
        self._optimiser = validator.sibling("spirv-opt")
        super().__init__(spec, Form(".spv", self._write), [cross, glslang], validator)

    def version(self) -> str:
        parts = [each.version() for each in (*self.stages, self.validator, self.runner) if each]
        return ", ".join([*parts, *self.missing_checks()])

    def _write(self, module: Module) -> bytes:
        """Writes a module as SPIR-V, and prepares it with the case's passes of `spirv-opt`."""
        code = FORMS[".spv"].write(module)
        flags, _ = drawn_flags(module, "prepare", _draw)
        if not flags:
            return code
        arguments = [f"--target-env={ENVIRONMENT}", "--skip-validation", *flags, "-", "-o", "-"]
        run = self._optimiser.run(arguments, code, self.stages[0].seconds(len(code)))
        return run.output if run.ok else code


def _stage(code: bytes) -> str:
    """Returns what glslang calls the execution model of the first entry point."""
    words = array("I", code)
    if words[0] != _MAGIC:
        words.byteswap()
    at = _HEADER_WORDS
    while at + 1 < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if opcode == _OP_ENTRY_POINT:
            return _STAGES.get(words[at + 1], "comp")
        at += max(length, 1)
    return "comp"
