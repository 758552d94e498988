"""A fixture: one minimal module, and what is known about the failure that it shows."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePath
from typing import Any

from ..base.checkouts import CHECKOUT
from ..base.reproducer_steps import ReproducerStep
from ..reducer.document import Document
from ..reducer.running.recorded import RecordedJudge

# A folder's name has at most so many words of this form, which keeps it within any file system's
# limit whatever a target file is called.
_NAME_WORD = r"[a-z0-9]{1,24}"
_MOST_NAME_WORDS = 6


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
class Checkout:
    """The user's folder that holds the target file, the tool or the script that a fixture names."""

    way: str
    """How the fixture's commands spell that folder, such as `../..`."""
    landmark: str
    """A file in it, by which it is found again after the fixture has been moved."""
    root: Path = Path()
    """Where it is now."""


@dataclass(frozen=True, slots=True)
class Fixture:
    """A reduced module, its judge (a target or the user's test), and the failure it shows."""

    module: Source
    target: str | None = None
    """The target's name, or its file. It is None where the user's own test was the judge."""
    target_version: str = ""
    options: tuple[tuple[str, str], ...] = ()
    """The target's options. Anyone can write a record, so check what they name before it runs."""
    fault: str | None = None
    """The deliberate bugs of the reference compiler under which it fails, joined by commas."""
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
    """A cfgcut command that shows the failure, for a person to run in the fixture's folder."""
    test: str = ""
    """The user's command, which takes a file last and exits with 0 if it fails. Replay skips it."""
    test_input: str = ""
    """The base name under which that test was given its file, which some scripts rely on."""
    diagnosis: str = ""
    output: str = ""
    original: Source | None = None
    reproducer_files: tuple[tuple[str, bytes], ...] = ()
    """The reproducer's files, each with its base name. The first is the compiler's input."""
    reproducer_command: str = ""
    """A command that needs no cfgcut, and exits with 0 once the bug is fixed. Replay skips it."""
    # With `kind`, the next four are the failure from which the signature was printed.
    symptom: str = ""
    stage: str = ""
    guilty: str = ""
    device: str = ""
    timeout: float | None = None
    """The user's own time limit in seconds, if the failure needs it."""
    memory: int | None = None
    """The user's own memory limit in MiB, if the failure needs it."""
    checked: tuple[str, ...] = ()
    """The checks that were made up to the failure. A pass that lacks one shows nothing."""
    reproducer_steps: tuple[ReproducerStep, ...] = ()
    """What `reproducer_command` does, if the target that wrote it could say."""
    artifacts: tuple[tuple[str, bytes], ...] = ()
    """The compiler's input and what it made of that, stage by stage, each with its base name."""
    judge: RecordedJudge | None = None
    """The option of `reduce` that `test` was made from, with all that went with it."""
    checkout: Checkout | None = None
    """Set when the fixture is stored or read, if it names any of the user's files."""

    @property
    def has_target_file(self) -> bool:
        return (self.target or "").lower().endswith((".toml", ".py"))

    @property
    def identity(self) -> str:
        """A digest that two fixtures share if they put the same module to the same judge."""
        judge = (self.target, sorted(self.options), self.fault, self.test, self.module.suffix)
        text = ascii(judge)
        if self.checkout:  # It is the same fixture in any folder, and in any copy of the checkout.
            for spelling in (str(self.checkout.root), self.checkout.way):
                text = text.replace(ascii(spelling)[1:-1], CHECKOUT)
        return hashlib.sha256(text.encode() + self.module.data).hexdigest()

    @property
    def required_checks(self) -> tuple[str, ...]:
        """The checks that a pass must rest on.

        Where they were not recorded, as in records 1 and 2, they follow from the failure's kind.
        """
        if self.checked:
            return self.checked
        if self.kind in ("wrong-result", "replay-mismatch"):
            return ("ran",)
        # A tool may verify its own output, so a target file need not have had a validator.
        had_validator = not self.has_target_file and ("validator", "none") not in self.options
        if self.kind == "invalid-output" and had_validator:
            return ("validated",)
        return ()

    @property
    def default_name(self) -> str:
        """A name for its folder, such as `llvm-spirv-crash-69583627`."""
        judge = self.fault or PurePath(self.target or "test").stem  # a target may be a TOML file
        if "," in judge:
            judge = "faults"
        words = re.findall(_NAME_WORD, f"{judge} {self.kind or ''}".lower())
        return "-".join([*words[-_MOST_NAME_WORDS:], self.identity[:8]])


def fixture_of(original: Document, reduced: Document, origin: str, **facts: Any) -> Fixture:
    """Returns the fixture of a reduction. `facts` are more of its fields, by name."""
    before, after = (Source(f".{each.format}", each.render()) for each in (original, reduced))
    return fixture_of_files(
        before, after, origin, before=_size_of(original), after=_size_of(reduced), **facts
    )


def _size_of(document: Document) -> Size:
    size = document.size()
    return Size(size.blocks, size.instructions)


def fixture_of_files(original: Source, reduced: Source, origin: str, **facts: Any) -> Fixture:
    """Returns the fixture of a reduction from its two files. `facts` are more of its fields.

    A failure under a fault is `fixed`, since the compiler as it ships does not have it.
    """
    status = Status.FIXED if facts.get("fault") else Status.OPEN
    return Fixture(module=reduced, original=original, status=status, origin=origin, **facts)
