"""The one interface through which plain runs and the coroutine schedulers reach a device.

A launch runs one thread for each entry of a work list. Thread `t` is instance `instances[t]`, and
its frame is `slots[t]`. Word `k` of an input or output buffer is at `instance * length + k`. Word
`k` of a frame buffer is at `slot * slot_stride + k * field_stride`, so one compiled kernel serves
both frame layouts.
"""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..clock import CompilerClock
from ..errors import UserError
from ..ir import Buffer, Module, Role, Type
from ..oracle.floats import FloatRules
from ..oracle.interpreter import Status
from ..passes import STANDARD, Passes

Words: TypeAlias = "array[int]"
"""An array of 32-bit words, which is always `array("I")`."""

JUNK = 0xA5C3_96E1
"""What a word of device memory reads as until it is written."""


class BeyondLimits(UserError):
    """A module needs more than the device declares. That is never a finding."""


class Rejected(Exception):
    """The device's compiler refused a valid module. The message is the compiler's."""


class DeviceLost(Exception):
    """The driver failed a call. Nothing on the device can be trusted in this process again."""


@dataclass(frozen=True, slots=True)
class Limits:
    """What a device can run. None means no limit."""

    u64: bool = True
    nesting: int | None = None
    """How deep structured constructs may nest."""
    buffers: int | None = None
    fuel: int = 1 << 20
    """How many loop iterations one thread may make in one launch, before it is stopped."""

    @property
    def without(self) -> tuple[str, ...]:
        """The types that the device lacks, as a target names them."""
        return () if self.u64 else (Type.U64.value,)

    def check(self, module: Module, device: str, nesting: int = 0) -> None:
        """Raises `BeyondLimits` if the device cannot run a module that nests so deep."""
        if self.buffers is not None and len(module.buffers) > self.buffers:
            count = len(module.buffers)
            raise BeyondLimits(f"{device} binds {self.buffers} buffers, and the module has {count}")
        if self.nesting is not None and nesting > self.nesting:
            raise BeyondLimits(
                f"{device} nests {self.nesting} deep, and the module needs {nesting}"
            )
        if not self.u64 and Type.U64 in module.types():
            raise BeyondLimits(f"this {device} adapter has no 64-bit integers; choose another")


@dataclass(frozen=True, slots=True)
class Work:
    """The work list of one launch: which instances run, and where their frames are."""

    instances: Sequence[int]
    slots: Sequence[int] | None = None
    """The slot of each instance's frame. By default it is the instance's own number."""
    slot_stride: int = 0
    field_stride: int = 1

    @property
    def frames(self) -> Sequence[int]:
        return self.instances if self.slots is None else self.slots

    def encoded(self) -> Words:
        """Returns the work list as kernels read it: the count, the two strides, the instances, and
        then the slots."""
        words = array("I", (len(self.instances), self.slot_stride, self.field_stride))
        words.extend(self.instances)
        words.extend(self.frames)
        return words


class Memory(ABC):
    """`size` words on a device, freed with this object. They are undefined until written."""

    def __init__(self, size: int) -> None:
        self.size = size

    def read(self, start: int = 0, count: int | None = None) -> Words:
        count = self.size - start if count is None else count
        self._check(start, count)
        return self._read(start, count) if count else array("I")

    def write(self, words: Words, start: int = 0) -> None:
        self._check(start, len(words))
        if words:
            self._write(words, start)

    def _check(self, start: int, count: int) -> None:
        if start < 0 or count < 0 or start + count > self.size:
            raise IndexError(f"words {start} to {start + count} of a memory of {self.size}")

    @abstractmethod
    def _read(self, start: int, count: int) -> Words: ...

    @abstractmethod
    def _write(self, words: Words, start: int) -> None: ...


class Kernel(ABC):
    """One compiled module. A suspend in it is a jump."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.buffers = tuple(buffers)

    def launch(self, work: Work, memory: Mapping[str, Memory]) -> dict[int, Status]:
        """Runs to the end, and gives the status of each instance that did not return.

        `memory` holds a different memory for each of the module's buffers, by name, and may hold
        more. No instance or slot may be listed twice.
        """
        if not work.instances:
            return {}
        instances = max(work.instances) + 1
        for buffer in self.buffers:
            needed = instances * buffer.length
            if buffer.role is Role.FRAME:
                last = max(work.frames) * work.slot_stride
                needed = last + (buffer.length - 1) * work.field_stride + 1
            if memory[buffer.name].size < needed:
                raise IndexError(f"buffer {buffer.name} needs {needed} words for this launch")
        return self._launch(work, [memory[buffer.name] for buffer in self.buffers], instances)

    @abstractmethod
    def _launch(self, work: Work, memory: list[Memory], instances: int) -> dict[int, Status]:
        """Does the launch. `memory` is in the order of `buffers`, and every instance is below
        `instances`."""


class Device(CompilerClock, ABC):
    """Something that compiles and runs modules.

    Opening one raises `MissingTool` if it cannot run here. None falls back to another.
    """

    name: str
    limits = Limits()
    float_rules = FloatRules.EXACT
    """The rules for floats in the language that it is given."""

    @abstractmethod
    def version(self) -> str:
        """Returns the hardware, driver and compiler, on one line."""

    @abstractmethod
    def compile(self, modules: Sequence[Module], passes: Passes = STANDARD) -> list[Kernel]:
        """Compiles raw or structured modules to a kernel each. A device that needs structure gets
        it through `passes`."""

    @abstractmethod
    def allocate(self, size: int) -> Memory: ...

    def upload(self, words: Words) -> Memory:
        memory = self.allocate(len(words))
        memory.write(words)
        return memory
