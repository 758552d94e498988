"""Isolates the guilty pass of an `opt` command."""

import re

from ..document import Document
from ..pipelines.opt import OptPass, OptPipeline, OptRuns
from ..pipelines.search import shortest_prefix
from ..running.tools import Invocation, name_of
from .trial import Trial, narrow

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz")
_MOST_ALONE = 64
"""So many of the last passes are tried alone, at a run each. An adaptor holds fewer than this."""


def isolate(trial: Trial) -> list[str]:
    isolation = _Isolation(trial)
    pipeline = isolation.listed()
    if not pipeline:
        return []
    pipeline = narrow(trial, pipeline, isolation.running, isolation.compiled)
    if len(pipeline) > 1:
        pipeline = isolation.guilty_run(pipeline) or pipeline
    if len(pipeline) == 1 or trial.is_last:
        isolation.simplify_text(pipeline)
    return pipeline.names()


class _Isolation:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._given, self._bare = trial, trial.invocation, _without_passes(trial)

    def running(self, pipeline: OptPipeline) -> Invocation:
        return self._bare.adding(*pipeline.options())

    def compiled(self, pipeline: OptPipeline, *options: str) -> Document | None:
        """Returns the best input after these passes, in its own encoding."""
        if self._trial.document.format == "ll":
            options = ("-S", *options)
        invocation = self.running(pipeline).without("S", "disable-output")
        return self._trial.compiled(invocation.adding(*options))

    def listed(self) -> OptPipeline | None:
        """Returns the passes as `opt` spells them out, or else as they were given, if they fail."""
        given = self._given
        printing = given.without("o", "S", "disable-output").adding("-disable-output")
        printed = self._trial.run(printing.adding("-print-pipeline-passes")).text
        for text in (printed, given.value("passes", "p") or ""):
            pipeline = OptPipeline.parse(text)
            if pipeline and self._trial.keeps(self.running(pipeline)):
                return pipeline
        return None

    def guilty_run(self, pipeline: OptPipeline) -> OptPipeline | None:
        """Returns one pass that fails on the module as it is just before the first failing run."""
        trial, whole = self._trial, self.running(pipeline)
        runs = OptRuns.from_log(trial.run(whole.adding(OptRuns.LISTING)).log)
        runs = shortest_prefix(runs, lambda some: trial.keeps(whole.adding(*some.options())))
        trial.invocation = whole
        if not runs:
            return None
        document = self.compiled(pipeline, *runs.prefix(len(runs) - 1).options())
        if document is None:
            return None
        for each in reversed(pipeline.passes[-_MOST_ALONE:]):
            alone = pipeline.keeping([each])
            if trial.keeps(self.running(alone), document):
                return alone
        return None

    def simplify_text(self, pipeline: OptPipeline) -> None:
        """Drops the passes' parameters and adaptors from the command, as far as it still fails."""
        for texts in (pipeline.names(), [each.text for each in pipeline.passes]):
            pairs = zip(texts, pipeline.passes, strict=True)
            innermost = [OptPass(text, each.adaptors[-1:]) for text, each in pairs]
            for passes in ([OptPass(text) for text in texts], innermost):
                if self._trial.keeps(self.running(pipeline.keeping(passes))):
                    return


def _without_passes(trial: Trial) -> Invocation:
    """Returns the command without its passes. Up to LLVM 15, each is also an option of its own."""
    bare = trial.invocation.without("passes", "p", *_LEVELS)
    if bare != trial.invocation:
        return bare
    listed = trial.run(bare.without("o").adding("-print-passes"), b"").text
    known = set(re.findall(r"^  ([\w-]+)", listed, re.MULTILINE))
    return bare.without(*(name_of(option) for option in bare.options if name_of(option) in known))
