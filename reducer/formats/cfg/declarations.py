"""Fewer and smaller declarations, settings and names for a module."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ....compiler import ir
from ...edits import Part
from .flow import instructions, names_read, substitute, written

_Declared = TypeVar("_Declared", ir.Variable, ir.Buffer)


class Resize(NamedTuple):
    name: str
    length: int


def declarations(module: ir.Module) -> list[Part]:
    """The unused names, and shorter lengths for the others."""
    used: set[object] = {ir.operand_of(block.terminator) for block in module.blocks}
    for instruction in instructions(module):
        used.update((written(instruction), *names_read(instruction)))
    storage = module.storage()
    parts: list[Part] = [name for name in storage if name not in used]
    for name, item in storage.items():
        if name in used and item.length is not None and item.length > 1:
            lengths = dict.fromkeys((1, item.length // 2, item.length - 1))
            parts += [Resize(name, length) for length in lengths]
    return parts


def undeclare(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    gone = set(parts)
    lengths = {part.name: part.length for part in reversed(parts) if isinstance(part, Resize)}

    def kept(items: tuple[_Declared, ...]) -> tuple[_Declared, ...]:
        return tuple(
            replace(item, length=lengths[item.name]) if item.name in lengths else item
            for item in items
            if item.name not in gone
        )

    return replace(module, variables=kept(module.variables), buffers=kept(module.buffers))


def settings(module: ir.Module) -> list[Part]:
    """Each setting, or each item of one that is a list."""
    return [part for key, value in module.settings for part in _items(key, value)]


def unset(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    gone, kept = set(parts), []
    for key, value in module.settings:
        if items := [part[1] for part in _items(key, value) if part not in gone]:
            kept.append((key, ",".join(items)))
    return replace(module, settings=tuple(kept))


def _items(key: str, value: str) -> list[tuple[str, str, int]]:
    items = value.split(",")
    return [(key, item, items[:k].count(item)) for k, item in enumerate(items)]


def short_labels(module: ir.Module) -> dict[str, str]:
    numbered = {block.label: f"b{number}" for number, block in enumerate(module.blocks)}
    return {old: new for old, new in numbered.items() if old != new}


def rename(module: ir.Module, scalars: Mapping[str, str], labels: Mapping[str, str]) -> ir.Module:
    """Leaves the declarations as they are."""
    blocks = []
    for block in substitute(module, dict(scalars)).blocks:
        code = tuple(
            replace(step, result=scalars[step.result])
            if not isinstance(step, ir.Store) and step.result in scalars
            else step
            for step in block.instructions
        )
        targets = [labels.get(target, target) for target in ir.successors(block.terminator)]
        terminator = ir.with_successors(block.terminator, targets)
        if isinstance(terminator, ir.Branch | ir.Switch | ir.Loop) and terminator.merge:
            terminator = replace(terminator, merge=labels.get(terminator.merge, terminator.merge))
        blocks.append(ir.Block(labels.get(block.label, block.label), code, terminator))
    return replace(module, blocks=tuple(blocks))
