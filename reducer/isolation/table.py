"""The tools whose commands can be shrunk, and what is done for all of them."""

from collections.abc import Callable

from ..document import Document
from ..errors import ReducerError
from ..running.command import Command
from ..running.judge import CommandJudge
from ..running.tools import Invocation
from . import llc, opt, spirv
from .trial import Trial

TOOLS: dict[str, Callable[[Trial], list[str]]] = {
    "opt": opt.isolate,
    "llc": llc.isolate,
    "spirv-opt": spirv.isolate,
}
"""Each returns the names of the passes that are left, or none if it could not list them."""

_NEEDS_EARLIER_PASSES = {"fix-irreducible", "unify-loop-exits", "structurizecfg"}
"""Alone, these also fail on what they are never given: a switch, or an irreducible cycle."""


def invocation_of(command: Command) -> Invocation:
    invocation = Invocation.of(command)
    if invocation is None or invocation.tool not in TOOLS:
        cause = "needs a shell" if command.plain is None else "runs none of them"
        tools = ", ".join(TOOLS)
        raise ReducerError(
            f"--isolate takes one plain command of {tools}; `{command.text}` {cause}"
        )
    return invocation


def isolate(judge: CommandJudge, document: Document, is_last: bool) -> tuple[Document, list[str]]:
    """Changes the judge's command, and gives the input for that and the passes that it runs.

    It is tried before the input is reduced and, if several passes are left, after: `is_last`.
    """
    trial = Trial(judge, invocation := invocation_of(judge.command), document, is_last)
    if not (passes := TOOLS[invocation.tool](trial)):
        return document, []
    if len(passes) == 1 and invocation.tool != "spirv-opt":  # whose pass is an option like any
        trial.drop_options()
    whole = judge.command.words
    judge.command.become(trial.invocation.naming())
    if _NEEDS_EARLIER_PASSES.intersection(passes) and judge.fails(whole, trial.document):
        judge.also = judge.also or whole
    return trial.document, passes
