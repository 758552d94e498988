"""What types hold, and whether the memory that a module accesses is still there."""

import re
from collections.abc import Iterator

from ..ssa.model import Program, Statement, cached
from .model import Kind, of_kind
from .syntax import first_type, split

SEQUENCE = re.compile(r"[\[<](\d{1,18}) x (.*)[\]>]")
STRUCT = re.compile(r"(<?\{)(.*)(\}>?)")
_HELD = re.compile(r"\b(?:alloca|global|constant)\b|(?:byval|byref|sret)\s*\(")
_BYTES = {"half": 2, "bfloat": 2, "float": 4}
_DEEPEST = 50


def body(program: Program, type_: str) -> str:
    definition = program.definitions().get(type_)
    return first_type(definition.form.partition("=")[2]) or "" if definition else type_


def members(program: Program, type_: str) -> list[str]:
    struct = STRUCT.fullmatch(body(program, type_))
    return split(struct[2]) if struct else []


def path(program: Program, address: Statement) -> Iterator[tuple[int, str]]:
    """The place of each operand of a getelementptr that indexes into a type, and that type."""
    type_ = first_type(address.form.text) or ""
    for place, index in enumerate(address.ids()[2:], 2):
        yield place, type_
        if sequence := SEQUENCE.fullmatch(body(program, type_)):
            type_ = sequence[2]
        else:
            type_ = {str(k): member for k, member in enumerate(members(program, type_))}.get(
                index, ""
            )


def length_at(program: Program, user: Statement, index: int) -> int | None:
    """The length of the array or vector that an operand indexes, if it indexes one."""
    type_ = ""
    if user.op == "getelementptr":
        type_ = dict(path(program, user)).get(index, "")
    elif (user.op, index) in (("extractelement", 1), ("insertelement", 2)):
        type_ = user.form.types[0] or ""
    return int(match[1]) if (match := SEQUENCE.fullmatch(type_)) else None


def size(program: Program, type_: str, depth: int = 0) -> int:
    """In bytes, without padding."""
    known = _sizes(program)  # structs that each hold two of the last would double the work
    if (type_, depth) not in known:
        known[type_, depth] = _size(program, type_, depth)
    return known[type_, depth]


@cached
def _sizes(program: Program) -> dict[tuple[str, int], int]:
    return {}


def _size(program: Program, type_: str, depth: int) -> int:
    spelled = body(program, type_) if depth < _DEEPEST else ""
    if STRUCT.fullmatch(spelled):
        return sum(size(program, member, depth + 1) for member in members(program, spelled))
    if sequence := SEQUENCE.fullmatch(spelled):
        return int(sequence[1]) * size(program, sequence[2], depth + 1)
    return (int(spelled[1:9]) + 7) // 8 if spelled[1:].isdecimal() else _BYTES.get(spelled, 8)


def _objects(program: Program) -> dict[tuple[str, str | None], str]:
    """The type of each variable, alloca and parameter in memory, by function and name."""
    codes = {("", s.result): s.form for s in of_kind(program, Kind.VARIABLE)}
    for function in program.functions:
        codes |= {(function.name, n): s.form.text for n, s in function.definitions().items()}
    found = ((key, code, _HELD.search(code)) for key, code in codes.items())
    return {key: first_type(code[held.end() :]) or "" for key, code, held in found if held}


def overruns(old: Program, new: Program) -> bool:
    """Whether an object has shrunk that may now be accessed beyond its end."""
    before = _objects(old)
    shrunk = {
        key: type_
        for key, type_ in _objects(new).items()
        if size(new, type_) < size(old, before.get(key, ""))
    }

    def fits(user: Statement, index: int, type_: str) -> bool:
        if (user.op, index) in (("load", 0), ("store", 1)):
            return size(new, first_type(user.form.text) or "") <= size(new, type_)
        is_typed = user.op == "getelementptr" and first_type(user.form.text) == type_
        return (is_typed and user.operands[1:2] in ((), ("0",))) or user.op in ("record", "debug")

    return not all(
        fits(user, index, type_)
        for function in (new.functions if shrunk else ())
        for user in function.steps()
        for index, value in enumerate(user.ids())
        if (type_ := shrunk.get((function.name, value)) or shrunk.get(("", value)))
    )
