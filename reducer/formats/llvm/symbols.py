"""Fewer functions and globals, and shorter names for them."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ...edits import Part
from ...graph import distances
from .model import UNKNOWN, Entity, Function, Kind, Line, Module
from .syntax import (
    NAME,
    TYPE_SIGIL,
    WORD_END,
    WORD_START,
    first_type,
    returned_type,
    split,
    type_span,
)

_LINKAGE = re.compile(
    rf"{WORD_START}(?:private|internal|available_externally|linkonce|weak|linkonce_odr|weak_odr)"
    rf"{WORD_END}\s*"
)
_OF_A_BODY = re.compile(
    r"\s*(?:\bcomdat\b(?:\s*\([^)]*\))?|\b(?:personality|prefix|prologue)\b.*|!.*)"
)
_ALIAS = re.compile(rf"{WORD_START}(?:alias|ifunc){WORD_END}")
_STORAGE = re.compile(rf"{WORD_START}(?:global|constant){WORD_END}")
_GLOBAL_NAME = re.compile(rf"[@{TYPE_SIGIL}]{NAME}")
_DROPPABLE = (Kind.DECLARATION, Kind.VARIABLE, Kind.TYPE, Kind.COMDAT)
_INCIDENTAL = (Kind.ATTRIBUTES, Kind.NODE)
_SMALL_MODULE = 100  # entities
_LONG_NAME = 16
_LOCALS = "locals"


class Initialiser(NamedTuple):
    name: str


def functions(module: Module) -> list[str]:
    def weight(name: str) -> tuple[bool, int, int]:
        function = module.functions[name]
        return name in module.entry_points, len(function.blocks), len(function.definitions)

    return sorted(module.functions, key=weight)


def drop_functions(module: Module, parts: Sequence[Part]) -> Module | None:
    """A function that is still named becomes a declaration. The last entry point stays."""
    chosen = {name for name in parts if isinstance(name, str) and name in module.functions}
    if module.entry_points and module.entry_points <= chosen:
        return None
    aliases = _aliases_of(module, chosen)
    entities: list[Entity] = []
    for entity in module.entities:
        if isinstance(entity, Function) and entity.name in chosen:
            users = module.users.get(entity.name, ())
            if any(user.name not in chosen for user in users):
                entities.append(_declaration(entity))
        elif entity.name in aliases:
            entities.append(_alias_as_declaration(module, entity))
        elif isinstance(entity, Function) and _loses_its_callers(module, entity, chosen):
            entities.append(replace(entity, head=_LINKAGE.sub("", entity.head), source=None))
        else:
            entities.append(entity)
    is_empty = not any(entity.kind in (Kind.DEFINITION, Kind.VARIABLE) for entity in entities)
    return None if is_empty else module.with_entities(entities)


def _aliases_of(module: Module, names: set[str]) -> set[str]:
    """The aliases and ifuncs that lead to these, by however many steps."""
    aliases = defaultdict[str, list[str]](list)
    for entity in module.entities:
        if entity.kind is Kind.VARIABLE and _ALIAS.search(entity.code):
            for target in entity.symbols:
                aliases[target].append(entity.name)
    return set(distances(aliases, list(names))) - names


def _loses_its_callers(module: Module, function: Function, dropped: set[str]) -> bool:
    """It must then be exported, or an optimiser would delete it, and the failure with it."""
    callers = {user.name for user in module.users.get(function.name, ())} - {function.name}
    return bool(callers) and callers <= dropped and _LINKAGE.search(function.head) is not None


def _declaration(function: Function) -> Line:
    head = _LINKAGE.sub("", function.head.replace("define", "declare", 1)).strip()
    parameters = [parameter.code for parameter in function.parameters] + ["..."] * function.variadic
    tail = _OF_A_BODY.sub("", function.tail)
    code = f"{head} {function.name}({', '.join(parameters)}) {tail}".rstrip()
    return Line(Kind.DECLARATION, function.name, code)


def _alias_as_declaration(module: Module, alias: Entity) -> Line:
    type_ = first_type(alias.code.partition("=")[2]) or "i8"
    if type_ in module.names:  # a variable cannot have a function's type, even by name
        named = first_type(module.names[type_].code.partition("=")[2]) or type_
        type_ = type_ if returned_type(named) == named else named
    result = returned_type(type_)
    if result == type_:
        return Line(Kind.VARIABLE, alias.name, f"{alias.name} = external global {type_}")
    code = f"declare {result} {alias.name}{type_[len(result) :].strip()}"
    return Line(Kind.DECLARATION, alias.name, code)


def _needed(module: Module, doubtful: Container[Part]) -> set[str]:
    """The names that the entities not in doubt lead to."""
    pending = [e for e in module.entities if e.kind not in _INCIDENTAL and e.name not in doubtful]
    needed, names = {entity.name for entity in pending}, module.names
    while pending:
        for name in pending.pop().symbols - needed:
            needed.add(name)
            if name in names:
                pending.append(names[name])
    return needed


def without_unused(module: Module, doubtful: Container[Part] = ()) -> Module:
    """Drops those in doubt that nothing needs, and all unused metadata and attribute groups."""
    needed = _needed(module, doubtful)
    return module.with_entities(entity for entity in module.entities if entity.name in needed)


def without_orphans(module: Module, old: Module) -> Module:
    """Drops the variables, types and intrinsics that an edit left unused.

    That saves a round of tests at the end, and is only worth its time on a module that is small.
    """
    if len(old.entities) > _SMALL_MODULE:
        return module
    doubtful = {
        entity.name
        for entity in module.entities
        if entity.kind in (Kind.VARIABLE, Kind.TYPE) or entity.name.startswith("@llvm.")
    }
    return without_unused(module, doubtful & (_needed(old, doubtful) | {UNKNOWN}))


def globals_(module: Module) -> list[Part]:
    droppable = dict.fromkeys(e.name for e in module.entities if e.kind in _DROPPABLE)
    needed = _needed(module, droppable)
    parts: list[Part] = [name for name in droppable if name not in needed]
    if not parts and any(entity.name not in needed for entity in module.entities):
        parts.append(Kind.NODE)  # names nothing, but any edit here collects these
    variables = [e for e in module.entities if e.kind is Kind.VARIABLE and e.name in needed]
    return parts + [Initialiser(e.name) for e in variables if _zeroed(e.code) != e.code]


def drop_globals(module: Module, parts: Sequence[Part]) -> Module:
    chosen = set(parts)
    module = module.respelled(_zeroed, lambda entity: Initialiser(entity.name) in chosen)
    return without_unused(module, chosen)


def _zeroed(code: str) -> str:
    storage = _STORAGE.search(code)
    span = storage and type_span(code, storage.end())
    if not span or code.startswith("@llvm."):
        return code
    value, *rest = split(code[span[1] :]) or [""]
    if len(value) <= len("zeroinitializer") and "@" not in value:
        return code
    return ", ".join([f"{code[: span[1]]} zeroinitializer", *rest])


def names(module: Module) -> list[Part]:
    parts: list[Part] = [_LOCALS] * any(not f.short_names for f in module.functions.values())
    return parts + [
        entity.name
        for entity in module.entities
        if entity.name[0] in ("@", TYPE_SIGIL)
        and len(entity.name) > _LONG_NAME
        and not entity.name.startswith("@llvm.")
        and entity.name not in module.entry_points
        and "comdat" not in entity.symbols
    ]


def shorten(module: Module, parts: Sequence[Part]) -> Module:
    stems = {Kind.TYPE: f"{TYPE_SIGIL}T", Kind.VARIABLE: "@g"}
    numbers, short = count(), {}
    for name in parts:
        if isinstance(name, str) and name in module.names:
            stem = stems.get(module.names[name].kind, "@f")
            short[name] = next(f"{stem}{k}" for k in numbers if f"{stem}{k}" not in module.names)

    def change(code: str) -> str:
        return _GLOBAL_NAME.sub(lambda match: short.get(match[0], match[0]), code)

    entities = []
    for entity in module.entities:
        new = entity.respelled(change) if short else entity
        if entity.name in short:
            new = replace(new, name=short[entity.name], source=None)
        if isinstance(new, Function) and _LOCALS in parts:
            new = replace(new, short_names=True, source=None)
        entities.append(new)
    return module.with_entities(entities)
