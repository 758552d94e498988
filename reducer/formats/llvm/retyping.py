"""Makes types and addresses plainer. LLVM's verifier refuses edits that do not fit their uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from ..ssa.symbols import without_newly_unused
from . import layout
from .model import Form, Kind, of_kind, rewrite_global, rewrite_program
from .syntax import TYPE_SIGIL, WORD_END, split
from .types import StructType, parse_sequence, parse_type
from .writer import code_of, write_module

_INNERMOST = re.compile(r"<\d+ x [^<>]+>|\[\d+ x [^][]+\]")
# In a module of more bytes than this, each use of the verifier is slow, and most types still have
# uses that no plainer one fits.
_SMALL = 50_000


class ReplaceType(NamedTuple):
    """One type takes the place of another, everywhere."""

    old: str
    new: str


class DropMember(NamedTuple):
    """A named struct loses a member that no getelementptr selects."""

    struct: str
    place: int


class DropLastIndex(NamedTuple):
    """A getelementptr loses its last index."""

    function: str
    key: str | int


def _addresses(program: Program) -> Iterator[tuple[str, Statement]]:
    return ((f.title, s) for f in program.functions for s in f.steps() if s.op == "getelementptr")


def _parts(dialect: Dialect) -> list[ReplaceType | DropMember | DropLastIndex]:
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
    parts: list[ReplaceType | DropMember | DropLastIndex] = []
    for name in structs:
        members = layout.members(program, name)
        if name not in indexed:
            largest = max(members, key=partial(layout.size, program), default="i8")
            parts += [ReplaceType(name, new) for new in dict.fromkeys(("i8", largest))]
        unused = [k for k in range(len(members)) if (name, str(k)) not in selected]
        if len(unused) == len(members):
            unused = unused[1:]  # A struct keeps at least one member.
        parts += [DropMember(name, k) for k in unused]
    for type_ in sequences:
        sequence = parse_sequence(type_)
        if sequence and type_ not in indexed:
            parts.append(ReplaceType(type_, sequence.element))
    opaque = ((title, s) for title, s in _addresses(program) if (s.type or "").startswith("ptr"))
    parts += [DropLastIndex(title, s.key) for title, s in opaque if len(s.operands) > 2]
    return parts if parts and program.form.verifier.accepts_original else []


def _simplify(
    dialect: Dialect, parts: Sequence[ReplaceType | DropMember | DropLastIndex]
) -> Program | None:
    old, chosen = dialect.program, set(parts)

    def reindexed(title: str, s: Statement) -> Statement:
        """Renumbers a getelementptr's indices for the members that stay."""
        if s.op != "getelementptr":
            return s
        operands = s.ids()
        for at, type_ in layout.path(old, s):
            if operands[at].isdecimal() and layout.members(old, type_):
                earlier = range(min(int(operands[at][:9]), len(layout.members(old, type_))))
                operands[at] = str(len([k for k in earlier if DropMember(type_, k) not in chosen]))
        if DropLastIndex(title, s.key) in chosen:
            form = Form(", ".join(split(s.form.text)[:-1]), s.form.types[:-1])
            return s._replace(operands=tuple(operands[:-1]), form=form)
        return s._replace(operands=tuple(operands))

    def thinned(s: Statement) -> Statement:
        name = s.result or ""
        struct = parse_type(layout.body(old, name))
        if not isinstance(struct, StructType):
            return s
        members = tuple(
            m for k, m in enumerate(struct.members) if DropMember(name, k) not in chosen
        )
        if members == struct.members:
            return s
        return rewrite_global(s, lambda _: f"{name} = type {replace(struct, members=members)}")

    program = old._replace(
        globals=tuple(thinned(s) if s.op is Kind.TYPE else s for s in old.globals),
        functions=tuple(f.rewritten(partial(reindexed, f.title)) for f in old.functions),
    )
    for part in parts:
        if isinstance(part, ReplaceType):
            program = _retyped(program, part)
    program = without_newly_unused(dialect, program)
    if layout.overruns(old, program) or old.form.verifier.refuses(write_module(program)):
        return None
    return program


def _retyped(program: Program, part: ReplaceType) -> Program:
    end = WORD_END if part.old[0] == TYPE_SIGIL else ""  # `%pair` must not match in `%pair2`.
    pattern = re.compile(re.escape(part.old) + end)
    others = tuple(s for s in program.globals if s.result != part.old)
    return rewrite_program(
        program._replace(globals=others), partial(pattern.sub, lambda _: part.new)
    )


TYPES = Simplifier(Aspect.TYPES, _parts, _simplify)
