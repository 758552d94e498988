"""The scalar types. An integer has no sign of its own: an operation says how to read it."""

from enum import StrEnum


class Type(StrEnum):
    BOOL = "bool"
    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    U64 = "u64"
    F32 = "f32"


BITS = {Type.BOOL: 1, Type.U8: 8, Type.U16: 16, Type.U32: 32, Type.U64: 64, Type.F32: 32}

NARROW = (Type.U8, Type.U16)
INTEGERS = (*NARROW, Type.U32, Type.U64)

EXACT = 1 << 24
"""An f32 holds a whole number of at most this magnitude, and any other result is poison. So no
device rounds, whatever it fuses or flushes, and the interpreter computes floats as integers."""


def values_of(type_: Type) -> range:
    """Returns the values that a literal of this type may have."""
    return range(-EXACT, EXACT + 1) if type_ is Type.F32 else range(1 << BITS[type_])


def as_signed(value: int, type_: Type) -> int:
    """Reads an integer's bits as two's complement."""
    sign = 1 << (BITS[type_] - 1)
    return (value ^ sign) - sign
