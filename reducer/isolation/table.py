"""The tools whose commands can be shrunk, and what is done for all of them."""

from collections.abc import Callable

from ..document import Document
from ..errors import ReducerError
from ..running.command import Command
from ..running.judge import CommandJudge
from ..running.tools import Invocation
from . import llc, opt, spirv
from .narrowing import Isolation

TOOLS: dict[str, Callable[[Isolation], list[str]]] = {
    "opt": opt.isolate,
    "llc": llc.isolate,
    "spirv-opt": spirv.isolate,
}
"""Each returns the names of the passes that are left, or none if it could not list them."""

_NEEDS_EARLIER_PASSES = {"fix-irreducible", "unify-loop-exits", "structurizecfg"}
"""Alone, these also fail on what they are never given: a switch, or an irreducible cycle."""


def invocation_of(command: Command) -> Invocation:
    """Returns a command as a tool with its options. Raises `ReducerError` if it cannot
    be isolated."""
    invocation = Invocation.of(command)
    if invocation is None or invocation.tool not in TOOLS:
        cause = "needs a shell" if command.plain is None else "runs none of them"
        tools = ", ".join(TOOLS)
        raise ReducerError(
            f"--isolate takes one plain command of {tools}; `{command.text}` {cause}"
        )
    return invocation


def isolate(judge: CommandJudge, document: Document, is_last: bool) -> tuple[Document, list[str]]:
    """Cuts the judge's command down to the guilty passes. Returns the input for the new command,
    and the names of those passes.

    It is called before the input is reduced. If several passes are left, it is called again
    afterwards, with `is_last`.
    """
    invocation = invocation_of(judge.command)
    isolation = Isolation(judge, invocation, document, is_last)
    passes = TOOLS[invocation.tool](isolation)
    if not passes:
        return document, []
    # A pass of `spirv-opt` is an option like any other, and would be dropped with the rest.
    if len(passes) == 1 and invocation.tool != "spirv-opt":
        isolation.drop_options()
    whole = judge.command.words
    judge.command.become(isolation.invocation.naming())
    if _NEEDS_EARLIER_PASSES.intersection(passes) and judge.fails(whole, isolation.document):
        judge.also = judge.also or whole
    return isolation.document, passes
