"""What a target says of one input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from ..base.errors import MissingTool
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


class Check(StrEnum):
    """The checks that a verdict can rest on, in the order in which they are made."""

    COMPILED = "compiled"  # the compiler ended, in time and without an error
    VALIDATED = "validated"  # a verifier or a validator read its output
    STRUCTURE = "structure"  # the output's control flow was held to the compiler's promises
    RAN = "ran"  # the output was run, and compared with the input's meaning

    @property
    def negated(self) -> str:
        """The words that say that this check was not made."""
        return {"ran": "not run", "structure": "structure not checked"}.get(self, f"not {self}")


EXPECTED_CHECKS = (Check.VALIDATED, Check.RAN)
"""A reader would take these for granted, so a pass says why it lacks one."""

SUSPENDS = "suspends"
"""The counter in which a target that lowers coroutines says how many suspends a case passed."""

FOUND_BY = {
    Kind.CRASH: Check.COMPILED,
    Kind.HANG: Check.COMPILED,
    Kind.INVALID_OUTPUT: Check.VALIDATED,
    Kind.UNSTRUCTURED: Check.STRUCTURE,
    Kind.UNDEFINED_VALUE: Check.RAN,
    Kind.WRONG_RESULT: Check.RAN,
    Kind.REPLAY_MISMATCH: Check.RAN,
}
"""For each kind of failure, the last check that can have been made when it is found."""


class Unchecked(MissingTool):
    """No failure was seen, but a check that was meant to be made could not be, so it is no pass."""


class Wording(Enum):
    """The forms that a signature can take, each with an example."""

    MESSAGE = auto()  # Assertion `L->isLoopSimplifyForm()' failed [loop-unroll]
    SENTENCE = auto()  # structurizecfg changes what the function computes
    AFTER_STAGE = auto()  # restructuring: a raw branch is left
    ON_DEVICE = auto()  # a dispatch depends on those before it, on cuda


class Latitude(NamedTuple):
    """What a capture is allowed on the inputs that are tried, and is still judged on the rest."""

    flaws: frozenset[str] = frozenset()
    """The ways in which it goes wrong on some, such as by not ending."""
    lengths: tuple[tuple[str, int], ...] = ()
    """The most bytes that it needs of each buffer."""

    def is_within(self, other: "Latitude") -> bool:
        most = dict(other.lengths)
        fits_buffers = all(length <= most.get(name, length) for name, length in self.lengths)
        return fits_buffers and self.flaws <= other.flaws


@dataclass(frozen=True, slots=True)
class Failure:
    """The facts of a failure. Its signature is printed from them, and is never parsed back."""

    kind: Kind
    symptom: str
    stage: str = ""
    """The stage or runner that showed the failure."""
    guilty: str = ""
    """The pass, stage or other part that is at fault, if that is known."""
    device: str = ""
    wording: Wording = Wording.MESSAGE
    subject: str = ""
    """What a sentence blames when no part is known to be guilty, such as "the compiler"."""
    undecided: bool = False
    """Second opinions could not tell which part is guilty. On a smaller input they may."""
    suspects: tuple[str, ...] = ()
    """The stages that may be guilty, if nothing can judge the files between them."""
    killed: bool = False
    """The tool died of a signal, where otherwise it reported an error and left."""
    stopped_after: float | None = None
    """For a wrong result where the compiled code does not end, the seconds to wait for it."""
    latitude: Latitude = field(default=Latitude(), compare=False)
    """For a capture's wrong result, what the capture itself takes. A reduction may take no more."""

    @property
    def signature(self) -> str:
        """The line by which failures of one kind are told apart."""
        match self.wording:
            case Wording.MESSAGE:
                return f"{self.symptom} [{self.guilty}]" if self.guilty else self.symptom
            case Wording.SENTENCE:
                return f"{self.guilty or self.subject} {self.symptom}"
            case Wording.AFTER_STAGE:
                return f"{self.stage}: {self.symptom}"
            case Wording.ON_DEVICE:
                return f"{self.symptom}, on {self.device}"

    def verdict(self, detail: str = "", place: str | None = None) -> "Verdict":
        return Verdict(Outcome.FAIL, self.kind, self.signature, detail, place, (), self)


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
    checked: tuple[Check, ...] = field(default=(), compare=False)
    """The checks that were made. A failure ends them."""
    unchecked: tuple[tuple[Check, str], ...] = field(default=(), compare=False)
    """For a pass: the checks that were left out, each with the reason."""
    needs_batch: bool = field(default=False, compare=False)
    """The compiler failed on a batch that held this case, and on no case of it alone."""
    member: int = field(default=0, compare=False)
    """For the verdict on a whole batch: the position of the module that it came from."""

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAIL

    def same_failure(self, other: "Verdict") -> bool:
        own, theirs = self.signature or "", other.signature or ""
        return self.failed and self.kind == other.kind and (fits(own, theirs) or fits(theirs, own))

    def with_failure(self, failure: Failure) -> "Verdict":
        """Returns this verdict with other facts, and so with the signature that they give."""
        return replace(self, signature=failure.signature, failure=failure)

    def fields(self) -> dict[str, object]:
        """Returns what `check --json` shows of every verdict."""
        return {
            "verdict": self.outcome,
            "kind": self.kind,
            "signature": self.signature,
            "detail": self.detail,
            "place": self.place,
            "checked": self.checked,
        }

    def stopped_after(self, seconds: float) -> "Verdict":
        """Records how long a reproducer should wait for code that does not end."""
        if self.failure is None:
            return self
        return self.with_failure(replace(self.failure, stopped_after=seconds))

    def shown_by(self, stage: str, device: str = "", wording: Wording | None = None) -> "Verdict":
        """Records where the failure showed, if this is one."""
        if self.failure is None:
            return self
        wording = wording or self.failure.wording
        return self.with_failure(replace(self.failure, stage=stage, device=device, wording=wording))

    def blaming(self, *parts: str) -> "Verdict":
        """Records the part that is at fault, or the several that may be, if this is a failure."""
        if self.failure is None:
            return self
        guilty, suspects = " or ".join(parts), parts if len(parts) > 1 else ()
        return self.with_failure(replace(self.failure, guilty=guilty, suspects=suspects))

    def resting_on(self, checks: Collection[Check], left_out: Mapping[Check, str]) -> "Verdict":
        """Records which checks were made, given those that a passing input gets."""
        if self.outcome is Outcome.INVALID:
            return self
        order = list(Check)
        if self.kind is not None:
            reached = order[: order.index(FOUND_BY[self.kind]) + 1]
            return replace(self, checked=tuple(check for check in reached if check in checks))
        return replace(
            self,
            checked=tuple(check for check in order if check in checks),
            unchecked=tuple((check, left_out[check]) for check in order if check in left_out),
        )

    def coverage(self) -> list[str]:
        """Says, a line each, which checks were made and which were not."""
        made = f"checked: {', '.join(self.checked) or 'as the target sees fit'}"
        return [made, *(f"{check.negated}: {reason}" for check, reason in self.unchecked)]

    def require(self, checks: Collection[str]) -> None:
        """Raises `Unchecked` if this is a pass that does not rest on each of these checks."""
        if self.outcome is not Outcome.PASS or not self.checked:
            return
        for check in Check:
            if check in checks and check not in self.checked:
                reason = dict(self.unchecked).get(check, "the target makes no such check")
                raise Unchecked(f"no failure was seen, but {check.negated}: {reason}")


PASSED = Verdict(Outcome.PASS)


def invalid(reason: str) -> Verdict:
    return Verdict(Outcome.INVALID, detail=reason)


def failure(kind: Kind, signature: str, detail: str = "", place: str | None = None) -> Verdict:
    return Failure(kind, signature).verdict(detail, place)


def without_noise(verdicts: Sequence[Verdict]) -> Verdict:
    """Returns the last of some failures of one kind, with a wildcard wherever they differ."""
    last = verdicts[-1]
    if last.failure:
        failures = [verdict.failure or last.failure for verdict in verdicts]
        is_one_pass = all(each.guilty == last.failure.guilty for each in failures)
        symptom = common([each.symptom for each in failures])
        guilty = last.failure.guilty if is_one_pass else ""
        last = last.with_failure(replace(last.failure, symptom=symptom, guilty=guilty))
    return replace(last, signature=common([verdict.signature or "" for verdict in verdicts]))
