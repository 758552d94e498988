"""Shortens the names of values, blocks, globals, types and metadata nodes."""

import re
from collections.abc import Sequence
from itertools import count

from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from .model import Kind, has_own_comdat, of_kind, rewrite_program, unused_name, with_head
from .syntax import NAME, TYPE_SIGIL

_SYMBOL = re.compile(rf"[@{TYPE_SIGIL}]{NAME}|![0-9]+")
_STEMS = {Kind.TYPE: f"{TYPE_SIGIL}T", Kind.VARIABLE: "@g", Kind.DECLARATION: "@f", "define": "@f"}
# A global's name of up to this many characters helps a reader, and stays. Most mangled ones go.
_LONG_NAME = 16
# Renumbering rewrites all the code and only helps a reader, so it waits until few nodes are left.
_FEW_NODES = 200
_LOCALS, _NODES = "locals", "nodes"


def _parts(dialect: Dialect) -> list[str]:
    program = dialect.program
    parts = []
    if any(not f.definition.form.short_names for f in program.functions):
        parts.append(_LOCALS)
    if _renumbered(program):
        parts.append(_NODES)
    codes = {s.result: s.form for s in program.globals if s.op in _STEMS}
    codes |= {
        f.name: f.definition.form.after for f in program.functions if not dialect.is_entry_point(f)
    }
    return parts + [
        name
        for name, code in codes.items()
        if name
        and len(name) > _LONG_NAME
        and not name.startswith("@llvm.")
        and not has_own_comdat(code)
    ]


def _renumbered(program: Program) -> dict[str, str]:
    """Returns the new name of each metadata node that would change if they had no gaps.

    Nodes with the same content are one node to LLVM, unless they are `distinct`, and get one name.
    """
    nodes = list(of_kind(program, Kind.NODE))
    if len(nodes) > _FEW_NODES:
        return {}
    numbers: dict[str, str] = {}
    names = {}
    for node in nodes:
        content = node.form if "distinct" in node.form else node.form.partition("=")[2]
        names[node.result or ""] = numbers.setdefault(content, f"!{len(numbers)}")
    return {old: new for old, new in names.items() if old != new}


def _shorten(dialect: Dialect, parts: Sequence[str]) -> Program:
    program, numbers = dialect.program, count()
    taken = program.definitions()
    short = _renumbered(program) if _NODES in parts else {}
    for name in filter(taken.__contains__, parts):
        stem = _STEMS[taken[name].op]
        short[name] = unused_name(stem, numbers, taken)

    def renamed(s: Statement) -> Statement:
        return s._replace(result=short[s.result]) if s.result in short else s

    if short:
        program = rewrite_program(
            program, lambda code: _SYMBOL.sub(lambda m: short.get(m[0], m[0]), code)
        )
    globals_ = list(map(renamed, program.globals))
    nodes = {s.result: s for s in reversed(globals_) if s.op is Kind.NODE}
    functions = []
    for function in program.functions:
        if function.name in short:
            function = function._replace(
                title=short[function.name][1:], definition=renamed(function.definition)
            )
        functions.append(with_head(function, short_names=True) if _LOCALS in parts else function)
    unique = (s for s in globals_ if s.op is not Kind.NODE or nodes[s.result] is s)
    return program._replace(globals=tuple(unique), functions=tuple(functions))


NAMES = Simplifier(Aspect.NAMES, _parts, _shorten)
