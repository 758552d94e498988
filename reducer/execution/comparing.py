"""Whether a run of the compiled module does what a defined run of the source did.

Two values may be the same, differ, or leave the question open. Only a difference is held against
a compiler, and only sameness is counted for it.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from enum import Enum
from itertools import zip_longest

from ..formats.llvm.syntax import unmask
from ..meaning.runs import Difference
from ..meaning.runs import Strength as Strength
from .encoding import Fragment, decode
from .inputs import Unread
from .library import HEAP_BLOCK
from .machine import End, Machine
from .module import PADDING
from .outputs import VisibleByte, counterpart, drawn_pair, reached_bytes, visible_bytes
from .state import TracedCall
from .types import BYTE, SizedType
from .values import OPEN, POISON, UNDEF, Mark, Partial, Pointer, Value, signed

_WORD = SizedType("int", "i32", 32, 4)


class Match(Enum):
    """How two values compare, where they are not known to differ."""

    SAME = "the same"
    FREE = "the source's is undef or poison, which allows any value"
    OPEN = "the source's is the compiler's to choose, within bounds that are not checked"
    UNKNOWN = "the interpreter does not know one of them"


def objection(run: Machine) -> str | None:
    """Says why a run of a source is no ground for a verdict, in words that complete "it ...".
    Returns None if it is one."""
    if run.end not in (End.RETURNED, End.EXITED):
        return run.cause
    for value in (run.value, *run.other_values):
        if _is_undefined(value):
            return f"returns {value.value}"
    for call in run.calls:
        if any(map(_is_undefined, call.arguments)):
            return f"passes poison or undef to {call.name}"
    for region, cells in run.memory.written.items():
        if region.is_visible and POISON in cells.values():
            return f"leaves poison in {region.name}"
    return None


class Comparison:
    """Compares two runs on the same inputs, of which the first has no `objection`."""

    def __init__(
        self, before: Machine, after: Machine, result: SizedType, apart: Collection[str] = ()
    ) -> None:
        self._before, self._after, self._result, self._apart = before, after, result, apart
        self.matches: dict[Match, dict[str, None]] = {match: {} for match in Match}
        """For each way in which values can match, the outputs that hold such a value."""
        self.difference = max(self._differences(), key=lambda each: each.strength, default=None)
        """The first of the strongest differences, if there is any."""

    def _differences(self) -> Iterator[Difference]:
        before, after, result = self._before, self._after, self._result
        both_return = before.end is after.end is End.RETURNED
        if both_return and result.kind != "void":
            what = "the value returned"
            if strength := self._strongest(what, [(before.value, after.value)]):
                values = shown(before.value, result), shown(after.value, result)
                yield Difference(strength, what, *values)
            others = zip(before.other_values, after.other_values, strict=False)
            for thread, pair in enumerate(others, 1):
                if strength := self._strongest(what, [pair]):
                    values = shown(pair[0], result), shown(pair[1], result)
                    yield Difference(strength, f"{what} by thread {thread}", *values)
        is_over = after.end in (End.RETURNED, End.EXITED)
        yield from self._in_calls(is_over)
        if before.printed == after.printed:
            if before.printed:
                self.matches[Match.SAME]["what is printed"] = None
        elif is_over or not before.printed.startswith(after.printed):
            yield Difference(Strength.VALUE, "what is printed", *_from_first_change(before, after))
        if both_return:
            visible = list(visible_bytes(before, after))
            yield from self._in_memory(visible)
            yield from self._behind_pointers(visible)
            yield from self._in_frees()
        elif after.end not in (before.end, End.UNSURE, End.UNSUPPORTED):
            strengths = {End.UNDEFINED: Strength.UNDEFINED, End.RUNNING: Strength.ENDLESS}
            endings = (ending(run, result) for run in (before, after))
            yield Difference(strengths.get(after.end, Strength.VALUE), "how it ends", *endings)

    def _in_calls(self, is_over: bool) -> Iterator[Difference]:
        """Yields the differences in the traced calls. `is_over` says that the second run has ended
        normally."""
        for place, (old, new) in enumerate(zip_longest(self._before.calls, self._after.calls), 1):
            if new is None and not is_over:
                break
            if strength := self._compare_calls(old, new):
                texts = shown_call(old), shown_call(new)
                if texts[0] == texts[1]:
                    texts = shown_call(old, with_memory=True), shown_call(new, with_memory=True)
                yield Difference(strength, f"call {place} to a declared function", *texts)
                if strength is Strength.VALUE:
                    break

    def _compare_calls(self, old: TracedCall | None, new: TracedCall | None) -> Strength | None:
        if old is None or new is None or (old.name, len(old.types)) != (new.name, len(new.types)):
            return Strength.VALUE
        self.matches[Match.SAME]["the order of calls"] = None
        pairs = list(zip(old.arguments, new.arguments, strict=True))
        for old_bytes, new_bytes in zip(old.seen, new.seen, strict=True):
            if old_bytes != new_bytes or self._before.inputs is not self._after.inputs:
                both = zip(old_bytes, new_bytes, strict=False)
                pairs += (drawn_pair(self._before, self._after, *each) for each in both)
        return self._strongest(f"an argument of {old.name}", pairs)

    def _in_memory(self, visible: list[VisibleByte]) -> Iterator[Difference]:
        alike = set()
        for place, old, new in visible:
            region, offset = place.region, place.offset
            assert region
            if region.name in self._apart:
                continue
            if old == new and type(old) in (int, Unread):  # as most are, so these are quick
                if region in alike:
                    continue
                alike.add(region)
            if strength := self._strongest(f"what is left in {region.name}", [(old, new)]):
                start = offset - offset % 4
                start, type_ = (start, _WORD) if start + 4 <= region.size else (offset, BYTE)
                texts = (
                    shown(decode(run.memory.peek(own, start, type_), type_), type_)
                    for run in (self._before, self._after)
                    if (own := counterpart(run, region))
                )
                yield Difference(
                    strength, f"the {type_.text} left in {region.name}{start:+}", *texts
                )
                if strength is Strength.VALUE:
                    return

    def _behind_pointers(self, visible: list[VisibleByte]) -> Iterator[Difference]:
        for _, offset, region, old, new in reached_bytes(self._before, self._after, visible):
            if region.is_constant:  # which the run did not compute, so only a difference counts
                strength = Strength.VALUE if compare_scalars(old, new) is Strength.VALUE else None
            else:
                strength = self._strongest(f"what is left in {region.name}", [(old, new)])
            if strength:
                what = f"byte {offset} behind a pointer into {region.name}"
                texts = (shown(getattr(each, "pointer", each), BYTE) for each in (old, new))
                yield Difference(strength, what, *texts)
                if strength is Strength.VALUE:
                    return

    def _in_frees(self) -> Iterator[Difference]:
        """Yields the buffers of the caller's that only the second run has freed."""
        old, new = (freed_inputs(run) for run in (self._before, self._after))
        if old and old == new:
            self.matches[Match.SAME]["what is freed"] = None
        for name in sorted(new - old):
            yield Difference(Strength.UNDEFINED, f"whether {name} is freed", "no", "yes")

    def _strongest(self, what: str, pairs: Iterable[tuple[Value, Value]]) -> Strength | None:
        """Gives the strongest difference among some values, and notes how the others match."""
        strongest = None
        for old, new in pairs:
            if type(old) is tuple and type(new) is tuple and len(old) == len(new):
                found: Strength | Match | None = self._strongest(what, zip(old, new, strict=True))
            else:
                found = compare_scalars(old, new)
            if isinstance(found, Match):
                self.matches[found][what] = None
            elif found:
                strongest = max(found, strongest or found)
        return strongest


def freed_inputs(run: Machine) -> set[str]:
    """Returns the names of the buffers of its caller's that a run has freed."""
    return {region.name for region in run.memory.freed if region.is_input}


def _is_undefined(value: Value) -> bool:
    return value is POISON or value is UNDEF


def compare_scalars(old: Value, new: Value) -> Strength | Match:
    """Compares two scalars, or two bytes of memory."""
    if type(old) is int and type(new) is int:
        return Match.SAME if old == new else Strength.VALUE
    if type(old) is Fragment and type(new) is Fragment and old.place == new.place:
        return _compare_pointers(old.pointer, new.pointer)
    if type(old) is Unread and old == new:
        return Match.SAME
    if _is_undefined(old):
        return Match.FREE
    if old is OPEN:  # which is some value, as after a `freeze`, and so is no poison
        return Strength.UNDEFINED if _is_undefined(new) else Match.OPEN
    if new is POISON and type(old) is Partial and old != PADDING:
        return Strength.UNDEFINED
    if _is_undefined(new) and type(old) not in (Mark, Partial):
        return Strength.UNDEFINED
    if type(old) is float and type(new) is float:
        is_same = repr(old) == repr(new) or (math.isnan(old) and math.isnan(new))
        return Match.SAME if is_same else Strength.VALUE
    if type(old) in (int, Partial) and type(new) in (int, Partial):
        old, new = (Partial(each, 0) if type(each) is int else each for each in (old, new))
        if (old.bits ^ new.bits) & ~(old.free | new.free):
            return Strength.VALUE
        if old.is_nonzero and new == Partial(0, 0):
            return Strength.VALUE
        if old.is_nonzero and (new.is_nonzero or not new.free) and not new.free & ~old.free:
            return Match.SAME
        if new.free & ~old.free:
            return Match.UNKNOWN
        # Low bits that are known are a Boolean or a bit field beside padding, and were compared.
        return Match.OPEN if old.free & 1 else Match.SAME
    if type(old) is Pointer and type(new) is Pointer:
        return _compare_pointers(old, new)
    return Match.OPEN if old == PADDING else Match.UNKNOWN


def _compare_pointers(old: Pointer, new: Pointer) -> Strength | Match:
    if old == new:
        return Match.SAME
    if old.region is None or new.region is None:
        address, plain = (old, new) if old.region else (new, old)
        may_be_equal = address.region and (plain.offset or not address.is_inside())
        return Match.UNKNOWN if may_be_equal else Strength.VALUE
    has_one_name = old.region.name == new.region.name
    is_known = old.region.name.startswith("@") or old.region.name == HEAP_BLOCK
    if has_one_name and is_known and old.offset == new.offset:
        return Match.SAME  # what two heap blocks hold is compared as well
    if not all(r.is_visible and not r.may_merge for r in (old.region, new.region)):
        return Match.OPEN  # a compiler may move, merge and split the objects that are its own
    are_apart = has_one_name or (old.is_inside(1) and new.is_inside(1))
    return Strength.VALUE if are_apart else Match.UNKNOWN


def _from_first_change(*runs: Machine) -> list[str]:
    """Returns the first line in which the runs' printed text differs, from each of them."""
    pairs = zip_longest(*(run.printed.splitlines(keepends=True) for run in runs), fillvalue=b"")
    lines = next(pair for pair in pairs if pair[0] != pair[1])
    return [repr(bytes(line[:200]))[1:] for line in lines]


def ending(run: Machine, result: SizedType) -> str:
    """Says how a run ended."""
    if run.end is End.RETURNED:
        return "returns" + ("" if run.value is None else f" {shown(run.value, result)}")
    return f"{run.cause} in {run.place}" if run.place and run.end is not End.EXITED else run.cause


def shown(value: Value, type_: SizedType) -> str:
    """Writes a value as a report shows it."""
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


def shown_call(call: TracedCall | None, with_memory: bool = False) -> str:
    """Writes a call as a report shows it, and `with_memory`, the bytes behind its pointers."""
    if call is None:
        return "none"
    arguments = [shown(*each) for each in zip(call.arguments, call.types, strict=True)]
    for place, cells in enumerate(call.seen if with_memory else ()):
        pairs = (f"{cell:02x}" if type(cell) is int else "??" for cell in cells)
        if cells:
            arguments[place] += f" holding {''.join(pairs)}"
    return f"{call.name}({', '.join(arguments)})"
