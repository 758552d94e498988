"""One instruction: its masked text, and what can be read off that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from .syntax import LOCAL, NAME, closing, first_type, returned_type, split, type_span


def _opcodes(words: str) -> frozenset[str]:
    return frozenset(words.split())


TERMINATORS = _opcodes(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable"
)
PADS = _opcodes("landingpad catchpad cleanuppad catchswitch")
CALLS = _opcodes("call invoke callbr")
BINARY = _opcodes(
    "add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor"
)
CASTS = _opcodes(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast"
)
_LIKE_FIRST_OPERAND = BINARY | _opcodes("fneg freeze load insertvalue insertelement")
PURE = _opcodes("icmp fcmp select alloca getelementptr extractvalue extractelement shufflevector")
PURE |= _LIKE_FIRST_OPERAND | CASTS

_LABEL = re.compile(rf"\blabel\s+(%{NAME})")
_VALUE = re.compile(rf"\blabel\s+%{NAME}|(%{NAME})")
_CALLEE = re.compile(rf"([@%]{NAME})\s*\(")
_ATTACHMENTS = re.compile(r",\s*![-a-zA-Z$._][-\w$.]*\s+(?:!|distinct)")
_VECTOR = re.compile(r"<((?:vscale x )?\d+ x )(.*)>")
_IMPURE_INTRINSICS = ("@llvm.coro.", "@llvm.experimental.convergence.")


@dataclass(frozen=True, eq=False)
class Instruction:
    key: str  # unique in its function, and kept through edits; the result's name, if it has one
    opcode: str
    code: str  # all that follows `%result = `

    @property
    def result(self) -> str | None:
        return self.key if self.key[0] == "%" else None

    @cached_property
    def uses(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, _VALUE.findall(self.code))))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return tuple(_LABEL.findall(self.code))

    @cached_property
    def callee(self) -> str:
        match = _CALLEE.search(self.code) if self.opcode in CALLS else None
        return match[1] if match else ""

    @property
    def is_record(self) -> bool:
        """A debug record, which is no instruction to LLVM."""
        return self.opcode[0] == "#"

    @cached_property
    def is_debug(self) -> bool:
        return self.is_record or self.callee.startswith("@llvm.dbg.")

    @cached_property
    def is_pure(self) -> bool:
        """Whether it may go along with its last use."""
        if self.result and self.opcode == "call" and self.callee.startswith("@llvm."):
            return not self.callee.startswith(_IMPURE_INTRINSICS)
        return self.opcode in PURE

    @cached_property
    def type(self) -> str | None:
        """Of the result; None where only the module's type table could tell."""
        return result_type(self.opcode, self.code) if self.result else None

    @cached_property
    def condition(self) -> str | None:
        """What a branch or switch decides on."""
        if self.opcode != "switch" and not (self.opcode == "br" and len(self.targets) == 2):
            return None
        first = split(self.code)[0]
        span = type_span(first)
        return first[span[1] :].strip() if span else None

    def parted(self) -> tuple[str, str]:
        """The instruction proper, and its metadata attachments from their first comma on."""
        match = _ATTACHMENTS.search(self.code)
        cut = match.start() if match else len(self.code)
        return self.code[:cut], self.code[cut:]

    def rewritten(self, code: str, opcode: str | None = None) -> "Instruction":
        return self if code == self.code else Instruction(self.key, opcode or self.opcode, code)

    def substituted(self, values: Mapping[str, str]) -> "Instruction":
        if values.keys().isdisjoint(self.uses):
            return self
        return self.rewritten(LOCAL.sub(lambda name: values.get(name[0], name[0]), self.code))

    def retargeted(self, targets: list[str]) -> "Instruction":
        remaining = iter(targets)
        return self.rewritten(_LABEL.sub(lambda _: f"label {next(remaining)}", self.code))

    def type_at(self, name: str) -> str | None:
        """The type that the text gives an operand."""
        end = next(match for match in LOCAL.finditer(self.code) if match[0] == name)
        if self.code[end.end() :].lstrip().startswith("("):
            return None
        depth, start = 0, end.start()
        while start and (depth or self.code[start - 1] not in ",(["):
            start -= 1
            depth += (self.code[start] in ")]}>") - (self.code[start] in "([{<")
        piece = self.code[start : end.start()]
        return first_type(piece if piece.strip() else self.code)


def result_type(opcode: str, code: str) -> str | None:
    first = first_type(code)
    if opcode in ("catchpad", "cleanuppad", "catchswitch"):
        return "token"
    if first is None or opcode in _LIKE_FIRST_OPERAND or opcode == "landingpad":
        return first
    if opcode in CALLS:
        return returned_type(first)
    vector = _VECTOR.fullmatch(first)
    if opcode in ("icmp", "fcmp"):
        return f"<{vector[1]}i1>" if vector else "i1"
    if opcode == "extractelement":
        return vector[2] if vector else None
    operands = split(code)
    if opcode in CASTS:
        return first_type(re.split(r"\bto\s", operands[0])[-1])
    if len(operands) < 2:
        return None
    if opcode in ("select", "atomicrmw", "va_arg"):
        return first_type(operands[1])
    if opcode == "getelementptr":
        base = first_type(operands[1]) or ""
        vectors = any(operand.startswith("<") for operand in operands[2:])
        return base if base.startswith("ptr") and not vectors else None
    if opcode == "extractvalue" and first.startswith("{") and operands[1].isdecimal():
        fields = split(first[1 : closing(first, 0) - 1])
        nested = len(operands) > 2 and operands[2].isdecimal()
        return None if nested else dict(enumerate(fields)).get(int(operands[1][:9]))
    return None


def is_void_call(code: str) -> bool:
    return returned_type(first_type(code) or "") == "void"
