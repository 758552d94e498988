"""References that a declaration does not satisfy, or that name a global without its `@`."""

import re

from .model import Entity, Module
from .syntax import NAME, mask, split, unmask

_RECOVER = "@llvm.localrecover"
_RECOVERED = re.compile(rf"{_RECOVER}\s*\([^@]*(@{NAME}).*?\bi32\s+(\d{{1,9}})\s*\)", re.DOTALL)
_ESCAPED = re.compile(r"@llvm\.localescape\s*\((.*)\)", re.DOTALL)
_SUMMARISED = re.compile(r'\bgv\s*:\s*\(\s*name\s*:\s*("[^"]*")')


def is_summary(entity: Entity) -> bool:
    return entity.name[0] == "^"


def without_stale_summary(module: Module) -> Module:
    """A ThinLTO summary's entries refer to each other, so all go once one's global has gone."""
    summary = "".join(entity.code for entity in module.entities if is_summary(entity))
    names = (mask(f"@{unmask(name)}").strip() for name in _SUMMARISED.findall(summary))
    if all(name in module.names for name in names):
        return module
    return module.with_entities(entity for entity in module.entities if not is_summary(entity))


def recovers_a_lost_slot(module: Module) -> bool:
    """Whether some `llvm.localrecover` asks for a slot that its parent does not escape."""
    if _RECOVER not in module.names:
        return False
    slots, wanted = {}, []
    for name, function in module.functions.items():
        for step in function.instructions():
            if escaped := _ESCAPED.search(step.code):
                slots[name] = len(split(escaped[1]))
            wanted += _RECOVERED.findall(step.code)
    return any(int(index) >= slots.get(parent, 0) for parent, index in wanted)
