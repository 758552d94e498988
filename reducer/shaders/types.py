"""A shader's types, and how their values lie in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from .floats import FORMATS
from .values import Unknown, Unsupported, unknown_among

_MOST_SCALARS = 1 << 18
"""In one value. Each invocation fills its own arrays, so a larger one would take too long."""


class Kind(Enum):
    BOOL = auto()
    INT = auto()
    FLOAT = auto()
    VECTOR = auto()
    MATRIX = auto()
    ARRAY = auto()
    STRUCT = auto()
    POINTER = auto()
    OTHER = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    kind: Kind
    id: int
    width: int = 0
    """In bits. It is 0 for all but scalars."""
    parts: tuple["Type", ...] = ()
    """A struct's members, or else the one type of its elements, columns or pointee."""
    count: int | None = None
    """The number of elements. A runtime array has none."""
    name: str = ""
    """A pointer's storage class, or the opcode of a type that is not executed."""
    is_signed: bool = False

    @property
    def scalar(self) -> "Type":
        """The type of a vector's or a matrix's components, or else the type itself."""
        if self.kind in (Kind.VECTOR, Kind.MATRIX):
            return self.parts[0].scalar
        return self

    @property
    def integer_width(self) -> int:
        """An integer's width, and 0 for any other type."""
        return self.width if self.kind is Kind.INT else 0

    def filled(self, scalar: Any = None) -> Any:
        """Returns a value that has this scalar everywhere, or by default zeros."""
        if self.width:
            zeros = {Kind.BOOL: False, Kind.INT: 0, Kind.FLOAT: 0.0}
            return zeros[self.kind] if scalar is None else scalar
        if self.kind is Kind.STRUCT:
            return tuple(member.filled(scalar) for member in self.parts)
        if self.kind is Kind.POINTER:
            raise Unsupported("a pointer that is held in a variable, or is null")
        if self.count is None:
            raise Unsupported(f"a value of Op{self.name}")
        if self._scalars() > _MOST_SCALARS:
            raise Unsupported(f"an array of more than {_MOST_SCALARS:,} scalars")
        return (self.parts[0].filled(scalar),) * self.count

    def _scalars(self) -> int:
        return (self.count or 1) * (sum(part._scalars() for part in self.parts) or 1)


def bitcast(value: Any, source: Type, target: Type) -> Any:
    """Reads the bits of a scalar or a vector as another type of the same size."""
    old, new = source.scalar, target.scalar
    pieces = list(value) if type(value) is tuple else [value]
    if old.kind is Kind.FLOAT:
        pieces = [FORMATS[old.width].to_bits(piece) for piece in pieces]
    if old.width < new.width:
        step = new.width // old.width
        pieces = [_joined(pieces[k : k + step], old.width) for k in range(0, len(pieces), step)]
    elif old.width > new.width:
        pieces = [part for piece in pieces for part in split(piece, old.width, new.width)]
    if new.kind is Kind.FLOAT:
        from_bits = FORMATS[new.width].from_bits
        pieces = [piece if isinstance(piece, Unknown) else from_bits(piece) for piece in pieces]
    return pieces[0] if target.width else tuple(pieces)


def _joined(pieces: list[Any], width: int) -> Any:
    if any(isinstance(piece, Unknown) for piece in pieces):
        return unknown_among(*pieces)
    return sum(piece << width * k for k, piece in enumerate(pieces))


def split(value: Any, width: int, into: int) -> list[Any]:
    """Cuts an integer into narrower ones, with the lowest bits first."""
    if isinstance(value, Unknown):
        return [value] * (width // into)
    return [value >> shift & (1 << into) - 1 for shift in range(0, width, into)]


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    offset: int
    layout: "Layout"


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """Says where the scalars of a value lie, in bytes from its start."""

    type: Type
    size: int
    """Up to the end of the last scalar. A runtime array counts as empty."""
    element: "Layout | None" = None
    stride: int = 0
    members: tuple[Member, ...] = ()
    is_word: bool = False
    """Whether it is a 32-bit integer. Most loads are of those, and take a shorter way."""

    def parts(self) -> Iterator[tuple[int, "Layout"]]:
        """Yields the offset and the layout of each member or element."""
        for member in self.members:
            yield member.offset, member.layout
        if self.element:
            for index in range(self.type.count or 0):
                yield index * self.stride, self.element

    def scalars(self, start: int = 0) -> Iterator[tuple[int, "Layout"]]:
        if self.type.width:
            yield start, self
        for offset, part in self.parts():
            yield from part.scalars(start + offset)

    def granule(self) -> int:
        """Returns the size of the smallest scalar, or of a word if that is less."""
        if self.element:
            return self.element.granule()
        if self.type.width:
            return min(self.size, 4)
        return min((member.layout.granule() for member in self.members), default=4)

    def runtime_array(self) -> Member | None:
        """Returns a block's last member, if its length is left to the buffer."""
        if self.members and (last := self.members[-1]).layout.element:
            return last if last.layout.type.count is None else None
        return None

    def field_at(self, offset: int) -> tuple[str, int, Type] | None:
        """Returns the scalar that holds a byte: its path, such as `.rows[2].x`, offset and type."""
        if self.type.width:
            return ("", 0, self.type) if 0 <= offset < self.size else None
        steps = [(f".{member.name}", member.offset, member.layout) for member in self.members]
        if self.element and offset >= 0:
            indices = range(self.type.count or 0)
            if self.type.kind is Kind.ARRAY:
                index = offset // self.stride
                is_inside = self.type.count is None or index < self.type.count
                indices = range(index, index + 1) if is_inside else range(0)
            steps = [(f"[{k}]", k * self.stride, self.element) for k in indices]
        for name, start, part in steps:
            if found := part.field_at(offset - start):
                return name + found[0], start + found[1], found[2]
        return None
