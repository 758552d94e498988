"""Lets LLVM's own `instcombine` simplify a small function, in the module's own dialect.

Combining all of it often performs the very transformation that fails. So one value at a time can
be hidden behind a call, and only what comes before it and after it is combined. Of the output,
only instructions and declarations are taken, with no flag or attribute that an older LLVM may lack.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...edits import Aspect
from ...errors import FormatError
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Function, Program, Statement
from ..ssa.operands import values
from ..ssa.repair import repair_function
from ..ssa.statements import without
from ..ssa.symbols import without_newly_unused
from . import library
from .attributes import without_attributes
from .model import (
    END_OF_FILE,
    Form,
    Kind,
    callee,
    entity,
    of_kind,
    rewrite_function,
    rewrite_global,
)
from .reader import read_module
from .writer import code_of, write_module

_HIDE = "@cfgcut.hide"
# The instructions that a module must have. With fewer there is nothing to combine. With more, a run
# of instcombine and a test for each value would cost too much.
_FEWEST = 3
_MOST = 40
_UNFIT = ("*", "!", "token", "blockaddress")  # typed pointers, metadata, and what has its own rules
# What instcombine may not bring in: undefined behaviour, and syntax that an older LLVM lacks.
_NOT_TO_BE_ADDED = ("poison", "undef", "splat (", "unreachable", "ptrtoaddr")


class Barrier(NamedTuple):
    """A function to combine, and the value that instcombine may not see through, if any."""

    function: str
    value: str | None


def _parts(dialect: Dialect) -> list[Barrier]:
    functions = dialect.program.functions
    if not _FEWEST <= sum(len(b.statements) for _, b in dialect.program.blocks()) <= _MOST:
        return []
    return [
        Barrier(function.title, value)
        for function in functions
        if not any(word in code_of(function) for word in _UNFIT)
        for value in (None, *[value for value, _, s in values(dialect, function) if not s.sources])
    ]


def _hidden(dialect: Dialect, function: Function, value: str) -> Program:
    """Returns the program with a value passed through a call, which instcombine cannot see into."""
    definition, inner = function.definitions()[value], dialect.fresh_value()
    type_ = definition.type
    form = Form(f"call {type_} %s({type_} %s)", (None, type_), 1)
    pair = (
        definition._replace(result=inner),
        Statement("call", value, type_, (_HIDE, inner), value, form=form),
    )
    blocks = {
        label: b.with_statements(
            new for s in b.statements for new in (pair if s is definition else [s])
        )
        for label, b in function.blocks.items()
    }
    code = f"declare {type_} {_HIDE}({type_}) nounwind willreturn memory(none)"
    program = dialect.program.with_functions([function.with_blocks(blocks)])
    return program._replace(
        globals=(*program.globals, entity(Kind.DECLARATION, _HIDE, code, END_OF_FILE))
    )


def _combine(dialect: Dialect, parts: Sequence[Barrier]) -> Program | None:
    program, (title, value) = dialect.program, parts[0]
    old = program.bodies()[title]
    text = library.ask("combine", write_module(_hidden(dialect, old, value) if value else program))
    try:
        output = read_module(text.decode(), "") if isinstance(text, bytes) else None
    except FormatError:
        return None
    if output is None or (new := output.bodies().get(title)) is None:
        return None
    if any(code_of(new).count(word) > code_of(old).count(word) for word in _NOT_TO_BE_ADDED):
        return None
    dialect.bound = max(dialect.bound, output.bound)
    new = rewrite_function(new, without_attributes)
    parameters = (
        s._replace(form=original.form)
        for s, original in zip(new.parameters, old.parameters, strict=True)
    )
    new = new._replace(definition=old.definition, parameters=tuple(parameters))
    replacements = {s.result or "": s.ids()[1] for s in new.steps() if callee(s) == _HIDE}
    if (shown := repair_function(dialect, new, without(new, replacements), replacements)) is None:
        return None
    declared = (
        s for s in of_kind(output, Kind.DECLARATION) if s.result not in program.definitions()
    )
    dialect.added += (
        rewrite_global(s, without_attributes)._replace(key=END_OF_FILE, note="") for s in declared
    )
    return without_newly_unused(dialect, program.with_functions([shown]))


COMBINATIONS = Simplifier(Aspect.COMBINATIONS, _parts, _combine)
