"""Stand-ins for the functions that a module only declares.

A stand-in must be a function that its declaration allows, or a correct compiler would change what
it does. So it is one of two kinds:

- One that may read and write memory of its own could count its calls there, so no compiler may
  add, drop or reorder them. It is *traced*: each call is recorded, returns the next input, and
  fills its out-parameters with more of them.
- Calls to any other may be moved, merged or dropped. It is a function of its arguments alone, and
  writes nothing.

Which bytes a call writes is decided in the source's run. A compiler may hand the function another
object, but the function is the same, and so writes at the same offsets from its arguments.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ..formats.llvm.syntax import split, unmask
from .allowed import CONVENTION
from .checks import pointee, ranges, within_range
from .inputs import Fill
from .module import FunctionHead, LoadedModule, is_unnamed
from .state import RunState, TracedCall
from .types import SizedType
from .values import (
    OPEN,
    UNDEF,
    UNKNOWN,
    Exited,
    Operation,
    Pointer,
    Region,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    scalars,
)

_EFFECTS = re.compile(r"\bmemory ?\(([^)]*)\)")
_OLD_WITHOUT_TRACE = re.compile(r"\b(?:readnone|readonly|writeonly|argmemonly)\b")
"""How LLVM 15 and earlier say that a function does not both read and write memory of its own."""
_MAY_NOT_READ = re.compile(r"\b(?:memory|readnone|writeonly|sret|inaccessiblemem\w+|argmemonly)\b")
_NO_RETURN = re.compile(r"@(?:_?exit|_Exit|abort|__assert_fail)")
# This much of a string or a struct tells most wrong arguments apart, and is cheap to keep.
_SEEN_BYTES = 64
_MAY_NOT_WRITE = re.compile(r"\b(?:memory|readnone|readonly|byval|byref|inaccessiblememonly)\b")
_SPECIAL_PASSING = re.compile(
    rf"\b(?:byval|sret|inreg|nest|swift\w+)\b|\.\.\.|{CONVENTION.pattern}"
)
_FILLED_BYTES = 256
"""The most bytes of an out-parameter whose type is not stated. Few results are larger."""
_OVERWRITTEN_BYTES = 8
"""How much is written to a buffer of the caller's, whose size says nothing: one scalar."""


def is_traced(attributes: str) -> bool:
    """Whether a function with these attributes may read and write memory of its own."""
    for effects in _EFFECTS.findall(attributes):
        parts = (each.replace(" ", "").rpartition(":") for each in split(effects))
        access = {location: kind for location, _, kind in parts}
        if access.get("inaccessiblemem", access.get("")) != "readwrite":
            return False
    return not _OLD_WITHOUT_TRACE.search(attributes)


def may_write_untraced(attributes: str) -> bool:
    """Whether the real function may have an effect, though calls to it are not compared."""
    writes = "write" in "".join(_EFFECTS.findall(attributes)) or "only" in attributes
    only_reads = re.search(r"\bread(?:none|only)\b", attributes)
    return writes and not only_reads and not is_traced(attributes)


def stand_in(
    module: LoadedModule,
    name: str,
    signature: FunctionHead,
    types: Sequence[SizedType],
    result: SizedType,
) -> Operation:
    """Returns the operation that stands in for a declared function. `signature` has the attributes
    of both the declaration and the call."""
    if is_unnamed(name):
        raise Unsupported(f"a call to {name}, which has no name")
    shown, allowed = unmask(name), ranges(signature.before, module)
    ends = bool(re.search(r"\bnoreturn\b", signature.after) or _NO_RETURN.fullmatch(name))
    if ends and re.search(r"\bwillreturn\b", signature.after):
        raise UndefinedBehaviour(f"calls {shown}, which is declared both to return and not to")
    if ends and not is_traced(signature.after):
        raise Unsure(f"calls {shown}, which is declared neither to return nor to have an effect")
    reads = [not _MAY_NOT_READ.search(f"{code} {signature.after}") for code in signature.parameters]
    is_plain = not _SPECIAL_PASSING.search(" ".join([signature.before, *signature.parameters]))
    writes = {
        place: pointee(code, module)
        for place, (code, type_) in enumerate(zip(signature.parameters, types, strict=True))
        if type_.kind == "pointer" and not _MAY_NOT_WRITE.search(f"{code} {signature.after}")
    }

    def drawn(machine: RunState, key: str) -> Value:
        if result.kind == "void":
            return None
        if result.kind == "pointer":  # which may be a new object, as that of `malloc` is
            machine.inputs.placement.pointer(
                key, result, is_exclusive="noalias" in signature.before
            )
        value = within_range(machine.inputs.value(key, result, is_stream=True), allowed, result)
        return machine.inputs.choose(key, result, value)

    def pure(machine: RunState, *arguments: Value) -> Value:
        odd = [each for each in scalars(arguments) if type(each) not in (int, float)]
        if not all(each is OPEN or type(each) is Pointer for each in odd):
            return result.filled(UNKNOWN)
        if odd or result.kind in ("pointer", "void"):
            return result.filled(OPEN)
        key = f"{shown}({', '.join(map(repr, arguments))})"
        if key not in machine.inputs.read:
            value = drawn(machine, key)
            machine.inputs.read[key] = result, value
            machine.inputs.answers.setdefault(name, []).append((arguments, value))
        return machine.inputs.read[key][1]

    def traced(machine: RunState, *arguments: Value) -> Value:
        seen = tuple(
            _behind(machine, each) if may_read else []
            for each, may_read in zip(arguments, reads, strict=True)
        )
        machine.invocations += 1
        call = str(len(machine.calls) + 1)
        if machine.thread is not None:
            call += f" of thread {machine.thread}"
        value, key = drawn(machine, f"result {call}"), f"{shown} in call {call}"
        if not machine.inputs.is_settled and (fills := _fills(machine, arguments, writes)):
            machine.inputs.fills[key] = fills
        written = []
        for place, offsets in machine.inputs.fills.get(key, ()):
            if place not in writes:
                machine.known_function = shown
                raise Unsure(f"declares that {shown} does not write")
            source = Region(
                f"<output {place + 1} of call {call}>", offsets[-1] + 1, 1, is_input=True
            )
            _fill(machine, arguments[place], offsets, source)
            written.append(((place, offsets), source))
        made = TracedCall(shown, types, arguments, seen, result, value, written, is_plain)
        machine.calls.append(made)
        if ends:
            raise Exited(shown)
        return value

    return traced if is_traced(signature.after) else pure


def _fills(
    machine: RunState, arguments: Sequence[Value], writes: Mapping[int, SizedType | None]
) -> list[Fill]:
    """Decides what a call writes through the arguments at some places: all of an `sret`, whatever
    is uninitialised, and on bold inputs also what is not."""
    fills: list[Fill] = []
    regions = [each.region for each in scalars(tuple(arguments)) if type(each) is Pointer]
    for place, stated in writes.items():
        pointer = arguments[place]
        region = _object_of(machine, pointer)
        # Either of two arguments for one object may be `noalias`.
        if region is None or region.is_constant or regions.count(region) > 1:
            continue
        machine.inputs.are_none = False
        room = region.size - pointer.offset
        is_own = region.is_local or region in machine.heap
        offsets: Sequence[int] = ()
        if stated:
            offsets = range(min(stated.size, room))
        elif machine.inputs.is_bold:
            offsets = range(min(_FILLED_BYTES if is_own else _OVERWRITTEN_BYTES, room))
        elif is_own:
            cells = machine.memory.read(pointer, min(_FILLED_BYTES, room))
            offsets = [at for at, cell in enumerate(cells) if cell is UNDEF]
        if offsets:
            fills.append((place, offsets))
    return fills


def _fill(machine: RunState, pointer: Value, offsets: Sequence[int], source: Region) -> None:
    """Copies some bytes of an input to the same offsets from a pointer."""
    machine.memory.check(pointer, source.size, 1, "is given an out-parameter")
    machine.spend(len(offsets) // 8)
    for run in runs_of(offsets):
        cells = machine.inputs.unread(source, run)
        machine.memory.write(Pointer(pointer.region, pointer.offset + run.start), cells)


def runs_of(offsets: Sequence[int]) -> Iterator[range]:
    """Splits ascending numbers into ranges."""
    for _, group in groupby(enumerate(offsets), lambda pair: pair[1] - pair[0]):
        run = [offset for _, offset in group]
        yield range(run[0], run[-1] + 1)


def _object_of(machine: RunState, pointer: Value) -> Region | None:
    """Returns the object behind an argument, if a stand-in may access it. In a workgroup that is
    only a local, since any other access might race."""
    region = pointer.region if type(pointer) is Pointer and pointer.is_inside(1) else None
    if region is None or region.is_opaque or (machine.thread is not None and not region.is_local):
        return None
    is_gone = region in machine.memory.freed or region in machine.memory.dormant
    return None if is_gone else region


def _behind(machine: RunState, pointer: Value) -> list[Value]:
    """Reads what a pointer leads to."""
    if (region := _object_of(machine, pointer)) is None:
        return []
    end = min(pointer.offset + _SEEN_BYTES, region.size)
    return machine.memory.bytes_of(region, range(pointer.offset, end))
