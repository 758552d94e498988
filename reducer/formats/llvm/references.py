"""Checks the references that a declaration does not satisfy, or that name a global with no `@`."""

import re

from ..ssa.model import Program, Statement
from .model import Kind, of_kind
from .syntax import NAME, mask, split, unmask
from .writer import code_of

_RECOVER = "@llvm.localrecover"
_RECOVERED = re.compile(rf"{_RECOVER}\s*\([^@]*(@{NAME}).*?\bi32\s+(\d{{1,9}})\s*\)")
_ESCAPED = re.compile(r"@llvm\.localescape\s*\((.*)\)")
_SUMMARISED = re.compile(r'\bgv\s*:\s*\(\s*name\s*:\s*("[^"]*")')


def is_summary(entity: Statement) -> bool:
    """Whether a global is an entry of a ThinLTO summary."""
    return entity.op is Kind.DIRECTIVE and entity.form[0] == "^"


def without_stale_summary(program: Program) -> Program:
    """Drops a ThinLTO summary once it names a deleted global.

    Its entries refer to each other, so all of them go.
    """
    summary = "".join(s.form for s in of_kind(program, Kind.DIRECTIVE) if is_summary(s))
    names = (mask(f"@{unmask(name)}").strip() for name in _SUMMARISED.findall(summary))
    if all(name in program.definitions() for name in names):
        return program
    return program._replace(globals=tuple(s for s in program.globals if not is_summary(s)))


def recovers_a_lost_slot(program: Program) -> bool:
    """Whether some `llvm.localrecover` asks for a slot that its parent does not escape."""
    if all(s.result != _RECOVER for s in of_kind(program, Kind.DECLARATION)):
        return False
    codes = {function.name: code_of(function) for function in program.functions}
    slots = {}
    for name, code in codes.items():
        if escaped := _ESCAPED.search(code):
            slots[name] = len(split(escaped[1]))
    wanted = (pair for code in codes.values() for pair in _RECOVERED.findall(code))
    return any(int(index) >= slots.get(parent, 0) for parent, index in wanted)
