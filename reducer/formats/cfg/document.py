"""A `.cfg` module under the `Document` protocol."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from ....compiler import ir
from ....compiler.errors import InvalidModule
from ....compiler.ir.text import parse, render
from ...document import Size, remembered
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...errors import FormatError
from ...outline import Function, Outline
from . import control, declarations, statements
from .abstraction import abstract
from .flow import Needs, instructions, real_conditions, repair, written

_FUNCTION = "kernel"
_LABELS = "labels"
# The weights behind `Size.detail`: a literal is simpler than a variable, and a variable is simpler
# than one declared after it.
_UNDEF, _VARIABLE, _DECLARATION = 65, 66, 1000
_OPERATIONS = {ir.Op.ID: 0, ir.Op.COPY: 1, ir.Op.CAST: 2}
_TERMINATORS = {ir.Jump: 0, ir.Return: 0, ir.Switch: 200, ir.Suspend: 2}


class CfgDocument:
    format = "cfg"

    def __init__(self, module: ir.Module, text: str | None = None) -> None:
        self.module = module
        self._text = text

    def render(self) -> bytes:
        if self._text is None:
            self._text = render(self.module)
        return self._text.encode(errors="surrogateescape")

    @remembered
    def size(self) -> Size:
        blocks = self.module.blocks
        return Size(
            len(blocks),
            sum(len(block.instructions) + 1 for block in blocks),
            sum(len(ir.successors(block.terminator)) for block in blocks),
            _detail(self.module),
        )

    @remembered
    def outline(self) -> Outline:
        return (Function(_FUNCTION, tuple(map(control.outline_block, self.module.blocks))),)

    @remembered
    def parts(self, aspect: Aspect) -> Sequence[Part]:
        match aspect:
            case Aspect.GLOBALS:
                return declarations.declarations(self.module)
            case Aspect.ATTRIBUTES:
                return declarations.settings(self.module)
            case Aspect.EFFECTS:
                return statements.effects(self.module, self._needs)
            case Aspect.STATEMENTS:
                return statements.statements(self.module)
            case Aspect.OPERANDS:
                return statements.rewrites(self.module)
            case Aspect.NAMES if declarations.short_labels(self.module):
                return [_LABELS]
            case _:
                return ()

    def apply(self, edit: Edit) -> Self | None:
        module: ir.Module | None
        match edit:
            case Reshape():
                module = self._repair(control.reshape(self.module, edit), not edit.keep_payload)
            case Join():
                module = control.join(self.module, edit.labels)
            case Unwrap():
                module = self._repair(control.unwrap(self.module, edit.labels), sweep=True)
            case Abstract():
                module = abstract(self.module, self.outline()[0], edit.strength)
            case Simplify():
                module = self._simplify(edit.aspect, edit.parts)
        return None if module is None else type(self)(module)

    def _simplify(self, aspect: Aspect, parts: Sequence[Part]) -> ir.Module | None:
        module = self.module
        match aspect:
            case Aspect.GLOBALS:
                return declarations.undeclare(module, parts)
            case Aspect.ATTRIBUTES:
                return declarations.unset(module, parts)
            case Aspect.NAMES:
                return declarations.rename(module, {}, declarations.short_labels(module))
            case Aspect.EFFECTS | Aspect.STATEMENTS:
                module = self._repair(statements.delete(module, parts), aspect is Aspect.EFFECTS)
            case Aspect.OPERANDS:
                module = self._repair(statements.rewrite(module, parts), sweep=True)
            case _:
                return None
        return module if real_conditions(module) >= self._real_conditions else None

    def _repair(self, module: ir.Module, sweep: bool) -> ir.Module:
        return repair(module, self.module, self._needs, sweep)

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self.module)

    @cached_property
    def _real_conditions(self) -> int:
        return real_conditions(self.module)


def _detail(module: ir.Module) -> int:
    storage = module.storage()
    ranks = {name: _VARIABLE + rank for rank, name in enumerate(storage)}

    def weigh(operand: ir.Operand | None) -> int:
        if isinstance(operand, str):
            return ranks[operand]
        if isinstance(operand, ir.Const):
            return operand.value.bit_length()
        return 0 if operand is None else _UNDEF

    total = sum(1 + value.count(",") for _, value in module.settings)
    total += len(declarations.short_labels(module))
    total += sum(_DECLARATION + (item.length or 0) for item in storage.values())
    for step in instructions(module):
        total += _OPERATIONS.get(step.op, 3) if isinstance(step, ir.Compute) else _DECLARATION
        total += ranks[written(step)] + sum(map(weigh, ir.operands(step)))
    for block in module.blocks:
        terminator = block.terminator
        total += _TERMINATORS.get(type(terminator), 1) + (ir.merge_of(terminator) is not None)
        total += weigh(ir.operand_of(terminator))
        if isinstance(terminator, ir.Switch):
            total += sum(value.bit_length() for value, _ in terminator.cases)
    return total


def read(text: str, path: str) -> CfgDocument:
    try:
        return CfgDocument(parse(text, path), text)
    except InvalidModule as error:
        raise FormatError(error.cause, path, error.line, error.column) from None
