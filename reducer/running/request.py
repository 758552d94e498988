"""What `cfgcut reduce` is asked to do, and what it gives back."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...base.guard import Guard
from ..document import Document
from ..errors import ReducerError
from ..intake.table import NO_COMMAND
from ..reduction import check_pass_names
from ..result import Cost, Reduction
from .journal import Journal
from .judge import Judge

if TYPE_CHECKING:
    from ..meaning.given import GivenInput
    from ..meaning.outputs import OutputKind
    from ..meaning.report import WitnessReport

OpenTarget = Callable[[Document, Guard], AbstractContextManager[tuple[Judge, Document]]]
"""Opens a target on the input, and yields its judge and the document to reduce. It names the
target's own files to the guard."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `cfgcut reduce`, by their names. Those that do not go together are refused."""

    file: Path
    output: Path | None = None
    test: str | None = None
    run: str | None = None
    miscompile: str | None = None
    target: OpenTarget | None = None
    scratch: str | None = None
    entry: str | None = None
    inputs: Sequence["GivenInput"] = ()
    """Those of `--input`."""
    output_kinds: Sequence["OutputKind"] = ()
    """What the command of `--miscompile` may print, besides a module."""
    keep_defined: bool = False
    expect: str | None = None
    here: bool = False
    isolate: bool = False
    by_lines: bool = False
    timeout: float | None = None
    jobs: int = 1
    retries: int = 0
    skip: Collection[str] = ()
    fresh: bool = False
    strict: bool = False
    wants_facts: bool = False

    def __post_init__(self) -> None:
        if len(self.judges) > 1 or (self.by_lines and not self.judges):
            raise ReducerError(NO_COMMAND)
        if (self.target or self.scratch is not None) and (
            self.expect or self.here or self.by_lines
        ):
            raise ReducerError("--expect, --here and --lines go with --test or --run")
        if self.miscompile is not None and (self.expect or self.by_lines):
            raise ReducerError("--expect and --lines go with --test or --run")
        if (self.entry is not None or self.inputs) and not (self.compares or self.keep_defined):
            raise ReducerError(
                "--entry and --input go with --miscompile, --scratch or --keep-defined"
            )
        if self.isolate and (self.target or self.test is not None or self.scratch is not None):
            raise ReducerError("--isolate needs the compiler's own command: --run or --miscompile")
        check_pass_names(self.skip)

    @property
    def judges(self) -> list[object]:
        """The options that say what fails, of those that were given."""
        given = (self.test, self.run, self.miscompile, self.target, self.scratch)
        return [each for each in given if each is not None]

    @property
    def compares(self) -> bool:
        """Whether the test runs the module itself, and so keeps it defined unasked."""
        return self.miscompile is not None or self.scratch is not None

    def refuse_text_fixture(self, document: Document) -> None:
        """Raises if a fixture or a lit test is wanted of a file that is reduced as text."""
        if self.wants_facts and document.format == "lines":
            raise ReducerError("a fixture holds a module, and this file is reduced by lines")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The result of `cfgcut reduce`, with all that the command prints or keeps."""

    original: Document
    reduction: Reduction[Document]
    output: Path
    set_aside: Callable[[Path], None]
    """Keeps a copy of a file, which is about to be replaced, in the work folder."""
    journal: Journal
    costs: dict[str, Cost]
    taken: str
    """Which module was reduced."""
    command: str | None
    """The command that fails on the output, whose path goes in place of `{}`."""
    is_command_new: bool
    witness: "WitnessReport | None"
    """For a wrong result: the inputs, and both results."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What a fixture should record, by the names of its fields."""
