"""Values as the bytes of memory, lowest first. A byte may be a mark, or part of a pointer."""

from typing import NamedTuple

from . import floats
from .types import SizedType
from .values import (
    POISON,
    UNDEF,
    UNKNOWN,
    Mark,
    Partial,
    Pointer,
    Value,
    as_partial,
    with_free_bits,
)


class Fragment(NamedTuple):
    """One byte of a pointer in memory: byte `place` of `size`."""

    pointer: Pointer
    place: int
    size: int


def encode(value: Value, type_: SizedType) -> list[Value]:
    """Returns the bytes that a store of this value writes."""
    if type(value) is int and not type_.bits % 8:
        return list(value.to_bytes(type_.size, "little"))
    if type(value) is tuple:
        if type_.kind == "vector" and type_.scalar.bits % 8:
            return _bytes_of(_joined(value, type_.scalar.bits), type_)
        cells: list[Value] = [UNDEF] * type_.size
        for member, (offset, inner) in zip(value, type_.fields(), strict=True):
            cells[offset : offset + inner.size] = encode(member, inner)
        return cells
    if type(value) is Pointer and value.region:
        return [Fragment(value, place, type_.size) for place in range(type_.size)]
    if type(value) is Pointer:
        value = value.offset % (1 << type_.bits)
    return _bytes_of(floats.to_bits(value, type_) if type(value) is float else value, type_)


def decode(cells: list[Value], type_: SizedType) -> Value:
    """Returns the value that a load of these bytes gives."""
    if type_.kind in ("int", "float", "pointer"):
        try:
            value: Value = int.from_bytes(bytes(cells), "little")
        except TypeError:
            value = _from_mixed_bytes(cells)
        if type_.kind == "int":
            if type(value) is int and value >> type_.bits:  # no store of this type leaves these
                return UNKNOWN
            return _slice(value, 0, type_.bits) if type_.bits % 8 else value
        if type(value) is int:
            return floats.from_bits(value, type_) if type_.kind == "float" else Pointer(None, value)
        is_fit = type(value) is Mark or (type(value) is Pointer and type_.kind == "pointer")
        return value if is_fit else UNKNOWN
    bits = type_.scalar.bits
    if type_.kind == "vector" and bits % 8:
        whole = _from_mixed_bytes(cells)
        whole = UNKNOWN if whole is POISON else whole  # of which one lane may have been the cause
        return tuple(_slice(whole, k * bits, bits) for k in range(type_.count))
    return tuple(decode(cells[at : at + inner.size], inner) for at, inner in type_.fields())


def _bytes_of(value: Value, type_: SizedType) -> list[Value]:
    if type(value) is Mark:
        return [value] * type_.size
    spare = (1 << 8 * type_.size) - (1 << type_.bits)  # what an i1 leaves of its byte is open
    bits, free = (value, 0) if type(value) is int else (value.bits, value.free)
    return [_slice(Partial(bits, free | spare), 8 * k, 8) for k in range(type_.size)]


def _from_mixed_bytes(cells: list[Value]) -> Value:
    """Returns the value of bytes that are not all plain numbers: a whole pointer, a mark, or an
    integer with free bits."""
    first = cells[0]
    if type(first) is Fragment:
        whole = [(first.pointer, place, first.size) for place in range(first.size)]
        return first.pointer if cells == whole else UNKNOWN
    is_one_mark = type(first) is Mark and cells.count(first) == len(cells)
    return first if is_one_mark else _joined(tuple(cells), 8)


def _joined(pieces: tuple[Value, ...], width: int) -> Value:
    """Joins pieces of `width` bits each into one integer, lowest first."""
    bits = free = 0
    for piece in reversed(pieces):
        if (partial := as_partial(piece, width)) is None:
            # LLVM copies memory as wide integers, and does not mean one poison byte to spread.
            return POISON if all(each is POISON for each in pieces) else UNKNOWN
        bits, free = bits << width | partial.bits, free << width | partial.free
    return with_free_bits(bits, free)


def _slice(value: Value, start: int, width: int) -> Value:
    """Returns `width` bits of a value, from bit `start` up."""
    mask = (1 << width) - 1
    if type(value) is Partial:
        return with_free_bits(value.bits >> start & mask, value.free >> start & mask)
    if type(value) is int:
        return value >> start & mask
    return value if type(value) is Mark else UNKNOWN
