"""Makes LLVM's constants, and the globals that stand for unknown values."""

import re
from collections.abc import Sequence
from itertools import count

from ..ssa.dialect import Dialect
from ..ssa.folding import signed
from ..ssa.model import Function, Statement
from .model import UNKNOWN, Form, Kind, entity, unused_name
from .syntax import returned_type
from .types import FloatType, IntegerType, PointerType, VectorType, parse_type

_NUMBER = re.compile(r"-?\d{1,400}")
# Folding computes with numbers of a type's width, so types of more bits than this are left alone.
_WIDEST_INTEGER = 9999
# A vector of ones lists every element, so a longer one is no simpler than what it replaces.
_LONGEST_VECTOR = 99
_BOOLEANS = {"false": 0, "true": 1}
_WITHOUT_CONSTANTS = ("void", "token", "label", "metadata", "x86_amx", "x86_mmx")


class LlvmConstants(Dialect):
    """The half of LLVM's dialect that makes constants and instructions."""

    def fresh_value(self) -> str:
        return f"%{self.fresh()}"

    def void(self) -> str:
        return "void"

    def boolean(self) -> str:
        return "i1"

    def word(self) -> str:
        return "i32"

    def is_void(self, type_: str | None) -> bool:
        return type_ == "void"

    def width(self, type_: str | None) -> int | None:
        parsed = parse_type(type_ or "")
        if isinstance(parsed, IntegerType) and parsed.bits <= _WIDEST_INTEGER:
            return parsed.bits
        return None

    def constant(self, value: str) -> int | None:
        return int(value) if _NUMBER.fullmatch(value) else _BOOLEANS.get(value)

    def integer(self, type_: str, number: int) -> str:
        width = self.width(type_) or 1
        if width == 1:
            return "true" if number else "false"
        return str(signed(number, width))

    def zero(self, type_: str) -> str | None:
        if type_ in _WITHOUT_CONSTANTS or "target(" in type_:
            return None
        if self.width(type_):
            return self.integer(type_, 0)
        match parse_type(type_):
            case PointerType():
                return "null"
            case FloatType():
                return "0.0"
        return "zeroinitializer"

    def one(self, type_: str) -> str | None:
        match parse_type(type_):
            case FloatType():
                return "1.0"
            case VectorType(length, element, scalable=False) if length <= _LONGEST_VECTOR:
                if self.width(element):
                    one = self.integer(element, 1)
                elif isinstance(parse_type(element), FloatType):
                    one = "1.0"
                else:
                    return None
                return f"<{', '.join([f'{element} {one}'] * length)}>"
        return None

    def address(self, type_: str) -> str | None:
        """Returns a global for a pointer of this type to point at, and declares it if need be.

        Null would be undefined to follow, and an optimiser would make use of that.
        """
        form = self.program.form
        if type_ == form.pointer:
            return self._variable(UNKNOWN, form.unknown)
        pointer = parse_type(type_)
        if not isinstance(pointer, PointerType):
            return None
        space = "" if pointer.space is None else f"addrspace({pointer.space})"
        target = pointer.pointee or "[0 x i8]"
        if (space and space == form.stack) or returned_type(target) != target:
            return None
        declaration = " ".join(filter(None, ("= external", space, "global", target)))
        known = (*self.program.globals, *self.added)
        names = {s.result: s.form for s in known if (s.result or "").startswith(f"{UNKNOWN}.")}
        name = next((name for name, code in names.items() if code == f"{name} {declaration}"), None)
        name = name or unused_name(f"{UNKNOWN}.", count(), names)
        return self._variable(name, f"{name} {declaration}")

    def _variable(self, name: str, code: str) -> str:
        """Adds a global with this code, unless the module has one of that name."""
        if name not in self.program.definitions() and all(s.result != name for s in self.added):
            place = self.program.functions[0].definition.key
            self.added.append(entity(Kind.VARIABLE, name, code, place))
        return name

    def instruction(self, text: str, type_: str, *operands: tuple[str, str]) -> Statement:
        """Makes an instruction. `text` has a `%s` for each operand, which is a type and a value."""
        key, (types, values) = self.fresh_value(), zip(*operands, strict=True)
        result = None if type_ == "void" else key
        return Statement(text.split()[0], result, type_, values, key, form=Form(text, types))

    def _unknown_variable(self) -> tuple[str, str]:
        return self.program.form.pointer, self._variable(UNKNOWN, self.program.form.unknown)

    def read_unknown(self) -> Statement:
        variable = self._unknown_variable()
        return self.instruction(f"load volatile i32, {variable[0]} %s", "i32", variable)

    def store(self, scratch: Sequence[Statement], word: str) -> Statement:
        variable = self._unknown_variable()
        text = f"store volatile i32 %s, {variable[0]} %s"
        return self.instruction(text, "void", ("i32", word), variable)

    def compute(self, operation: str, left: str, right: str) -> Statement:
        text, type_ = ("icmp ult", "i1") if operation == "ult" else (operation, "i32")
        return self.instruction(f"{text} i32 %s, %s", type_, ("i32", left), ("i32", right))

    def unknown(
        self, type_: str, function: Function, known: Sequence[Statement]
    ) -> tuple[str | None, Sequence[Statement]]:
        """Derives the value from an integer that the entry has, or else from a volatile load."""
        integers = [s for s in known if s.result and (self.width(s.type) or 0) > 1]
        made = [] if integers else [self.read_unknown()]
        source = (integers or made)[0]
        given, value, width = source.type or "", source.result or "", self.width(type_)
        if width is None:
            return None, ()
        if width == 1:
            text = f"icmp eq {given} %s, %s"
            made.append(self.instruction(text, type_, (given, value), (given, "0")))
        elif given != type_:
            cast = "zext" if (self.width(given) or 0) < width else "trunc"
            made.append(self.instruction(f"{cast} {given} %s to {type_}", type_, (given, value)))
        return made[-1].result if made else value, made
