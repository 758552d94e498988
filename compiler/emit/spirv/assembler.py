"""The words of a SPIR-V module: its sections, its ids, and types and constants declared once."""

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import TypeAlias

from ...errors import UserError
from ...ir import BITS, Type

Section: TypeAlias = list[int]

_MAGIC, _VERSION_1_0 = 0x07230203, 0x00010000
_SHADER, _INT64 = 1, 11  # capabilities
_MOST_WORDS = 0xFFFF
"""The length of an instruction is a 16-bit field, and counts the first word too."""
_LONGEST_NAME = 256
"""Debug names are cut to this many characters, so that any name fits in an instruction."""


class Code(IntEnum):
    """The opcodes that cfgcut writes, with the specification's numbers."""

    NAME = 5
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    MEMORY_MODEL = 14
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FUNCTION = 33
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_NULL = 46
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    ACCESS_CHAIN = 65
    DECORATE = 71
    MEMBER_DECORATE = 72
    COMPOSITE_CONSTRUCT = 80
    COMPOSITE_EXTRACT = 81
    CONVERT_F_TO_S = 110
    CONVERT_S_TO_F = 111
    U_CONVERT = 113
    S_CONVERT = 114
    F_NEGATE = 127
    I_ADD = 128
    F_ADD = 129
    I_SUB = 130
    F_SUB = 131
    I_MUL = 132
    F_MUL = 133
    U_DIV = 134
    S_DIV = 135
    U_MOD = 137
    LOGICAL_EQUAL = 164
    LOGICAL_NOT_EQUAL = 165
    LOGICAL_OR = 166
    LOGICAL_AND = 167
    LOGICAL_NOT = 168
    SELECT = 169
    I_EQUAL = 170
    I_NOT_EQUAL = 171
    U_LESS_THAN = 176
    S_LESS_THAN = 177
    U_LESS_THAN_EQUAL = 178
    S_LESS_THAN_EQUAL = 179
    F_ORD_EQUAL = 180
    F_ORD_LESS_THAN = 184
    F_ORD_LESS_THAN_EQUAL = 188
    SHIFT_RIGHT_LOGICAL = 194
    SHIFT_RIGHT_ARITHMETIC = 195
    SHIFT_LEFT_LOGICAL = 196
    BITWISE_OR = 197
    BITWISE_XOR = 198
    BITWISE_AND = 199
    NOT = 200
    LOOP_MERGE = 246
    SELECTION_MERGE = 247
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    SWITCH = 251
    RETURN = 253
    RETURN_VALUE = 254
    UNREACHABLE = 255


class GlslOp(IntEnum):
    """Instructions of the extended set GLSL.std.450."""

    F_MIN = 37
    U_MIN = 38
    S_MIN = 39
    F_MAX = 40
    U_MAX = 41
    S_MAX = 42


class StorageClass(IntEnum):
    INPUT = 1
    FUNCTION = 7
    STORAGE_BUFFER = 12


def put(section: Section, code: Code, *operands: int) -> None:
    """Appends one instruction to a section."""
    if len(operands) + 1 > _MOST_WORDS:
        raise UserError("a SPIR-V instruction holds 65,535 words, and a switch here needs more")
    section.append((len(operands) + 1) << 16 | code)
    section += operands


def string(text: str) -> tuple[int, ...]:
    """Returns a literal string's words: UTF-8, ended and padded with zero bytes."""
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


class Assembler:
    """Gathers the sections of one module. A method that defines something returns its id."""

    def __init__(self) -> None:
        self.preamble: Section = []
        self.names: Section = []
        self.decorations: Section = []
        self.globals: Section = []
        self.code: Section = []
        self.glsl = 0
        """The id of the instruction set GLSL.std.450, once it is used."""
        self._bound = 1
        self._declared: dict[tuple[int, ...], int] = {}
        self.scalar: Callable[[Type], int] = cache(self._scalar)
        self.constant: Callable[[Type, int], int] = cache(self._constant)

    def fresh(self, name: str | None = None) -> int:
        """Returns a new id, with a debug name if one is given."""
        self._bound += 1
        if name is not None:
            put(self.names, Code.NAME, self._bound - 1, *string(name[:_LONGEST_NAME]))
        return self._bound - 1

    def type(self, code: Code, *operands: int) -> int:
        """Returns the type with this opcode and these operands, which it declares on first use."""
        key = (code, *operands)
        if key not in self._declared:
            self._declared[key] = self.fresh()
            put(self.globals, code, self._declared[key], *operands)
        return self._declared[key]

    def _scalar(self, type_: Type) -> int:
        if type_ is Type.BOOL:
            return self.type(Code.TYPE_BOOL)
        if type_ is Type.F32:
            return self.type(Code.TYPE_FLOAT, 32)
        return self.type(Code.TYPE_INT, BITS[type_], 0)

    def result_type_of(self, types: Sequence[Type]) -> int:
        """Returns the return type of a function with these results. Several make one struct."""
        parts = [self.scalar(type_) for type_ in types]
        if len(parts) == 1:
            return parts[0]
        return self.type(Code.TYPE_STRUCT, *parts) if parts else self.type(Code.TYPE_VOID)

    def pointer(self, space: StorageClass, pointee: int) -> int:
        return self.type(Code.TYPE_POINTER, space, pointee)

    def _constant(self, type_: Type, value: int) -> int:
        if type_ is Type.BOOL:
            code = Code.CONSTANT_TRUE if value else Code.CONSTANT_FALSE
            return self.typed_constant(code, self.scalar(type_))
        if type_ is Type.F32:
            (value,) = struct.unpack("I", struct.pack("f", value))
        words = (value & 0xFFFFFFFF, value >> 32) if type_ is Type.U64 else (value,)
        return self.typed_constant(Code.CONSTANT, self.scalar(type_), *words)

    def typed_constant(self, code: Code, type_: int, *words: int) -> int:
        key = (code, type_, *words)
        if key not in self._declared:
            self._declared[key] = self.fresh()
            put(self.globals, code, type_, self._declared[key], *words)
        return self._declared[key]

    def variable(self, space: StorageClass, type_: int, name: str, *initial: int) -> int:
        pointer, result = self.pointer(space, type_), self.fresh(name)
        section = self.code if space is StorageClass.FUNCTION else self.globals
        put(section, Code.VARIABLE, pointer, result, space, *initial)
        return result

    def emit(self, code: Code, *operands: int) -> None:
        """Appends an instruction that has no result to the code."""
        put(self.code, code, *operands)

    def value(self, code: Code, type_: int, *operands: int) -> int:
        """Appends an instruction to the code, and returns its result."""
        result = self.fresh()
        put(self.code, code, type_, result, *operands)
        return result

    def extended(self, code: GlslOp, type_: int, *operands: int) -> int:
        """Appends an instruction of GLSL.std.450 to the code, and returns its result."""
        if not self.glsl:
            self.glsl = self.fresh()
        return self.value(Code.EXT_INST, type_, self.glsl, code, *operands)

    def binary(self) -> bytes:
        """Returns the whole module, in little-endian byte order."""
        words = [_MAGIC, _VERSION_1_0, 0, self._bound, 0]
        put(words, Code.CAPABILITY, _SHADER)
        if (Code.TYPE_INT, 64, 0) in self._declared:
            put(words, Code.CAPABILITY, _INT64)
        words += self.preamble + self.names + self.decorations + self.globals + self.code
        return struct.pack(f"<{len(words)}I", *words)
