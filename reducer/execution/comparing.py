"""Whether a run of the compiled module does what a defined run of the source did."""

import math
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import zip_longest
from typing import NamedTuple

from ..formats.llvm.syntax import unmask
from .calls import Call
from .encoding import Fragment, decode
from .machine import End, Machine
from .types import BYTE, Type
from .values import POISON, UNDEF, Mark, Partial, Pointer, Region, Value, signed

_WORD = Type("int", "i32", 32, 4)


class Strength(IntEnum):
    """How plainly a difference shows when the modules are run for real."""

    UNDEFINED = 1  # poison or undefined behaviour, which may happen to give the right result
    ENDLESS = 2
    VALUE = 3


class Difference(NamedTuple):
    strength: Strength
    what: str
    before: str
    after: str


def objection(run: Machine) -> str | None:
    """Why a run of a source is no ground for a verdict. It completes "it ..."."""
    if run.end not in (End.RETURNED, End.EXITED):
        return run.cause
    if _is_undefined(run.value):
        return f"returns {run.value.value}"
    for call in run.calls:
        if any(map(_is_undefined, call.arguments)):
            return f"passes poison or undef to {call.name}"
    for region, cells in run.memory.written.items():
        if region.is_visible and any(cell is POISON for cell in cells.values()):
            return f"leaves poison in {region.name}"
    return None


def difference(before: Machine, after: Machine, result: Type) -> Difference | None:
    """The first of the strongest. `before` has no `objection`."""
    return max(_differences(before, after, result), key=lambda each: each.strength, default=None)


def _differences(before: Machine, after: Machine, result: Type) -> Iterator[Difference]:
    is_over = after.end in (End.RETURNED, End.EXITED)
    if before.end is after.end is End.RETURNED and (strength := _gap(before.value, after.value)):
        values = (shown(run.value, result) for run in (before, after))
        yield Difference(strength, "the value returned", *values)
    for place, (old, new) in enumerate(zip_longest(before.calls, after.calls), 1):
        if new is None and not is_over:
            break
        if strength := _gap_of_calls(old, new):
            texts = shown_call(old), shown_call(new)
            if texts[0] == texts[1]:
                texts = shown_call(old, with_memory=True), shown_call(new, with_memory=True)
            yield Difference(strength, f"call {place} to a declared function", *texts)
            if strength is Strength.VALUE:
                break
    if before.printed != after.printed and (
        is_over or not before.printed.startswith(after.printed)
    ):
        yield Difference(Strength.VALUE, "what is printed", *_from_first_change(before, after))
    if before.end is after.end is End.RETURNED:
        yield from _in_memory(before, after)
    elif after.end not in (before.end, End.UNSURE, End.UNSUPPORTED):
        strengths = {End.UNDEFINED: Strength.UNDEFINED, End.RUNNING: Strength.ENDLESS}
        endings = (ending(run, result) for run in (before, after))
        yield Difference(strengths.get(after.end, Strength.VALUE), "how it ends", *endings)


def _in_memory(before: Machine, after: Machine) -> Iterator[Difference]:
    runs = before, after
    written = {r.name: r for run in runs for r in run.memory.written if r.is_visible}
    for name, either in written.items():
        regions = [_counterpart(run, either) for run in runs]
        pairs = [(run, r) for run, r in zip(runs, regions, strict=True) if r and r.is_visible]
        if len(pairs) < 2 or pairs[0][1].size != pairs[1][1].size:
            continue
        for offset in sorted({at for run, r in pairs for at in run.memory.written.get(r, ())}):
            if strength := _gap(*(run.memory.peek(r, offset)[0] for run, r in pairs)):
                start = offset - offset % 4
                start, type_ = (start, _WORD) if start + 4 <= either.size else (offset, BYTE)
                values = (decode(run.memory.peek(r, start, type_), type_) for run, r in pairs)
                texts = (shown(value, type_) for value in values)
                yield Difference(strength, f"the {type_.text} left in {name}+{start}", *texts)
                if strength is Strength.VALUE:
                    return


def _counterpart(run: Machine, region: Region) -> Region | None:
    """A buffer is shared by both runs, but each module has its own globals."""
    if not region.name.startswith("@"):
        return region
    name = run.module.variables.get(region.name)
    pointer = run.module.symbol(name) if name else None
    return pointer.region if type(pointer) is Pointer and not pointer.offset else None


def _is_undefined(value: Value) -> bool:
    return value is POISON or value is UNDEF


def _gap(old: Value, new: Value) -> Strength | None:
    """None if the new value may be one that the old allows."""
    if type(old) is Fragment and type(new) is Fragment:
        return _gap(old.pointer, new.pointer) if old.place == new.place else None
    if type(old) is tuple:
        return _widest(zip(old, new, strict=True))
    if type(old) is Mark or old is None:
        return None
    if _is_undefined(new):
        return None if type(old) is Partial and new is UNDEF else Strength.UNDEFINED
    is_same = True
    if type(old) is float and type(new) is float:
        is_same = repr(old) == repr(new) or (math.isnan(old) and math.isnan(new))
    elif type(old) in (int, Partial) and type(new) in (int, Partial):
        old, new = (Partial(each, 0) if type(each) is int else each for each in (old, new))
        is_same = not (old.bits ^ new.bits) & ~(old.free | new.free)
    elif type(old) is Pointer and type(new) is Pointer:
        is_same = _may_be_equal(old, new)
    return None if is_same else Strength.VALUE


def _widest(pairs: Iterable[tuple[Value, Value]]) -> Strength | None:
    return max(filter(None, (_gap(*pair) for pair in pairs)), default=None)


def _may_be_equal(old: Pointer, new: Pointer) -> bool:
    if old.region is None or new.region is None:
        address, plain = (old, new) if old.region else (new, old)
        return old == new or bool(address.region and (plain.offset or not address.is_inside()))
    if not all(r.is_visible and not r.may_merge for r in (old.region, new.region)):
        return True
    if old.region.name == new.region.name:
        return old.offset == new.offset
    return not (old.is_inside(1) and new.is_inside(1))


def _gap_of_calls(old: Call | None, new: Call | None) -> Strength | None:
    if old is None or new is None or (old.name, len(old.types)) != (new.name, len(new.types)):
        return Strength.VALUE
    cells = (
        pair for a, b in zip(old.seen, new.seen, strict=True) for pair in zip(a, b, strict=False)
    )
    return _widest([*zip(old.arguments, new.arguments, strict=True), *cells])


def _from_first_change(*runs: Machine) -> list[str]:
    pairs = zip_longest(*(run.printed.splitlines(keepends=True) for run in runs), fillvalue=b"")
    lines = next(pair for pair in pairs if pair[0] != pair[1])
    return [repr(bytes(line[:200]))[1:] for line in lines]


def ending(run: Machine, result: Type) -> str:
    if run.end is End.RETURNED:
        return "returns" + ("" if run.value is None else f" {shown(run.value, result)}")
    return f"{run.cause} in {run.place}" if run.place and run.end is not End.EXITED else run.cause


def shown(value: Value, type_: Type) -> str:
    if type(value) is tuple:
        members = (
            shown(each, inner) for each, (_, inner) in zip(value, type_.fields(), strict=True)
        )
        brackets = {"vector": "<>", "array": "[]"}.get(type_.kind, "{}")
        return ", ".join(members).join(brackets)
    if type(value) is int:
        return str(bool(value)).lower() if type_.bits == 1 else str(signed(value, type_.bits))
    if type(value) is Pointer and value.region:
        return unmask(value.region.name) + (f"{value.offset:+}" if value.offset else "")
    if type(value) is Pointer:
        return str(value.offset or "null")
    if type(value) is Partial:
        return f"{value.bits:#x} with the bits {value.free:#x} open"
    return str(value.value if type(value) is Mark else value)


def shown_call(call: Call | None, with_memory: bool = False) -> str:
    if call is None:
        return "none"
    arguments = [shown(*each) for each in zip(call.arguments, call.types, strict=True)]
    for place, cells in enumerate(call.seen if with_memory else ()):
        pairs = (f"{cell:02x}" if type(cell) is int else "??" for cell in cells)
        arguments[place] += f" holding {''.join(pairs)}" * bool(cells)
    return f"{call.name}({', '.join(arguments)})"
