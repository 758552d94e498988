"""Reads a function definition.

Statements are found by how they start, so line breaks mean nothing. An instruction with an unknown
opcode is carried as it is. Names, labels and the shapes that edits rely on are checked here.
"""

import re
from collections.abc import Callable, Container

from ...errors import FormatError
from .instructions import BINARY, CALLS, PADS, PURE, TERMINATORS, Instruction, is_void_call
from .model import Block, Function, Parameter, Phi
from .syntax import (
    LOCAL,
    NAME,
    TYPE_SIGIL,
    WORD_END,
    WORD_START,
    closing,
    continues,
    split,
    type_span,
)

Fail = Callable[[str, int], FormatError]
"""Makes the error for a cause at an offset in the file."""

_CALL_MARK = r"(?:(?:tail|musttail|notail)\s+)?"
_VOID = "|".join(sorted(TERMINATORS - PADS | {"call", "store", "fence", "uselistorder"}))
_UNNAMED = "|".join(sorted(PURE | PADS | {"phi", "atomicrmw", "cmpxchg", "va_arg"}))
_OPERATION = r"(?:(?<=atomicrmw)\s+(?:volatile\s+)?\w+)?"  # its `add` starts no instruction
_STATEMENT = (
    rf"(?P<result>%{NAME})\s*=\s*(?P<code>{_CALL_MARK}(?P<opcode>[a-z]\w*)){_OPERATION}"
    rf"|{WORD_START}(?:(?<![(,] )(?<![(,])(?P<label>{NAME}):"
    rf"|{_CALL_MARK}(?P<void>{_VOID}|#dbg_\w+){WORD_END})"
)
# Atomic rather than possessive: Python 3.11.2 keeps what a possessive group's failed round took.
_CONSTANT_OPERANDS = r"(?>(?:\s++(?!addrspace|target)[a-z]++)*)\s*\("
_UNNAMED_VALUE = rf"(?P<unnamed>{_UNNAMED}){WORD_END}(?!{_CONSTANT_OPERANDS}){_OPERATION}"
ANYWHERE = re.compile(rf"(?P<start>{_STATEMENT})|{WORD_START}{_UNNAMED_VALUE}")
ONE_TO_A_LINE = re.compile(rf"\n[ \t]*+(?:(?P<start>{_STATEMENT})|{_UNNAMED_VALUE})")
"""Several times quicker, and enough for all that LLVM itself prints."""
_LINE_START = re.compile(r"(?<![\s,=(\[{])[ \t]*\n\s*+([a-zA-Z]\w*)")
_PARAMETER_NAME = re.compile(rf"(?<=\S)\s*(%{NAME})$")
_BRANCH = re.compile(rf"br\s+(?:i1\s+\S.*,\s*label\s+%{NAME}\s*,\s*)?label\s+%{NAME}", re.DOTALL)
_SWITCH = re.compile(rf"switch\s+i\d+\s+[^\[]+,\s*label\s+%{NAME}\s*\[(.*)\]", re.DOTALL)
CASE = re.compile(rf"\s*i\d+\s+([-\w]+)\s*,\s*label\s+%{NAME}")
_BLOCK_ADDRESS = re.compile(rf"(blockaddress\s*\(\s*@{NAME}\s*,\s*)%")
_BEFORE_A_TYPE = re.compile(
    r"(?:[({<]|\b(?:x|to|alloca|inalloca|load|atomic|volatile|getelementptr|inbounds|nuw|nusw|phi"
    r"|landingpad|call|invoke|define))\s*$"
)
_WHOLE_MODULE = "if this is a dump of one function, make it again with -print-module-scope"
_AFTER_A_VALUE = re.compile(r"\s*(?:[,)\]\[(]|to\b|unwind\b|$)")


def mask_types(code: str, types: Container[str], values: Container[str] = ()) -> str:
    """Tells types from values. Only a name that is both needs its context looked at."""

    def masked(match: re.Match[str]) -> str:
        if match[0] not in types or (match[0] in values and not _stands_as_type(match)):
            return match[0]
        return TYPE_SIGIL + match[0][1:]

    if "blockaddress" in code:
        code = _BLOCK_ADDRESS.sub(rf"\1{TYPE_SIGIL}", code)
    return LOCAL.sub(masked, code) if types and "%" in code else code


def _stands_as_type(match: re.Match[str]) -> bool:
    code = match.string
    before = code[max(0, match.start() - 40) : match.start()]
    if _BEFORE_A_TYPE.search(before) or not _AFTER_A_VALUE.match(code, match.end()):
        return True
    bare_operands = code.split(None, 1)[0] in BINARY | {"icmp", "fcmp", "phi"}
    return before.rstrip().endswith(",") and not bare_operands


def _names_a_type(user: Instruction | Phi, name: str) -> bool:
    uses = LOCAL.finditer(user.code) if isinstance(user, Instruction) else ()
    return any(use[0] == name and _stands_as_type(use) for use in uses)


class BodyReader:
    def __init__(
        self, code: str, types: Container[str], fail: Fail, starts: re.Pattern[str]
    ) -> None:
        self._code, self._types, self._fail, self._starts = code, types, fail, starts
        self._places: dict[str, int] = {}  # where each name and key is defined
        self._number = 0  # what the next unnamed value is called

    def read(self, start: int, name: re.Match[str], body: int, end: int, source: str) -> Function:
        """`name` matched up to the parameters' bracket; the braces are at `body` and `end`."""
        after = closing(self._code, name.end() - 1)
        pieces = split(self._code[name.end() : after - 1])
        variadic = pieces[-1:] == ["..."]
        parameters = tuple(self._parameter(p, start) for p in pieces[: len(pieces) - variadic])
        blocks = self._blocks(body + 1, end)
        function = Function(
            name[1],
            mask_types(self._code[start : name.start()], self._types),
            parameters,
            variadic,
            mask_types(self._code[after:body].strip(), self._types),
            tuple(self._finish(*block) for block in blocks),
            source,
        )
        self._check_names(function)
        return function

    def _parameter(self, code: str, place: int) -> Parameter:
        name = _PARAMETER_NAME.search(code)
        typed = mask_types(code[: name.start()] if name else code, self._types)
        return Parameter(typed, self._define(name[1] if name else None, place))

    def _define(self, name: str | None, place: int) -> str:
        name = name or f"%{self._number}"
        if name[1:].isdecimal():
            self._number = int(name[1:19]) + 1
        if name in self._places:
            raise self._fail(f"{name} is defined twice", place)
        self._places[name] = place
        return name

    def _blocks(self, start: int, end: int) -> list[tuple[str, list[Instruction]]]:
        starts = list(self._starts.finditer(self._code, start, end))
        stops = [match.start() for match in starts] + [end]
        self._expect_blank(start, stops[0])
        blocks: list[tuple[str, list[Instruction]]] = []
        is_open = False
        for match, stop in zip(starts, stops[1:], strict=True):
            place = match.start("unnamed" if match["unnamed"] else "start")
            if match["label"]:
                if is_open:
                    raise self._fail(f"block {blocks[-1][0]} has no terminator", place)
                self._expect_blank(match.end(), stop)
                blocks.append((self._define(f"%{match['label']}", place), []))
                is_open = True
            elif match["void"] != "uselistorder":
                if not is_open:
                    blocks.append((self._define(None, place), []))
                blocks[-1][1].append(self._instruction(match, place, stop))
                is_open = blocks[-1][1][-1].opcode not in TERMINATORS
        if not blocks:
            raise self._fail("the function has no blocks", end)
        if is_open:
            raise self._fail(f"block {blocks[-1][0]} has no terminator", end)
        return blocks

    def _expect_blank(self, start: int, end: int) -> None:
        if found := self._code[start:end].lstrip():
            raise self._fail("expected an instruction or a label", end - len(found))

    def _instruction(self, match: re.Match[str], place: int, stop: int) -> Instruction:
        opcode = match["opcode"] or match["void"] or match["unnamed"]
        start = match.start("code") if match["result"] else place
        code = self._code[start:stop].rstrip()
        for word in _LINE_START.finditer(code) if "\n" in code else ():
            if not continues(code, word.start(1)):
                raise self._fail(f"unknown instruction {word[1]}", start + word.start(1))
        if code.count("(") != code.count(")") or code.count("[") != code.count("]"):
            raise self._fail(f"this {opcode} has an unmatched bracket", place)
        if match["void"] and (opcode not in CALLS or is_void_call(mask_types(code, self._types))):
            key = str(place)
            self._places[key] = place
        else:
            key = self._define(match["result"], place)
        return Instruction(key, opcode, code)

    def _finish(self, label: str, instructions: list[Instruction]) -> Block:
        *steps, terminator = (
            step.rewritten(mask_types(step.code, self._types, self._places))
            for step in instructions
        )
        self._check_terminator(terminator)
        phis = tuple(self._phi(step) for step in steps if step.opcode == "phi")
        return Block(label, phis, tuple(step for step in steps if step.opcode != "phi"), terminator)

    def _phi(self, instruction: Instruction) -> Phi:
        code, attachments = instruction.parted()
        span = type_span(code)
        if not span and (name := LOCAL.search(code.partition("[")[0])):
            cause = f"there is no type {name[0]}; {_WHOLE_MODULE}"
            raise self._fail(cause, self._places[instruction.key])
        end = span[1] if span else len(code.partition("[")[0].rstrip())
        pairs = [split(pair[1:-1]) for pair in split(code[end:])]
        if (not span and not pairs) or any(len(pair) != 2 or not all(pair) for pair in pairs):
            cause = "expected a phi of the form `phi TYPE [ VALUE, %label ], ...`"
            raise self._fail(cause, self._places[instruction.key])
        incoming = {label: value for value, label in pairs}
        return Phi(instruction.key, code[:end], incoming, attachments)

    def _check_terminator(self, terminator: Instruction) -> None:
        code, count = terminator.parted()[0].rstrip(), len(terminator.targets)
        match terminator.opcode:
            case "br":
                well_formed = count <= 2 and _BRANCH.fullmatch(code) is not None
            case "switch":
                switch = _SWITCH.fullmatch(code)
                well_formed = switch is not None and len(CASE.findall(switch[1])) == count - 1
            case "invoke":
                well_formed = count == 2
            case opcode:
                well_formed = not count or opcode not in ("ret", "resume", "unreachable")
        if not well_formed:
            raise self._fail(f"malformed {terminator.opcode}", self._places[terminator.key])

    def _check_names(self, function: Function) -> None:
        graph = function.graph
        for value in function.definitions.values():
            if isinstance(value, Phi):
                labels = tuple(value.incoming)
            elif value.is_record:
                continue
            else:
                labels = value.targets if "label" in value.code else ()
            missing = [("block", label) for label in labels if label not in graph]
            missing += [("value", n) for n in value.uses if n not in self._places or n in graph]
            if missing:
                kind, name = missing[0]
                place = self._places[value.key]
                cause = f"there is no {kind} {name} in {function.name}"
                if kind == "value" and _names_a_type(value, name):
                    cause = f"there is no type {name}; {_WHOLE_MODULE}"
                raise self._fail(cause, max(place, self._code.find(name, place, place + 10_000)))
