"""Parses LLVM's types.

A type is held as its text everywhere, so that one which is unknown here can still be carried.
`parse_type` says what the outermost level of such a text is, and leaves the types within it as
text. So it needs no recursion and no table of named types, and each caller descends as far as it
has to. Sizes and offsets depend on a data layout, and are the caller's business too.

    parse_type("[4 x { i8, ptr }]") == ArrayType(4, "{ i8, ptr }")
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from .syntax import split

FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}

# The counts of digits allow for every real type. They keep a damaged file from asking for a huge
# number.
_SCALAR = re.compile(r"(?P<letter>[ib])(?P<bits>\d{1,8})")
_SPACE = r" ?(?:addrspace\((?P<space>\d{1,18})\))?"
_OPAQUE_POINTER = re.compile(rf"ptr{_SPACE}")
_TYPED_POINTER = re.compile(rf"(?P<pointee>.+?){_SPACE}\*")
_ARRAY = re.compile(r"\[(?P<count>\d{1,18}) x (?P<element>.*)\]")
_VECTOR = re.compile(r"<(?P<scalable>vscale x )?(?P<count>\d{1,18}) x (?P<element>.*)>")
_STRUCT = re.compile(r"(?P<packed><)?\{(?P<members>.*)\}>?")


@dataclass(frozen=True, slots=True)
class IntegerType:
    bits: int


@dataclass(frozen=True, slots=True)
class ByteType:
    """A type such as `b8`, which has a width but no arithmetic."""

    bits: int


@dataclass(frozen=True, slots=True)
class FloatType:
    """One of the types of `FLOAT_BITS`. The wider ones are not parsed."""

    bits: int


@dataclass(frozen=True, slots=True)
class PointerType:
    space: int | None = None  # the address space, if the text states one
    pointee: str | None = None  # only a typed pointer has one


@dataclass(frozen=True, slots=True)
class ArrayType:
    count: int
    element: str


@dataclass(frozen=True, slots=True)
class VectorType:
    count: int
    element: str
    scalable: bool = False

    def __str__(self) -> str:
        scale = "vscale x " if self.scalable else ""
        return f"<{scale}{self.count} x {self.element}>"


@dataclass(frozen=True, slots=True)
class StructType:
    members: tuple[str, ...]
    packed: bool = False

    def __str__(self) -> str:
        body = f"{{ {', '.join(self.members)} }}"
        return f"<{body}>" if self.packed else body


ParsedType: TypeAlias = (
    IntegerType | ByteType | FloatType | PointerType | ArrayType | VectorType | StructType
)


@lru_cache(maxsize=4096)  # more than the distinct types of most modules
def parse_type(text: str) -> ParsedType | None:
    """Parses the outermost level of a type, which is spelled as `syntax.canonical` spells it.

    Returns None for any other type, such as a named one, a function, `void` or `token`.
    """
    if match := _SCALAR.fullmatch(text):
        bits = int(match["bits"])
        return IntegerType(bits) if match["letter"] == "i" else ByteType(bits)
    if text in FLOAT_BITS:
        return FloatType(FLOAT_BITS[text])
    if match := _OPAQUE_POINTER.fullmatch(text) or _TYPED_POINTER.fullmatch(text):
        space = int(match["space"]) if match["space"] else None
        return PointerType(space, match.groupdict().get("pointee"))
    if match := _ARRAY.fullmatch(text):
        return ArrayType(int(match["count"]), match["element"])
    if match := _VECTOR.fullmatch(text):
        return VectorType(int(match["count"]), match["element"], bool(match["scalable"]))
    if match := _STRUCT.fullmatch(text):
        return StructType(tuple(split(match["members"])), bool(match["packed"]))
    return None


def parse_sequence(text: str) -> ArrayType | VectorType | None:
    """Parses a type if it is an array, or a vector of a fixed length."""
    match parse_type(text):
        case ArrayType() | VectorType(scalable=False) as sequence:
            return sequence
    return None
