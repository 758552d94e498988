"""Drops debug information and hints by kind, and loose instructions one by one."""

from collections.abc import Sequence

from ...edits import Aspect, Part
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from .layout import LINES, enumerant
from .loose import loose_statements

_DEBUG_KINDS = {
    **dict.fromkeys(("OpName", "OpMemberName"), "names"),
    **dict.fromkeys(("OpSource", "OpSourceContinued", "OpSourceExtension"), "source"),
    "OpModuleProcessed": "source",
    **dict.fromkeys(LINES, "lines"),
}
_HINTS = frozenset({"RelaxedPrecision", "NoContraction", "NoSignedWrap", "NoUnsignedWrap"})


def _debug_kind(statement: Statement) -> str | None:
    """Returns the kind of debug information or hint that a statement is, if it is one."""
    if statement.op == "OpDecorate" and _HINTS.intersection(map(enumerant, statement.operands)):
        return "hints"
    return _DEBUG_KINDS.get(statement.op)


def _parts(dialect: Dialect) -> list[Part]:
    kinds = dict.fromkeys(filter(None, map(_debug_kind, dialect.program.statements())))
    loose = (s for s in loose_statements(dialect.program) if not _debug_kind(s))
    return [*kinds, *(("loose", s.key) for s in loose)]


def _drop(dialect: Dialect, parts: Sequence[Part]) -> Program:
    chosen = set(parts)
    return dialect.program.filtered(lambda s: chosen.isdisjoint((_debug_kind(s), ("loose", s.key))))


METADATA = Simplifier(Aspect.METADATA, _parts, _drop)
