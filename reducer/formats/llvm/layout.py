"""Looks into a module's named and composite types, to tell whether an access stays in bounds."""

import re
from collections.abc import Iterator

from ..ssa.model import Program, Statement, cached
from .model import Kind, of_kind
from .syntax import first_type
from .types import ByteType, FloatType, IntegerType, StructType, parse_sequence, parse_type

# The words after which the type of an object in memory stands.
_HELD = re.compile(r"\b(?:alloca|global|constant)\b|(?:byval|byref|sret)\s*\(")
# Types are followed only this deep, since an invalid struct may hold itself.
_DEEPEST = 50
# The bytes of a pointer, which are also assumed for any type that is not known.
_POINTER_BYTES = 8


def body(program: Program, type_: str) -> str:
    """Returns what a named type stands for, or "" if it is opaque. Any other type stays."""
    definition = program.definitions().get(type_)
    if definition is None:
        return type_
    return first_type(definition.form.partition("=")[2]) or ""


def members(program: Program, type_: str) -> list[str]:
    """Returns the types of a struct's members. Any other type has none."""
    struct = parse_type(body(program, type_))
    return list(struct.members) if isinstance(struct, StructType) else []


def path(program: Program, address: Statement) -> Iterator[tuple[int, str]]:
    """Yields the place of each getelementptr operand that indexes into a type, and that type."""
    type_ = first_type(address.form.text) or ""
    for place, index in enumerate(address.ids()[2:], 2):
        yield place, type_
        if sequence := parse_sequence(body(program, type_)):
            type_ = sequence.element
        else:
            by_index = {str(k): member for k, member in enumerate(members(program, type_))}
            type_ = by_index.get(index, "")


def length_at(program: Program, user: Statement, index: int) -> int | None:
    """Returns the length of the array or vector that an operand indexes, if it indexes one."""
    type_ = ""
    if user.op == "getelementptr":
        type_ = dict(path(program, user)).get(index, "")
    elif (user.op, index) in (("extractelement", 1), ("insertelement", 2)):
        type_ = user.form.types[0] or ""
    sequence = parse_sequence(type_)
    return sequence.count if sequence else None


def size(program: Program, type_: str, depth: int = 0) -> int:
    """Estimates a type's size in bytes. It ignores the data layout, and so all padding."""
    known = _sizes(program)  # structs that each hold two of the last would double the work
    if (type_, depth) not in known:
        known[type_, depth] = _size(program, type_, depth)
    return known[type_, depth]


@cached
def _sizes(program: Program) -> dict[tuple[str, int], int]:
    return {}


def _size(program: Program, type_: str, depth: int) -> int:
    text = body(program, type_) if depth < _DEEPEST else ""
    if sequence := parse_sequence(text):
        return sequence.count * size(program, sequence.element, depth + 1)
    match parse_type(text):
        case StructType(members):
            return sum(size(program, member, depth + 1) for member in members)
        case IntegerType(bits) | ByteType(bits) | FloatType(bits):
            return (bits + 7) // 8
    return _POINTER_BYTES


def _objects(program: Program) -> dict[tuple[str, str | None], str]:
    """Returns the type of each variable, alloca and parameter in memory, by function and name."""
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
        """Whether a use of an object of this type is known to stay within it."""
        if (user.op, index) in (("load", 0), ("store", 1)):
            return size(new, first_type(user.form.text) or "") <= size(new, type_)
        is_typed = user.op == "getelementptr" and first_type(user.form.text) == type_
        return (is_typed and user.operands[1:2] in ((), ("0",))) or user.op in ("record", "debug")

    if not shrunk:
        return False
    for function in new.functions:
        for user in function.steps():
            for index, value in enumerate(user.ids()):
                type_ = shrunk.get((function.name, value)) or shrunk.get(("", value))
                if type_ and not fits(user, index, type_):
                    return True
    return False
