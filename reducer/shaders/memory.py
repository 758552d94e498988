"""Buffers and shared memory: their bytes, what is not known of those, and who has touched them.

Two accesses race if they come from different invocations, one writes, not both are atomic, and no
barrier orders them. The invocations run one after another between barriers, so it is enough to keep
the latest access of each kind to each place, merged with those that it is not ordered after.
"""

import struct
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

from .floats import FORMATS, Bounded
from .types import Kind, Layout, Type
from .values import (
    OpenValue,
    SpecialFloat,
    Undecided,
    Undefined,
    Uninitialised,
    Unknown,
    unknown_among,
)

LARGEST_BUFFER = 1 << 20
"""A drawn buffer grows no further. An index beyond that is wild, and no sign of a short array."""
_WORD = struct.Struct("<I")
_SEVERAL = -1
"""Stands for more than one invocation, or more than one workgroup."""
ORDER_OF_ATOMICS = "a value that depends on the order of atomic operations"


class Accessor(Protocol):
    """The invocation that makes an access."""

    number: int
    group: int
    has_unfenced_writes: bool


class Mark(NamedTuple):
    """A stored scalar whose bytes do not tell all: an unknown, a computed float or a zero."""

    offset: int
    type: Type
    value: Any
    at: int
    """The place of the store."""

    @property
    def size(self) -> int:
        return max(self.type.width // 8, 1)

    def bits(self) -> Any:
        if self.type.kind is Kind.FLOAT:
            return FORMATS[self.type.width].to_bits(self.value)
        return self.value


class Access(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC_READ = 2
    ATOMIC_WRITE = 3


_RACES_WITH = (
    (Access.WRITE, Access.ATOMIC_WRITE),
    tuple(Access),
    (Access.WRITE,),
    (Access.READ, Access.WRITE),
)
"""By `Access`."""
_VERBS = ("reads", "writes", "reads", "updates")

_Record: TypeAlias = tuple[int, int, int, int]
"""An access's invocation and workgroup, the barriers that came before it, and its place."""


@dataclass(slots=True, eq=False)
class Region:
    """The memory of one buffer, or of one shared variable in one workgroup."""

    name: str
    layout: Layout
    data: bytearray
    granule: int
    """No scalar that is accessed here is smaller. Marks and records are kept for each granule."""
    key: Hashable = None
    """Identifies it from one run to the next."""
    marks: dict[int, Mark] = field(default_factory=dict)
    written: set[int] = field(default_factory=set)
    first_reads: dict[int, int] = field(default_factory=dict)
    """The place of the first read of each granule that had not been written by then."""
    filler: bytes = b""
    """Elements that the runtime array grows by when an access needs them. Empty if it is fixed."""
    grown: bytearray = field(default_factory=bytearray)
    is_shared: bool = False
    is_watched: bool = False
    """Whether several invocations may write to it."""
    refuses_writes: str = ""
    barriers: int = 0
    ordered: int = 0
    """The barriers that had been passed when the latest one ordered this memory's writes."""
    contended: set[tuple[Hashable, int]] = field(default_factory=set)
    """The regions and offsets on which atomics of several invocations meet, in any run so far."""
    _records: tuple[dict[int, _Record], ...] = field(default_factory=lambda: ({}, {}, {}, {}))
    _updates: dict[int, Hashable] = field(default_factory=dict)
    """The one kind of atomic update that each offset has had, or None if it has had several."""

    def field_name(self, offset: int) -> str:
        found = self.layout.field_at(offset)
        return self.name + found[0] if found else f"byte {offset} of {self.name}"

    def load(self, offset: int, layout: Layout, by: Accessor, at: int) -> Any:
        is_plain = layout.is_word and self.granule == _WORD.size and offset not in self.marks
        if is_plain and not self.is_watched and offset + _WORD.size <= len(self.data):
            if offset not in self.written:
                self.first_reads.setdefault(offset, at)
            return _WORD.unpack_from(self.data, offset)[0]
        if not layout.type.width:
            return tuple([self.load(offset + k, part, by, at) for k, part in layout.parts()])
        self._touch(Access.READ, offset, layout.size, by, at)
        return self._read(offset, layout, at)

    def store(self, offset: int, layout: Layout, value: Any, by: Accessor, at: int) -> None:
        if layout.type.width:
            self._touch(Access.WRITE, offset, layout.size, by, at)
            self._write(offset, layout, value, at)
            return
        for (start, part), each in zip(layout.parts(), value, strict=True):
            self.store(offset + start, part, each, by, at)

    def load_atomically(self, offset: int, layout: Layout, by: Accessor, at: int) -> Any:
        self._meet(Access.ATOMIC_WRITE, offset, by)
        self._touch(Access.ATOMIC_READ, offset, layout.size, by, at)
        return self._as_seen(offset, self._read(offset, layout, at), at)

    def update(
        self, offset: int, layout: Layout, change: Any, kind: Hashable, by: Accessor, at: int
    ) -> Any:
        """Applies `change` atomically, and returns the old value.

        Updates of one `kind` leave the same value in any order. One with no kind is like no other.
        """
        follows_another = self._meet(Access.ATOMIC_WRITE, offset, by)
        self._meet(Access.ATOMIC_READ, offset, by)
        earlier = self._records[Access.ATOMIC_WRITE].get(offset)
        is_new = earlier is None or (earlier[1] == by.group and earlier[2] < self.ordered)
        if not is_new and self._updates[offset] != kind:
            kind = None
        self._updates[offset] = kind
        self._touch(Access.ATOMIC_WRITE, offset, layout.size, by, at)
        old = self._read(offset, layout, at)
        is_open = follows_another and kind is None
        self._write(offset, layout, OpenValue(ORDER_OF_ATOMICS, at) if is_open else change(old), at)
        return self._as_seen(offset, old, at)

    def length(self, start: int, stride: int) -> int:
        """Returns the length of the runtime array, which therefore grows no more."""
        self.filler = b""
        return max(len(self.data) - start, 0) // stride

    def _as_seen(self, offset: int, value: Any, at: int) -> Any:
        return OpenValue(ORDER_OF_ATOMICS, at) if (self.key, offset) in self.contended else value

    def _meet(self, kind: Access, offset: int, by: Accessor) -> bool:
        """Notes whether another invocation's atomic may come before or after this one."""
        record = self._records[kind].get(offset)
        if record is None or not self._is_concurrent(kind, record, by):
            return False
        self.contended.add((self.key, offset))
        return True

    def _is_concurrent(self, kind: Access, record: _Record, by: Accessor) -> bool:
        number, group, barriers, _ = record
        if number == by.number:
            return False
        # A read is over once its invocation is at a barrier. A write must also be made visible.
        is_read = kind is Access.READ or kind is Access.ATOMIC_READ
        return group != by.group or barriers >= (self.barriers if is_read else self.ordered)

    def _touch(self, kind: Access, offset: int, size: int, by: Accessor, at: int) -> None:
        if offset + size > len(self.data):
            self._grow(offset + size, kind, at)
        if not self.is_watched:
            return
        if not self.is_shared and (kind is Access.WRITE or kind is Access.ATOMIC_WRITE):
            by.has_unfenced_writes = True
        own = self._records[kind]
        for start in range(offset, offset + size, self.granule):
            for other in _RACES_WITH[kind]:
                record = self._records[other].get(start)
                if record and self._is_concurrent(other, record, by):
                    raise self._race(kind, other, record, start, by, at)
            number, group = by.number, by.group
            if (record := own.get(start)) and self._is_concurrent(kind, record, by):
                number, group = _SEVERAL, group if record[1] == group else _SEVERAL
            own[start] = (number, group, self.barriers, at)

    def _race(
        self, kind: Access, other: Access, record: _Record, offset: int, by: Accessor, at: int
    ) -> Exception:
        _, group, barriers, origin = record
        what = (
            f"invocation {by.number} {_VERBS[kind]} {self.field_name(offset)}, "
            f"which another {_VERBS[other]}"
        )
        if group == by.group and barriers < self.barriers:
            doubt = "the barrier between them lacks a memory barrier, or the buffer is not coherent"
            return Undecided(f"may have a race, since {doubt}: {what}", at, origin)
        return Undefined(f"has a race: {what}", at, origin)

    def _grow(self, end: int, kind: Access, at: int) -> None:
        array = self.layout.runtime_array()
        if not (array and self.filler and end <= LARGEST_BUFFER):
            where, size = self.field_name(end - 1), len(self.data)
            raise Undefined(f"{_VERBS[kind]} {where}, past the buffer's {size:,} bytes", at)
        while len(self.data) < end:
            start = (len(self.data) - array.offset) % len(self.filler)
            elements = -((len(self.data) - end) // array.layout.stride)
            piece = self.filler[start : start + elements * array.layout.stride]
            self.data += piece
            self.grown += piece

    def _read(self, offset: int, layout: Layout, at: int) -> Any:
        type_, end = layout.type, offset + layout.size
        marks = []
        for start in range(offset, end, self.granule):
            if start not in self.written:
                self.first_reads.setdefault(start, at)
            if start in self.marks:
                marks.append(self.marks[start])
        if marks:
            first = marks[0]
            if isinstance(first.value, Uninitialised):
                return first.value.read(at)
            is_whole = marks.count(first) * self.granule == layout.size and first.offset == offset
            if is_whole and (first.type.kind, first.type.width) == (type_.kind, type_.width):
                return first.value
            if any(isinstance(mark.bits(), Unknown) for mark in marks):
                return unknown_among(*[mark.bits() for mark in marks])
        bits = int.from_bytes(self.data[offset:end], "little")
        if type_.kind is Kind.INT:
            return bits
        return FORMATS[type_.width].from_bits(bits) if type_.kind is Kind.FLOAT else bool(bits)

    def _write(self, offset: int, layout: Layout, value: Any, at: int) -> None:
        if self.refuses_writes:
            raise Undecided(self.refuses_writes, at)
        type_, size, mark = layout.type, layout.size, None
        if isinstance(value, int):
            bits = value
        elif isinstance(value, Unknown):
            bits = value.bits if isinstance(value, SpecialFloat) else 0
            mark = Mark(offset, type_, value, at)
        else:
            is_computed = isinstance(value, Bounded)
            bits = FORMATS[type_.width].nearest_bits(value.value if is_computed else value)
            if is_computed or not value:
                mark = Mark(offset, type_, value, at)
        self.data[offset : offset + size] = bits.to_bytes(size, "little")
        for start in range(offset, offset + size, self.granule):
            self.written.add(start)
            if mark:
                self.marks[start] = mark
            elif self.marks:
                self.marks.pop(start, None)
