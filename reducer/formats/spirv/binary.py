"""Reads and writes SPIR-V binaries, in either byte order. An unknown opcode is carried as it is."""

import struct
import sys
from array import array
from collections.abc import Iterable, Iterator
from functools import cache, partial

from ...errors import FormatError
from ..ssa.document import SsaDocument
from ..ssa.model import Function, Literal, Operand, Program, Statement, cached
from .dialect import Spirv
from .grammar import grammar
from .layout import MalformedModule, build, flatten_function, string_of

MAGIC = b"\x03\x02\x23\x07"
HEADER_BYTES = 20
_LARGEST_ID = 0xFFF00000  # leaves room for the ids that edits add


def read(data: bytes, path: str) -> SsaDocument:
    if len(data) % 4 or len(data) < HEADER_BYTES:
        inside = "its header" if len(data) < HEADER_BYTES else "a word"
        raise FormatError(
            f"at byte {len(data)}: the file ends inside {inside}; it looks truncated", path
        )
    swapped = not data.startswith(MAGIC)
    little = _swap(data) if swapped else data
    decoder = _Decoder(little)
    try:
        statements = list(decoder.statements())
        program = build(statements, decoder.largest + 1)
    except MalformedModule as error:
        offset = [*decoder.offsets, len(data)][error.index]
        raise FormatError(f"at byte {offset}: {error}", path) from None
    return SsaDocument("spv", program, Spirv, partial(_write, little[:HEADER_BYTES], swapped), data)


def little_endian(data: bytes) -> bytes:
    return _swap(data) if data.startswith(MAGIC[::-1]) and len(data) % 4 == 0 else data


def _swap(data: bytes) -> bytes:
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


class _Decoder:
    """Splits little-endian words into statements, with the grammar to say which are ids."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._words = array("I", data if sys.byteorder == "little" else _swap(data))
        self._name = cache(str)  # one string for each id, however many uses it has
        self._grammar = grammar()
        self._wide: set[Operand | None] = set()  # the 64-bit integer types, and their values
        self._sets: dict[Operand | None, str] = {}  # the names of the imported instruction sets
        self._at = self._end = 0
        self.offsets: list[int] = []
        self.largest = 0

    def _error(self, cause: str) -> MalformedModule:
        return MalformedModule(cause, len(self.offsets) - 1)

    def statements(self) -> Iterator[Statement]:
        words, start = self._words, HEADER_BYTES // 4
        while start < len(words):
            self.offsets.append(4 * start)
            count, opcode = divmod(words[start], 0x10000)
            if self._data.startswith(MAGIC, 4 * start):
                raise self._error("a second module starts here; put each in a file of its own")
            if count == 0:
                raise self._error("an instruction has a word count of 0")
            if start + count > len(words):
                raise self._error("the file ends inside this instruction; it looks truncated")
            self._at, self._end = start + 1, start + count
            yield self._statement(opcode)
            start += count

    def _statement(self, opcode: int) -> Statement:
        entry = self._grammar.by_number.get(opcode)
        name, kinds = (entry.name, entry.kinds) if entry else (f"!{opcode}", ())
        type_ = self._id(name) if "type" in kinds[:1] else None
        result = self._id(name) if "result" in kinds[:2] else None
        operands: list[Operand] = []
        # The kinds of the operands that are still to come, with the next one last.
        pending = [kind for kind in reversed(kinds) if kind not in ("type", "result")]
        while pending and self._at < self._end:
            kind = pending.pop()
            if kind[-1] == "*":
                pending.append(kind)
            kind = kind.rstrip("?*")
            if kind == "id":
                operands.append(self._id(name))
            elif "+" in kind:
                pending += reversed(kind.split("+"))
            elif kind == "extended":
                operands.append(self._literal(kind, operands))
                pending += reversed(self._extended(operands[0], self._words[self._at - 1]))
            else:
                operands.append(self._literal(kind, operands))
                pending += reversed(self._parameters(kind, self._words[self._at - 1]))
        if any(kind[-1] not in "?*" for kind in pending):
            raise self._error(f"{name} lacks an operand")
        if self._at < self._end:
            if entry is None:  # it may define any of these words as an id
                self.largest = max(self.largest, min(self._words[3], _LARGEST_ID))
            operands.append(self._literal("raw", operands))
        if name == "OpExtInstImport":
            self._sets[result] = string_of(operands[0])
        is_wide_type = name == "OpTypeInt" and self._words[self._end - 2] > 32
        if is_wide_type or type_ in self._wide:
            self._wide.add(result)
        return Statement(name, result, type_, tuple(operands), result or len(self.offsets))

    def _id(self, name: str) -> str:
        if self._at == self._end:
            raise self._error(f"{name} lacks an operand")
        word = self._words[self._at]
        self._at += 1
        if word > self.largest:
            if word > _LARGEST_ID:
                raise self._error(f"the id {word} is out of range")
            self.largest = word
        return self._name(word)

    def _literal(self, kind: str, earlier: list[Operand]) -> Literal:
        """Reads a literal, whose length depends on its kind and, for a case, on the selector."""
        start, end = self._at, self._at + 1
        if kind in ("number", "raw"):
            end = self._end
        elif kind == "string":
            end = self._data.find(b"\0", 4 * start, 4 * self._end) // 4 + 1
            if not end:
                raise self._error("a string has no end")
        elif kind == "case" and earlier[0] in self._wide:
            end = min(end + 1, self._end)
        self._at = end
        return Literal(self._data[4 * start : 4 * end], kind)

    def _extended(self, set_: Operand, number: int) -> list[str]:
        """Returns the kinds of an extended instruction's operands.

        All are made optional, since producers differ in how many they write.
        """
        entry = self._grammar.extended.get(self._sets.get(set_, ""), {}).get(number)
        return [k if k[-1] in "?*" else f"{k}?" for k in entry.kinds] if entry else []

    def _parameters(self, kind: str, word: int) -> list[str]:
        """Returns the kinds of the further operands that an enumerant or a mask brings with it."""
        if kind == "opcode":
            entry = self._grammar.by_number.get(word)
            return [k for k in entry.kinds if k not in ("type", "result")] if entry else []
        if kind in self._grammar.masks:
            bits = sorted(self._grammar.masks[kind].items())
            return [parameter for bit, entry in bits if word & bit for parameter in entry.kinds]
        entry = self._grammar.values.get(kind, {}).get(word)
        return list(entry.kinds) if entry else []


def _write(header: bytes, swapped: bool, program: Program) -> bytes:
    head = (header[:12], program.bound.to_bytes(4, "little"), header[16:], _words(program.globals))
    data = b"".join((*head, *map(_function_words, program.functions), _words(program.trailer)))
    return _swap(data) if swapped else data


@cached
def _function_words(function: Function) -> bytes:
    return _words(flatten_function(function))


def _words(statements: Iterable[Statement]) -> bytes:
    by_name, pieces = grammar().by_name, list[bytes]()
    for statement in statements:
        operands = (statement.type, statement.result, *statement.operands)
        body = b"".join([_encode(operand) for operand in operands if operand])
        entry = by_name.get(statement.op)
        opcode = entry.number if entry else int(statement.op[1:])
        pieces += (struct.pack("<HH", opcode, (len(body) // 4 + 1) & 0xFFFF), body)
    return b"".join(pieces)


def _encode(operand: Operand) -> bytes:
    if isinstance(operand, str):
        return int(operand).to_bytes(4, "little")
    if isinstance(operand.value, bytes):
        return operand.value
    # An edit spells its literals as text: numbers, and the names of enumerants.
    if operand.kind == "float":
        return struct.pack("<f", float(operand.value))
    entries = grammar().values.get(operand.kind, {})
    named = [number for number, entry in entries.items() if entry.name == operand.value]
    return (named[0] if named else int(operand.value, 0)).to_bytes(4, "little")
