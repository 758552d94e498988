"""The smallest command and input so far, and how a command's pipeline is narrowed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...base.process import Run
from ...base.text import word_set
from ..document import Document
from ..errors import FormatError
from ..formats.table import parse_document
from ..pipelines.search import AnyPipeline, fewest_passes, shortest_prefix
from ..running.judge import CommandJudge
from ..running.tools import Invocation, name_of
from ..symptoms import complaint

_ESSENTIAL = word_set(
    "o S disable-output passes mtriple march mcpu mattr target-env x "
    "run-pass start-before stop-after"
)
"""The options that are never dropped, since they choose the output, the target or the passes."""


_LISTING_TIME_FACTOR = 4
"""A run that prints the module after each pass is slow, so it gets this many times a
test's time."""
_USUAL_SECONDS = 60
"""The time limit of a test that has none of its own."""


class Isolation:
    """The smallest command and input that still fail, while the guilty pass is searched for.

    `is_last` says that the input has been reduced, so no other search will follow.
    """

    def __init__(
        self, judge: CommandJudge, invocation: Invocation, document: Document, is_last: bool
    ) -> None:
        self.is_last = is_last
        self.judge, self.invocation, self.document = judge, invocation, document

    def still_fails(self, invocation: Invocation, document: Document | None = None) -> bool:
        """Whether a command still fails on a document, by default the best. If so, the two are the
        new best."""
        judge, document = self.judge, document or self.document
        judge.runs += 1
        fails = judge.fails(judge.command.resolved(invocation.naming()), document)
        if fails:
            self.invocation, self.document = invocation, document
        return fails

    def run(self, invocation: Invocation, data: bytes | None = None) -> Run:
        """Runs a command for what it prints, by default on the best input."""
        judge, words = self.judge, self.judge.command.resolved(invocation.naming())
        judge.runs += 1
        data = self.document.render() if data is None else data
        seconds = _LISTING_TIME_FACTOR * (judge.timeout or _USUAL_SECONDS)
        return judge.command.run(data, seconds, words, merged=False)

    def running_pass(self) -> str | None:
        """Returns the pass in which the best command crashes, if its stack dump names one."""
        run = self.run(self.invocation.without("o").adding("-o", "-"))
        return complaint(run.status, run.messages)[1]

    def compiled(self, invocation: Invocation) -> Document | None:
        """Returns what a command makes of the best input, or None if it fails."""
        run = self.run(invocation.without("o").adding("-o", "-"))
        return self.read(run.output) if run.ok else None

    def read(self, data: bytes) -> Document | None:
        """Parses a tool's output in the input's format. Returns None if it cannot be read."""
        with suppress(FormatError):
            return self.judge.prepared(parse_document(data, f"input.{self.document.format}"))
        return None

    def drop_options(self) -> None:
        """Drops each option that the failure does not need.

        A word that is no option may be the value of the one before it, so both stay.
        """
        for place in reversed(range(len(self.invocation.options))):
            options = self.invocation.options
            is_alone = all(map(name_of, options[place : place + 2]))
            if is_alone and name_of(options[place]) not in _ESSENTIAL:
                self.still_fails(
                    replace(self.invocation, options=options[:place] + options[place + 1 :])
                )


def narrow(
    isolation: Isolation,
    pipeline: AnyPipeline,
    running: Callable[[AnyPipeline], Invocation],
    compiled: Callable[[AnyPipeline], Document | None],
) -> AnyPipeline:
    """Returns the fewest passes found. `isolation` holds a command that runs `pipeline`, and fails.

    A pass may need what earlier ones promise, so those are run into the input rather than left
    out. They are left out only where even the reduced input needs state that no file can hold.
    """

    def fails(some: AnyPipeline) -> bool:
        return isolation.still_fails(running(some))

    def folds(count: int) -> bool:
        """Whether the rest still fail on the output of the first so many passes."""
        document = compiled(pipeline.prefix(count))
        return document is not None and isolation.still_fails(
            running(pipeline.after(count)), document
        )

    pipeline = shortest_prefix(pipeline, fails)
    if len(pipeline) == 1 or folds(len(pipeline) - 1):
        return pipeline.after(len(pipeline) - 1)
    if not isolation.is_last:
        return pipeline
    pipeline = fewest_passes(pipeline, fails)
    for count in reversed(range(1, len(pipeline))):
        if folds(count):
            return pipeline.after(count)
    return pipeline.after(0)
