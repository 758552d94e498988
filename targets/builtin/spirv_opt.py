"""SPIRV-Tools' optimiser, with its standard recipes and with short random lists of passes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

from ...base.errors import MissingTool, UserError
from ...base.process import Run
from ...base.programs import require
from ...compiler.ir import Module
from ...reducer.pipelines.pipeline import Pipeline
from ...reducer.pipelines.spirv_opt import SpirvOptPipeline
from ..chain.stages import Job, Recorded, Stage
from ..forms import FORMS
from ..target import Subject, TargetSpec
from ..tools.spirv.stages import (
    ENVIRONMENT,
    FLAG,
    INSTALL,
    ShaderChain,
    ShaderTool,
    Validator,
    assembled,
    drawn_flags,
    environment_of,
    required_validator,
)
from ..verdict import Kind, Verdict, invalid

# Frozen: a `style` seed draws from these. In a list, merge-return needs dead blocks gone first.
_STANDARD = (("-O",), ("-Os",), ("--legalize-hlsl",))
_PASSES = (
    *[("--ssa-rewrite",), ("--eliminate-dead-branches", "--merge-return")] * 3,
    *[("--merge-blocks",), ("--eliminate-dead-code-aggressive",)] * 2,
    *[("--ccp",), ("--cfg-cleanup",), ("--code-sink",), ("--eliminate-dead-branches",)],
    *[("--if-conversion",), ("--loop-invariant-code-motion",), ("--loop-peeling",)],
    *[("--loop-unswitch",), ("--redundancy-elimination",), ("--scalar-replacement",)],
    *[("--simplify-instructions",), ("--eliminate-local-single-store",)],
)
_UNROLLING = ("--ssa-rewrite", "--loop-unroll")
_INLINING = ("--eliminate-dead-branches", "--merge-return", "--inline-entry-points-exhaustive")


def _draw(rng: Random) -> Sequence[str]:
    """Draws one of the standard recipes, or three times in four, a short list of passes."""
    if rng.random() < 0.25:
        return rng.choice(_STANDARD)
    return [flag for group in rng.choices(_PASSES, k=rng.randint(3, 9)) for flag in group]


def _drawn(subject: Subject) -> tuple[tuple[str, ...], dict[str, str]]:
    """Returns the case's passes, and the setting that names them.

    It may add the unrolling pass if the module has loop hints, and inlining if it has functions.
    """

    def draw(rng: Random) -> Sequence[str]:
        flags = tuple(_draw(rng))
        if flags in _STANDARD or not isinstance(subject, Module):
            return flags
        blocks = subject.by_place().values()
        wanted = {
            _UNROLLING: any(b.unroll is not None for b in blocks),
            _INLINING: bool(subject.functions),
        }
        for group, has_use in wanted.items():
            if not has_use:
                continue
            at = rng.choice((0, len(flags), None))  # first, last, or not at all
            if at is not None:
                flags = (*flags[:at], *group, *flags[at:])
        return flags

    return drawn_flags(subject, "passes", draw)


@dataclass(frozen=True, kw_only=True)
class _SpirvOptStage(ShaderTool):
    name: str = "spirv-opt"
    output: str = ".spv"
    validator: Validator
    chosen: tuple[str, ...]
    """The user's passes, which replace each case's own."""
    vulkan: str = ENVIRONMENT

    verifies_input = True
    names_guilty_pass = True

    def version(self) -> str:
        return f"spirv-opt {self.program.release()}"

    def for_case(self, subject: Subject) -> Stage:
        stage = replace(self, vulkan=environment_of(subject))
        return stage._with(self.chosen or _drawn(subject)[0] or ("-O",))

    def choices(self, subject: Subject) -> dict[str, str]:
        return {} if self.chosen else _drawn(subject)[1]

    @property
    def pipeline(self) -> SpirvOptPipeline:
        return SpirvOptPipeline(self.arguments[1:])

    def running(self, pipeline: Pipeline[Any]) -> Stage:
        return self._with(pipeline.options())

    def steps(self, job: Job) -> Sequence[Stage]:
        """Reads the steps from one run, in which the module is printed and validated after each."""
        tracing = (*self.pipeline.options(), SpirvOptPipeline.LISTING, "--validate-after-all")
        traced = self._with(tracing).run(job)
        names = SpirvOptPipeline.from_log(traced.log).names()
        dumps = SpirvOptPipeline.dumps(traced.log)
        step = partial(Recorded, name=self.name, output=".spv", evidence=self.evidence)
        if not traced.ok and names:
            said = dumps[-1][max(0, dumps[-1].find("\nerror:")) :].strip()
            if "Validation failed after pass" in said:
                return [step(guilty=names[-1], result=partial(Run, 1, log=said))]
            return [step(guilty=names[-1], result=partial(self.run, job), kind=Kind.CRASH)]
        return [
            step(guilty=name, result=partial(self._assemble, text))
            for name, text in zip(names, dumps[1:], strict=False)
        ]

    def refuse_trouble(self, run: Run) -> None:
        if unknown := re.search("Unknown flag.*", run.messages):
            raise MissingTool(f"{self.program.name} lacks a pass: {unknown[0]}")
        super().refuse_trouble(run)

    def verdict(self, run: Run) -> Verdict:
        if "Run dead branch elimination before merge return" in run.messages:
            return invalid(run.messages)
        return super().verdict(run)

    def _with(self, flags: tuple[str, ...]) -> "_SpirvOptStage":
        arguments = (f"--target-env={self.vulkan}", *flags)
        return replace(self, arguments=arguments, evidence=f"It is reached with {' '.join(flags)}.")

    def _assemble(self, text: str) -> Run:
        return Run(0, assembled(self.validator, text.encode(), self.vulkan))


class SpirvOpt(ShaderChain):
    title = "spirv-opt"

    def __init__(self, spec: TargetSpec) -> None:
        tool = require(spec.option("tool") or "spirv-opt", INSTALL)
        validator = required_validator(spec.option("validator"), ENVIRONMENT, tool)
        chosen = tuple((spec.option("passes") or "").split())
        for flag in chosen:
            if not FLAG.fullmatch(flag) or "Unknown flag" in tool.run([flag]).messages:
                raise UserError(f"option passes holds {flag!r}, which is no pass of spirv-opt")
        stage = _SpirvOptStage(program=tool, validator=validator, chosen=chosen)
        super().__init__(spec, FORMS[".spv"], [stage, validator], validator)
