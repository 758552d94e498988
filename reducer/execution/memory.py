"""The memory of one run: bytes by object, with each access checked."""

from .encoding import decode, encode
from .inputs import Inputs, Unread
from .types import BYTE, SizedType
from .values import (
    NULL,
    POISON,
    Pointer,
    Region,
    UndefinedBehaviour,
    Unsure,
    Value,
    settled,
)

_LONGEST_COPY = 1 << 20
"""A run that touches more bytes at once is not judged, since each byte is a Python object."""


class RunMemory:
    """The bytes that a run has written, over the first contents of each object.

    Unoptimised code spends most of its time on locals that hold one value. So a local that was
    last stored whole holds that value, and gets its bytes only if it is accessed in another way.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.written: dict[Region, dict[int, Value]] = {}
        self.freed: set[Region] = set()
        self.dormant: set[Region] = set()
        """Locals outside their lifetime markers."""
        self._inputs = inputs
        self._with_unread: set[Region] = set()

    def load(self, pointer: Value, type_: SizedType, align: int = 1) -> Value:
        region = self.check(pointer, type_.size, align, "loads")
        if region in self.dormant:
            return type_.filled(POISON)
        return decode(self.peek(region, pointer.offset, type_), type_)

    def store(self, pointer: Value, value: Value, type_: SizedType, align: int = 1) -> None:
        region = self._writable(pointer, type_.size, align)
        if region.is_local and type_.size == region.size:
            region.held_as, region.held = type_, value
        else:
            self._put(region, pointer.offset, encode(value, type_))

    def read(self, pointer: Value, size: int) -> list[Value]:
        """Returns bytes that are to be copied, and so may be `Unread`."""
        region = self.check(pointer, size, 1, "reads")
        if region in self.dormant:
            return [POISON] * size
        return self.bytes_of(region, range(pointer.offset, pointer.offset + size))

    def write(self, pointer: Value, cells: list[Value], align: int = 1) -> None:
        region = self._writable(pointer, len(cells), align)
        if Unread in map(type, cells):
            self._with_unread.add(region)
        self._put(region, pointer.offset, cells)

    def bytes_of(self, region: Region, offsets: range) -> list[Value]:
        """Returns some bytes without checking the access, and without drawing any."""
        self._spill(region)
        cells = self.written.get(region, {})
        try:
            return [cells[at] for at in offsets]
        except KeyError:
            if region.is_input:
                first = self._inputs.unread(region, offsets)
            else:
                first = _initial(region, offsets)
        return list(map(cells.get, offsets, first)) if cells else first

    def peek(self, region: Region, offset: int, type_: SizedType = BYTE) -> list[Value]:
        """Returns the bytes of a value without checking the access."""
        self._spill(region)
        cells, places = self.written.get(region, {}), range(offset, offset + type_.size)
        try:
            found = [cells[at] for at in places]
        except KeyError:
            if region.is_input:
                first = self._inputs.memory(region, offset, type_)
            else:
                first = _initial(region, places)
            found = list(map(cells.get, places, first))
        return self._inputs.drawn(found, type_) if region in self._with_unread else found

    def forget(self, region: Region) -> None:
        """Gives an object its first contents again."""
        region.held_as = None
        self.written.pop(region, None)

    def free(self, region: Region) -> None:
        self.freed.add(region)
        self.forget(region)

    def check(self, pointer: Value, size: int, align: int, verb: str) -> Region:
        """Returns the object of an access, or raises if the access is undefined. `verb` goes into
        the message."""
        region = pointer.region if type(pointer) is Pointer else None
        if region is None:
            if settled(pointer, f"{verb} through") == NULL:
                raise UndefinedBehaviour(f"{verb} through null")
            raise Unsure(f"{verb} through an address that is a plain number")
        if region in self.freed:
            raise UndefinedBehaviour(f"{verb} in {region.name}, which is gone")
        if region.is_opaque:
            raise Unsure(f"{verb} in {region.name}, whose layout is the compiler's to choose")
        if not region.start <= pointer.offset <= region.size - size:
            raise UndefinedBehaviour(f"{verb} outside {region.name}")
        if pointer.offset % align or region.align < align:
            raise UndefinedBehaviour(f"{verb} in {region.name} without the alignment of {align}")
        if size > _LONGEST_COPY:
            raise Unsure(f"{verb} more than {_LONGEST_COPY:,} bytes at once")
        return region

    def _writable(self, pointer: Value, size: int, align: int) -> Region:
        region = self.check(pointer, size, align, "stores")
        if region.is_constant or region in self.dormant:
            raise UndefinedBehaviour(
                f"stores to {region.name}, which is constant or outside its lifetime"
            )
        return region

    def _put(self, region: Region, offset: int, cells: list[Value]) -> None:
        self._spill(region)
        self.written.setdefault(region, {}).update(enumerate(cells, offset))

    def _spill(self, region: Region) -> None:
        """Turns the value that a local holds into bytes."""
        if region.held_as is not None:
            self.written[region] = dict(enumerate(encode(region.held, region.held_as)))
            region.held_as = None


def _initial(region: Region, offsets: range) -> list[Value]:
    """Returns the first contents of an object that is no input."""
    if region.initial is None:
        return [region.blank] * len(offsets)
    initial = region.initial()
    return [initial.get(at, 0) for at in offsets]
