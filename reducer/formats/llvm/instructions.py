"""Reads one instruction from a stream of tokens, so that spacing and line breaks mean nothing.

An operand is a value that follows a type, or one of the few that stand alone. All else is kept as
it was spelled, so flags, attributes, types and even opcodes need not be known to be carried.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ....base.text import word_set
from .model import Form
from .syntax import (
    NAME,
    TOKEN,
    TYPE_SIGIL,
    WORD_END,
    WORD_START,
    canonical,
    closing,
    returned_type,
    split,
    type_end,
)
from .types import VectorType, parse_type

TERMINATORS = word_set(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable"
)
PADS = word_set("landingpad catchpad cleanuppad catchswitch")
CALLS = word_set("call invoke callbr")
BINARY = word_set(
    "add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor"
)
CASTS = word_set(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast"
)
_COMPARISONS = word_set("icmp fcmp")
_ELEMENTS = word_set("extractvalue insertvalue extractelement insertelement shufflevector")
_FOLDED = BINARY | CASTS | _COMPARISONS | _ELEMENTS | word_set("fneg select getelementptr")
"""Each of these is also, in some version, a constant expression."""
PURE = _FOLDED | word_set("freeze load alloca phi")
OPCODES = (
    PURE | TERMINATORS | PADS | word_set("call store fence atomicrmw cmpxchg va_arg uselistorder")
)
_LIKE_FIRST_TYPE = BINARY | word_set("fneg freeze load insertvalue insertelement landingpad phi")
_TYPE_FIRST = word_set("load alloca getelementptr")
_CONSTANTS = word_set("true false null none undef poison zeroinitializer")
_EXPRESSIONS = _FOLDED | word_set("blockaddress splat ptrauth")
# The keywords that continue an instruction, even at the start of a line.
_JOINING = word_set("to unwind catch filter within from")

OPCODE = re.compile(
    r"(?:(?:tail|musttail|notail)\s+)?(#dbg_\w+|[a-z]\w*)"
    r"(?:(?<=atomicrmw)\s+(?:volatile\s+)?\w+)?"  # its `add` starts no instruction
)
_PREDICATES = "[uso]?(?:eq|ne|[lg][te])|ord|uno|true|false"
_FLAGS = rf"(?>(?:\s*(?:inbounds|nuw|nusw|nsw|exact|{_PREDICATES})\b)*)"
# A bracket, or the start of the next instruction or label. An opcode that is followed by a bracket
# starts a constant expression instead.
_BOUNDARY = re.compile(
    rf"(?P<open>[(\[{{<])|(?P<close>[)\]}}>])|%{NAME}\s*=|#dbg_|{WORD_START}(?:{NAME}:"
    rf"|(?:{'|'.join(sorted(OPCODES - _FOLDED))}|tail|musttail|notail){WORD_END}"
    rf"|(?:{'|'.join(sorted(_FOLDED))}){WORD_END}(?!{_FLAGS}\s*(?:inrange\s*)?\())"
)
_ATTACHMENTS = re.compile(r",\s*![-a-zA-Z$._][-\w$.]*\s*(?:!|distinct)")
_AFTER_A_VALUE = re.compile(r"\s*(?:[,)\]]|to\b|$)")
_BEFORE_OPERANDS = re.compile(r"(?>(?:\s*(?:inrange\s*\([^)]*\)|[a-z]+))*)\s*")
_ASSEMBLY = re.compile(r'[\w\s]*"[^"]*"\s*,\s*"[^"]*"')
_GROUP = re.compile(r"\s*\(")
_SIZED = re.compile(r"[\[<]\s*(?:vscale|\d+)\s*x\b")

_Hole = tuple[int, int, str | None]
"""Where an operand starts and ends, and its type."""


class MalformedInstruction(Exception):
    """An instruction cannot be read."""

    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.offset = offset  # from the instruction's start


class Instruction(NamedTuple):
    op: str
    type: str | None  # of the result; None where only its uses can tell
    form: Form
    spans: tuple[tuple[int, int], ...]  # of the operands; a phi's are value, label, value...


def end_of(code: str, opcode: re.Match[str], limit: int) -> int:
    """Returns the offset at which the instruction or label after this `opcode` starts."""
    depth = 0
    for match in _BOUNDARY.finditer(code, opcode.end(), limit):
        if match.lastgroup:
            depth += 1 if match["open"] else -1
        elif not depth:
            return match.start()
        if depth < 0:
            break
    if depth:
        raise MalformedInstruction(f"this {opcode[1]} has an unmatched bracket")
    return limit


def parted(code: str) -> tuple[str, str]:
    """Splits an instruction from its metadata attachments, which start with their first comma."""
    match = _ATTACHMENTS.search(code) if "!" in code else None
    cut = match.start() if match else len(code)
    return code[:cut].rstrip(), code[cut:]


def read(code: str) -> Instruction:
    """Reads masked code that runs from an opcode up to the attachments.

    For `add nuw i32 %x, 1`, the form's text is `add nuw i32 %s, %s`, and both operands have the
    type `i32`.
    """
    opcode = OPCODE.match(code)
    op, start = (opcode[1], opcode.end()) if opcode else ("", 0)
    if op == "phi":
        return _phi(code)
    scan = _Scan(op, code, start)
    holes = [hole for hole in scan.holes() if op != "landingpad"]  # whose clauses are constants
    pieces, position = [], 0
    for begin, end, _ in holes:
        pieces.append(code[position:begin].replace("%", TYPE_SIGIL))
        position = end
    text = "%s".join([*pieces, code[position:].replace("%", TYPE_SIGIL)])
    types, arguments = [type_ for _, _, type_ in holes], 0
    if op in CALLS and holes:
        after = closing(code, holes[0][1])
        types[0], arguments = None, sum(end < after for _, end, _ in holes[1:])
    form = _shared(Form(text, tuple(types), arguments))
    return Instruction(op, _result_type(op, scan.types, form), form, tuple(h[:2] for h in holes))


@lru_cache(maxsize=4096)
def _shared(form: Form) -> Form:
    """Returns one object for all equal forms, which saves memory in a large module."""
    return form


def _phi(code: str) -> Instruction:
    spans, type_, head = [], None, len("phi")
    while (token := TOKEN.match(code, head)) and (
        token[1] != "[" or _SIZED.match(code, token.start(1))
    ):
        head = type_end(code, token.start(1)) or token.end()
        type_ = canonical(code[token.start(1) : head])
    position = head
    for pair in split(code[head:]):
        both = split(pair[1:-1])
        for operand in both:
            position = code.index(operand, position) + len(operand)
            spans.append((position - len(operand), position))
        if len(both) != 2 or not all(both) or both[1][0] != "%" or pair[0] + pair[-1] != "[]":
            type_ = None
    if type_ is None or (not spans and len(split(code)) == 1 and type_[0] == TYPE_SIGIL):
        raise MalformedInstruction("expected a phi of the form `phi TYPE [ VALUE, %label ], ...`")
    text = code[:head].replace("%", TYPE_SIGIL)
    return Instruction("phi", type_, _shared(Form(text)), tuple(spans))


class _Scan:
    """One pass over an instruction's tokens, which finds its operands and its types."""

    def __init__(self, op: str, code: str, start: int) -> None:
        self._op, self._code, self._at = op, code, start
        self.types: list[str | None] = []  # all that it has passed; None for one that is unknown

    def holes(self) -> Iterator[_Hole]:
        """Yields the place and the type of each operand."""
        code, previous = self._code, ""
        while token := TOKEN.match(code, self._at):
            word, start, self._at = token[1], token.start(1), token.end()
            if previous in ("within", "from"):
                yield start, self._at, "token"
            elif word[0] == "@" or (word[0] == "%" and self._is_value(previous)):
                if previous[:1].isalpha():  # a type of some later LLVM
                    self.types.append(previous)
                yield start, self._at, self.types[-1] if self.types else None
            elif end := type_end(code, start):
                self.types.append(canonical(code[start:end]))
                self._at = end
                if word != "metadata":
                    yield from self._typed()
                word = ""
            elif word == "," and not self.types:
                self.types.append(None)
            elif word[0].isalpha():
                self._skip_keyword(token, previous)
            previous = word

    def _is_value(self, previous: str) -> bool:
        """Whether a `%name` that follows no type is a value. More often it is a named type."""
        if previous == "to" or self._op == "va_arg" or (self._op in _TYPE_FIRST and not self.types):
            return False
        return _AFTER_A_VALUE.match(self._code, self._at) is not None

    def _typed(self) -> Iterator[_Hole]:
        """Yields the operand that follows a type, or both if they share it, as in `add`."""
        if span := self._value():
            yield *span, self.types[-1]
            if self._op in BINARY or self._op in _COMPARISONS:
                self._at = self._code.find(",", self._at) + 1 or self._at
                if span := self._value():
                    yield *span, self.types[-1]

    def _skip_keyword(self, token: re.Match[str], previous: str) -> None:
        """Skips a keyword's arguments. Raises if it looks like the start of another instruction."""
        code, word = self._code, token[1]
        if group := _GROUP.match(code, self._at):
            self._at = closing(code, group.end() - 1)
        elif "\n" in token[0] and word not in _JOINING and previous != ",":
            following = TOKEN.match(code, self._at)
            is_complete = self.types or self._op in ("fence", "unreachable")
            if is_complete and following and type_end(code, following.start(1)):
                raise MalformedInstruction(f"unknown instruction {word}", token.start(1))

    def _value(self) -> tuple[int, int] | None:
        """Returns the span of the value that comes next, past any attributes, if one does."""
        code, at = self._code, self._at
        while token := TOKEN.match(code, at):
            word, start, at = token[1], token.start(1), token.end()
            if word in "[{<":
                if _SIZED.match(code, start):
                    return None
                at = closing(code, start)
            elif word in _EXPRESSIONS:
                at = closing(code, _skip(_BEFORE_OPERANDS, code, at))
            elif word in ("asm", "dso_local_equivalent", "no_cfi"):
                at = _skip(_ASSEMBLY if word == "asm" else TOKEN, code, at)
            elif not (
                word[0] in "%@-0123456789"
                or word in _CONSTANTS
                or word.startswith(('c"', "u0x", "s0x"))
            ):
                if (
                    word in _JOINING
                    or type_end(code, start)
                    or not (word[0].isalpha() or word[0] in '"=')
                ):
                    return None
                if word == "align" or _GROUP.match(code, at):
                    at = closing(code, at) if _GROUP.match(code, at) else _skip(TOKEN, code, at)
                continue
            self._at = at
            return start, at
        return None


def _skip(pattern: re.Pattern[str], code: str, at: int) -> int:
    return match.end() if (match := pattern.match(code, at)) else at


def _result_type(op: str, passed: list[str | None], form: Form) -> str | None:
    """Returns the type of an instruction's result, from the types that the scan has `passed`.

    Returns None if the instruction's own text does not tell.
    """
    if op in ("catchpad", "cleanuppad", "catchswitch"):
        return "token"
    if op in TERMINATORS - CALLS or op in ("store", "fence", "uselistorder") or op[:1] == "#":
        return "void"
    first = passed[0] if passed else None
    if first is None or op in _LIKE_FIRST_TYPE:
        return first
    if op in CALLS:
        return returned_type(first)
    if op in _COMPARISONS:
        compared = parse_type(first)
        return str(replace(compared, element="i1")) if isinstance(compared, VectorType) else "i1"
    if op == "extractelement":
        vector = parse_type(first)
        return vector.element if isinstance(vector, VectorType) else None
    if op in CASTS or op in ("va_arg", "select", "atomicrmw"):
        return passed[1] if len(passed) > 1 else None
    is_scalar = all(type_ and type_[0] != "<" for type_ in form.types)
    if (
        op == "getelementptr"
        and form.types
        and is_scalar
        and (form.types[0] or "").startswith("ptr")
    ):
        return form.types[0]
    return None
