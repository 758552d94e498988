"""Writes a module. Numbered values, blocks and globals are numbered afresh, with no gaps."""

import re
from collections import Counter
from itertools import count
from weakref import WeakKeyDictionary

from ...graph import predecessors
from .model import Entity, Function, Kind, Module, Phi
from .syntax import LOCAL, NAME, mask, unmask

_BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*(@{NAME})\s*,\s*%({NAME})\s*\)")
_NUMBERED_GLOBAL = re.compile(r"@\d+\b")
_SPACED = (Kind.DEFINITION, Kind.DECLARATION)
_written: WeakKeyDictionary[Function, str] = WeakKeyDictionary()


def write_module(module: Module) -> str:
    edited = any(entity.source is None for entity in module.entities)
    entities = [e for e in module.entities if not (edited and e.name.startswith("uselistorder"))]
    numbered = [e.name for e in entities if e.name[0] == "@" and e.name[1:].isdecimal()]
    numbers = {name: f"@{k}" for k, name in enumerate(numbered) if name != f"@{k}"}
    texts, previous = [], None
    for entity in entities:
        text = entity.source
        if text is None:
            apart = previous is not None and (entity.kind in _SPACED or entity.kind is not previous)
            text = "\n" * apart + write_entity(entity)
        if numbers and entity.kind is not Kind.TYPE and "@" in text:
            text = _respell(text, _NUMBERED_GLOBAL, numbers)
        if "blockaddress" in text:
            text = _respell(text, _BLOCK_ADDRESS, _block_addresses(text, module, numbers))
        texts.append(text)
        previous = entity.kind
    return "".join(texts) + module.trailer


def _respell(text: str, pattern: re.Pattern[str], spellings: dict[str, str]) -> str:
    pieces: list[str] = []
    position = 0
    for match in pattern.finditer(mask(text)):
        if match[0] in spellings:
            pieces += (text[position : match.start()], unmask(spellings[match[0]]))
            position = match.end()
    return "".join(pieces) + text[position:]


def _block_addresses(text: str, module: Module, numbers: dict[str, str]) -> dict[str, str]:
    """The address of a block that is gone, or that is now the entry, becomes null."""
    old_names = {new: old for old, new in numbers.items()}
    spellings, names = {}, {}
    for match in _BLOCK_ADDRESS.finditer(mask(text)):
        function, label = module.functions.get(old_names.get(match[1], match[1])), f"%{match[2]}"
        if function is None or label not in function.graph or label == function.blocks[0].label:
            spellings[match[0]] = "null"
        elif function.source is None:
            if function not in names:
                names[function] = _local_names(function)
            spellings[match[0]] = f"blockaddress({match[1]}, {names[function].get(label, label)})"
    return spellings


def write_entity(entity: Entity) -> str:
    if not isinstance(entity, Function):
        return unmask(entity.code) + "\n"
    if entity not in _written:
        _written[entity] = unmask(_write_function(entity))
    return _written[entity]


def _write_function(function: Function) -> str:
    names = _local_names(function)
    parameters = [f"{parameter.code} {parameter.name}" for parameter in function.parameters]
    signature = f"{function.name}({', '.join(parameters + ['...'] * function.variadic)})"
    lines = [" ".join(filter(None, (function.head.strip(), signature, function.tail, "{")))]
    sources = predecessors(function.graph)
    for number, block in enumerate(function.blocks):
        label = names.get(block.label, block.label)[1:]
        if number or not label.isdecimal():
            lines.append("\n" * bool(number) + f"{label}:")
        edges = Counter(sources[block.label]) if block.phis else Counter()
        lines += [_write_phi(phi, edges) for phi in block.phis]
        for step in (*block.body, block.terminator):
            lines.append(f"  {step.key} = {step.code}" if step.result else f"  {step.code}")
    code = "\n".join(lines) + "\n}\n"
    return LOCAL.sub(lambda name: names.get(name[0], name[0]), code) if names else code


def _write_phi(phi: Phi, edges: Counter[str]) -> str:
    pairs = [
        f"[ {value}, {label} ]"
        for label, value in phi.incoming.items()
        for _ in range(edges[label] or 1)
    ]
    return f"  {phi.key} = {phi.head} {', '.join(pairs)}{phi.attachments}"


def _local_names(function: Function) -> dict[str, str]:
    order = [parameter.name for parameter in function.parameters]
    for block in function.blocks:
        order += (block.label, *[phi.key for phi in block.phis])
        order += [step.key for step in (*block.body, block.terminator) if step.result]
    numbered = [name for name in order if name[1:].isdecimal()]
    names = {}
    if function.short_names:
        blocks, values, graph = count(), count(), function.graph
        names = {n: f"%b{next(blocks)}" if n in graph else f"%v{next(values)}" for n in order}
        # A later LLVM may make an intrinsic void as it reads it, and then cannot have it named.
        ignored = {s.key for s in function.instructions() if s.callee.startswith("@llvm.")}
        numbered = [name for name in numbered if name in ignored and name not in function.used]
    return names | {name: f"%{k}" for k, name in enumerate(numbered)}
