"""The Document over a program in SSA form. A format gives it a dialect and a writer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ...document import Size, remembered, size_of
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...outline import Outline
from . import (
    folding,
    inlining,
    literals,
    operands,
    promotion,
    results,
    selection,
    signatures,
    statements,
    symbols,
)
from .abstraction import abstract
from .dialect import Dialect, Simplifier
from .joining import join
from .model import Function, Program
from .outlining import elaborateness, outline_of
from .repair import settle
from .reshaping import reshape
from .unwrapping import unwrap

_SIMPLIFIERS = (
    symbols.FUNCTIONS,
    symbols.GLOBALS,
    inlining.CALLS,
    promotion.LOCALS,
    folding.CONSTANTS,
    selection.SELECTS,
    statements.EFFECTS,
    statements.STATEMENTS,
    operands.OPERANDS,
    operands.INPUTS,
    results.EARLIER,
    results.NONE,
    literals.LAST_RESORT,
    literals.FIXED_SIGNATURE,
    signatures.ARGUMENTS,
)


@dataclass(frozen=True, eq=False)
class SsaDocument:
    format: str
    program: Program
    dialect: type[Dialect]
    write: Callable[[Program], bytes]
    source: bytes | None = None  # the file as it was read, until the first edit

    @remembered
    def render(self) -> bytes:
        return self.source or self.write(self.program)

    @remembered
    def size(self) -> Size:
        detail = self._open().detail() + sum(map(elaborateness, self.program.functions))
        return size_of(self.outline(), detail)

    @remembered
    def outline(self) -> Outline:
        dialect = self._open()
        return tuple(outline_of(function, dialect) for function in self.program.bodies().values())

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return list({part: None for kind in self._kinds(aspect) for part in self._parts(kind)})

    def apply(self, edit: Edit) -> Self | None:
        if not isinstance(edit, Simplify):
            return self._finished(dialect := self._open(), _restructured(dialect, edit))
        document = self
        for kind in self._kinds(edit.aspect):
            known = document._parts(kind)
            if chosen := [known[part] for part in edit.parts if part in known]:
                dialect = document._open()
                if (edited := document._finished(dialect, kind.apply(dialect, chosen))) is None:
                    return None
                document = edited
        return replace(self, source=None) if document is self else document

    def _open(self) -> Dialect:
        return self.dialect(self.program)

    def _kinds(self, aspect: Aspect) -> list[Simplifier]:
        return [k for k in (*_SIMPLIFIERS, *self.dialect.simplifiers) if k.aspect is aspect]

    @remembered
    def _parts(self, kind: Simplifier) -> dict[Part, Part]:
        return {part: part for part in kind.parts(self._open())}

    def _finished(self, dialect: Dialect, program: Program | None) -> Self | None:
        if program is None:
            return None
        dialect.added = symbols.used_additions(dialect, program)
        finished = dialect.finish(program._replace(bound=dialect.bound))
        return None if finished is None else replace(self, program=finished, source=None)


def _restructured(dialect: Dialect, edit: Reshape | Join | Unwrap | Abstract) -> Program | None:
    bodies = dialect.program.bodies()
    sweep = isinstance(edit, Unwrap) or (isinstance(edit, Reshape) and not edit.keep_payload)
    functions = []
    for old in bodies.values() if isinstance(edit, Abstract) else [bodies[edit.function]]:
        settled = (settle(dialect, old, way, sweep=sweep) for way in _ways(dialect, old, edit))
        if (function := next(filter(None, settled), None)) is None:
            return None
        functions.append(function)
    return symbols.without_orphans(dialect, dialect.program.with_functions(functions))


def _ways(
    dialect: Dialect, function: Function, edit: Reshape | Join | Unwrap | Abstract
) -> Iterator[Function]:
    match edit:
        case Reshape():
            return reshape(dialect, function, edit)
        case Join():
            return join(dialect, function, edit)
        case Unwrap():
            return unwrap(dialect, function, edit)
        case Abstract():
            return iter([abstract(dialect, function, edit.strength)])
