"""What a target says of one input."""

from dataclasses import dataclass
from enum import StrEnum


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

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAIL

    def same_failure(self, other: "Verdict") -> bool:
        return self.failed and (self.kind, self.signature) == (other.kind, other.signature)


PASSED = Verdict(Outcome.PASS)


def invalid(reason: str) -> Verdict:
    return Verdict(Outcome.INVALID, detail=reason)


def failure(kind: Kind, signature: str, detail: str = "", place: str | None = None) -> Verdict:
    return Verdict(Outcome.FAIL, kind, signature, detail, place)
