"""Writes a binary as assembly that `spirv-as` turns back into the same words."""

import struct

from ..ssa.model import Literal, Operand, Statement
from . import binary
from .assembly import listing
from .grammar import grammar
from .layout import flatten, string_of


def disassemble(data: bytes) -> str:
    program = binary.read(data, "<binary>").program
    version = data[4:8] if data.startswith(binary.MAGIC) else data[4:8][::-1]
    _, minor, major, _ = version
    unsigned = {
        s.result for s in program.globals if s.op == "OpTypeInt" and not _number(s.operands[1])
    }

    def as_text(statement: Statement) -> Statement:
        operands = (
            o if isinstance(o, str) else Literal(_spelling(o, statement.type in unsigned))
            for o in statement.operands
        )
        return statement._replace(operands=tuple(operands))

    header = f"; SPIR-V\n; Version: {major}.{minor}\n"
    return header + listing(map(as_text, flatten(program)))


def _number(operand: Operand) -> int:
    return (operand.number() or 0) if isinstance(operand, Literal) else 0


def _spelling(literal: Literal, is_unsigned: bool) -> str:
    """Returns a binary literal as text. `is_unsigned` is about the type of its instruction."""
    kind, number = literal.kind, _number(literal)
    if kind == "string":
        return '"' + string_of(literal).replace("\\", "\\\\").replace('"', '\\"') + '"'
    if kind == "word" or (kind == "number" and is_unsigned):
        return str(number)
    if kind == "case":
        return hex(number) if number >> 31 else str(number)
    if entry := grammar().values.get(kind, {}).get(number):
        return entry.name
    masks = grammar().masks.get(kind, {})
    bits = [entry for bit, entry in masks.items() if bit & number or bit == number]
    if bits and sum(entry.number for entry in bits) == number:
        return "|".join(entry.name for entry in bits)
    # The assembler takes `!N` as the word N, whatever its type.
    assert isinstance(literal.value, bytes)
    return " ".join(f"!{word}" for (word,) in struct.iter_unpack("<I", literal.value))
