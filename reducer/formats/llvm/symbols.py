"""Leaves declarations for deleted functions, and zeroes the initialisers of globals."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....base.graph import distances
from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Function, Program, Statement
from ..ssa.symbols import needed
from .calls import is_shader
from .model import Kind, entity, of_kind, rewrite_global, with_head
from .syntax import WORD_END, WORD_START, first_type, returned_type, split, type_span

_LINKAGE = re.compile(
    rf"{WORD_START}(?:private|internal|available_externally|linkonce|weak|linkonce_odr|weak_odr)"
    rf"{WORD_END}\s*"
)
# What a definition may have after its parameters, and a declaration may not.
_OF_A_BODY = re.compile(
    r"\s*(?:\bcomdat\b(?:\s*\([^)]*\))?|\b(?:personality|prefix|prologue)\b.*|!.*)"
)
_ALIAS = re.compile(rf"{WORD_START}(?:alias|ifunc){WORD_END}")
_STORAGE = re.compile(rf"{WORD_START}(?:global|constant){WORD_END}")


class Initialiser(NamedTuple):
    name: str | None


def without_functions(
    dialect: Dialect, program: Program, gone: Sequence[Function]
) -> Program | None:
    """Declares each deleted function that is still named.

    Returns None if the module would be left empty, or without its last HLSL shader.
    """
    if not program.functions and not any(of_kind(program, Kind.VARIABLE)):
        return None
    had_shader, has_shader = (
        any(is_shader(program, f) for f in some) for some in (gone, program.functions)
    )
    if had_shader and not has_shader:
        return None
    aliases = _aliases_of(dialect, {function.name for function in gone})
    globals_ = [_as_declaration(program, s) if s.result in aliases else s for s in program.globals]
    users = (s for s in globals_ if "@" in s.form)
    named = {name for user in users for name in dialect.needs(user)}
    named = named.union(*(dialect.symbols(f).keys() - {f.name} for f in program.functions))
    globals_ += (_declaration(function) for function in gone if function.name in named)
    # One that has lost its callers must be exported, or an optimiser would delete it.
    lost = set[str]().union(*map(dialect.symbols, gone)) - named
    functions = tuple(
        with_head(f, before=_LINKAGE.sub("", f.definition.form.before)) if f.name in lost else f
        for f in program.functions
    )
    return program._replace(globals=tuple(globals_), functions=functions)


def _aliases_of(dialect: Dialect, names: set[str]) -> set[str]:
    """Returns the aliases and ifuncs that lead to these names, by however many steps."""
    aliases = defaultdict[str, list[str]](list)
    for variable in of_kind(dialect.program, Kind.VARIABLE):
        for target in dialect.needs(variable) if _ALIAS.search(variable.form) else ():
            aliases[target].append(variable.result or "")
    return set(distances(aliases, list(names))) - names


def _declaration(function: Function) -> Statement:
    head = function.definition.form
    before = _LINKAGE.sub("", head.before.replace("define", "declare", 1))
    parameters = [parameter.form.text for parameter in function.parameters]
    if head.variadic:
        parameters.append("...")
    code = f"{before} {function.name}({', '.join(parameters)}) {_OF_A_BODY.sub('', head.after)}"
    return entity(Kind.DECLARATION, function.name, code.rstrip(), function.definition.key)


def _as_declaration(program: Program, alias: Statement) -> Statement:
    """Turns an alias, which needs a definition to point at, into a declaration of its type."""
    name, type_ = alias.result or "", first_type(alias.form.partition("=")[2]) or "i8"
    if definition := program.definitions().get(type_):  # no variable has a function's type
        named = first_type(definition.form.partition("=")[2]) or type_
        type_ = type_ if returned_type(named) == named else named
    if (result := returned_type(type_)) == type_:
        return entity(Kind.VARIABLE, name, f"{name} = external global {type_}", alias.key)
    code = f"declare {result} {name}{type_[len(result) :].strip()}"
    return entity(Kind.DECLARATION, name, code, alias.key)


def _zeroed(code: str) -> str:
    """Returns a variable's code with `zeroinitializer`, if that is shorter or frees a global."""
    storage = _STORAGE.search(code)
    span = storage and type_span(code, storage.end())
    if not span or code.startswith("@llvm."):
        return code
    value, *rest = split(code[span[1] :]) or [""]
    if len(value) <= len("zeroinitializer") and "@" not in value:
        return code
    return ", ".join([f"{code[: span[1]]} zeroinitializer", *rest])


def _initialisers(dialect: Dialect) -> list[Initialiser]:
    program = dialect.program
    variables = [s for s in of_kind(program, Kind.VARIABLE) if _zeroed(s.form) != s.form]
    used = needed(dialect, program, program.definitions()) if variables else ()
    return [Initialiser(s.result) for s in variables if s.result in used]


def _zero(dialect: Dialect, parts: Sequence[Initialiser]) -> Program:
    names = {part.name for part in parts}
    globals_ = (
        rewrite_global(s, _zeroed) if s.result in names else s for s in dialect.program.globals
    )
    return dialect.program._replace(globals=tuple(globals_))


INITIALISERS = Simplifier(Aspect.GLOBALS, _initialisers, _zero)
