"""`spirv-opt`. Each pass is an option, and a recipe such as `-O` stands for a list of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..running.tools import Invocation, name_of
from .trial import Trial, narrow

_BANNER = re.compile(r"^; IR before pass (\S+)$", re.MULTILINE)
_RECIPES = ("O", "Os", "Oconfig", "legalize-hlsl")
_SETTING = re.compile(
    r"|o|target-env|validate-after-all|skip-.*|preserve-.*|relax-(?!float).*|.*-layout|max-id-bound"
    r"|before-hlsl-legalization|print-all|time-report|loop-peeling-threshold"
)


def isolate(trial: Trial) -> list[str]:
    given = trial.invocation
    settings = tuple(option for option in given.options if _SETTING.fullmatch(name_of(option)))
    bare = replace(given, options=settings)

    def running(passes: Sequence[str]) -> Invocation:
        return replace(bare, options=(*settings, *((each,) for each in passes)))

    passes: Sequence[str] = [option[0] for option in given.options if option not in settings]
    if given.value(*_RECIPES) is not None:
        log = trial.run(given.without("o").adding("-o", "-", "--print-all")).log
        passes = [f"--{name}" for name in _BANNER.findall(log)]
    if not passes or not trial.keeps(running(passes)):
        return []
    passes = narrow(trial, passes, running, lambda first: trial.compiled(running(first)))
    return [name_of([each]) for each in passes]
