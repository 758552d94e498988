"""What a target says of one input."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ..reducer.noise import common, fits


class Outcome(StrEnum):
    PASS = "pass"
    INVALID = "invalid"  # the input broke the target's preconditions, or is undefined
    FAIL = "fail"


class Kind(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    UNSTRUCTURED = "unstructured"
    INVALID_OUTPUT = "invalid-output"
    UNDEFINED_VALUE = "undefined-value"
    WRONG_RESULT = "wrong-result"
    REPLAY_MISMATCH = "replay-mismatch"


@dataclass(frozen=True, slots=True)
class Failure:
    """Its signature is printed from this, and is never parsed back."""

    kind: Kind
    symptom: str
    stage: str = ""
    guilty: str = ""
    """The pass."""
    device: str = ""
    wording: str = ""
    """A template for the signature. By default it is the symptom, then the pass in brackets."""
    undecided: bool = False
    """Second opinions could not tell which part is guilty. On a smaller input they may."""

    def verdict(self, detail: str = "", place: str | None = None) -> "Verdict":
        wording = self.wording or ("{symptom} [{guilty}]" if self.guilty else "{symptom}")
        signature = wording.format(
            symptom=self.symptom, stage=self.stage, guilty=self.guilty, device=self.device
        )
        return Verdict(Outcome.FAIL, self.kind, signature, detail, place, (), self)


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    kind: Kind | None = None
    signature: str | None = None
    """Stays the same while the input shrinks, so it holds no label, number or address."""
    detail: str = ""
    """For people: the tool's output, the first difference, or why the input is invalid."""
    place: str | None = None
    """The label of the input's block at which the failure shows, where that is known."""
    counters: tuple[tuple[str, int], ...] = ()
    """What the target counted, such as `edges` and `edges_executed`, or a pass's report."""
    failure: Failure | None = field(default=None, compare=False)

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAIL

    def same_failure(self, other: "Verdict") -> bool:
        own, theirs = self.signature or "", other.signature or ""
        return self.failed and self.kind == other.kind and (fits(own, theirs) or fits(theirs, own))

    def but(self, **facts: Any) -> "Verdict":
        """With other facts about its failure, if it is one."""
        if self.failure is None:
            return self
        changed = replace(self.failure, **facts).verdict()
        return replace(self, signature=changed.signature, failure=changed.failure)


PASSED = Verdict(Outcome.PASS)


def invalid(reason: str) -> Verdict:
    return Verdict(Outcome.INVALID, detail=reason)


def failure(kind: Kind, signature: str, detail: str = "", place: str | None = None) -> Verdict:
    return Failure(kind, signature).verdict(detail, place)


def without_noise(verdicts: Sequence[Verdict]) -> Verdict:
    """The last of some failures of one kind, with a wildcard for what differs between them."""
    last = verdicts[-1]
    if last.failure:
        failures = [verdict.failure or last.failure for verdict in verdicts]
        guilty = last.failure.guilty * all(f.guilty == last.failure.guilty for f in failures)
        last = last.but(symptom=common([f.symptom for f in failures]), guilty=guilty)
    return replace(last, signature=common([verdict.signature or "" for verdict in verdicts]))
