"""What a run of a module has done so far, as its instructions and library calls see it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..formats.ssa.model import Function
from .inputs import Fill, Inputs
from .memory import RunMemory
from .module import LoadedModule
from .types import SizedType
from .values import STACK_SPACE, OutOfSteps, Pointer, Region, Value


class TracedCall(NamedTuple):
    """A call to a traced stand-in."""

    name: str
    types: Sequence[SizedType]
    arguments: tuple[Value, ...]
    seen: tuple[list[Value], ...]  # the first bytes behind each pointer that it may read
    result_type: SizedType
    result: Value
    written: Sequence[tuple[Fill, Region]] = ()  # what it writes, and where those bytes are drawn
    is_plain: bool = True  # its types alone say how its arguments are passed


@dataclass(slots=True, eq=False)
class Activation:
    """A call of one of the module's functions that has not yet returned."""

    function: Function
    values: dict[str, Value]
    height: int  # of the stack when it began
    label: str = ""  # the block in which it has paused
    position: int = 0  # of the step in that block
    visits: dict[str, int] = field(default_factory=dict)  # how often it has entered each block
    coroutine: Any = None  # the one whose body this is
    is_resumed: bool = False  # it is not the coroutine's first call


class Paused(Exception):
    """An instruction waits: for other threads, or for its coroutine to be resumed.

    Each call that this passes on its way out adds itself to `calls`. `RunState.resume` later makes
    the same calls again, and each goes on at the instruction where it paused.
    """

    def __init__(self, request: Any) -> None:
        self.request = request
        self.calls: list[Activation] = []


class RunState(ABC):
    """The memory, the stack and the recorded effects of a run that may take `limit` steps."""

    def __init__(self, module: LoadedModule, inputs: Inputs, limit: int) -> None:
        self.module, self.inputs, self.memory = module, inputs, RunMemory(inputs)
        self._limit = limit
        self.arguments: list[Value] = []
        self.value: Value = None
        self.other_values: list[Value] = []
        """What the threads of a workgroup after the first have returned."""
        self.calls: list[TracedCall] = []
        self.printed = bytearray()
        self.stack: list[Region] = []
        self.heap: set[Region] = set()
        self.steps = 0
        self.place = ""
        """The function and block in which the run stopped early."""
        self.entered: set[tuple[str, str]] = set()
        """Each block that ran, after its function's title."""
        self.called: set[str] = set()
        """Each function and intrinsic that was called, by the name that the module has for it."""
        self.invocations = 0
        """How often a function of the module or a stand-in has been called."""
        self.known_function: str | None = None
        """One that wrote through a pointer in the source, and that this module says does not."""
        self.barriers = 0
        self.volatile_accesses: list[Value] = []
        """For each, the number that it stores, or else None."""
        self.has_volatile_copies = False
        """Whether it made a volatile `memcpy` or the like, which may become any accesses."""
        self.thread: int | None = None
        """Which thread of a workgroup is running. None if a thread runs alone."""
        self.race: str | None = None
        """The first race among the threads, in words that complete "it ..."."""
        self.coroutines: dict[Region, Any] = {}
        """Each coroutine that has not been split, by its frame."""
        self.has_asked_for_a_frame = False
        """Whether an open size may be that of a coroutine's frame."""
        self.active: list[Activation] = []
        self.resuming: list[Activation] = []
        self._answers: list[Value] = []

    @abstractmethod
    def execute(self, function: Function, arguments: Sequence[Value]) -> Value:
        """Runs a function of the module, and returns its result."""

    def wait(self, request: Any) -> Value:
        """Pauses the instruction that calls this. Once it is resumed, returns the answer."""
        if self._answers:
            return self._answers.pop()
        raise Paused(request)

    def resume(self, calls: Sequence[Activation], answer: Value) -> None:
        """Makes the next call go on with some paused ones, whose `wait` then returns `answer`."""
        self.resuming, self._answers = list(calls), [answer]

    def spend(self, steps: int) -> None:
        """Counts the work of a library call as steps, and raises `OutOfSteps` if there are too
        many."""
        self.steps += steps
        if self.steps > self._limit:
            self.steps -= steps  # the work is not done, so it must not count as spent
            raise OutOfSteps

    def allocate(self, name: str, size: int, align: int) -> Pointer:
        self.stack.append(Region(name, size, align, STACK_SPACE, is_local=True))
        return Pointer(self.stack[-1], 0)

    def unwind(self, height: int) -> None:
        """Frees the allocas above this height of the stack."""
        while len(self.stack) > height:
            self.memory.free(self.stack.pop())
