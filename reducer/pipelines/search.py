"""Finds the first pass after which a failure shows, and the passes that it cannot do without."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...base.minimise import minimise
from .pipeline import Pipeline

AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])

_FEW_STEPS = 8
"""Up to so many steps are tried one by one, which costs at most four runs more than halving."""


class Bisection:
    """Searches some steps, the last of which is known to fail, for the first that fails.

    The caller makes each run, so that the searches of several cases can share a batch.
    """

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self.last_passing = -1
        self.first_failing = steps - 1

    @property
    def is_done(self) -> bool:
        return self.first_failing <= self.last_passing + 1

    @property
    def probe(self) -> int:
        """The step to try next.

        A later pass can hide what an earlier one did, so a short list is walked backwards.
        """
        if self._steps <= _FEW_STEPS:
            return self.first_failing - 1
        return (self.last_passing + self.first_failing) // 2

    def record(self, fails: bool) -> None:
        """Takes the outcome of `probe`."""
        if fails:
            self.first_failing = self.probe
        else:
            self.last_passing = self.probe


def shortest_prefix(pipeline: AnyPipeline, fails: Callable[[AnyPipeline], bool]) -> AnyPipeline:
    """Returns the shortest failing prefix of a failing pipeline. Its last pass is guilty."""
    search = Bisection(len(pipeline))
    while not search.is_done:
        search.record(fails(pipeline.prefix(search.probe + 1)))
    return pipeline.prefix(search.first_failing + 1)


def fewest_passes(pipeline: AnyPipeline, fails: Callable[[AnyPipeline], bool]) -> AnyPipeline:
    """Returns a failing pipeline without each pass that its failure does not need."""
    if pipeline.is_fixed:
        return pipeline
    return pipeline.keeping(minimise(pipeline.passes, lambda some: fails(pipeline.keeping(some))))
