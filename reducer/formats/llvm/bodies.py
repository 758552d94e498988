"""Reads a function definition, and checks its names, labels and the shapes that edits rely on.

Scanning an instruction is slow, but most lines differ from an earlier one only in their names and
numbers. So the reader caches how each line was read, under the text between those. After `%a = add
i32 %x, 1`, the line `%b = add i32 %y, 2` only needs its operands picked out.
"""

import re
import sys
from collections.abc import Callable, Container, Iterable
from itertools import repeat
from typing import NamedTuple

from ...errors import FormatError
from ...outline import Ending
from ..ssa.model import Block, Exit, Function, Literal, Operand, Statement
from . import instructions
from .instructions import OPCODE, OPCODES, TERMINATORS, Instruction, MalformedInstruction
from .model import UNWINDS, Form, Head
from .syntax import NAME, TYPE_SIGIL, closing, first_type, spaced, split, unmask

Fail = Callable[[str, int], FormatError]
"""Makes the error for a cause at an offset in the file."""

# The next label or line. `whole` matches if a new instruction plainly starts on the line after, so
# that this line is one whole instruction, and may be cached.
_NEXT = re.compile(
    rf"\s*+(?:(?P<label>{NAME}):|(?:(?P<result>%{NAME})\s*=\s*)?(?P<line>[^\n]{{0,2000}}+)"
    rf"(?P<whole>(?=\n\s*+(?:%{NAME}\s*=|[-\w$.]+:|(?:store|br|ret|call|tail|switch|invoke)\s|\Z)))?)"
)
_PRINTED_ATTACHMENTS = re.compile(r"(?:, ![-\w$.]+ !\d+)+$")
_VARYING = re.compile(rf"(%{NAME}|(?<= )-?\d+(?![-\w$.]))")
_NAMED_TYPE = re.compile(rf"{TYPE_SIGIL}{NAME}")
_PARAMETER_NAME = re.compile(rf"(?<=\S)\s*(%{NAME})$")
# What leads up to the labels of a terminator, and those labels.
_ONWARD = re.compile(r"(?:[\s,\[]|\b(?:to|unwind|label|caller)\b)*(?:%s.*)?$")
_NOTES = {"@llvm.dbg.": "debug", "@llvm.lifetime.": "lifetime"}
# How far past the start of an instruction an undefined name is sought, to point at it in an error.
_LONGEST_INSTRUCTION = 10_000
_NUMBERS = {"true": "1", "false": "0"}
_WHOLE_MODULE = "if this is a dump of one function, make it again with -print-module-scope"


class _Known(NamedTuple):
    """How a line was read."""

    instruction: Instruction
    operands: list[str]
    places: list[tuple[int, int]]  # which operand is which of the line's names and numbers


_UNSEEN: tuple[list[int], dict[tuple[str, ...], _Known]] = ([], {})


class BodyReader:
    """Reads all the functions of one file, which share its cache of lines."""

    def __init__(self, code: str, types: Container[str], fail: Fail) -> None:
        self._code, self._types, self._fail = code, types, fail
        # By the text between a line's names and numbers: which of those are no operands, and how
        # the line was read for each choice of them.
        self._lines: dict[tuple[str, ...], tuple[list[int], dict[tuple[str, ...], _Known]]] = {}
        self.bound = 0  # no value or block has this number, or a greater one

    def read(self, start: int, name: re.Match[str], body: int, end: int) -> Function:
        """Reads the definition at the offset `start`.

        `name` has matched up to the parameters' bracket, and the braces are at `body` and `end`.
        """
        self._places: dict[str, int] = {}  # where each name is defined
        self._ends: dict[str, int] = {}  # where each block's terminator is
        self._number = 0  # what the next unnamed value is called
        after = closing(self._code, name.end() - 1)
        pieces = split(self._code[name.end() : after - 1])
        variadic = pieces[-1:] == ["..."]
        if variadic:
            pieces.pop()
        parameters = tuple(self._parameter(piece, start) for piece in pieces)
        before = _piece(self._code[start : name.start()])
        head = Head(before, _piece(self._code[after:body]), variadic)
        type_ = first_type(before) or before.split()[-1]
        definition = Statement("define", name[1], type_, (), start, form=head)
        blocks = self._blocks(body + 1, end)
        function = Function(unmask(name[1][1:]), definition, parameters, blocks, next(iter(blocks)))
        self._check_names(function)
        return _with_types_from_uses(function)

    def _parameter(self, code: str, place: int) -> Statement:
        name = _PARAMETER_NAME.search(code)
        text = _piece(code[: name.start()] if name else code)
        if not text:
            raise self._fail("a parameter is missing", place)
        result = self._define(name[1] if name else None, place)
        type_ = first_type(text) or text.split()[0]
        return Statement("argument", result, type_, (), result, form=Form(text))

    def _define(self, name: str | None, place: int) -> str:
        """Records the definition of a value or a block, and numbers it if it has no name."""
        name = sys.intern(name or f"%{self._number}")
        if name[1] <= "9" and name[1:].isdecimal():
            self._number = int(name[1:19]) + 1
            self.bound = max(self.bound, self._number)
        if name in self._places:
            raise self._fail(f"{name} is defined twice", place)
        self._places[name] = place
        return name

    def _blocks(self, at: int, end: int) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        label, body = None, list[Statement]()
        while match := _NEXT.match(self._code, at, end):
            opening, result, line, _ = match.groups()
            if opening:
                if label:
                    raise self._fail(f"block %{label} has no terminator", match.start("label"))
                self._define(f"%{opening}", match.start("label"))
                label, at = _label(f"%{opening}"), match.end()
                continue
            if not (result or line):
                break
            place = match.start("result" if result else "line")
            instruction, operands, note, at = self._instruction(match, place, end)
            if instruction.op == "uselistorder":
                continue
            label = label or _label(self._define(None, place))
            if instruction.op not in TERMINATORS:
                body.append(self._statement(result, instruction, operands, note, place))
                continue
            self._ends[label] = place
            blocks[label] = Block(
                tuple(body), self._exit(result, instruction, operands, note, place)
            )
            label, body = None, []
        if label or not blocks:
            raise self._fail(
                f"block %{label} has no terminator" if label else "the function has no blocks", end
            )
        return blocks

    def _instruction(
        self, match: re.Match[str], place: int, limit: int
    ) -> tuple[Instruction, list[str], str, int]:
        """Reads the next instruction.

        Returns it with its operands, its metadata attachments and the offset of its end.
        """
        line, note, pieces = match["line"].rstrip(), "", None
        if match["whole"] is not None:
            if "!" in line and (attached := _PRINTED_ATTACHMENTS.search(line)):
                line, note = line[: attached.start()], attached[0]
            pieces = _VARYING.split(line)
            varying = pieces[1::2]
            fixed, choices = self._lines.get(tuple(pieces[::2]), _UNSEEN)
            if known := choices.get(tuple([varying[index] for index in fixed])):
                operands = known.operands.copy()
                for operand, index in known.places:
                    operands[operand] = sys.intern(varying[index])
                return known.instruction, operands, note, match.end()
        start = match.start("line")
        opcode = OPCODE.match(self._code, start, limit)
        if opcode is None:
            raise self._fail("expected an instruction or a label", start)
        if not (match["result"] or opcode[1] in OPCODES or opcode[1][0] == "#"):
            raise self._fail(f"unknown instruction {opcode[1]}", start)
        try:
            end = instructions.end_of(self._code, opcode, limit)
            code, note = instructions.parted(self._code[start:end].rstrip())
            instruction = instructions.read(code)
            tidy = spaced(code)
            if tidy != code:  # Errors had to be found in the original, to have its offsets.
                code = tidy
                instruction = instructions.read(code)
        except MalformedInstruction as error:
            raise self._fail(str(error), start + error.offset if error.offset else place) from None
        for name in _NAMED_TYPE.findall(instruction.form.text):
            if f"%{name[1:]}" not in self._types:
                where = self._code.find(f"%{name[1:]}", start)
                raise self._fail(f"there is no type {name}; {_WHOLE_MODULE}", where)
        operands = [_operand(code[begin:stop]) for begin, stop in instruction.spans]
        if pieces and code == line:
            self._remember(pieces, instruction, operands)
        return instruction, operands, _piece(note), end

    def _remember(self, pieces: list[str], instruction: Instruction, operands: list[str]) -> None:
        """Caches how a line was read. `pieces` alternates its text with its names and numbers."""
        holes = {span: index for index, span in enumerate(instruction.spans)}
        places, fixed, offset = [], [], 0
        for index, (text, varying) in enumerate(zip(pieces[::2], pieces[1::2], strict=False)):
            start = offset + len(text)
            offset = start + len(varying)
            span = (start, offset)
            if span in holes:
                places.append((holes[span], index))
            else:
                fixed.append(index)
        entry = self._lines.setdefault(tuple(pieces[::2]), (fixed, {}))
        if entry[0] == fixed:
            choice = tuple(pieces[2 * index + 1] for index in fixed)
            entry[1][choice] = _Known(instruction, operands, places)

    def _statement(
        self, name: str | None, instruction: Instruction, operands: list[str], note: str, place: int
    ) -> Statement:
        op, type_, form, _ = instruction
        result = self._define(name, place) if name or type_ != "void" else None
        sources = None
        if op == "phi":
            operands, sources = operands[::2], tuple(map(_label, operands[1::2]))
        elif op == "call" and operands and operands[0].startswith("@llvm."):
            op = next((kind for stem, kind in _NOTES.items() if operands[0].startswith(stem)), op)
        elif op[0] == "#":
            op = "record"
        return Statement(op, result, type_, tuple(operands), result or place, note, sources, form)

    def _exit(
        self, name: str | None, instruction: Instruction, ids: list[str], note: str, place: int
    ) -> Exit:
        op, _, (text, types, _), _ = instruction
        if op == "br" and types == ("label",):
            return Exit(Ending.JUMP, "", (_label(ids[0]),), note=note)
        targets = tuple([_label(o) for o, t in zip(ids, types, strict=True) if t == "label"])
        match op, len(ids), len(targets):
            case "br", 3, 2 if types[0] == "i1":
                return Exit(Ending.BRANCH, "", targets, ids[0], note=note, type="i1")
            case "switch", count, _ if count and types == (types[0], "label") * len(targets):
                cases = tuple(Literal(_NUMBERS.get(case, case)) for case in ids[2::2])
                return Exit(Ending.SWITCH, "", targets, ids[0], cases, note=note, type=types[0])
            case "ret", 1, 0:
                return Exit(Ending.RETURN, value=ids[0], note=note, type=types[0])
            case "ret", 0, 0 if text.split() == ["ret", "void"]:
                return Exit(Ending.RETURN, note=note)
            case "unreachable", 0, 0:
                return Exit(Ending.UNREACHABLE, note=note)
            case _, count, labels if count > labels and _fits(op, labels):
                return _with_action(self._statement(name, instruction, ids, note, place), targets)
        raise self._fail(f"malformed {op}", place)

    def _check_names(self, function: Function) -> None:
        """Raises if a function uses a value or a block that it does not define."""
        values, blocks = function.definitions(), function.blocks

        def check(operands: Iterable[Operand], labels: Iterable[str], key: str | int) -> None:
            missing = [("block", f"%{label}") for label in labels if label not in blocks]
            missing += [("value", str(o)) for o in operands if o not in values and o[0] == "%"]
            for kind, name in missing:
                place = key if isinstance(key, int) else self._places[key]
                cause = f"there is no {kind} {name} in {function.name}"
                raise self._fail(
                    cause, max(place, self._code.find(name, place, place + _LONGEST_INSTRUCTION))
                )

        steps = [s for s in function.steps() if s.op != "record"]
        used = {o for s in steps for o in s.operands}.union(
            b.exit.value or "0" for b in blocks.values()
        )
        named = {label for s in steps if s.sources for label in s.sources}.union(
            *function.graph().values()
        )
        if named <= blocks.keys() and all(o[0] != "%" for o in used - values.keys()):
            return
        # Something is missing, and only now is it worth finding out where.
        for s in steps:
            check(s.operands, s.sources or (), s.key)
        for label, block in blocks.items():
            check(block.exit.ids(), block.exit.targets, self._ends[label])


def _label(name: str) -> str:
    """Returns a block's name as an outline shows it: unmasked, and without the `%`."""
    return sys.intern(name[1:] if name.isascii() else unmask(name[1:]))


def _piece(code: str) -> str:
    """Tidies code that names no value, so that each `%name` in it is marked as a type."""
    return spaced(code).replace("%", TYPE_SIGIL)


def _operand(code: str) -> str:
    return sys.intern(code if code[0] == "%" else _piece(code))


def _fits(op: str, targets: int) -> bool:
    """Whether a terminator with an action may have this many labels."""
    least, most = _TARGETS.get(op, (1, 0))
    return least <= targets <= most


_TARGETS = {
    "invoke": (2, 2),
    "catchret": (1, 1),
    "cleanupret": (0, 1),
    "resume": (0, 0),
    "callbr": (1, sys.maxsize),
    "catchswitch": (1, sys.maxsize),
    "indirectbr": (0, sys.maxsize),
}


def _with_action(s: Statement, targets: tuple[str, ...]) -> Exit:
    """Makes the exit for a terminator that also computes, such as an invoke.

    Its action is the instruction without its labels, which for an invoke or a callbr is a plain
    call.
    """
    count = len(s.operands) - len(targets)
    pieces = s.form.text.split("%s")
    text = "%s".join([*pieces[:count], _ONWARD.sub("", "%s".join(pieces[count:]), 1)])
    op = s.op
    if op in ("invoke", "callbr"):
        op, text = "call", "call" + text.removeprefix(op)
    form = s.form._replace(text=text, types=s.form.types[:count])
    unwinds = s.op == "catchswitch" and "caller" not in s.form.text
    action = s._replace(op=op, operands=s.operands[:count], form=form)
    return Exit(Ending.OTHER, s.op, targets, rest=(UNWINDS,) if unwinds else (), action=action)


def _with_types_from_uses(function: Function) -> Function:
    """Fills in the result types that an instruction does not state, from the result's uses.

    The type of an `extractvalue`, say, follows only from the module's type table.
    """
    untyped = {name for name, s in function.definitions().items() if s.type is None}
    if not untyped:
        return function
    types = {block.exit.value: block.exit.type for block in function.blocks.values()}
    for s in function.steps():
        if not untyped.isdisjoint(s.operands):
            given = s.form.types if s.sources is None else repeat(s.type)
            types.update(pair for pair in zip(s.ids(), given, strict=False) if pair[1])
    return function.rewritten(
        lambda s: s._replace(type=types.get(s.result)) if s.result in untyped else s
    )
