"""What a run of a module has done so far, as its instructions and library calls see it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ..formats.ssa.model import Function
from .inputs import Inputs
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


class RunState(ABC):
    """The memory, the stack and the recorded effects of a run that may take `limit` steps."""

    def __init__(self, module: LoadedModule, inputs: Inputs, limit: int) -> None:
        self.module, self.inputs, self.memory = module, inputs, RunMemory(inputs)
        self._limit = limit
        self.arguments: list[Value] = []
        self.value: Value = None
        self.calls: list[TracedCall] = []
        self.printed = bytearray()
        self.stack: list[Region] = []
        self.heap: set[Region] = set()
        self.steps = 0
        self.entered: set[tuple[str, str]] = set()
        """Each block that ran, after its function's title."""
        self.called: set[str] = set()
        """Each function and intrinsic that was called, by the name that the module has for it."""
        self.barriers = self.volatile_accesses = 0
        """How many were executed. Their effects lie outside this thread, and are not modelled."""

    @abstractmethod
    def execute(self, function: Function, arguments: Sequence[Value]) -> Value:
        """Runs a function of the module, and returns its result."""

    def spend(self, steps: int) -> None:
        """Counts the work of a library call as steps, and raises `OutOfSteps` if there are too
        many."""
        self.steps += steps
        if self.steps > self._limit:
            self.steps = self._limit + 1  # the work is not done, so it must not count as spent
            raise OutOfSteps

    def allocate(self, name: str, size: int, align: int) -> Pointer:
        self.stack.append(Region(name, size, align, STACK_SPACE))
        return Pointer(self.stack[-1], 0)

    def unwind(self, height: int) -> None:
        """Frees the allocas above this height of the stack."""
        while len(self.stack) > height:
            self.memory.free(self.stack.pop())
