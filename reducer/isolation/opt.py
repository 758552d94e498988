"""Isolates the guilty pass of an `opt` command."""

import re

from ..document import Document
from ..pipelines.opt import OptPass, OptPipeline, OptRuns
from ..pipelines.search import shortest_prefix
from ..running.tools import Invocation, name_of
from .narrowing import Isolation, narrow

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz")
_MOST_ALONE = 64
"""This many of the last passes are tried alone, at a run each. An adaptor holds fewer than this."""


def isolate(isolation: Isolation) -> list[str]:
    """Narrows the command to as few passes as still fail, and returns their names."""
    steps = _OptSteps(isolation)
    pipeline = steps.listed()
    if not pipeline:
        return []
    pipeline = narrow(isolation, pipeline, steps.running, steps.compiled)
    if len(pipeline) > 1:
        pipeline = steps.guilty_run(pipeline) or pipeline
    if len(pipeline) == 1 or isolation.is_last:
        steps.simplify_text(pipeline)
    return pipeline.names()


class _OptSteps:
    """The steps that are particular to `opt`."""

    def __init__(self, isolation: Isolation) -> None:
        self._isolation, self._given, self._bare = (
            isolation,
            isolation.invocation,
            _without_passes(isolation),
        )

    def running(self, pipeline: OptPipeline) -> Invocation:
        """Returns the command that runs just these passes."""
        return self._bare.adding(*pipeline.options())

    def compiled(self, pipeline: OptPipeline, *options: str) -> Document | None:
        """Returns the best input after these passes, in its own encoding."""
        if self._isolation.document.format == "ll":
            options = ("-S", *options)
        invocation = self.running(pipeline).without("S", "disable-output")
        return self._isolation.compiled(invocation.adding(*options))

    def listed(self) -> OptPipeline | None:
        """Returns the passes as `opt` spells them out, or else as they were given, if they fail."""
        given = self._given
        printing = given.without("o", "S", "disable-output").adding("-disable-output")
        printed = self._isolation.run(printing.adding("-print-pipeline-passes")).text
        for text in (printed, given.value("passes", "p") or ""):
            pipeline = OptPipeline.parse(text)
            if pipeline and self._isolation.still_fails(self.running(pipeline)):
                return pipeline
        return None

    def guilty_run(self, pipeline: OptPipeline) -> OptPipeline | None:
        """Returns one pass that fails on the module as it is just before the first failing run."""
        isolation, whole = self._isolation, self.running(pipeline)
        runs = OptRuns.from_log(isolation.run(whole.adding(OptRuns.LISTING)).log)
        runs = shortest_prefix(
            runs, lambda some: isolation.still_fails(whole.adding(*some.options()))
        )
        isolation.invocation = whole
        if not runs:
            return None
        document = self.compiled(pipeline, *runs.prefix(len(runs) - 1).options())
        if document is None:
            return None
        for each in reversed(pipeline.passes[-_MOST_ALONE:]):
            alone = pipeline.keeping([each])
            if isolation.still_fails(self.running(alone), document):
                return alone
        return None

    def simplify_text(self, pipeline: OptPipeline) -> None:
        """Drops the passes' parameters and adaptors from the command, as far as it still fails."""
        for texts in (pipeline.names(), [each.text for each in pipeline.passes]):
            pairs = zip(texts, pipeline.passes, strict=True)
            innermost = [OptPass(text, each.adaptors[-1:]) for text, each in pairs]
            for passes in ([OptPass(text) for text in texts], innermost):
                if self._isolation.still_fails(self.running(pipeline.keeping(passes))):
                    return


def _without_passes(isolation: Isolation) -> Invocation:
    """Returns the command without its passes. Up to LLVM 15, each is also an option of its own."""
    bare = isolation.invocation.without("passes", "p", *_LEVELS)
    if bare != isolation.invocation:
        return bare
    listed = isolation.run(bare.without("o").adding("-print-passes"), b"").text
    known = set(re.findall(r"^  ([\w-]+)", listed, re.MULTILINE))
    return bare.without(*(name_of(option) for option in bare.options if name_of(option) in known))
