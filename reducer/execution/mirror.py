"""Gives the objects of an interpreted run real addresses, so that a processor can repeat the run.

Addresses differ from process to process. So what is read back is interpreted by what the source
has in the same place: where that is a pointer, the bytes become a pointer into the same object.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Protocol

from .encoding import Fragment, decode, encode
from .machine import Machine
from .memory import RunMemory
from .stand_ins import runs_of
from .types import BYTE, SizedType
from .values import NULL, Partial, Pointer, Region, Value

_FILLER = b"\xa5"
"""What a buffer holds where the source never read it. It is not 0, so that a lost store shows."""
_WATCHED_BYTES = 1 << 20
"""Stores that the source does not make are looked for in this many bytes of each object."""
_CHUNK = 256
"""Unchanged memory is passed over this many bytes at a time."""
_INITIAL_BYTES = 4096
"""So much of its initialiser is checked in an object that only a pointer leads to."""
_WORD = SizedType("int", "i32", 32, 4)
_ELSEWHERE = Region("an object of the compiled code's own", 1, 1)


class RealMemory(Protocol):
    """The memory of a process or of a device."""

    def allocate(self, size: int) -> int:
        """Returns the address of a new buffer."""

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


class Mirror:
    """The objects of one defined run, in real memory. `variables` has the module's addresses."""

    def __init__(self, run: Machine, memory: RealMemory, variables: dict[Region, int]) -> None:
        self._run, self._memory = run, memory
        self._addresses = dict(variables)
        self._starts: dict[Region, bytes] = {}
        self._drawn: dict[Region, list[tuple[int, list[Value]]]] = {}
        for region, offsets in list(run.inputs.copied):  # which the interpreter draws on demand
            for at in range(offsets.start - offsets.start % _WORD.size, offsets.stop, _WORD.size):
                run.inputs.memory(region, at, _WORD)
        for place, type_, value in reversed(run.inputs.contents):
            assert place.region
            self._drawn.setdefault(place.region, []).append((place.offset, encode(value, type_)))
        for region in variables:
            self._fill(region)

    def to_bytes(self, value: Value, type_: SizedType) -> bytes:
        """Returns an input as the processor takes it, and makes the buffers that it leads to."""
        return self._bytes_of(encode(value, type_)) if type_.size else b""

    def input_bytes(self, region: Region, offsets: range) -> bytes:
        """Returns some of the bytes that were drawn for an input."""
        inputs = self._run.inputs
        return self._bytes_of([inputs.memory(region, at, BYTE)[0] for at in offsets])

    def to_value(self, data: bytes, type_: SizedType, like: Value) -> Value:
        """Reads a value, whose counterpart in the source's run is `like`, or else None."""
        if not type_.size:
            return None
        return decode(self.to_cells(data, [] if like is None else encode(like, type_)), type_)

    def to_cells(self, data: bytes, like: Sequence[Value]) -> list[Value]:
        """Reads some bytes, of which the source's run has `like`."""
        cells: list[Value] = list(data)
        for start, old in enumerate(self._run.inputs.drawn(list(like))):
            if type(old) is Fragment and not old.place and start + old.size <= len(data):
                address = int.from_bytes(data[start : start + old.size], "little")
                pointer = self._pointer(address, old.pointer)
                parts = (Fragment(pointer, place, old.size) for place in range(old.size))
                cells[start : start + old.size] = parts
        return cells

    def final_memory(self) -> RunMemory:
        """Reads back the objects whose addresses are known. The rest stay as in the source."""
        memory = copy(self._run.memory)
        memory.written = dict(memory.written)
        done: set[Region] = set()
        while waiting := [region for region in self._addresses if region not in done]:
            for region in waiting:  # to read one may show where another is
                memory.written[region] = self._written(region)
                done.add(region)
        return memory

    def _address(self, pointer: Pointer) -> int:
        region = pointer.region
        if region is None:
            return pointer.offset
        if region not in self._addresses:
            self._addresses[region] = (
                self._memory.allocate(region.size - region.start) - region.start
            )
            self._fill(region)
        return self._addresses[region] + pointer.offset

    def _fill(self, region: Region) -> None:
        """Gives an input its starting contents, and remembers those of any object."""
        address = self._addresses[region]
        if not region.is_input:
            self._starts[region] = self._memory.read(address, min(region.size, _WATCHED_BYTES))
            return
        length = region.size - region.start
        image = bytearray(_FILLER * length)
        for offset, cells in self._drawn.get(region, ()):
            at = offset - region.start
            image[at : at + len(cells)] = self._bytes_of(cells)
        self._starts[region] = bytes(image[:length])
        self._memory.write(address + region.start, self._starts[region])

    def _bytes_of(self, cells: Sequence[Value]) -> bytes:
        data = bytearray(len(cells))  # padding stays 0
        for place, cell in enumerate(cells):
            if type(cell) is Fragment:
                data[place] = self._address(cell.pointer) >> 8 * cell.place & 0xFF
            elif type(cell) is Partial:
                data[place] = cell.bits
            elif type(cell) is int:
                data[place] = cell
        return bytes(data)

    def _pointer(self, address: int, like: Pointer) -> Pointer:
        region = like.region
        if not address:
            return NULL
        # The first pointer that is seen into a lasting object says where that is. What it holds is
        # compared afterwards. A function has no size, and so nothing to compare.
        is_lasting = region in self._run.heap or (region and region.name.startswith("@"))
        if region and is_lasting and region.size and not region.is_opaque:
            self._addresses.setdefault(region, address - like.offset)
        if region and region in self._addresses:
            return Pointer(region, address - self._addresses[region])
        return Pointer(_ELSEWHERE, 0)

    def _written(self, region: Region) -> dict[int, Value]:
        """Returns an object's bytes that the source wrote, and any others that have changed."""
        memory, start = self._run.memory, self._starts.get(region, b"")
        offsets = set(memory.written.get(region, ()))
        if region.initial and not start:
            offsets.update(range(min(region.size, _INITIAL_BYTES)))
        size = max(len(start), max(offsets, default=region.start - 1) + 1 - region.start)
        data = self._memory.read(self._addresses[region] + region.start, size) if size else b""
        written: dict[int, Value] = {region.start + at: data[at] for at in _changed(start, data)}
        for run in runs_of(sorted(offsets)):
            own = data[run.start - region.start : run.stop - region.start]
            written.update(zip(run, self.to_cells(own, memory.bytes_of(region, run)), strict=True))
        return written


def _changed(start: bytes, end: bytes) -> Iterator[int]:
    if end.startswith(start):
        return
    for first in range(0, len(start), _CHUNK):
        last = min(first + _CHUNK, len(start))
        if start[first:last] != end[first:last]:
            yield from (at for at in range(first, last) if start[at] != end[at])
