"""Types, with the sizes and offsets that a data layout gives them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..formats.llvm.syntax import first_type, split, unmask
from .values import Unsupported, Value

FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_DEFAULT_LAYOUT = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32:64-a:0:64"
_SEQUENCE = re.compile(r"([\[<])(\d+) x (.*)[\]>]")
_STRUCT = re.compile(r"(<?)\{(.*)\}>?")
_POINTER = re.compile(r"ptr(?: addrspace\((\d+)\))?|.*?(?:addrspace\((\d+)\))?\*")
_MOST_MEMBERS, _LARGEST_VALUE = 1 << 16, 1 << 24
"""The most members and bytes of a value that is loaded whole. Each member is a Python object."""


@dataclass(frozen=True, slots=True)
class SizedType:
    """An LLVM type, with its size, alignment and offsets under one data layout."""

    kind: str  # int, float, pointer, vector, array, struct or void
    text: str
    bits: int = 0  # of a scalar or a vector
    size: int = 0  # the bytes that a store writes
    align: int = 1
    members: tuple["SizedType", ...] = ()  # of a vector or an array, only the first
    count: int = 0  # of a vector or an array
    offsets: tuple[int, ...] = ()  # of a struct's members
    space: int = 0
    index_bits: int = 0  # in which a pointer's offsets are computed
    is_generic: bool = False  # a pointer that may lead into any address space
    is_read_only: bool = False  # a pointer into a GPU's constant memory

    @property
    def stride(self) -> int:
        return _rounded_up(self.size, self.align)

    @property
    def scalar(self) -> "SizedType":
        return self.members[0] if self.kind == "vector" else self

    def fields(self) -> list[tuple[int, "SizedType"]]:
        """Returns the offset and type of each member."""
        if self.kind == "struct":
            return list(zip(self.offsets, self.members, strict=True))
        if self.count > _MOST_MEMBERS or self.size > _LARGEST_VALUE:
            raise Unsupported(f"a value of the type {unmask(self.text)}")
        member = self.members[0]
        step = member.size if self.kind == "vector" else member.stride
        return [(k * step, member) for k in range(self.count)]

    def filled(self, scalar: Value) -> Value:
        """Returns a value of this type in which every scalar is the given one."""
        if self.kind in ("vector", "array", "struct"):
            return tuple(member.filled(scalar) for _, member in self.fields())
        return scalar


BYTE = SizedType("int", "i8", 8, 1)
VOID = SizedType("void", "void")


class Types:
    """Reads types under one data layout, from their text as the reader spells it.

    `named` has the body of each named type.
    """

    def __init__(self, layout: str, named: Mapping[str, str], triple: str = "") -> None:
        self._named, self._known = named, dict[str | None, SizedType]()
        # SPIR numbers its address spaces in one way, and AMDGPU and NVPTX in another.
        is_spir = triple.startswith("spir")
        self._generic_space = 4 if is_spir else 0
        self._constant_spaces = (2,) if is_spir else (4, 6, 101)
        self._aligns: dict[tuple[str, int], int] = {}
        self._preferred: dict[tuple[str, int], int] = {}
        self._pointers: dict[int, tuple[int, int, int]] = {}
        for item in f"{_DEFAULT_LAYOUT}-{layout}".split("-"):
            if item == "E":
                raise Unsupported("a big-endian data layout")
            if re.search(r"\d{9}|^p.*:\d{5}", item):
                raise Unsupported(f"the data layout's `{item[:40]}`")
            if match := re.fullmatch(r"([ifva])(\d*):(\d+)(?::(\d+))?.*", item):
                key = match[1], int(match[2] or 0)
                self._aligns[key] = max(1, int(match[3]) // 8)
                self._preferred[key] = max(1, int(match[4] or match[3]) // 8)
            elif match := re.fullmatch(r"p[a-z]*(\d*):(\d+):(\d+)(?::(\d+)(?::(\d+))?)?", item):
                space, bits, align = int(match[1] or 0), int(match[2]), int(match[3]) // 8
                self._pointers[space] = bits, align, int(match[5] or bits)
                self._preferred["p", space] = max(1, int(match[4] or match[3]) // 8)

    def __getitem__(self, text: str | None) -> SizedType:
        if text not in self._known:
            self._known[text] = self._read(text or "of this operand")
        return self._known[text]

    def first(self, code: str) -> SizedType:
        """Returns the first type that some code mentions."""
        return self[first_type(code)]

    def preferred_alignment(self, type_: SizedType) -> int:
        """Returns the alignment that LLVM gives to an alloca or a variable that states none."""
        if type_.kind == "array":
            return self.preferred_alignment(type_.members[0])
        if type_.kind == "struct":
            return max(type_.align, self._preferred["a", 0])
        if type_.kind == "pointer":
            return self._preferred.get(("p", type_.space), self._preferred["p", 0])
        bits = self._listed_width(type_.bits) if type_.kind == "int" else type_.bits
        return self._preferred.get((type_.kind[0], bits), type_.align)

    def fits(self, layout: str) -> bool:
        """Whether each type that has been used so far has the same shape under another layout."""
        others = Types(layout, self._named)
        return all(_shape(others[text]) == _shape(type_) for text, type_ in self._known.items())

    def _listed_width(self, bits: int) -> int:
        """Returns the width whose alignment an integer takes: the next wider one in the layout, or
        else the widest."""
        widths = sorted(width for kind, width in self._aligns if kind == "i")
        return next((width for width in widths if width >= bits), widths[-1])

    def _read(self, text: str) -> SizedType:
        if match := _POINTER.fullmatch(text):
            space = int(match[1] or match[2] or 0)
            bits, align, index = self._pointers.get(space, self._pointers[0])
            return replace(
                SizedType("pointer", text, bits, bits // 8, align, space=space, index_bits=index),
                is_generic=space == self._generic_space,
                is_read_only=space in self._constant_spaces,
            )
        if re.fullmatch(r"i[1-9]\d{0,4}", text):
            bits = int(text[1:])
            align = self._aligns["i", self._listed_width(bits)]
            return SizedType("int", text, bits, (bits + 7) // 8, align)
        if bits := FLOATS.get(text, 0):
            return SizedType(
                "float", text, bits, bits // 8, self._aligns.get(("f", bits), bits // 8)
            )
        if match := _SEQUENCE.fullmatch(text):
            count, member = int(match[2]), self[match[3]]
            if match[1] == "[":
                return SizedType(
                    "array", text, 0, count * member.stride, member.align, (member,), count
                )
            bits = count * member.bits
            size = (bits + 7) // 8
            next_power_of_two = 1 << (size - 1).bit_length()
            align = self._aligns.get(("v", bits), next_power_of_two)
            return SizedType("vector", text, bits, size, align, (member,), count)
        if match := _STRUCT.fullmatch(text):
            return _struct(text, tuple(self[each] for each in split(match[2])), bool(match[1]))
        if text in self._named:
            return self[first_type(self._named[text]) or "{}"]  # an opaque one has no known size
        if text in ("void", "token", "metadata"):
            return VOID
        raise Unsupported(f"the type {unmask(text)}")


def _shape(type_: SizedType) -> tuple[int, int, tuple[int, ...]]:
    return type_.size, type_.stride, type_.offsets


def _struct(text: str, members: tuple[SizedType, ...], is_packed: bool) -> SizedType:
    offsets, end = [], 0
    for member in members:
        offsets.append(end if is_packed else _rounded_up(end, member.align))
        end = offsets[-1] + member.stride
    align = 1 if is_packed else max((member.align for member in members), default=1)
    return SizedType("struct", text, 0, _rounded_up(end, align), align, members, 0, tuple(offsets))


def _rounded_up(size: int, align: int) -> int:
    return (size + align - 1) // align * align
