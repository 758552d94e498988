"""Stand-ins for the functions that a module only declares.

A stand-in must be a function that its declaration allows, or a correct compiler would change what
it does. So it writes nothing, and is one of two kinds:

- One that may read and write memory of its own could count its calls there, so no compiler may
  add, drop or reorder them. It is *traced*: each call is recorded, and returns the next input.
- Calls to any other may be moved, merged or dropped. It is a function of its arguments alone.
"""

import re
from collections.abc import Sequence

from ..formats.llvm.syntax import split, unmask
from .checks import ranges, within_range
from .module import FunctionHead, LoadedModule, is_unnamed
from .state import RunState, TracedCall
from .types import SizedType
from .values import (
    OPEN,
    UNKNOWN,
    Exited,
    Operation,
    Pointer,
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

    def drawn(machine: RunState, key: str) -> Value:
        if result.kind == "void":
            return None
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
        value = drawn(machine, f"result {len(machine.calls) + 1}")
        machine.calls.append(TracedCall(shown, types, arguments, seen, result, value))
        if ends:
            raise Exited(shown)
        return value

    return traced if is_traced(signature.after) else pure


def _behind(machine: RunState, pointer: Value) -> list[Value]:
    """Reads what a pointer leads to. Input memory is left alone, since to look would settle it
    as bytes of no type."""
    if type(pointer) is not Pointer or not pointer.region or not pointer.is_inside(1):
        return []
    if pointer.region.is_input or pointer.region in machine.memory.freed:
        return []
    return machine.memory.read(pointer, min(_SEEN_BYTES, pointer.region.size - pointer.offset))
