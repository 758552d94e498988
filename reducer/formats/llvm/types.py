"""Plainer types and addresses. LLVM's verifier turns away the edits that do not fit their uses."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from ..ssa.symbols import without_newly_unused
from . import layout
from .model import Form, Kind, of_kind, rewrite_global, rewrite_program
from .syntax import TYPE_SIGIL, WORD_END, split
from .writer import code_of, write_module

_INNERMOST = re.compile(r"<\d+ x [^<>]+>|\[\d+ x [^][]+\]")
_SMALL = 50_000  # bytes; on more, each use of the verifier is slow, and most types still fit none


class Retype(NamedTuple):
    old: str
    new: str


class Member(NamedTuple):
    struct: str
    place: int


class LastIndex(NamedTuple):
    function: str
    key: str | int


def _addresses(program: Program) -> Iterator[tuple[str, Statement]]:
    return ((f.title, s) for f in program.functions for s in f.steps() if s.op == "getelementptr")


def _parts(dialect: Dialect) -> list[Retype | Member | LastIndex]:
    program = dialect.program
    if len(write_module(program)) > _SMALL:
        return []
    selected = {
        (t, s.operands[at]) for _, s in _addresses(program) for at, t in layout.path(program, s)
    }
    indexed = {type_ for type_, _ in selected}
    structs = [s.result or "" for s in of_kind(program, Kind.TYPE)]
    codes = [*map(code_of, program.functions), *[s.form for s in program.globals]]
    sequences = dict.fromkeys(_INNERMOST.findall("\n".join(codes)))
    parts: list[Retype | Member | LastIndex] = []
    for name in structs:
        members = layout.members(program, name)
        if name not in indexed:
            largest = max(members, key=partial(layout.size, program), default="i8")
            parts += [Retype(name, new) for new in dict.fromkeys(("i8", largest))]
        unused = [k for k in range(len(members)) if (name, str(k)) not in selected]
        parts += [Member(name, k) for k in unused[len(unused) == len(members) :]]
    parts += [
        Retype(t, m[2])
        for t in sequences
        if t not in indexed and (m := layout.SEQUENCE.fullmatch(t))
    ]
    opaque = ((title, s) for title, s in _addresses(program) if (s.type or "").startswith("ptr"))
    parts += [LastIndex(title, s.key) for title, s in opaque if len(s.operands) > 2]
    return parts if parts and program.form.verifier.accepts_original else []


def _simplify(dialect: Dialect, parts: Sequence[Retype | Member | LastIndex]) -> Program | None:
    old, chosen = dialect.program, set(parts)

    def reindexed(title: str, s: Statement) -> Statement:
        if s.op != "getelementptr":
            return s
        operands = s.ids()
        for at, type_ in layout.path(old, s):
            if operands[at].isdecimal() and layout.members(old, type_):
                earlier = range(min(int(operands[at][:9]), len(layout.members(old, type_))))
                operands[at] = str(sum(Member(type_, k) not in chosen for k in earlier))
        if LastIndex(title, s.key) in chosen:
            form = Form(", ".join(split(s.form.text)[:-1]), s.form.types[:-1])
            return s._replace(operands=tuple(operands[:-1]), form=form)
        return s._replace(operands=tuple(operands))

    def thinned(s: Statement) -> Statement:
        name = s.result or ""
        members = [
            m for k, m in enumerate(layout.members(old, name)) if Member(name, k) not in chosen
        ]
        if members == layout.members(old, name):
            return s
        body = layout.STRUCT.sub(
            lambda m: f"{m[1]} {', '.join(members)} {m[3]}", layout.body(old, name)
        )
        return rewrite_global(s, lambda _: f"{name} = type {body}")

    program = old._replace(
        globals=tuple(thinned(s) if s.op is Kind.TYPE else s for s in old.globals),
        functions=tuple(f.rewritten(partial(reindexed, f.title)) for f in old.functions),
    )
    for part in parts:
        if isinstance(part, Retype):
            program = _retyped(program, part)
    program = without_newly_unused(dialect, program)
    if layout.overruns(old, program) or old.form.verifier.refuses(write_module(program)):
        return None
    return program


def _retyped(program: Program, part: Retype) -> Program:
    pattern = re.compile(re.escape(part.old) + WORD_END * (part.old[0] == TYPE_SIGIL))
    others = tuple(s for s in program.globals if s.result != part.old)
    return rewrite_program(
        program._replace(globals=others), partial(pattern.sub, lambda _: part.new)
    )


TYPES = Simplifier(Aspect.TYPES, _parts, _simplify)
