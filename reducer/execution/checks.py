"""Checks the promises that are about one value, such as `noundef` and `range`, as a run goes.

A broken one makes the value poison or the run undefined. `allowed.py` lists these as safe to keep
because they are checked here.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from .memory import RunMemory
from .module import LoadedModule
from .types import SizedType
from .values import (
    NULL,
    OPEN,
    POISON,
    UNKNOWN,
    Mark,
    Partial,
    Pointer,
    UndefinedBehaviour,
    Unsure,
    Value,
    settled,
)

Check = Callable[[RunMemory, Value], Value]
Range = Sequence[tuple[int, int]]
"""The start and the end of each interval in which a value may lie. An interval may wrap."""

_RANGE = re.compile(r"\brange ?\(i\d+ ([^)]*)\)|!range (!\d+|!\{[^}]*)")
_BOUND = re.compile(r"(?<![\w-])(?:-?\d+|true|false)\b")
_BOOLEANS = {"false": "0", "true": "1"}
_BY_REFERENCE = re.compile(r"\b(?:byval|byref|sret) ?\(")


def ranges(code: str, module: LoadedModule) -> list[Range]:
    """Reads each `range` attribute and `!range` attachment. A value must lie in all of them."""
    found: list[Range] = []
    for match in _RANGE.finditer(code):
        listed = match[1] or module.code_of(match[2]) or match[2]
        bounds = [int(_BOOLEANS.get(each, each)) for each in _BOUND.findall(listed)]
        found.append(list(zip(bounds[::2], bounds[1::2], strict=False)))
    return found


def within_range(value: Value, allowed: list[Range], type_: SizedType) -> Value:
    """Moves an input into the first interval, so that it keeps its promise."""
    if not allowed or type(value) is not int:
        return value
    (start, end), limit = allowed[0][0], 1 << type_.bits
    length = (end - start) % limit or 1
    return (start + (value - start) % limit % length) % limit


def pointee(code: str, module: LoadedModule) -> SizedType | None:
    """Returns the type that a parameter's `byval`, `byref` or `sret` names."""
    match = _BY_REFERENCE.search(code)
    return module.types.first(code[match.end() :]) if match else None


def check_of(code: str, type_: SizedType, module: LoadedModule) -> Check | None:
    """Makes the check for a parameter, a result or a load with these attributes or metadata."""
    allowed, limit = ranges(code, module), 1 << type_.scalar.bits
    nonnull, noundef = (bool(re.search(rf"\b{word}\b", code)) for word in ("nonnull", "noundef"))
    align = max(map(int, re.findall(r"\balign[ (]+(\d+)", code)), default=1)
    sizes = re.findall(r"\bdereferenceable(_or_null)? ?\((\d+)", code)
    readable = [(bool(or_null), int(size)) for or_null, size in sizes]
    if (passed := pointee(code, module)) and passed.size:
        readable.append((False, passed.size))
    if not (allowed or nonnull or align > 1 or noundef or readable):
        return None
    return _check(tuple(map(tuple, allowed)), limit, nonnull, noundef, align, tuple(readable))


@lru_cache(maxsize=1024)
def _check(
    allowed: Sequence[Range],
    limit: int,
    nonnull: bool,
    noundef: bool,
    align: int,
    readable: Sequence[tuple[bool, int]],
) -> Check:
    """Returns one function for the same promises, so that those which a call and its callee both
    make are checked once."""
    narrows = bool(allowed) or nonnull or align > 1
    is_plain = not (narrows or readable)

    def is_in(range_: Range, value: int) -> bool:
        return any((value - start) % limit < (end - start) % limit for start, end in range_)

    def narrowed(value: Value) -> Value:
        if type(value) is int:
            return value if all(is_in(each, value) for each in allowed) else POISON
        if type(value) is Pointer and not allowed:
            return _placed(value, nonnull, align)
        return value if value is POISON else UNKNOWN

    def check(memory: RunMemory, value: Value) -> Value:
        if is_plain and type(value) in (int, Pointer):
            return value
        if type(value) is tuple:
            return tuple(check(memory, member) for member in value)
        if narrows and type(value) is not float:
            value = narrowed(value)
        if noundef and (value is UNKNOWN or (type(value) is Partial and not value.is_nonzero)):
            raise Unsure("passes a value that may be undefined as `noundef`")
        if noundef and type(value) is Mark and value is not OPEN:
            raise UndefinedBehaviour(f"passes {value.value} as `noundef`")
        for may_be_null, size in readable:
            if not (may_be_null and settled(value, "passes") == NULL):
                memory.check(value, size, 1, "promises bytes")
        return value

    return check


def _placed(pointer: Pointer, nonnull: bool, align: int) -> Value:
    """Checks `nonnull` and `align`. An object may or may not lie at a rounder address than it
    asks for, and a pointer outside its object may or may not be null."""
    region = pointer.region
    if region and (region.align < align or (nonnull and not pointer.is_inside())):
        return UNKNOWN
    is_broken = (nonnull and pointer == NULL) or pointer.offset % align
    return POISON if is_broken else pointer
