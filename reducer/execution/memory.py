"""The memory of one run: bytes by object, with each access checked."""

from .encoding import decode, encode
from .inputs import Inputs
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
_WORD = SizedType("int", "i32", 32, 4)


class RunMemory:
    """The bytes that a run has written, over the first contents of each object."""

    def __init__(self, inputs: Inputs) -> None:
        self.written: dict[Region, dict[int, Value]] = {}
        self.freed: set[Region] = set()
        self.dormant: set[Region] = set()
        """Locals outside their lifetime markers."""
        self._inputs = inputs

    def load(self, pointer: Value, type_: SizedType, align: int = 1) -> Value:
        region = self.check(pointer, type_.size, align, "loads")
        if region in self.dormant:
            return type_.filled(POISON)
        return decode(self.peek(region, pointer.offset, type_), type_)

    def store(self, pointer: Value, value: Value, type_: SizedType, align: int = 1) -> None:
        self.write(pointer, encode(value, type_), align)

    def read(self, pointer: Value, size: int) -> list[Value]:
        region = self.check(pointer, size, 1, "reads")
        if region in self.dormant:
            return [POISON] * size
        words = range(pointer.offset, pointer.offset + size, 4)
        return [cell for at in words for cell in self.peek(region, at, _WORD)][:size]

    def write(self, pointer: Value, cells: list[Value], align: int = 1) -> None:
        region = self.check(pointer, len(cells), align, "stores")
        if region.is_constant or region in self.dormant:
            raise UndefinedBehaviour(
                f"stores to {region.name}, which is constant or outside its lifetime"
            )
        self.written.setdefault(region, {}).update(enumerate(cells, pointer.offset))

    def peek(self, region: Region, offset: int, type_: SizedType = BYTE) -> list[Value]:
        """Returns the bytes of a value without checking the access."""
        cells, places = self.written.get(region, {}), range(offset, offset + type_.size)
        try:
            return [cells[at] for at in places]
        except KeyError:
            if region.is_input:
                first = self._inputs.memory(region, offset, type_)
            elif region.initial:
                initial = region.initial()
                first = [initial.get(at, 0) for at in places]
            else:
                first = [region.blank] * type_.size
            return [cells.get(at, cell) for at, cell in zip(places, first, strict=True)]

    def free(self, region: Region) -> None:
        self.freed.add(region)
        self.written.pop(region, None)

    def check(self, pointer: Value, size: int, align: int, verb: str) -> Region:
        """Returns the object of an access, or raises if the access is undefined. `verb` goes into
        the message."""
        region = pointer.region if type(pointer) is Pointer else None
        if region is None:
            if settled(pointer, f"{verb} through") == NULL:
                raise UndefinedBehaviour(f"{verb} through null")
            raise Unsure(f"{verb} through an address that is a plain number")
        if not 0 <= pointer.offset <= region.size - size:
            raise UndefinedBehaviour(f"{verb} outside {region.name}")
        if region in self.freed:
            raise UndefinedBehaviour(f"{verb} in {region.name}, which is gone")
        if pointer.offset % align or region.align < align:
            raise UndefinedBehaviour(f"{verb} in {region.name} without the alignment of {align}")
        if size > _LONGEST_COPY:
            raise Unsure(f"{verb} more than {_LONGEST_COPY:,} bytes at once")
        return region
