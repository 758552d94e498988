"""SPIRV-Cross, from SPIR-V to GLSL. glslang compiles that back, so that it can be run.

Most cases go through `spirv-opt` first, as shipped shaders do: phis, and loops whose blocks have
been merged, are what SPIRV-Cross finds hard.
"""

import hashlib
import re
import tempfile
from array import array
from pathlib import Path

from ....compiler.ir import Module
from ....reducer.symptoms import symptom
from ..base import Capture, TargetSpec
from ..expectation import Expectation
from ..tools.programs import require
from ..tools.run import tool_failure
from ..tools.shell import Shell
from ..verdict import Kind, Verdict, failure, invalid
from .shader import OUTPUT, Shader, ShaderTarget
from .validator import INSTALL

_PREPARATIONS = (
    ("-O",),
    ("--ssa-rewrite",),
    ("--merge-blocks",),
    ("--ssa-rewrite", "--eliminate-dead-code-aggressive", "--merge-blocks"),
)
_MAGIC, _ENTRY_POINT = 0x07230203, 15
_STAGES = dict(enumerate(("vert", "tesc", "tese", "geom", "frag", "comp")))


class SpirvCross(ShaderTarget):
    def __init__(self, spec: TargetSpec) -> None:
        remedy = "install it (on Debian: apt install spirv-cross glslang-tools)"
        super().__init__(spec, require(spec.option("tool") or "spirv-cross", remedy))
        self._glslang = require("glslangValidator", remedy)
        self._optimiser = self.validator.sibling("spirv-opt") or require("spirv-opt", INSTALL)

    def tool_version(self) -> str:
        release = self.tool.release(r"Git commit: (\S+)", "--revision")
        if release.startswith(("of unknown", "unknown")):  # distributions leave it out
            release = "build " + hashlib.sha256(Path(self.tool.path).read_bytes()).hexdigest()[:8]
        glslang = self._glslang.release(r"Glslang Version: (?:\d+:)?(\S+)")
        return f"spirv-cross {release}, glslang {glslang}"

    def shader(self, subject: Module | Capture) -> Shader:
        shader = super().shader(subject)
        if (rng := shader.rng()) is None:
            return shader
        flags = [f"--target-env={self.environment}", *rng.choice(_PREPARATIONS), "-", "-o", "-"]
        run = self._optimiser.run(flags, shader.code, shader.seconds)
        return Shader(run.output) if run.ok else shader

    def transform(self, shader: Shader) -> bytes | Verdict:
        with self.compiling():
            run = self.tool.run(["-V", "-"], shader.code, shader.seconds)
        if not run.ok:
            return tool_failure(run)
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, OUTPUT)
            flags = ["--target-env", self.environment, "--stdin", "-S", _stage(shader.code)]
            back = self._glslang.run([*flags, "-o", str(output)], run.output, shader.seconds)
            if back.ok:
                return output.read_bytes()
        if back.status < 0 or back.timed_out:
            return invalid(f"glslang gives up on the output: {tool_failure(back).signature}")
        cause = symptom(back.status, re.sub(r"'_\w+'", "_", back.messages))
        return failure(Kind.INVALID_OUTPUT, f"glslang refuses the GLSL: {cause}", back.messages)

    def miscompiler(self, shader: Shader, expectation: Expectation) -> str:
        return "the round trip through GLSL"

    def steps(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        glsl = f"output.{_stage(self.shader(subject).code)}"
        steps = [Shell(self.tool.command("-V", "input.spv", "--output", glsl))]
        if verdict.kind in (Kind.INVALID_OUTPUT, Kind.WRONG_RESULT):
            flags = ("--target-env", self.environment, glsl, "-o", OUTPUT)
            steps.append(Shell(self._glslang.command(*flags)))
        return steps


def _stage(code: bytes) -> str:
    """What glslang calls the execution model of the first entry point."""
    words = array("I", code)
    if words[0] != _MAGIC:
        words.byteswap()
    at = 5
    while at < len(words) and words[at] & 0xFFFF != _ENTRY_POINT:
        at += max(words[at] >> 16, 1)
    return _STAGES.get(words[at + 1], "comp") if at + 1 < len(words) else "comp"
