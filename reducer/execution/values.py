"""Values, and the ways in which a run stops early.

An integer is an unsigned `int`, a float is a `float`, and a vector or an aggregate is a `tuple`.
A `Pointer` stays one through `ptrtoint`, since no run may depend on where an object lies.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

Value: TypeAlias = Any
Operation: TypeAlias = Callable[..., Value]


class UndefinedBehaviour(Exception):
    """The run has undefined behaviour. The message completes "it ...", as in "divides by zero"."""


class Unsure(Exception):
    """The interpreter cannot tell what happens next."""


class Unsupported(Unsure):
    """The message names a construct that the interpreter does not know."""


class OutOfSteps(Exception):
    """The run has not ended within its limit."""


class Exited(Exception):
    """The run called a function that does not return."""


class Redrawn(Exception):
    """The inputs have been adapted to the run, which must start again."""


class Mark(Enum):
    """What stands in for a value that is no particular one."""

    POISON = "poison"
    UNDEF = "undef"
    OPEN = "any value"  # defined, but the compiler's to choose
    UNKNOWN = "unknown"  # a value, undef or poison: only the interpreter is in doubt


POISON, UNDEF, OPEN, UNKNOWN = Mark.POISON, Mark.UNDEF, Mark.OPEN, Mark.UNKNOWN


@dataclass(frozen=True, slots=True)
class Partial:
    """An integer that is no poison, but has `free` bits: a bit field beside unset ones, say."""

    bits: int
    free: int
    is_nonzero: bool = False  # as is the result of `strcmp` for strings that differ


@dataclass(eq=False, slots=True)
class Region:
    """An object in memory. What it holds belongs to the run, as does a local itself."""

    name: str
    size: int
    align: int
    space: int | None = None  # the address space, if it is known
    is_visible: bool = False  # to the caller, under the same name before and after compiling
    is_constant: bool = False
    is_input: bool = False
    may_merge: bool = False  # may be given another object's address
    initial: Callable[[], Mapping[int, Value]] | None = None  # the bytes that are not zero
    blank: Mark = UNDEF  # what each byte holds at first, if there is no `initial`
    start: int = 0  # the least offset; a drawn pointer leads into the midst of its buffer
    is_opaque: bool = False  # a coroutine's frame, of which not even the size is known
    is_local: bool = False  # an alloca
    held_as: Any = None  # the type of the value that a local holds in place of its bytes
    held: Value = None
    on_comparison: "Callable[[Pointer, Pointer, str], None] | None" = None  # see `placement.py`


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one is slow to make
class Pointer:
    """An offset into an object."""

    region: Region | None  # None for a plain number, such as null
    offset: int

    def is_inside(self, size: int = 0) -> bool:
        """Whether `size` bytes from here lie in the object. With 0, the address just past its end
        does too."""
        region = self.region
        return region is not None and region.start <= self.offset <= region.size - size


NULL = Pointer(None, 0)
GLOBAL_SPACE, WORKGROUP_SPACE, STACK_SPACE = 1, 3, 5
"""Address spaces, as AMDGPU and NVPTX both number them."""


def signed(value: int, bits: int) -> int:
    """Reads an unsigned integer of so many bits as a signed one."""
    return value - (1 << bits) if value >> (bits - 1) else value


def poison_or_unknown(*operands: Value) -> Mark:
    """Returns the result of an operation on operands of which one is not a plain value."""
    return POISON if any(operand is POISON for operand in operands) else UNKNOWN


def scalars(value: Value) -> Iterator[Value]:
    """Yields each scalar of a vector or an aggregate, or else the value itself."""
    if type(value) is not tuple:
        yield value
        return
    for member in value:
        yield from scalars(member)


def filled_like(shape: Value, mark: Mark) -> Value:
    """Returns a value that has the members of `shape`, each of which is `mark`."""
    return tuple(filled_like(member, mark) for member in shape) if type(shape) is tuple else mark


def with_free_bits(bits: int, free: int) -> Value:
    """Returns an integer whose `free` bits may be anything, or a plain one if there are none."""
    return Partial(bits & ~free, free) if free else bits


def is_defined(value: Value) -> bool:
    """Whether a scalar is a number, though perhaps one that is the compiler's to choose."""
    return value is OPEN or type(value) in (int, float)


def as_partial(value: Value, width: int) -> Partial | None:
    """Returns an integer as known and free bits, or None if it may be poison or an address."""
    if type(value) is int:
        return Partial(value, 0)
    if value is UNDEF or value is OPEN:
        return Partial(0, (1 << width) - 1)
    return value if type(value) is Partial else None


def settled(value: Value, use: str) -> Value:
    """Returns a value on which the course of the run depends, or raises if it is not a particular
    one.

    `use` goes into the message, as "branches on" does.
    """
    if value is POISON or value is UNDEF:
        raise UndefinedBehaviour(f"{use} {value.value}")
    if type(value) in (Mark, Partial):
        raise Unsure(f"{use} a value that LLVM leaves open")
    return value


def number(value: Value, use: str) -> int:
    """Does as `settled` does, for a value that must be a plain integer."""
    if type(settled(value, use)) is not int:
        raise Unsure(f"{use} an address")
    return int(value)
