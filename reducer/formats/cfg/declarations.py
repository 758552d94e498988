"""Fewer and smaller declarations, settings and names for a module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from ....compiler import ir
from ....compiler.ir.groups import SUBGROUP, WORKGROUP, is_cooperative, size_of
from ....compiler.ir.unwinding import DESTROY_AFTER
from ...edits import Part
from .flow import names_used

_Declared = TypeVar("_Declared", ir.Variable, ir.Buffer)


class Resize(NamedTuple):
    """An array or a buffer gets a shorter length."""

    name: str
    length: int


@dataclass(frozen=True, slots=True)
class Regroup:
    """The workgroup or the subgroup gets a smaller size."""

    key: str
    size: int


@dataclass(frozen=True, slots=True)
class DropHint:
    """A loop loses its unrolling hint."""

    label: str


@dataclass(frozen=True, slots=True)
class MakeInput:
    """A uniform buffer becomes an ordinary input."""

    name: str


@dataclass(frozen=True, slots=True)
class DestroySooner:
    """One item of the schedule destroys its instances after fewer resumes."""

    item: tuple[str, str, int]
    resumes: str


def declarations(module: ir.Module, parameters: int) -> list[Part]:
    """Lists the unused names, and shorter lengths for the arrays and buffers that are used."""
    used = names_used(module) | {each.name for each in module.variables[:parameters]}
    storage = module.storage()
    parts: list[Part] = [name for name in storage if name not in used]
    for name, item in storage.items():
        if name in used and item.length is not None and item.length > 1:
            lengths = dict.fromkeys((1, item.length // 2, item.length - 1))
            parts += [Resize(name, length) for length in lengths]
    return parts


def undeclare(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Applies parts that `declarations` listed."""
    gone = set(parts)
    lengths = {part.name: part.length for part in reversed(parts) if isinstance(part, Resize)}

    def kept(items: tuple[_Declared, ...]) -> tuple[_Declared, ...]:
        return tuple(
            replace(item, length=lengths[item.name]) if item.name in lengths else item
            for item in items
            if item.name not in gone
        )

    return replace(module, variables=kept(module.variables), buffers=kept(module.buffers))


def group_sizes(module: ir.Module) -> list[tuple[str, int]]:
    """Returns the sizes of the groups that the module depends on, each with its setting's key."""
    if not is_cooperative(module):
        return []
    keys = [WORKGROUP, SUBGROUP] if SUBGROUP in dict(module.settings) else [WORKGROUP]
    return [(key, size_of(module, key)) for key in keys]


def settings(module: ir.Module) -> list[Part]:
    """Lists each item of each setting, each earlier destruction, each smaller size of group, each
    loop's hint and each uniform buffer."""
    return [
        *(part for key, value in module.settings for part in _items(key, value)),
        *_sooner(module),
        *(
            Regroup(key, 1 << k)
            for key, size in group_sizes(module)
            for k in range(size.bit_length() - 1)
        ),
        *(DropHint(block.label) for block in module.blocks if block.unroll is not None),
        *(MakeInput(buffer.name) for buffer in module.buffers if buffer.role is ir.Role.UNIFORM),
    ]


def unset(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Applies parts that `settings` listed."""
    gone, kept = set(parts), []
    sooner = {
        part.item: part.resumes for part in reversed(parts) if isinstance(part, DestroySooner)
    }
    for key, value in module.settings:
        items = [sooner.get(part, part[1]) for part in _items(key, value) if part not in gone]
        if items:
            kept.append((key, ",".join(items)))
    sizes = {part.key: str(part.size) for part in reversed(parts) if isinstance(part, Regroup)}
    kept = list((dict(kept) | sizes).items())
    blocks = (replace(b, unroll=None) if DropHint(b.label) in gone else b for b in module.blocks)
    buffers = (
        replace(b, role=ir.Role.INPUT) if MakeInput(b.name) in gone else b for b in module.buffers
    )
    return replace(module, blocks=tuple(blocks), buffers=tuple(buffers), settings=tuple(kept))


def _sooner(module: ir.Module) -> list[DestroySooner]:
    parts = []
    for item in _items(DESTROY_AFTER, dict(module.settings).get(DESTROY_AFTER, "")):
        _, word, _ = item
        if word.isdigit() and int(word) > 0:
            counts = dict.fromkeys((0, int(word) // 2, int(word) - 1))
            parts += [DestroySooner(item, str(count)) for count in counts]
    return parts


def _items(key: str, value: str) -> list[tuple[str, str, int]]:
    """Names each item of a setting's list by its key, its text, and how many equal ones
    precede it."""
    items = value.split(",")
    return [(key, item, items[:k].count(item)) for k, item in enumerate(items)]


def short_labels(module: ir.Module) -> dict[str, str]:
    """Maps each label to `b` and its block's position, where it is not that already."""
    numbered = {block.label: f"b{number}" for number, block in enumerate(module.blocks)}
    return {old: new for old, new in numbered.items() if old != new}
