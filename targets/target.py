"""The one interface through which `fuzz`, `check`, `reduce` and `replay` reach a compiler.

A target runs its compiler in the calling process or as a child, and may crash or hang with it.
Callers therefore hold targets in a worker process, which they build from a `TargetSpec`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..base.errors import UserError
from ..base.reproducer_steps import ReproducerStep
from ..compiler.clock import CompilerClock
from ..compiler.ir import Module
from ..compiler.ir.groups import is_cooperative
from ..reducer.running.judge import HANG_MARGIN, hang_shortcut
from .module_batch import ModuleBatch
from .verdict import Check, Verdict

# A tool that outlasts cfgcut's estimate of its time may be only slow. So for a final verdict it
# gets this many times the estimate, but no more than a minute extra.
_FINAL_FACTOR, _MOST_EXTRA_SECONDS = 10, 60.0


@dataclass(frozen=True, slots=True)
class TargetSpec:
    """All that is needed to open the same target in another process."""

    name: str = "reference"
    fault: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    """The user's choices, such as `("tool", "opt-19")` or `("adapter", "llvmpipe")`."""

    def option(self, key: str) -> str | None:
        return dict(self.options).get(key)

    @property
    def is_file(self) -> bool:
        """Whether the name is the path of a user's target file."""
        return self.name.lower().endswith(".toml") or self.is_python_file

    @property
    def is_python_file(self) -> bool:
        return self.name.lower().endswith(".py")


@dataclass(frozen=True, slots=True)
class Capture:
    """A module in another compiler's format, which a target is to take as it is."""

    suffix: str
    data: bytes


Subject: TypeAlias = Module | Capture
Input: TypeAlias = Subject | ModuleBatch
"""Whatever a worker can be given for one verdict."""
Files: TypeAlias = tuple[tuple[str, bytes], ...]
"""The base name and the contents of each of some files."""


class Limit(NamedTuple):
    seconds: float
    idle: float
    """How much of a tool's sleep counts: a wrapper may be waiting for the real compiler."""


@dataclass(frozen=True, slots=True)
class TimeLimit:
    """How a caller changes the time after which a case hangs."""

    seconds: float | None = None
    """The user's own limit."""
    exact: bool | None = None
    """While a hang is reduced: whether to wait for longer than the limit, or for much less."""

    def limit(self, usual: float, extended: bool = False) -> Limit:
        """`extended` gives a slow tool the chance to end, unless the user has set the limit."""
        if extended:
            usual = min(_FINAL_FACTOR * usual, usual + _MOST_EXTRA_SECONDS)
        seconds = self.seconds or usual
        idle = 1.0 if self.seconds else max(0.1, seconds / (seconds + 5))
        if self.exact is not None:
            seconds = seconds * HANG_MARGIN if self.exact else hang_shortcut(seconds)
        return Limit(seconds, idle)


@dataclass(frozen=True, slots=True)
class Reproducer:
    """Shows a failure with the tool alone: files by base name, and a shell command beside them.

    The first file is the compiler's input. The command exits with 0 once the bug is fixed.
    """

    files: Files
    command: str
    steps: tuple[ReproducerStep, ...] = ()
    """What the command does, for exporters. Empty if the target cannot describe all of it."""


class Target(CompilerClock, ABC):
    """A compiler under test. Opening one raises `MissingTool` if it cannot run here."""

    batch_size = 1
    """How many modules `check_batch` likes to be given."""
    seconds_per_case = 10.0
    """A small case that takes longer than this hangs."""
    profiles: tuple[str, ...] = ("mixed",)
    """The generator profiles that meet its preconditions; a campaign's default. One that is listed
    several times is drawn that much more often."""
    convergent: Sequence[str] = ()
    """The generator's `Convergent` features that the toolchain, and the device, define."""
    without: Sequence[str] = ()
    """The generator features and the types that the compiler lacks, such as `u64`. A module that
    uses such a type is `invalid`."""
    captures: tuple[str, ...] = ()
    """The suffixes that `check_capture` takes."""
    isolated = False
    """The compiler runs in child processes, within `patience`. So a crash or a hang of this
    process is cfgcut's own trouble, where otherwise it is the compiler's."""
    blames_exceptions = True
    """The compiler under test is Python, or is called from it, so an exception is its crash."""
    checks: tuple[Check, ...] = ()
    """The checks that a pass of `check` rests on. A chain works its own out for each case. A target
    that names none is taken at its word."""
    turned_off: Mapping[Check, str] = {}
    """The checks that the user has chosen to go without, each with the choice that did it."""
    unavailable: Mapping[Check, str] = {}
    """The checks that it is meant to make and cannot make here, each with what to install."""
    time_limit = TimeLimit()

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec

    @abstractmethod
    def version(self) -> str:
        """The tools under test and their versions, on one line."""

    @abstractmethod
    def check(self, module: Module) -> Verdict: ...

    def probe(self) -> None:
        """Raises `Trouble` if the target is in no state to give true verdicts."""

    def recipe(self, module: Module) -> dict[str, str]:
        """The settings that make, by name, the choices that the module's seed makes here."""
        from ..compiler.emit.llvm import named_choices

        return {} if is_cooperative(module) else named_choices(module)

    def input_text(self, module: Module) -> str:
        """The text that the compiler is given for a module. Empty if it is not given text."""
        return ""

    def check_batch(self, modules: Sequence[Module]) -> list[Verdict]:
        """The verdicts that `check` would give, for less. A campaign confirms its failures.

        A failure that needs the batch may be given to any of its modules.
        """
        return [self.check(module) for module in modules]

    def check_together(self, modules: Sequence[Module]) -> list[Verdict]:
        """`check_batch`, without any short cut that only a campaign may take."""
        return self.check_batch(modules)

    def check_for(self, module: Module, failure: Verdict) -> Verdict:
        """For reducing: `check`, less any steps that could only show some other failure."""
        return self.check(module)

    def check_capture(self, capture: Capture) -> Verdict:
        raise UserError(
            f"target {self.spec.name} does not read {capture.suffix} files; "
            "`cfgcut convert FILE -o FILE.cfg` makes a module of the same shape"
        )

    def check_capture_for(self, capture: Capture, failure: Verdict) -> Verdict:
        """For reducing: `check_capture`, less any steps that could only show some other failure."""
        return self.check_capture(capture)

    def explain(self, subject: Subject, verdict: Verdict) -> str:
        """A slower look at a reduced failure: the guilty pass, or the stale frame field."""
        return ""

    def suspect_kernels(self, module: Module, verdict: Verdict) -> list[Module]:
        """The kernels that a coroutine was cut into, if its failure lies in compiling one of them.

        A campaign then reduces a plain module with that kernel's graph instead of the coroutine.
        """
        return []

    def reproducer(self, subject: Subject, verdict: Verdict) -> Reproducer | None:
        return None

    def artifacts(self, subject: Input, verdict: Verdict) -> Files:
        """The files that the compiler reads and writes on the way to a failure, for its fixture.

        The first is the compiler's input. Files that only the failing step would write are absent.
        """
        return ()

    def batch_reproducer(self, batch: ModuleBatch, verdict: Verdict) -> Reproducer | None:
        return None
