"""The one interface through which `fuzz`, `check`, `reduce` and `replay` reach a compiler.

A target runs its compiler in the calling process or as a child, and may crash or hang with it.
Callers therefore hold targets in a worker process, which they build from a `TargetSpec`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ...compiler.clock import CompilerClock
from ...compiler.errors import UserError
from ...compiler.ir import Module
from .verdict import Verdict


@dataclass(frozen=True, slots=True)
class TargetSpec:
    """All that is needed to open the same target in another process."""

    name: str = "reference"
    fault: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    """The user's choices, such as `("tool", "opt-19")` or `("adapter", "llvmpipe")`."""

    def option(self, key: str) -> str | None:
        return dict(self.options).get(key)


@dataclass(frozen=True, slots=True)
class Capture:
    """A module in another compiler's format, which a target is to take as it is."""

    suffix: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Reproducer:
    """Shows a failure with the tool alone: files by base name, and a shell command beside them.

    The first file is the compiler's input. The command exits with 0 once the bug is fixed.
    """

    files: tuple[tuple[str, bytes], ...]
    command: str


class Target(CompilerClock, ABC):
    """A compiler under test. Opening one raises `MissingTool` if it cannot run here."""

    batch_size = 1
    """How many modules `check_batch` likes to be given."""
    seconds_per_case = 10.0
    """A small case that takes longer than this hangs."""
    profiles: tuple[str, ...] = ("mixed",)
    """The generator profiles that meet its preconditions; a campaign's default."""
    captures: tuple[str, ...] = ()
    """The suffixes that `check_capture` takes."""

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec

    @abstractmethod
    def version(self) -> str:
        """The tools under test and their versions, on one line."""

    @abstractmethod
    def check(self, module: Module) -> Verdict: ...

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        """The verdicts that `check` would give, for less."""
        return [self.check(module) for module in modules]

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        """For reducing: `check`, less any steps that could only show some other failure."""
        return self.check(module)

    def check_capture(self, capture: Capture) -> Verdict:
        raise UserError(
            f"target {self.spec.name} does not read {capture.suffix} files; "
            "`cfgcut convert FILE -o FILE.cfg` makes a module of the same shape"
        )

    def explain(self, subject: Module | Capture, verdict: Verdict) -> str:
        """A slower look at a reduced failure: the guilty pass, or the stale frame field."""
        return ""

    def reproducer(self, subject: Module | Capture, verdict: Verdict) -> Reproducer | None:
        return None
