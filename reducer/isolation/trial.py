"""The best command and input so far, and the search over a list of passes that tools share."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from ...base.process import Run
from ...base.text import word_set
from ..document import Document
from ..errors import FormatError
from ..formats.table import parse_document
from ..running.judge import CommandJudge
from ..running.tools import Invocation, name_of

P = TypeVar("P")

_ESSENTIAL = word_set(
    "o S disable-output passes mtriple march mcpu mattr target-env x "
    "run-pass start-before stop-after"
)


class Trial:
    def __init__(
        self, judge: CommandJudge, invocation: Invocation, document: Document, is_last: bool
    ) -> None:
        """With `is_last`, the input has been reduced."""
        self.is_last = is_last
        self.judge, self.invocation, self.document = judge, invocation, document

    def keeps(self, invocation: Invocation, document: Document | None = None) -> bool:
        """Whether the failure is still there. If it is, these are the new best."""
        judge, document = self.judge, document or self.document
        judge.runs += 1
        if fails := judge.fails(judge.command.resolved(invocation.naming()), document):
            self.invocation, self.document = invocation, document
        return fails

    def run(self, invocation: Invocation, data: bytes | None = None) -> Run:
        """By default on the best input."""
        judge, words = self.judge, self.judge.command.resolved(invocation.naming())
        judge.runs += 1
        data = self.document.render() if data is None else data
        return judge.command.run(data, 4 * (judge.timeout or 60), words, merged=False)

    def compiled(self, invocation: Invocation) -> Document | None:
        run = self.run(invocation.without("o").adding("-o", "-"))
        return self.read(run.output) if run.ok else None

    def read(self, data: bytes) -> Document | None:
        with suppress(FormatError):
            return self.judge.prepared(parse_document(data, f"input.{self.document.format}"))
        return None

    def drop_options(self) -> None:
        """A word that is no option may be the value of the one before it, so both stay."""
        for place in reversed(range(len(self.invocation.options))):
            options = self.invocation.options
            is_alone = all(map(name_of, options[place : place + 2]))
            if is_alone and name_of(options[place]) not in _ESSENTIAL:
                self.keeps(replace(self.invocation, options=options[:place] + options[place + 1 :]))


def narrow(
    trial: Trial,
    passes: Sequence[P],
    running: Callable[[Sequence[P]], Invocation],
    compiled: Callable[[Sequence[P]], Document | None],
) -> Sequence[P]:
    """The fewest passes found. `trial` holds a command that runs `passes`, and fails.

    A pass may need what earlier ones promise, so those are run into the input rather than left
    out. They are left out only where even the reduced input needs state that no file can hold.
    """

    def folds(count: int) -> bool:
        document = compiled(passes[:count])
        return document is not None and trial.keeps(running(passes[count:]), document)

    ends = range(1, len(passes))
    passes = passes[: 1 + bisect_left(ends, True, key=lambda k: trial.keeps(running(passes[:k])))]
    if len(passes) == 1 or folds(len(passes) - 1):
        return passes[-1:]
    if not trial.is_last:
        return passes
    size = len(passes) // 2
    while size:
        for start in reversed(range(0, len(passes), size)):
            fewer = [*passes[:start], *passes[start + size :]]
            passes = fewer if fewer and trial.keeps(running(fewer)) else passes
        size //= 2
    return passes[next(filter(folds, reversed(range(1, len(passes)))), 0) :]
