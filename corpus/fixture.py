"""A fixture: one minimal module, and what is known about the failure that it shows."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from ..reducer.document import Document


class Status(StrEnum):
    OPEN = "open"  # the target still fails on the module
    FIXED = "fixed"  # the target passes, and a failure is a regression


@dataclass(frozen=True, slots=True)
class Source:
    """A module in any format, as the bytes of its file."""

    suffix: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Size:
    blocks: int
    instructions: int


@dataclass(frozen=True, slots=True)
class Fixture:
    module: Source
    target: str | None = None
    """None where the user's own test was the judge."""
    target_version: str = ""
    options: tuple[tuple[str, str], ...] = ()
    """Anyone can write a record: check the target and these before running what they name."""
    fault: str | None = None
    fails_under_fault: bool = True
    """False for a negative control: a near miss that the fault must leave alone."""
    status: Status = Status.OPEN
    kind: str | None = None
    signature: str | None = None
    place: str | None = None
    """The label of the block at which the failure shows."""
    summary: str = ""
    origin: str = ""
    upstream: str = ""
    before: Size | None = None
    after: Size | None = None
    command: str = ""
    """For people: a cfgcut command that shows the failure, run in the fixture's folder."""
    test: str = ""
    """The user's command, which takes a file last and exits with 0 if it fails. Replay skips it."""
    test_input: str = ""
    """The base name under which that test was given its file, which some scripts rely on."""
    diagnosis: str = ""
    output: str = ""
    original: Source | None = None
    reproducer_files: tuple[tuple[str, bytes], ...] = ()
    """By base name. The first is the compiler's input."""
    reproducer_command: str = ""
    """Needs no cfgcut, and exits with 0 once the bug is fixed. Replay never runs it."""
    symptom: str = ""
    stage: str = ""
    guilty: str = ""
    device: str = ""
    """With `kind`, these four are the failure from which the signature was printed."""
    timeout: float | None = None
    """The user's own time limit in seconds, if the failure needs it."""
    memory: int | None = None
    """The user's own memory limit in MiB, likewise."""
    checked: tuple[str, ...] = ()
    """The checks that were made up to the failure. A pass that lacks one shows nothing."""

    @property
    def identity(self) -> str:
        """Equal for two fixtures that put the same module to the same judge."""
        judge = (self.target, sorted(self.options), self.fault, self.test, self.module.suffix)
        return hashlib.sha256(ascii(judge).encode() + self.module.data).hexdigest()

    @property
    def required_checks(self) -> tuple[str, ...]:
        """The checks that a pass must rest on. Records 1 and 2 have only the failure's kind."""
        if self.checked:
            return self.checked
        if self.kind in ("wrong-result", "replay-mismatch"):
            return ("ran",)
        # A tool may verify its own output, so a target file need not have had a validator.
        is_own = (self.target or "").lower().endswith(".toml")
        if (
            self.kind == "invalid-output"
            and not is_own
            and ("validator", "none") not in self.options
        ):
            return ("validated",)
        return ()

    @property
    def default_name(self) -> str:
        judge = self.fault or PurePath(self.target or "test").stem  # a target may be a TOML file
        judge = "faults" if "," in judge else judge
        words = f"{judge} {self.kind or ''}".lower()
        return "-".join([*re.findall(r"[a-z0-9]{1,24}", words)[-6:], self.identity[:8]])


def fixture_of(original: Document, reduced: Document, origin: str, **facts: Any) -> Fixture:
    before, after = (Source(f".{each.format}", each.render()) for each in (original, reduced))
    sizes = {"before": Size(*original.size()[:2]), "after": Size(*reduced.size()[:2])}
    return fixture_of_files(before, after, origin, **sizes, **facts)


def fixture_of_files(original: Source, reduced: Source, origin: str, **facts: Any) -> Fixture:
    """A failure under a fault is `fixed`, since the compiler as it ships does not have it."""
    status = Status.FIXED if facts.get("fault") else Status.OPEN
    return Fixture(module=reduced, original=original, status=status, origin=origin, **facts)
