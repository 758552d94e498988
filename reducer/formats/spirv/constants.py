"""SPIR-V's types and constants: those that a module has, and new ones as an edit needs them."""

from collections.abc import Sequence
from functools import cached_property

from ..ssa.dialect import Dialect
from ..ssa.model import Function, Literal, Operand, Statement
from .layout import enumerant

_SCALARS = frozenset({"OpTypeBool", "OpTypeInt", "OpTypeFloat"})
_COMPOSITES = frozenset({"OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeStruct"})
_CONSTANTS = frozenset(
    {"OpConstant", "OpConstantTrue", "OpConstantFalse", "OpConstantComposite", "OpConstantNull"}
)
_UNKNOWNS = frozenset({"OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"})


class SpirvConstants(Dialect):
    """The half of SPIR-V's dialect that finds and declares types and constants."""

    def definition(self, name: Operand | None) -> Statement:
        """Returns the statement that defines a global, or for any other name, an empty one."""
        found = self.program.definitions().get(name) if isinstance(name, str) else None
        return found or next((s for s in self.added if s.result == name), _NOTHING)

    def declare(self, op: str, type_: str | None, *operands: Operand) -> str:
        """Returns the id of a global with this content, which is added if the module has none."""
        statement = Statement(op, None, type_, operands, 0)
        content = _content(statement)
        if content not in self._by_content:
            result = self._by_content[content] = self.fresh()
            self.added.append(statement._replace(result=result, key=result))
            if op in _SCALARS:
                self.plain_types.add(result)
        return self._by_content[content]

    @cached_property
    def _by_content(self) -> dict[tuple[object, ...], str]:
        return {_content(s): s.result for s in reversed(self.program.globals) if s.result}

    @cached_property
    def plain_types(self) -> set[str | None]:
        """The types that have constants: scalars, and composites of such types."""
        plain: set[str | None] = set()
        for statement in self.program.globals:
            members = statement.ids() if statement.op == "OpTypeStruct" else statement.ids()[:1]
            if self._is_computable(statement) or (
                statement.op in _COMPOSITES and plain.issuperset(members)
            ):
                plain.add(statement.result)
        return plain

    @cached_property
    def capabilities(self) -> set[str]:
        declared = (s.operands for s in self.program.globals if s.op == "OpCapability")
        return {enumerant(operand) for operands in declared for operand in operands}

    def _is_computable(self, type_: Statement) -> bool:
        """Whether a type is a scalar with constants.

        A narrow scalar that the module's capabilities only let it load and store has none.
        """
        if type_.op in ("OpTypeInt", "OpTypeFloat") and _bits(type_) in (8, 16):
            return f"{type_.op.removeprefix('OpType')}{_bits(type_)}" in self.capabilities
        return type_.op in _SCALARS

    def void(self) -> str:
        return self.declare("OpTypeVoid", None)

    def boolean(self) -> str:
        return self.declare("OpTypeBool", None)

    def word(self) -> str:
        return self.declare("OpTypeInt", None, Literal("32"), Literal("0"))

    def is_void(self, type_: str | None) -> bool:
        return self.definition(type_).op == "OpTypeVoid"

    def width(self, type_: str | None) -> int | None:
        definition = self.definition(type_)
        if definition.op == "OpTypeInt":
            return 32 if _bits(definition) == 32 else None
        return 1 if definition.op == "OpTypeBool" else None

    def constant(self, value: str) -> int | None:
        definition = self.definition(value)
        match definition.op, *definition.operands:
            case ("OpConstantTrue",):
                return 1
            case ("OpConstantFalse" | "OpConstantNull",):
                return 0
            case ("OpConstant", Literal() as literal):
                return literal.number()
            case _:
                return None

    def integer(self, type_: str, number: int) -> str:
        if self.width(type_) == 1:
            return self.declare("OpConstantTrue" if number else "OpConstantFalse", type_)
        spelling = hex(number) if number >> 31 else str(number)  # as a signed type takes it too
        return self.declare("OpConstant", type_, Literal(spelling))

    @cached_property
    def _first_of_type(self) -> dict[tuple[str | None, bool], str | None]:
        """The first constant of each type that can be folded (True), and that cannot (False)."""
        return {
            (s.type, s.op in _CONSTANTS): s.result
            for s in reversed(self.program.globals)
            if s.op in _CONSTANTS or s.op in _UNKNOWNS
        }

    def zero(self, type_: str) -> str | None:
        """Returns zero for an integer, which may be an index, and otherwise any constant."""
        if self.width(type_):
            return self.integer(type_, 0)
        if type_ not in self.plain_types:
            return None
        is_index = self.definition(type_).op == "OpTypeInt"
        known = None if is_index else self._first_of_type.get((type_, True))
        return known or self.declare("OpConstantNull", type_)

    def one(self, type_: str) -> str | None:
        match self.definition(type_):
            case Statement(op="OpTypeFloat") as scalar if _bits(scalar) == 32:
                return self.declare("OpConstant", type_, Literal("1.0", "float"))
            case Statement(op="OpTypeVector", operands=(str() as element, Literal() as count)):
                if one := self.one(element):
                    return self.declare(
                        "OpConstantComposite", type_, *[one] * (count.number() or 0)
                    )
        return None

    def unknown(
        self, type_: str, function: Function, known: Sequence[Statement]
    ) -> tuple[str | None, Sequence[Statement]]:
        """Returns a specialisation constant, which needs no statements."""
        if found := self._first_of_type.get((type_, False)):
            return found, ()
        if self.width(type_) == 1:
            return self.declare("OpSpecConstantTrue", type_), ()
        if self.width(type_):
            return self.declare("OpSpecConstant", type_, Literal("0")), ()
        return None, ()


_NOTHING = Statement("", None, None, (), 0)


def _bits(scalar: Statement) -> int | None:
    return next((o.number() for o in scalar.operands[:1] if isinstance(o, Literal)), None)


def _content(statement: Statement) -> tuple[object, ...]:
    """Returns a key that is the same for equal globals, whether binary or written by an edit."""

    def meaning(operand: Operand) -> object:
        if isinstance(operand, str):
            return operand
        is_named = operand.number() is None or operand.kind[:1].isupper()
        return enumerant(operand) if is_named else operand.number()

    return (statement.op, statement.type, *map(meaning, statement.operands))
