"""Implements `Document` for a program in SSA form, by handing each edit to its module."""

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
from .outlining import outline_of, terminator_weight
from .repair import repair_function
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
    """A module of LLVM IR, SPIR-V or XIR. Its format supplies the dialect and the writer."""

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
        detail = self._open().detail() + sum(map(terminator_weight, self.program.functions))
        return size_of(self.outline(), detail)

    @remembered
    def outline(self) -> Outline:
        dialect = self._open()
        return tuple(outline_of(function, dialect) for function in self.program.bodies().values())

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return list(
            {
                part: None
                for simplifier in self._simplifiers(aspect)
                for part in self._parts(simplifier)
            }
        )

    def apply(self, edit: Edit) -> Self | None:
        if not isinstance(edit, Simplify):
            dialect = self._open()
            return self._finished(dialect, _restructured(dialect, edit))
        document = self
        for simplifier in self._simplifiers(edit.aspect):
            known = document._parts(simplifier)
            chosen = [known[part] for part in edit.parts if part in known]
            if not chosen:
                continue
            dialect = document._open()
            edited = document._finished(dialect, simplifier.apply(dialect, chosen))
            if edited is None:
                return None
            document = edited
        return replace(self, source=None) if document is self else document

    def _open(self) -> Dialect:
        """Returns a fresh dialect, since each collects the additions of one edit."""
        return self.dialect(self.program)

    def _simplifiers(self, aspect: Aspect) -> list[Simplifier]:
        return [k for k in (*_SIMPLIFIERS, *self.dialect.simplifiers) if k.aspect is aspect]

    @remembered
    def _parts(self, simplifier: Simplifier) -> dict[Part, Part]:
        """Maps each part to itself, so that an equal tuple finds the simplifier's own type."""
        return {part: part for part in simplifier.parts(self._open())}

    def _finished(self, dialect: Dialect, program: Program | None) -> Self | None:
        if program is None:
            return None
        dialect.added = symbols.used_additions(dialect, program)
        finished = dialect.finish(program._replace(bound=dialect.bound))
        return None if finished is None else replace(self, program=finished, source=None)


def _restructured(dialect: Dialect, edit: Reshape | Join | Unwrap | Abstract) -> Program | None:
    """Applies an edit of the graph, in the first of its variants that can be repaired."""
    bodies = dialect.program.bodies()
    # An edit that removes a branch also removes what computed its condition.
    sweep = isinstance(edit, Unwrap) or (isinstance(edit, Reshape) and not edit.keep_payload)
    functions = []
    for old in bodies.values() if isinstance(edit, Abstract) else [bodies[edit.function]]:
        for variant in _variants(dialect, old, edit):
            if function := repair_function(dialect, old, variant, sweep=sweep):
                functions.append(function)
                break
        else:
            return None
    return symbols.without_newly_unused(dialect, dialect.program.with_functions(functions))


def _variants(
    dialect: Dialect, function: Function, edit: Reshape | Join | Unwrap | Abstract
) -> Iterator[Function]:
    """Yields the ways to make an edit, the most faithful first. None is repaired yet."""
    match edit:
        case Reshape():
            return reshape(dialect, function, edit)
        case Join():
            return join(dialect, function, edit)
        case Unwrap():
            return unwrap(dialect, function, edit)
        case Abstract():
            return iter([abstract(dialect, function, edit.strength)])
