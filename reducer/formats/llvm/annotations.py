"""Drops metadata and comments. A part is one kind of metadata, or one item of a list."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...edits import Aspect, Part
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from ..ssa.symbols import without_unused
from . import debug
from .model import Kind, of_kind, rewrite_function, rewrite_global, source
from .references import is_summary
from .syntax import mask
from .writer import code_of

_COMMENTS, _DEBUG, _MODULE_FLAGS = "comments", "!dbg", "!llvm.module.flags"
_DEBUG_VERSION = mask('"Debug Info Version"')
_SUMMARY = "summary"
_DIRECTIVES = ("source_filename", "module", "deplibs")
_ATTACHMENT = re.compile(r"[, ]\s*+(![-a-zA-Z$._][-\w$.]*)[ \t]+!(?:\d+|\{[^{}]*\})")
_DEBUG_ONLY = {_DEBUG, "!llvm.dbg.cu", "!DIAssignID", "!heapallocsite"}
_LIST = re.compile(r"\S+\s*=\s*!\{")
_REQUIREMENT = re.compile(r"\{\s*i32\s+3\b")  # a module flag that needs another to be there
# Lists are tried whole while there is much else to drop. Their items, of which there may be
# thousands, are offered only once no more than this many other kinds, and lists, are left.
_FEW_KINDS = 2
_FEW_LISTS = 4
_NODE = re.compile(r"(?:,\s*)?(!\d+)(?=\s*[,}])")


class Item(NamedTuple):
    """A node's place in a list."""

    owner: str
    node: str


def _parts(dialect: Dialect) -> list[Part]:
    program, parts = dialect.program, dict[Part, None]()
    for s in program.globals:
        if s.op is Kind.NAMED_METADATA or s.result in _DIRECTIVES:
            parts[s.result] = None
        elif is_summary(s):
            parts[_SUMMARY] = None
        elif s.op is not Kind.NODE and "!" in s.form:
            parts.update(dict.fromkeys(_ATTACHMENT.findall(s.form)))
    for code in map(code_of, program.functions):
        parts.update(dict.fromkeys(_ATTACHMENT.findall(code) if "!" in code else ()))
    if "!nvvm.annotations" in parts and any(map(dialect.is_entry_point, program.functions)):
        del parts["!nvvm.annotations"]  # It says which functions are kernels.
    sources = (*[s.note for s in program.globals], *filter(None, map(source, program.functions)))
    commented = program.form.trailer or any(";" in text for text in sources)
    others = [part for part in parts if part not in _DEBUG_ONLY]
    lists = debug.list_fields(program)
    offered: list[Part] = [_COMMENTS] if commented else []
    offered += (*others, *lists, *debug.trimmings(program))
    if not _DEBUG_ONLY.isdisjoint(parts):
        offered.append(_DEBUG)
    if len(others) <= _FEW_KINDS and len(lists) <= _FEW_LISTS:
        offered += _items(program)
    return offered


def _items(program: Program) -> list[Item]:
    """Lists the module flags, and the items of the optional lists in debug information."""
    codes = {s.result or "": s.form for s in of_kind(program, Kind.NODE, Kind.NAMED_METADATA)}
    lists = {
        m[2]: codes.get(m[2], "") for c in codes.values() for m in debug.LIST_FIELD.finditer(c)
    }
    flags = codes.get(_MODULE_FLAGS, "")
    if not any(_REQUIREMENT.search(codes.get(flag, "")) for flag in _NODE.findall(flags)):
        lists[_MODULE_FLAGS] = flags
    items = []
    for owner, code in lists.items():
        listed = _NODE.findall(code) if _LIST.match(code) else []
        if len(listed) < 2:
            continue
        for node in listed:
            # Without the flag that gives its version, debug information is ignored.
            if "!llvm.dbg.cu" not in codes or _DEBUG_VERSION not in codes.get(node, ""):
                items.append(Item(owner, node))
    return items


def _without_items(owner: Statement, chosen: set[Part]) -> Statement:
    def without(match: re.Match[str]) -> str:
        return "" if Item(owner.result or "", match[1]) in chosen else match[0]

    return rewrite_global(owner, lambda code: re.sub(r"\{\s*,\s*", "{", _NODE.sub(without, code)))


def _drop(dialect: Dialect, parts: Sequence[Part]) -> Program:
    program, chosen = dialect.program, set(parts) | (_DEBUG_ONLY if _DEBUG in parts else set())
    if "!llvm.dbg.cu" in program.definitions() and _DEBUG not in chosen:
        chosen.discard(_MODULE_FLAGS)  # without its version, debug information is ignored

    def unattached(code: str) -> str:
        return (
            _ATTACHMENT.sub(lambda m: "" if m[1] in chosen else m[0], code) if "!" in code else code
        )

    owners = {part.owner for part in parts if isinstance(part, Item)}
    globals_ = []
    for s in program.globals:
        s = _without_items(s, chosen) if s.result in owners else s
        if s.op is Kind.NODE:
            globals_.append(s)
        elif (_SUMMARY if is_summary(s) else s.result) not in chosen:
            globals_.append(rewrite_global(s, unattached))
    functions = []
    for function in program.functions:
        if "!" in code_of(function):
            if _DEBUG in chosen:
                function = function.rewritten(lambda s: None if s.op in ("record", "debug") else s)
            function = rewrite_function(function, unattached)
        functions.append(function)
    program = program._replace(globals=tuple(globals_), functions=tuple(functions))
    program = _without_locations(program) if _DEBUG in chosen else debug.trimmed(program, chosen)
    incidental = {s.result or "" for s in of_kind(program, Kind.NODE, Kind.ATTRIBUTES)}
    program = without_unused(dialect, program, incidental)
    if _COMMENTS not in chosen:
        return program
    return program._replace(
        globals=tuple(s._replace(note="") for s in program.globals),
        functions=tuple(function._replace() for function in program.functions),  # has no source
        form=program.form._replace(trailer=""),
    )


def _without_locations(program: Program) -> Program:
    """Takes the source locations out of loop metadata, where they would keep debug nodes alive."""
    locations = {node.result for node in of_kind(program, Kind.NODE) if "!DILocation(" in node.form}

    def change(code: str) -> str:
        return _NODE.sub(lambda match: "" if match[1] in locations else match[0], code)

    globals_ = (
        rewrite_global(s, change) if "distinct !{" in s.form else s for s in program.globals
    )
    return program._replace(globals=tuple(globals_))


METADATA = Simplifier(Aspect.METADATA, _parts, _drop)
