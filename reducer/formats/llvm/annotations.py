"""Less metadata and fewer attributes. A part is one kind of either, or an item of a list."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...edits import Part
from .instructions import PADS
from .model import Entity, Function, Kind, Module
from .references import is_summary
from .symbols import without_unused
from .syntax import WORD_END, WORD_START, mask

_COMMENTS, _DEBUG, _MODULE_FLAGS = "comments", "!dbg", "!llvm.module.flags"
_DEBUG_VERSION = mask('"Debug Info Version"')
_SUMMARY = "summary"
_DIRECTIVES = ("source_filename", "module", "deplibs")
_ATTACHMENT = re.compile(r"[, ]\s*+(![-a-zA-Z$._][-\w$.]*)[ \t]+!(?:\d+|\{[^{}]*\})")
_DEBUG_ONLY = {_DEBUG, "!llvm.dbg.cu", "!DIAssignID", "!heapallocsite"}
_OPTIONAL_FIELD = re.compile(
    r", (enums|retainedTypes|globals|imports|macros|retainedNodes|templateParams|declaration"
    r"|elements|vtableHolder|containingType|thrownTypes|annotations): (!\d+)"
)
_LIST = re.compile(r"\S+\s*=\s*!\{")
_REQUIREMENT = re.compile(r"\{\s*i32\s+3\b")  # a module flag that needs another to be there
_FEW_KINDS = 2
_NODE = re.compile(r"(?:,\s*)?(!\d+)(?=\s*[,}])")

_FLAGS = (
    "dso_local|local_unnamed_addr|unnamed_addr|hidden|protected|internal|private|linkonce_odr"
    "|weak_odr|available_externally|fastcc|coldcc|tail|notail|nuw|nsw|nusw|exact|disjoint|nneg"
    "|samesign|inbounds|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc"
)
# Each goes with its arguments, if it has any: a later LLVM may give some to one that had none.
_ATTRIBUTES = (
    "noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly|writable|returned"
    "|signext|zeroext|inreg|dead_on_unwind|dead_on_return|allocptr|allocalign|nounwind|noinline"
    "|optnone|alwaysinline|dereferenceable|dereferenceable_or_null|captures|range|initializes"
    "|nofpclass"
)
_BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ATTRIBUTE = re.compile(
    rf"{WORD_START}(?:({_FLAGS}){WORD_END}|({_ATTRIBUTES}){WORD_END}(?:\s*{_BRACKETED})?) ?"
    rf"|(?:,\s*| )(align|section|comdat){WORD_END}"
    rf"(?:\s+\d+|(?<=section)\s*\"[^\"]*\"|\s*\([^()]*\)|(?<=comdat))"
    r"| (personality) [^!\n]*"
    rf"|{WORD_START}[a-z]\w*{_BRACKETED}"  # unknown, so its arguments are not attributes
)
_SPARE_SPACE = re.compile(r"(?<=\S) +(?=[,)]|$)|(?<=\S) (?= )")
_GROUP_ITEM = re.compile(rf'("[^"]*"|[a-z_]\w*)(?:\s*{_BRACKETED}|\s*=\s*(?:"[^"]*"|\w+))? ?')
_GROUP = re.compile(r" ?(#\d+)")
_OF_THE_ENTRY_POINT = mask('"hlsl."')[:-1]
_ATOMIC = re.compile(rf"{WORD_START}(?:atomic|atomicrmw|cmpxchg){WORD_END}")


class Item(NamedTuple):
    """A node's place in a list."""

    owner: str
    node: str


def metadata(module: Module) -> list[Part]:
    parts: dict[Part, None] = {}
    fields: dict[Part, None] = {}
    for entity in module.entities:
        if entity.kind is Kind.NODE:
            fields.update((field, None) for field, _ in _OPTIONAL_FIELD.findall(entity.code))
        elif entity.kind is Kind.NAMED_METADATA or entity.name in _DIRECTIVES:
            parts[entity.name] = None
        elif is_summary(entity):
            parts[_SUMMARY] = None
        elif "!" in entity.code:
            parts.update(dict.fromkeys(_ATTACHMENT.findall(entity.code)))
    if module.entry_points:
        parts.pop("!nvvm.annotations", None)
    debug = [_DEBUG] * bool(parts.keys() & _DEBUG_ONLY)
    commented = module.trailer or any(";" in (entity.source or "") for entity in module.entities)
    others = [part for part in parts if part not in _DEBUG_ONLY]
    # Lists are tried whole while there is much else to drop, and only then item by item.
    is_late = len(others) <= _FEW_KINDS and len(fields) <= 2 * _FEW_KINDS
    items = _items(module) if is_late else []
    return [*[_COMMENTS] * bool(commented), *others, *fields, *debug, *items]


def _items(module: Module) -> list[Item]:
    """Of the module flags, and of the lists in optional fields of debug information."""
    nodes = {entity.name: entity.code for entity in module.entities if entity.kind is Kind.NODE}
    lists = {m[2]: nodes.get(m[2], "") for c in nodes.values() for m in _OPTIONAL_FIELD.finditer(c)}
    if _MODULE_FLAGS in module.names:
        flags = module.names[_MODULE_FLAGS].code
        if not any(_REQUIREMENT.search(nodes.get(flag, "")) for flag in _NODE.findall(flags)):
            lists[_MODULE_FLAGS] = flags
    return [
        Item(owner, node)
        for owner, code in lists.items()
        if _LIST.match(code) and len(listed := _NODE.findall(code)) > 1
        for node in listed
        if "!llvm.dbg.cu" not in module.names or _DEBUG_VERSION not in nodes.get(node, "")
    ]


def _without_items(entity: Entity, chosen: set[Part]) -> Entity:
    def without(match: re.Match[str]) -> str:
        return "" if Item(entity.name, match[1]) in chosen else match[0]

    return entity.respelled(lambda code: re.sub(r"\{\s*,\s*", "{", _NODE.sub(without, code)))


def drop_metadata(module: Module, parts: Sequence[Part]) -> Module:
    chosen = set(parts) | (_DEBUG_ONLY if _DEBUG in parts else set())
    if "!llvm.dbg.cu" in module.names.keys() - chosen:
        chosen.discard(_MODULE_FLAGS)  # without its version, debug information is ignored

    def without(match: re.Match[str]) -> str:
        return "" if match[1] in chosen else match[0]

    def unattached(code: str) -> str:
        return _ATTACHMENT.sub(without, code) if "!" in code else code

    lists = {part.owner for part in parts if isinstance(part, Item)}
    entities: list[Entity] = []
    for entity in module.entities:
        if entity.name in lists:
            entity = _without_items(entity, chosen)
        if entity.kind is Kind.NODE:
            entities.append(entity)
        elif (_SUMMARY if is_summary(entity) else entity.name) not in chosen:
            if isinstance(entity, Function) and _DEBUG in chosen:
                entity = _without_debug_statements(entity)
            entities.append(entity.respelled(unattached))
    module = module.with_entities(entities)
    if _DEBUG in chosen:
        module = _without_locations(module)
    else:
        module = module.respelled(
            partial(_OPTIONAL_FIELD.sub, without), lambda e: e.kind is Kind.NODE
        )
    module = without_unused(module)
    if _COMMENTS in chosen:
        entities = [replace(entity, source=None) for entity in module.entities]
        return replace(module, entities=tuple(entities), trailer="")
    return module


def _without_debug_statements(function: Function) -> Function:
    return function.with_blocks(
        block._replace(body=tuple(step for step in block.body if not step.is_debug))
        for block in function.blocks
    )


def _without_locations(module: Module) -> Module:
    """Loop metadata lists source locations, which would keep all the debug information alive."""
    nodes = [entity for entity in module.entities if entity.kind is Kind.NODE]
    locations = {node.name for node in nodes if "!DILocation(" in node.code}

    def change(code: str) -> str:
        return _NODE.sub(lambda match: "" if match[1] in locations else match[0], code)

    return module.respelled(change, lambda e: e.kind is Kind.NODE and "distinct !{" in e.code)


def _word(match: re.Match[str]) -> str:
    return match[match.lastindex] if match.lastindex else ""


def _has_attributes(entity: Entity) -> bool:
    return entity.kind in (Kind.DEFINITION, Kind.DECLARATION, Kind.VARIABLE)


def attributes(module: Module) -> list[Part]:
    words: dict[str, None] = {}
    for entity in module.entities:
        if entity.kind is Kind.ATTRIBUTES:
            words.update(dict.fromkeys(_GROUP_ITEM.findall(entity.code.partition("{")[2])))
        elif _has_attributes(entity):
            words.update(dict.fromkeys(map(_word, _ATTRIBUTE.finditer(entity.code))))
    return [word for word in words if word and not word.startswith(_OF_THE_ENTRY_POINT)]


def drop_attributes(module: Module, parts: Sequence[Part]) -> Module:
    chosen = set(parts) | ({"optnone"} if "noinline" in parts else set())

    def without(match: re.Match[str]) -> str:
        return "" if _word(match) in chosen else match[0]

    def in_group(code: str) -> str:
        head, brace, items = code.partition("{")
        return head + brace + _GROUP_ITEM.sub(without, items)

    groups = {e.name: e.respelled(in_group) for e in module.entities if e.kind is Kind.ATTRIBUTES}
    empty = {name for name, group in groups.items() if not group.code.partition("{")[2].strip(" }")}

    def plainer(entity: Entity) -> Entity:
        def unless_required(match: re.Match[str]) -> str:
            return match[0] if _is_required(match, entity) else without(match)

        def change(code: str) -> str:
            code = _ATTRIBUTE.sub(unless_required, code)
            code = _GROUP.sub(lambda match: "" if match[1] in empty else match[0], code)
            return _SPARE_SPACE.sub("", code)

        return entity.respelled(change)

    return module.with_entities(
        plainer(entity) if _has_attributes(entity) else groups.get(entity.name, entity)
        for entity in module.entities
        if entity.name not in empty
    )


def _is_required(attribute: re.Match[str], entity: Entity) -> bool:
    code, start = attribute.string, attribute.start()
    if _word(attribute) == "align":
        return _ATOMIC.search(code, code.rfind("\n", 0, start) + 1, start) is not None
    if _word(attribute) == "inreg":
        return "amdgpu_cs_chain" in entity.code or "@llvm.amdgcn.cs.chain" in entity.code
    if _word(attribute) == "personality" and isinstance(entity, Function):
        return any(step.opcode in PADS or step.opcode == "resume" for step in entity.instructions())
    return False
