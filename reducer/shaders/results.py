"""Compares what two runs of a shader have left in a buffer."""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .floats import FORMATS, limits
from .memory import Mark, Region
from .types import Kind, Type
from .values import OpenValue, Unknown, signed

_CHUNK = 64
"""So many bytes are compared at once, since most of a buffer is equal."""
_STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}
_BY_SUBGROUP = OpenValue('a value that depends on the subgroups (--input can give "subgroup_size")')


class Mismatch(NamedTuple):
    field: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.after} in {self.field}, where the interpreter has {self.before}"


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
        (number,) = struct.unpack_from(_STRUCT_CODES[like.type.width], region.data, like.offset)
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


def left_open(pairs: Iterable[tuple[Region, Region]]) -> tuple[tuple[str, ...], str | None]:
    """Names the buffers that hold an open value after one run or the other.

    If nothing that the runs wrote can be compared, it also returns a sentence that says why.
    """
    names, example, has_result = [], None, False
    for pair in pairs:
        open_marks = {
            start: mark
            for region in pair
            for start, mark in region.marks.items()
            if isinstance(mark.value, Unknown)
        }
        has_result |= any(region.written - open_marks.keys() for region in pair)
        if open_marks:
            names.append(f"part of {pair[0].name}")
            start = min(open_marks)
            example = example or f"{pair[0].field_name(start)} is {open_marks[start].value.what}"
    if example and not has_result:
        return tuple(names), f"every result is left open: {example}"
    return tuple(names), None


def scalars(region: Region, offsets: Iterable[int]) -> dict[str, str]:
    """Returns the value of each scalar that has a byte at one of the offsets, by its name."""
    found = (scalar_at(region, offset) for offset in sorted(offsets))
    return {name: shown(region, start, type_) for name, start, type_ in found}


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


def as_checks(region: Region) -> tuple[str, list[tuple[int, str, float, float]]]:
    """Returns the bytes in hexadecimal, with `??` for those that a driver may change, and the
    offset, format and limits of each float among these."""
    digits, bounds = [f"{byte:02x}" for byte in region.data], {}
    for start in region.marks:
        if mark := mark_at(region, start):
            digits[start : start + region.granule] = ["??"] * region.granule
            if not isinstance(mark.value, Unknown):
                code = _STRUCT_CODES[mark.type.width]
                bounds[mark.offset] = (mark.offset, code, *limits(mark.value))
    return "".join(digits), list(bounds.values())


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
        (number,) = struct.unpack(_STRUCT_CODES[type_.width], data)
        return f"{number:.9g}" if math.isfinite(number) else str(number)
    bits = int.from_bytes(data, "little")
    return str(signed(bits, type_.width) if type_.is_signed else bits)
