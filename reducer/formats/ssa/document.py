"""The Document over a program in SSA form. A format gives it a dialect and a writer."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from ... import outline as common
from ...document import Size, remembered, size_of
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Strength, Unwrap
from ...graph import distances
from ...outline import Ending
from . import shape
from .dialect import Dialect
from .model import Block, Function, Program, Statement
from .repair import Repair, misused_values


class _Flaws(NamedTuple):
    """Rules that the input itself broke, and that edits therefore need not keep."""

    ill_formed: frozenset[str]
    misused: frozenset[str]


@dataclass(frozen=True, eq=False)
class SsaDocument:
    format: str
    program: Program
    dialect: type[Dialect]
    write: Callable[[Program], bytes]
    source: bytes | None = None  # the file as it was read, until the first edit
    inherited_flaws: _Flaws | None = None

    def render(self) -> bytes:
        return self.source or self.write(self.program)

    @remembered
    def size(self) -> Size:
        detail = sum(1 + len(s.operands) + len(s.note) for s in self.program.statements())
        for _, block in self.program.blocks():
            exit_ = block.exit
            detail += _ENDING_WEIGHTS.get(exit_.ending, 0) + _ROLE_WEIGHT * len(exit_.roles)
            detail += len(exit_.rest) + len(exit_.note) + len(block.note)
        return size_of(self.outline(), detail)

    @remembered
    def outline(self) -> common.Outline:
        dialect = self._open()
        return tuple(
            common.Function(
                f.title, tuple(_outline_block(f, label, dialect) for label in f.graph())
            )
            for f in self.program.functions
            if f.blocks
        )

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        dialect = self._open()
        match aspect:
            case Aspect.FUNCTIONS:
                functions = sorted(self.program.functions, key=lambda f: len(f.blocks))
                return [f.title for f in functions] if len(functions) > 1 else ()
            case Aspect.GLOBALS:
                results = [s.result for s in self.program.globals if s.result]
                needed = self._needed(set(results), dialect)
                return [result for result in reversed(results) if result not in needed]
            case Aspect.STATEMENTS:
                statements = (s for _, b in self.program.blocks() for s in b.statements)
                return [s.key for s in statements if s.op not in dialect.markers]
            case _:
                return dialect.parts(aspect)

    def apply(self, edit: Edit) -> Self | None:
        dialect = self._open()
        program = self._edited(edit, dialect)
        program = program and dialect.finish(program)
        if program is None:
            return None
        program = program._replace(bound=dialect.bound)
        return replace(self, program=program, source=None, inherited_flaws=self._flaws)

    def _open(self) -> Dialect:
        return self.dialect(self.program, self._definitions)

    @cached_property
    def _definitions(self) -> dict[str, Statement]:
        return {s.result: s for s in self.program.statements() if s.result}

    @cached_property
    def _flaws(self) -> _Flaws:
        if self.inherited_flaws is not None:
            return self.inherited_flaws
        dialect, bodies = self._open(), [f for f in self.program.functions if f.blocks]
        return _Flaws(
            frozenset(f.title for f in bodies if not dialect.well_formed(f)),
            frozenset(value for f in bodies for value in misused_values(f, dialect.phi)),
        )

    def _edited(self, edit: Edit, dialect: Dialect) -> Program | None:
        match edit:
            case Reshape() | Join() | Unwrap():
                return self._reshaped(edit, dialect)
            case Abstract(Strength.GRAPH | Strength.PAYLOAD as strength):
                functions = [_abstracted(f, strength, dialect) for f in self.program.functions]
                return self._repaired(functions, dialect)
            case Abstract():
                return None
            case Simplify(aspect, parts):
                return self._simplified(aspect, set(parts), dialect)

    def _simplified(self, aspect: Aspect, parts: set[Part], dialect: Dialect) -> Program | None:
        program = self.program
        match aspect:
            case Aspect.FUNCTIONS:
                kept = [f for f in program.functions if f.title not in parts]
                gone = {f.definition.result for f in program.functions if f.title in parts}
                return self._repaired(kept, dialect, gone) if kept else None
            case Aspect.GLOBALS:
                unwanted = parts - self._needed(parts, dialect)
                return program._replace(
                    globals=tuple(s for s in program.globals if s.result not in unwanted)
                )
            case Aspect.STATEMENTS:
                return self._repaired([_without(f, parts) for f in program.functions], dialect)
            case Aspect.CONSTRUCTS | Aspect.OPERANDS:
                return self._repaired(dialect.simplify(aspect, parts).functions, dialect)
            case _:
                return dialect.simplify(aspect, parts)

    def _reshaped(self, edit: Reshape | Join | Unwrap, dialect: Dialect) -> Program | None:
        functions = list(self.program.functions)
        index = next(index for index, f in enumerate(functions) if f.title == edit.function)
        old = functions[index]
        match edit:
            case Reshape():
                ways = shape.reshape(old, edit, dialect)
            case Join():
                ways = shape.join(old, edit.labels, dialect)
            case Unwrap():
                ways = shape.unwrap(old, edit.labels, dialect)
        for candidate in ways:
            if settled := self._settled(old, candidate, dialect):
                functions[index] = settled
                return self.program._replace(functions=tuple(functions))
        return None

    def _repaired(
        self, functions: Iterable[Function], dialect: Dialect, deleted: Container[str | None] = ()
    ) -> Program | None:
        old = {f.title: f for f in self.program.functions}
        settled = []
        for function in functions:
            new: Function | None = function
            if function.blocks and (deleted or function is not old[function.title]):
                new = self._settled(old[function.title], function, dialect, deleted)
            if new is None:
                return None
            settled.append(new)
        return self.program._replace(functions=tuple(settled))

    def _settled(
        self, old: Function, new: Function, dialect: Dialect, deleted: Container[str | None] = ()
    ) -> Function | None:
        mended = dialect.mend(old, new)
        if mended is None:
            return None
        if old.title not in self._flaws.ill_formed and not dialect.well_formed(mended):
            return None
        return Repair(dialect, old, deleted, self._flaws.misused).run(mended)

    def _needed(self, doubtful: Container[Part], dialect: Dialect) -> set[str]:
        """The globals that are used by the functions, or by the globals that are not in doubt."""
        pending: list[str | None] = []
        for function in self.program.functions:
            for statement in function.statements():
                pending += (statement.type, *statement.ids())
            for block in function.blocks.values():
                pending += (block.exit.value, *(o for o in block.exit.rest if isinstance(o, str)))
        for statement in (*self.program.globals, *self.program.trailer):
            if statement.result not in doubtful or dialect.is_essential(statement):
                pending += (statement.result, statement.type, *dialect.needs(statement))
        uses = {
            s.result: [*filter(None, [s.type]), *s.ids()] for s in self.program.globals if s.result
        }
        return uses.keys() & distances(defaultdict(list, uses), filter(None, pending))


# A plainer terminator must count as smaller even where it needs a new constant and its type.
_ENDING_WEIGHTS = {Ending.SWITCH: 8, Ending.SUSPEND: 8, Ending.OTHER: 8, Ending.UNREACHABLE: 8}
_ROLE_WEIGHT = 2


def _outline_block(function: Function, label: str, dialect: Dialect) -> common.Block:
    block = function.blocks[label]
    exit_ = block.exit
    slot = None
    if exit_.value and (number := dialect.constant(exit_.value)) is not None:
        if exit_.ending is Ending.BRANCH:
            slot = 0 if number else 1
        elif exit_.ending is Ending.SWITCH:
            numbers = [case.number() for case in exit_.cases]
            slot = numbers.index(number) + 1 if number in numbers else 0
    return common.Block(
        label,
        exit_.ending,
        exit_.targets,
        statements=len(block.statements),
        payload=_has_payload(block, dialect),
        constant=slot,
        merge=exit_.merge,
        continue_target=exit_.continue_target,
        pinned=label == function.entry,
    )


def _has_payload(block: Block, dialect: Dialect) -> bool:
    deciding: set[object] = {block.exit.value} if block.exit.value else set()
    for statement in reversed(block.statements):
        if statement.result in deciding:
            deciding.update(statement.operands)
        elif statement.op not in dialect.markers and statement.op != dialect.local:
            return True
    return False


def _without(function: Function, keys: Container[Part]) -> Function:
    blocks = {
        label: block._replace(statements=tuple(s for s in block.statements if s.key not in keys))
        for label, block in function.blocks.items()
    }
    return function if blocks == function.blocks else function._replace(blocks=blocks)


def _abstracted(function: Function, strength: Strength, dialect: Dialect) -> Function:
    """With the statements gone, repair gives each branch an unknown value."""
    marked = set()
    if strength is Strength.PAYLOAD:
        marked = {label for label, b in function.blocks.items() if _has_payload(b, dialect)}
    scratch = [dialect.scratch()] if marked else []
    blocks = {}
    for label, block in function.blocks.items():
        statements = scratch[:] if label == function.entry else []
        statements += (s for s in block.statements if s.op in dialect.markers)
        statements += [dialect.store(scratch[0])] if label in marked else []
        blocks[label] = block._replace(statements=tuple(statements))
    return function._replace(blocks=blocks)
