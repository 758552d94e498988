"""What a chain needs of its runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from ...compiler.clock import CompilerClock
from ...compiler.ir import Module
from ..oracles.expectation import Expectation, expect
from ..target import Capture
from ..verdict import PASSED, Check, Kind, Verdict, failure
from .batch import Batch, Case
from .stages import Shell

LOST_INTERFACE = "the output cannot be called"

Recompile = Callable[[bytes], bytes | None]
"""Takes another file through the stages that a capture went through. Gives None if one fails."""


class Runner(CompilerClock, ABC):
    """Runs a compiler's output, and compares the results with the interpreter's."""

    name: str
    suffixes: tuple[str, ...]
    """The suffixes of the files that it runs."""
    entry: str | None = None
    """The function that it calls in a file of one case, whatever the compiler's input called it."""
    checks: tuple[Check, ...] = (Check.COMPILED, Check.RAN)
    """What is known of a case once it has passed here."""
    judges_earlier_stages = True
    """False if a file has the interface that it needs only after the last stage."""

    runs_captures: tuple[str, ...] = ()
    """The suffixes of the users' files whose meaning it knows, and whose output it can judge."""

    def version(self) -> str:
        return ""

    def can_run(self, source: Batch) -> bool:
        """Whether it can run the compiler's input too."""
        return source.suffix in self.suffixes

    @cached_property
    def others(self) -> Sequence["Runner"]:
        """Other devices that run the same files, for a second opinion."""
        return ()

    def expect(self, module: Module) -> Expectation | Verdict | None:
        """Returns what the module must compute here, or `invalid` if it cannot be run."""
        return expect(module)

    @abstractmethod
    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        """Runs each file, and returns verdicts. It may leave out the cases that pass."""

    def judge_capture(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        """Runs what the compiler made of a user's file, if `runs_captures` is set.

        A pass says in its detail what was run, or in `unchecked` why nothing could be.
        """
        raise NotImplementedError

    def judge_candidate(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        """For reducing: `judge_capture`, with any short cut that the result's own check undoes."""
        return self.judge_capture(capture, output, recompile)

    def explain(self, compiled: Callable[[], Batch | None]) -> str:
        """Diagnoses a failure that it has shown. `compiled` makes that case's output again."""
        return ""

    def command(self, file: str, case: Case) -> Shell | None:
        """Returns a command that makes the same check without cfgcut."""
        return None


def wrong_result(difference: str) -> Verdict:
    return failure(Kind.WRONG_RESULT, "outputs differ", difference)


def not_run(reason: str) -> Verdict:
    """Returns the verdict on a capture that was compiled, and could not be run."""
    return replace(PASSED, unchecked=((Check.RAN, f"a wrong result would not show: {reason}"),))


def lost_interface(cause: str) -> Verdict:
    """Returns the verdict on an output that is valid, but cannot be called as the input could."""
    return failure(Kind.INVALID_OUTPUT, LOST_INTERFACE, cause)
