"""The bytes that two runs leave where their caller can read them.

These lie in the caller's buffers and in external variables, and in whatever a pointer that the
caller gets leads to: a heap block, a constant or an internal variable. A compiler may move and
rename the latter, so they are paired by the way to them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from .encoding import Fragment
from .inputs import Unread
from .machine import Machine
from .values import POISON, UNKNOWN, Pointer, Region, Unsure, Value

_CONSTANT_BYTES = 256
"""How much of a constant is compared. This tells nearly any two apart, and a table may be large."""


class VisibleByte(NamedTuple):
    """A byte that the caller can see, and that one of two runs has written."""

    place: Pointer  # in the source
    old: Value
    new: Value


class Route(NamedTuple):
    """How the caller comes by a pointer."""

    start: (
        Pointer | tuple[int, ...]
    )  # where it loads the first one, or that one's place in the result
    offsets: tuple[int, ...] = ()  # from each pointer to where it loads the next


class ReachedByte(NamedTuple):
    """A byte of an object that the caller can see only through a pointer."""

    route: Route
    offset: int  # from that pointer
    region: Region  # in the source
    old: Value
    new: Value


def visible_bytes(before: Machine, after: Machine) -> Iterator[VisibleByte]:
    """Yields each byte that the caller can name and that either run wrote."""
    runs = before, after
    written = {r.name: r for run in runs for r in run.memory.written if r.is_visible}
    for either in written.values():
        old, new = (counterpart(run, either) for run in runs)
        if not (old and old.is_visible) or old in before.memory.freed or new in after.memory.freed:
            continue
        is_kept = new is not None and new.is_visible and new.size == old.size
        firsts = before.memory.written.get(old, {})
        seconds = after.memory.written.get(new or old, {})
        for offset in sorted(at for at in firsts.keys() | seconds.keys() if at < old.size):
            first = firsts[offset] if offset in firsts else before.memory.peek(old, offset)[0]
            if not (new and is_kept):
                second = UNKNOWN
            elif offset in seconds:
                second = seconds[offset]
            else:
                second = after.memory.peek(new, offset)[0]
            yield VisibleByte(Pointer(old, offset), *drawn_pair(before, after, first, second))


def drawn_pair(before: Machine, after: Machine, old: Value, new: Value) -> tuple[Value, Value]:
    """Draws two bytes that are still `Unread`, unless they are the same byte of one input."""
    if type(old) is not Unread and type(new) is not Unread:
        return old, new
    if before.inputs is after.inputs and _origin(old) == _origin(new):
        return old, old
    return before.inputs.drawn([old])[0], after.inputs.drawn([new])[0]


def _origin(cell: Value) -> tuple[str, int] | None:
    return (cell.region.name, cell.offset) if type(cell) is Unread else None


def counterpart(run: Machine, region: Region) -> Region | None:
    """Returns the object of a run that stands for an object of either run.

    A buffer is shared by both runs, but each module has its own globals.
    """
    if not region.name.startswith("@"):
        return region
    name = run.module.variables.get(region.name)
    pointer = run.module.symbol(name) if name else None
    return pointer.region if type(pointer) is Pointer and not pointer.offset else None


def reached_bytes(
    before: Machine, after: Machine, visible: list[VisibleByte]
) -> Iterator[ReachedByte]:
    """Yields the bytes of the objects to which the result and the `visible` bytes lead."""
    pending = list(_pointers_in(before.value, after.value, ()))
    for place, old, new in visible:
        if type(old) is Fragment and (pair := _pointers_at(old, new)):
            pending.append((Route(place), *pair))
    seen = set()
    for route, first, second in pending:
        if (first.region, second.region) in seen:
            continue
        seen.add((first.region, second.region))
        for offset, old, new in _behind(before, after, first, second):
            assert first.region
            yield ReachedByte(route, offset, first.region, old, new)
            if type(old) is Fragment and (pair := _pointers_at(old, new)):
                pending.append((Route(route.start, (*route.offsets, offset)), *pair))


def _pointers_in(
    old: Value, new: Value, path: tuple[int, ...]
) -> Iterator[tuple[Route, Pointer, Pointer]]:
    if type(old) is Pointer and type(new) is Pointer:
        yield Route(path), old, new
    elif type(old) is tuple and type(new) is tuple:
        for k, members in enumerate(zip(old, new, strict=False)):
            yield from _pointers_in(*members, (*path, k))


def _pointers_at(old: Fragment, new: Value) -> tuple[Pointer, Pointer] | None:
    """Returns the pointers that start at two bytes, if both do."""
    if type(new) is Fragment and old.place == new.place == 0:
        return old.pointer, new.pointer
    return None


def _behind(
    before: Machine, after: Machine, first: Pointer, second: Pointer
) -> Iterator[tuple[int, Value, Value]]:
    """Yields the offset from two pointers and the two bytes there, for each byte that matters."""
    old, new = first.region, second.region
    if old is None or new is None or old.is_visible or old.is_input or old.is_opaque:
        return
    if old.is_local or old in before.memory.freed or not first.is_inside():
        return
    offsets = set(before.memory.written.get(old, ()))
    if old.is_constant:
        offsets = set(range(first.offset, min(old.size, first.offset + _CONSTANT_BYTES)))
    elif old.initial or old.name == new.name:  # so the other's stores show, too
        offsets |= {at - second.offset + first.offset for at in after.memory.written.get(new, ())}
        if old.initial:
            offsets.update(range(min(old.size, _CONSTANT_BYTES)))
    try:
        for at in sorted(each for each in offsets if 0 <= each < old.size):
            other = at - first.offset + second.offset
            if new in after.memory.freed or not new.start <= other < new.size:
                cell = UNKNOWN if old.is_constant else POISON
            else:
                (cell,) = after.memory.bytes_of(new, range(other, other + 1))
            (own,) = before.memory.bytes_of(old, range(at, at + 1))
            yield at - first.offset, *drawn_pair(before, after, own, cell)
    except Unsure:  # an initialiser that the interpreter cannot read
        yield 0, UNKNOWN, UNKNOWN
