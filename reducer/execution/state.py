"""What a run of a module has done so far, as its instructions and library calls see it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ..formats.ssa.model import Function
from .inputs import Inputs
from .memory import Memory
from .module import Module
from .types import Type
from .values import STACK_SPACE, OutOfSteps, Pointer, Region, Value


class Call(NamedTuple):
    """A call to a traced stand-in."""

    name: str
    types: Sequence[Type]
    arguments: tuple[Value, ...]
    seen: tuple[list[Value], ...]  # the first bytes behind each pointer that it may read
    result_type: Type
    result: Value


class RunState(ABC):
    """The memory, the stack and the recorded effects of a run that may take `limit` steps."""

    def __init__(self, module: Module, inputs: Inputs, limit: int) -> None:
        self.module, self.inputs, self.memory = module, inputs, Memory(inputs)
        self._limit = limit
        self.arguments: list[Value] = []
        self.value: Value = None
        self.calls: list[Call] = []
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
        self.steps += steps
        if self.steps > self._limit:
            self.steps = self._limit + 1  # the work is not done, so it must not count as spent
            raise OutOfSteps

    def allocate(self, name: str, size: int, align: int) -> Pointer:
        self.stack.append(Region(name, size, align, STACK_SPACE))
        return Pointer(self.stack[-1], 0)

    def unwind(self, height: int) -> None:
        while len(self.stack) > height:
            self.memory.free(self.stack.pop())
