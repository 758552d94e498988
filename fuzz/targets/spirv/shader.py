"""Targets that turn a valid shader into another, which is validated and run.

The input is our restructurer's. A failure counts only if `spirv-val` accepts that input, and a
wrong result only if the driver gets the input right. A captured shader is never run.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from ....compiler.emit.shader import structured
from ....compiler.emit.spirv import emit_spirv
from ....compiler.ir import Module
from ..base import Capture, Reproducer, Target, TargetSpec
from ..expectation import Expectation, expect
from ..preconditions import PLAIN_PROFILES
from ..tools.programs import Program, require
from ..tools.run import Run
from ..tools.shell import Shell, reproducer
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .driver import optional_driver
from .validator import INSTALL, required_validator

OUTPUT = "output.spv"


@dataclass(frozen=True, slots=True)
class Shader:
    code: bytes
    style: str | None = None
    """The module's setting of that name, which also picks how the tool is called."""

    def rng(self) -> Random | None:
        return None if self.style is None else Random(self.style)

    @property
    def seconds(self) -> float:
        size = len(self.code) / 50_000
        return 2.0 + 4 * size + size**2


class ShaderTarget(Target):
    batch_size = 16
    profiles = PLAIN_PROFILES
    captures = (".spv", ".spvasm")
    environment = "vulkan1.1"

    def __init__(self, spec: TargetSpec, tool: Program) -> None:
        super().__init__(spec)
        self.tool = tool
        self.validator = required_validator(spec.option("validator"), self.environment, tool)
        self.driver = optional_driver(spec.option("adapter"))

    @abstractmethod
    def tool_version(self) -> str: ...

    @abstractmethod
    def transform(self, shader: Shader) -> bytes | Verdict:
        """Valid SPIR-V, or why there is none."""

    @abstractmethod
    def miscompiler(self, shader: Shader, expectation: Expectation) -> str:
        """What to blame for a wrong result."""

    @abstractmethod
    def steps(self, subject: Module | Capture, verdict: Verdict) -> list[Shell]:
        """From input.spv as far as the failure; for a wrong result, to `OUTPUT`."""

    def version(self) -> str:
        ran = f"run on {self.driver.name}" if self.driver else "output not run"
        return f"{self.tool_version()}, {self.validator.version()}, {ran}"

    def check(self, module: Module) -> Verdict:
        return self.check_batch([module])[0]

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}
        waiting: dict[int, tuple[Shader, bytes, Expectation]] = {}
        for k, module in enumerate(modules):
            if isinstance(expectation := expect(module), Verdict):
                verdicts[k] = expectation
                continue
            shader = self.shader(module)
            output = self._transformed(shader)
            verdicts[k] = expectation.counted(output if isinstance(output, Verdict) else PASSED)
            if isinstance(output, bytes):
                waiting[k] = (shader, output, expectation)
        if self.driver:
            results = self.driver.differences([job[1:] for job in waiting.values()])
            for (k, (shader, _, expectation)), result in zip(waiting.items(), results, strict=True):
                if result is not None:
                    verdicts[k] = expectation.counted(self._wrong(shader, expectation, result))
        return [verdicts[k] for k in range(len(modules))]

    def check_capture(self, capture: Capture) -> Verdict:
        if capture.suffix not in self.captures:
            return super().check_capture(capture)
        shader = self.shader(capture)
        if (objection := self.validator.judge(shader.code)).failed:
            return invalid(objection.detail)
        output = self.transform(shader)
        return output if isinstance(output, Verdict) else PASSED

    def shader(self, subject: Module | Capture) -> Shader:
        if isinstance(subject, Module):
            return Shader(emit_spirv(structured(subject)), dict(subject.settings).get("style"))
        if subject.suffix == ".spv":
            return Shader(subject.data)
        return Shader(self.assemble(subject.data))

    def assemble(self, text: bytes) -> bytes:
        """Empty, and so not valid, if the text does not assemble."""
        assembler = self.validator.sibling("spirv-as") or require("spirv-as", INSTALL)
        return assembler.run(["--target-env", self.environment, "-", "-o", "-"], text).output

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        steps = self.steps(subject, verdict)
        if verdict.kind is Kind.WRONG_RESULT and self.driver and isinstance(subject, Module):
            if isinstance(expectation := expect(subject), Verdict):
                return None
            steps.append(self.driver.shell(OUTPUT, expectation))
        return reproducer({"input.spv": self.shader(subject).code}, steps, verdict)

    def is_wrong(self, code: bytes, expectation: Expectation) -> bool:
        results = self.driver.differences([(code, expectation)]) if self.driver else []
        return any(isinstance(result, str) for result in results)

    def _transformed(self, shader: Shader) -> bytes | Verdict:
        output = self.transform(shader)
        if isinstance(output, Verdict) and (objection := self.validator.judge(shader.code)).failed:
            return invalid(f"spirv-val refuses the input: {objection.detail}")
        return output

    def _wrong(self, shader: Shader, expectation: Expectation, result: str | Run) -> Verdict:
        if isinstance(result, Run):
            return invalid(f"the Vulkan driver gives up on the output: {result.log[-200:]}")
        assert self.driver
        if self.driver.differences([(shader.code, expectation)]) != [None]:
            return invalid("the Vulkan driver gets the input wrong too")
        signature = f"{self.miscompiler(shader, expectation)} changes what the shader computes"
        return failure(Kind.WRONG_RESULT, signature, result)
