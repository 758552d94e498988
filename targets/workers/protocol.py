"""What a worker's processes say to each other: pickles over private socket pairs."""

import traceback
from dataclasses import dataclass
from typing import Any

from ...base.errors import UserError
from ..target import Target
from ..verdict import Verdict

CONTROL = 3
"""The descriptor on which a host talks to its caller."""


@dataclass(frozen=True, slots=True)
class TargetInfo:
    """What a caller needs to know of a target that lives in another process."""

    version: str
    batch_size: int
    seconds_per_case: float
    profiles: tuple[str, ...]
    captures: tuple[str, ...]
    isolated: bool = False
    unavailable: tuple[str, ...] = ()
    """What it is meant to check and cannot check here, and why."""
    convergent: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    @classmethod
    def of(cls, target: Target) -> "TargetInfo":
        return cls(
            target.version(),
            target.batch_size,
            target.seconds_per_case,
            tuple(target.profiles),
            tuple(target.captures),
            target.isolated,
            tuple(f"output {c.negated}: {why}" for c, why in target.unavailable.items()),
            tuple(target.convergent),
            tuple(target.without),
        )


@dataclass(frozen=True, slots=True)
class Reply:
    """The value or the exception of one call."""

    value: Any = None
    error: Exception | None = None
    imported: tuple[str, ...] = ()
    """Modules that the call loaded. The host loads them too, so later runners need not."""
    retiring: bool = False
    """Whether the runner has grown too much, and exits after this reply."""


class Died(Exception):
    """A call crashed, hung or used too much memory. The worker can still be used."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


def portable(error: Exception) -> Exception:
    """Returns an exception that can be sent to another process.

    The caller may be unable to unpickle a library's exception, and would lose its traceback.
    """
    if isinstance(error, UserError | OSError):
        return error
    return RuntimeError("in a worker:\n" + "".join(traceback.format_exception(error)))
