"""The parser of LLVM's types."""

import pytest

from cfgcut.reducer.formats.llvm.syntax import canonical
from cfgcut.reducer.formats.llvm.types import (
    ArrayType,
    ByteType,
    FloatType,
    IntegerType,
    PointerType,
    StructType,
    VectorType,
    parse_type,
)


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("i1", IntegerType(1)),
        ("b16", ByteType(16)),
        ("bfloat", FloatType(16)),
        ("ptr", PointerType()),
        ("ptr addrspace ( 3 )", PointerType(3)),
        ("[2 x i8] addrspace(1)*", PointerType(1, "[2 x i8]")),
        ("i8 addrspace(1)**", PointerType(None, "i8 addrspace(1)*")),
        ("[ 4 x [2 x ptr] ]", ArrayType(4, "[2 x ptr]")),
        ("<4 x i8*>", VectorType(4, "i8*")),
        ("<vscale x 2 x i64>", VectorType(2, "i64", scalable=True)),
        ("{}", StructType(())),
        ("{i8, {i1, i2}}", StructType(("i8", "{ i1, i2 }"))),
        ("<{ i8, <2 x half> }>", StructType(("i8", "<2 x half>"), packed=True)),
        ("%named", None),
        ("{ i8 } (ptr)", None),
        ("fp128", None),
        ("void", None),
        ("i" + "9" * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_outermost_level_is_parsed(text, parsed):
    assert parse_type(canonical(text)) == parsed


@pytest.mark.parametrize("text", ["<4 x i1>", "<vscale x 2 x ptr>", "{ i8, i1 }", "<{ i8 }>"])
def test_vectors_and_structs_are_written_as_they_are_read(text):
    assert str(parse_type(text)) == text
