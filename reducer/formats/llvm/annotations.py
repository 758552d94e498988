"""Less metadata. A part is one kind of it, or an item of a list."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...edits import Aspect, Part
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program, Statement
from ..ssa.symbols import without_unused
from . import debug
from .model import Kind, of_kind, respelled, respelled_function, source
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
_FEW_KINDS = 2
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
        del parts["!nvvm.annotations"]
    sources = (*[s.note for s in program.globals], *filter(None, map(source, program.functions)))
    commented = program.form.trailer or any(";" in text for text in sources)
    others = [part for part in parts if part not in _DEBUG_ONLY]
    lists = debug.list_fields(program)
    # Lists are tried whole while there is much else to drop, and only then item by item.
    is_late = len(others) <= _FEW_KINDS and len(lists) <= 2 * _FEW_KINDS
    return [
        *[_COMMENTS] * bool(commented),
        *others,
        *lists,
        *debug.trimmings(program),
        *[_DEBUG] * bool(parts.keys() & _DEBUG_ONLY),
        *(_items(program) if is_late else ()),
    ]


def _items(program: Program) -> list[Item]:
    """Of the module flags, and of the lists in optional fields of debug information."""
    codes = {s.result or "": s.form for s in of_kind(program, Kind.NODE, Kind.NAMED_METADATA)}
    lists = {
        m[2]: codes.get(m[2], "") for c in codes.values() for m in debug.LIST_FIELD.finditer(c)
    }
    flags = codes.get(_MODULE_FLAGS, "")
    if not any(_REQUIREMENT.search(codes.get(flag, "")) for flag in _NODE.findall(flags)):
        lists[_MODULE_FLAGS] = flags
    return [
        Item(owner, node)
        for owner, code in lists.items()
        if _LIST.match(code) and len(listed := _NODE.findall(code)) > 1
        for node in listed
        if "!llvm.dbg.cu" not in codes or _DEBUG_VERSION not in codes.get(node, "")
    ]


def _without_items(owner: Statement, chosen: set[Part]) -> Statement:
    def without(match: re.Match[str]) -> str:
        return "" if Item(owner.result or "", match[1]) in chosen else match[0]

    return respelled(owner, lambda code: re.sub(r"\{\s*,\s*", "{", _NODE.sub(without, code)))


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
            globals_.append(respelled(s, unattached))
    functions = []
    for function in program.functions:
        if "!" in code_of(function):
            if _DEBUG in chosen:
                function = function.rewritten(lambda s: None if s.op in ("record", "debug") else s)
            function = respelled_function(function, unattached)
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
    """Loop metadata lists source locations, which would keep all the debug information alive."""
    locations = {node.result for node in of_kind(program, Kind.NODE) if "!DILocation(" in node.form}

    def change(code: str) -> str:
        return _NODE.sub(lambda match: "" if match[1] in locations else match[0], code)

    globals_ = (respelled(s, change) if "distinct !{" in s.form else s for s in program.globals)
    return program._replace(globals=tuple(globals_))


METADATA = Simplifier(Aspect.METADATA, _parts, _drop)
