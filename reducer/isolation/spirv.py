"""Isolates the guilty pass of a `spirv-opt` command."""

import re
from dataclasses import replace

from ..pipelines.spirv_opt import SpirvOptPipeline
from ..running.tools import Invocation, name_of
from .narrowing import Isolation, narrow

_RECIPES = ("O", "Os", "Oconfig", "legalize-hlsl")
"""The options that stand for a list of passes."""
_SETTING = re.compile(
    r"|o|target-env|validate-after-all|skip-.*|preserve-.*|relax-(?!float).*|.*-layout|max-id-bound"
    r"|before-hlsl-legalization|print-all|time-report|loop-peeling-threshold"
)
"""The names of the options that are no passes."""


def isolate(isolation: Isolation) -> list[str]:
    """Narrows the command to as few passes as still fail, and returns their names."""
    given = isolation.invocation
    settings = tuple(option for option in given.options if _SETTING.fullmatch(name_of(option)))
    bare = replace(given, options=settings)

    def running(pipeline: SpirvOptPipeline) -> Invocation:
        return replace(bare, options=(*settings, *((each,) for each in pipeline.options())))

    pipeline = SpirvOptPipeline(tuple(each[0] for each in given.options if each not in settings))
    if given.value(*_RECIPES) is not None:
        listing = given.without("o").adding("-o", "-", SpirvOptPipeline.LISTING)
        pipeline = SpirvOptPipeline.from_log(isolation.run(listing).log)
    if not pipeline or not isolation.still_fails(running(pipeline)):
        return []
    return narrow(
        isolation, pipeline, running, lambda first: isolation.compiled(running(first))
    ).names()
