"""A `.cfg` module under the `Document` protocol."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

from ....compiler import ir
from ....compiler.errors import InvalidModule
from ....compiler.ir.renaming import rename
from ....compiler.ir.text import parse, render
from ....compiler.ir.unwinding import NEVER_DESTROYED, resumes_of
from ....compiler.ir.validate import validate
from ....compiler.ir.version import IN_VERSION_1
from ...document import Size, remembered
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...errors import FormatError
from ...outline import Function, Outline
from . import control, declarations, functions, retyping, statements
from .abstraction import abstract
from .flow import Needs, instructions, real_conditions, repair, written

_KERNEL = "kernel"
_LABELS = "labels"
# The weights behind `Size.detail`, which every simplification must lower. A literal weighs as
# many as its bits, so at most 64. Above that come `undef`, and then the variables in the order
# of their declarations. A declaration outweighs the operands that an edit changes to be rid of it.
_UNDEF, _VARIABLE, _DECLARATION = 65, 66, 1000
# An operation may become a basic one, and that a cast, a copy or `id`. A switch may become a
# branch on any variable, and a suspend or a branch a jump.
_OPERATIONS = {op: 3 if op in IN_VERSION_1 else 4 for op in ir.Op}
_OPERATIONS |= {ir.Op.ID: 0, ir.Op.COPY: 1, ir.Op.CAST: 2}
_TERMINATORS = {ir.Jump: 0, ir.Return: 0, ir.Switch: 200, ir.Suspend: 2}


class _Inside(NamedTuple):
    """A part of one body. The kernel's name is empty."""

    body: str
    part: Part


class CfgDocument:
    """A module as the reducer sees it. Given `text`, it renders as that until it is edited."""

    format = "cfg"

    def __init__(self, module: ir.Module, text: str | None = None) -> None:
        self.module = module
        self._text = text
        self._bodies = {"": module, **module.bodies()}
        self._callees = {function.name: function for function in module.functions}

    def render(self) -> bytes:
        if self._text is None:
            self._text = render(self.module)
        return self._text.encode(errors="surrogateescape")

    @remembered
    def size(self) -> Size:
        blocks = [block for body in self._bodies.values() for block in body.blocks]
        heads = (f.arity + len(f.results) + (1 if f.inlining else 0) for f in self.module.functions)
        return Size(
            len(blocks),
            sum(len(block.instructions) + 1 for block in blocks),
            sum(len(ir.successors(block.terminator)) for block in blocks),
            sum(map(_detail, self._bodies.values())) + _DECLARATION * sum(heads),
        )

    @remembered
    def outline(self) -> Outline:
        """Returns the control flow of the kernel, and then of each function."""
        return tuple(
            Function(_title(name), tuple(map(control.outline_block, body.blocks)))
            for name, body in self._bodies.items()
        )

    @remembered
    def parts(self, aspect: Aspect) -> Sequence[Part]:
        inside = [_Inside(name, p) for name in self._bodies for p in self._parts_of(name, aspect)]
        whole = retyping.retypings(self.module) if aspect is Aspect.OPERANDS else []
        return [*whole, *functions.parts(self.module, aspect), *inside]

    def _parts_of(self, name: str, aspect: Aspect) -> Sequence[Part]:
        body = self._bodies[name]
        match aspect:
            case Aspect.GLOBALS:
                return declarations.declarations(body, self._arity(name))
            case Aspect.ATTRIBUTES:
                return declarations.settings(body)
            case Aspect.EFFECTS:
                return statements.effects(body, self._needs(name))
            case Aspect.STATEMENTS:
                return statements.statements(body)
            case Aspect.OPERANDS:
                return statements.rewrites(body, is_kernel=not name)
            case Aspect.NAMES if declarations.short_labels(body):
                return [_LABELS]
            case _:
                return ()

    def apply(self, edit: Edit) -> Self | None:
        module: ir.Module | None
        if isinstance(edit, Abstract):
            module = abstract(self.module, self.outline()[0], edit.strength)
        elif isinstance(edit, Simplify):
            module = self._simplify(edit.aspect, edit.parts)
        else:
            name = next(name for name in self._bodies if _title(name) == edit.function)
            module = functions.with_bodies(self.module, {name: self._rewire(name, edit)})
        return None if module is None else type(self)(module)

    def _rewire(self, name: str, edit: Reshape | Join | Unwrap) -> ir.Module:
        """Applies an edit to the graph of one body."""
        body = self._bodies[name]
        match edit:
            case Reshape():
                reshaped = control.reshape(body, edit, is_kernel=not name)
                return self._repair(name, reshaped, sweep=not edit.keep_payload)
            case Join():
                return control.join(body, edit.labels)
            case Unwrap():
                return self._repair(name, control.unwrap(body, edit.labels), sweep=True)

    def _simplify(self, aspect: Aspect, parts: Sequence[Part]) -> ir.Module | None:
        """Simplifies some parts. Returns None if that makes the module invalid, or a fork
        constant."""
        grouped = defaultdict[str, list[Part]](list)
        for part in parts:
            if isinstance(part, _Inside) and part.body in self._bodies:
                grouped[part.body].append(part.part)
        bodies = {name: self._simplified(name, aspect, some) for name, some in grouped.items()}
        for name, body in bodies.items():
            if real_conditions(body, self._arity(name)) < self._real_conditions(name):
                return None
        module = functions.with_bodies(self.module, bodies)
        others = [part for part in parts if not isinstance(part, _Inside)]
        if others:
            module = retyping.retype(functions.simplify(module, others), others)
        if others or module.functions:
            try:
                validate(module)  # two results of a call may have become one variable, say
            except InvalidModule:
                return None
        return module

    def _simplified(self, name: str, aspect: Aspect, parts: Sequence[Part]) -> ir.Module:
        """Returns one body with some of its parts simplified."""
        body = self._bodies[name]
        match aspect:
            case Aspect.GLOBALS:
                return declarations.undeclare(body, parts)
            case Aspect.ATTRIBUTES:
                return declarations.unset(body, parts)
            case Aspect.NAMES:
                return rename(body, {}, declarations.short_labels(body))
            case Aspect.OPERANDS:
                return self._repair(name, statements.rewrite(body, parts), sweep=True)
            case _:
                return self._repair(name, statements.delete(body, parts), aspect is Aspect.EFFECTS)

    def _repair(self, name: str, body: ir.Module, sweep: bool) -> ir.Module:
        """Keeps an edited body defined. With `sweep`, it also loses what the edit left unneeded."""
        if name:
            body = functions.with_full_returns(body, self._callees[name].results)
        return repair(body, self._bodies[name], self._needs(name), sweep)

    def _arity(self, name: str) -> int:
        return self._callees[name].arity if name else 0

    @remembered
    def _needs(self, name: str) -> Needs:
        return Needs(self._bodies[name], self._arity(name))

    @remembered
    def _real_conditions(self, name: str) -> int:
        return real_conditions(self._bodies[name], self._arity(name))


def _title(name: str) -> str:
    """Returns what the outline calls a body. A function that is named `kernel` gets parentheses."""
    return f"{name}()" if name == _KERNEL else name or _KERNEL


def _detail(module: ir.Module) -> int:
    """Returns the weight of one body's details, which orders modules of equal size."""
    storage = module.storage()
    ranks = {name: _VARIABLE + rank for rank, name in enumerate(storage)}

    def weigh(operand: ir.Operand) -> int:
        if isinstance(operand, str):
            return ranks[operand]
        return operand.value.bit_length() if isinstance(operand, ir.Const) else _UNDEF

    total = sum(1 + value.count(",") for _, value in module.settings)
    total += sum(count for count in resumes_of(module) if count != NEVER_DESTROYED)
    total += sum(2 * size.bit_length() for _, size in declarations.group_sizes(module))
    total += len(declarations.short_labels(module))
    total += sum(_DECLARATION + (item.length or 0) for item in storage.values())
    total += sum(_DECLARATION for each in module.variables if each.type in retyping.UNUSUAL)
    total += sum(1 for buffer in module.buffers if buffer.role is ir.Role.UNIFORM)
    for step in instructions(module):
        total += _OPERATIONS[step.op] if isinstance(step, ir.Compute) else _DECLARATION
        total += sum(map(weigh, (*written(step), *ir.operands(step))))
    for block in module.blocks:
        terminator = block.terminator
        total += _TERMINATORS.get(type(terminator), 1) + sum(map(weigh, ir.reads(terminator)))
        if ir.merge_of(terminator) is not None:
            total += 1
        if block.unroll is not None:
            total += 1
        if isinstance(terminator, ir.Switch):
            total += sum(value.bit_length() for value, _ in terminator.cases)
    return total


def read(text: str, path: str) -> CfgDocument:
    """Parses `.cfg` text. Raises `FormatError`, with line and column, at the first mistake."""
    try:
        return CfgDocument(parse(text, path), text)
    except InvalidModule as error:
        raise FormatError(error.cause, path, error.line, error.column) from None
