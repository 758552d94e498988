"""Compares what two runs of a shader have left in a buffer."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from .floats import FORMATS, limits
from .memory import Mark, Region
from .types import Kind, Type
from .values import OpenValue, Unknown, signed

_CHUNK = 64
"""So many bytes are compared at once, since most of a buffer is equal."""
STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}
_BY_SUBGROUP = OpenValue('a value that depends on the subgroups (--input can give "subgroup_size")')


class Mismatch(NamedTuple):
    field: str
    before: str
    after: str


def mark_at(region: Region, offset: int) -> Mark | None:
    """Returns the mark on a byte. What is left of one that was partly overwritten is only bits."""
    mark = region.marks.get(offset - offset % region.granule)
    if mark is None or isinstance(mark.value, Unknown):
        return mark
    granules = range(mark.offset, mark.offset + mark.size, region.granule)
    if all(region.marks.get(start) is mark for start in granules):
        return mark
    return mark._replace(value=mark.bits()) if isinstance(mark.bits(), Unknown) else None


def _differing(first: bytearray, second: bytearray) -> Iterator[int]:
    if first == second:
        return
    size = min(len(first), len(second))
    for start in range(0, size, _CHUNK):
        if first[start : start + _CHUNK] != second[start : start + _CHUNK]:
            yield from (k for k in range(start, min(start + _CHUNK, size)) if first[k] != second[k])


def _float_limits(region: Region, like: Mark) -> tuple[float, float] | None:
    """Returns the range of the float that lies where a mark does, or None if it has none."""
    marks = {mark_at(region, like.offset + k) for k in range(like.size)}
    if marks == {None}:
        (number,) = struct.unpack_from(STRUCT_CODES[like.type.width], region.data, like.offset)
        return number, number
    mark = marks.pop()
    if marks or not mark or isinstance(mark.value, Unknown) or mark.size != like.size:
        return None
    return limits(mark.value)


def _may_be_equal(first: Region, second: Region, offset: int) -> bool:
    """Whether a byte in which two regions differ is part of a value that both may have."""
    marks = [mark for mark in (mark_at(first, offset), mark_at(second, offset)) if mark]
    if not marks:
        return False
    if any(isinstance(mark.value, Unknown) for mark in marks):
        return True
    one, other = _float_limits(first, marks[0]), _float_limits(second, marks[0])
    return one is None or other is None or (one[0] <= other[1] and other[0] <= one[1])


def mismatch(before: Region, after: Region) -> Mismatch | None:
    """Returns the first scalar that no two correct drivers could leave as these regions have it."""
    for offset in _differing(before.data, after.data):
        if not _may_be_equal(before, after, offset):
            name, start, type_ = scalar_at(before, offset)
            return Mismatch(name, shown(before, start, type_), shown(after, start, type_))
    return None


def open_values(region: Region) -> dict[int, Unknown]:
    """Returns each value that cannot be compared, by the offsets of its granules."""
    return {k: mark.value for k, mark in region.marks.items() if isinstance(mark.value, Unknown)}


def merge(region: Region, other: Region) -> None:
    """Widens a region to allow for another, which a run with other subgroups has left."""
    region.written |= other.written
    region.first_reads = other.first_reads | region.first_reads
    replaced: dict[int, Mark] = {}
    for start in region.written:
        own, theirs = mark_at(region, start), mark_at(other, start)
        span = slice(start, start + region.granule)
        if own == theirs and region.data[span] == other.data[span]:
            continue
        like = own or theirs
        if own and isinstance(own.value, Unknown):
            continue
        if like and not isinstance(like.value, Unknown):
            one, another = _float_limits(region, like), _float_limits(other, like)
            if one and another and one[0] <= another[1] and another[0] <= one[1]:
                wider = FORMATS[like.type.width].between(min(*one, *another), max(*one, *another))
                replaced[start] = replaced.get(like.offset) or like._replace(value=wider)
                replaced.setdefault(like.offset, replaced[start])
                continue
        word = Type(Kind.INT, 0, 8 * region.granule)
        replaced[start] = Mark(start, word, _BY_SUBGROUP, like.at if like else 0)
    region.marks |= replaced


def scalar_at(region: Region, offset: int) -> tuple[str, int, Type]:
    """Returns the name, the offset and the type of the scalar that holds a byte."""
    if found := region.layout.field_at(offset):
        return region.name + found[0], found[1], found[2]
    return region.field_name(offset), offset, Type(Kind.INT, 0, 8)


def shown(region: Region, offset: int, type_: Type) -> str:
    """Returns a scalar as a report shows it."""
    mark = mark_at(region, offset)
    if mark and isinstance(mark.value, Unknown):
        return f"({mark.value.what})"
    if mark and (bounds := limits(mark.value))[0] != bounds[1]:
        return f"{mark.value.value:.9g} ± {mark.value.error:.2g}"
    data = bytes(region.data[offset : offset + type_.width // 8]).ljust(type_.width // 8, b"\0")
    if type_.kind is Kind.FLOAT:
        (number,) = struct.unpack(STRUCT_CODES[type_.width], data)
        return f"{number:.9g}" if math.isfinite(number) else str(number)
    bits = int.from_bytes(data, "little")
    return str(signed(bits, type_.width) if type_.is_signed else bits)
