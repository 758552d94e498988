"""Describes a lowered coroutine's frame and stages, for `compile --emit frame`."""

from collections import defaultdict
from collections.abc import Iterable

from ...base.text import counted
from ..analysis.bits import members
from ..ir import Type
from .certificate import AtomSet
from .layout import RESERVED, Layout
from .pipeline import Coroutine
from .projection import Write


def describe_frame(coroutine: Coroutine) -> str:
    layout = coroutine.layout
    counts = (counted(len(coroutine.stages), "stage"), counted(len(layout.fields), "field"))
    lines = [f"{', '.join(counts)}, {4 * layout.words} bytes", ""]
    for number in range(len(layout.fields)):
        lines += describe_field(layout, number)
    for number in range(len(coroutine.stages)):
        lines += ["", *_describe_stage(coroutine, number)]
    return "\n".join(lines) + "\n"


def describe_field(layout: Layout, number: int) -> list[str]:
    """Returns the lines that describe one field. Its slot counts only the fields that are not
    reserved."""
    field = layout.fields[number]
    place = f"byte {4 * field.offset}"
    if number < len(RESERVED):
        return [f"field {number} (reserved, {place}) u32: {RESERVED[number]}"]
    head = f"field {number} (slot {number - len(RESERVED)}, {place})"
    if field.type is not Type.BOOL:
        return [f"{head} {field.type}: {_names(layout, field.atoms)}"]
    lanes: dict[int, AtomSet] = defaultdict(int)
    for atom in members(field.atoms):
        lanes[layout.lane_of[atom]] |= 1 << atom
    return [
        f"{head} packed: {counted(field.atoms.bit_count(), 'Boolean')} in "
        + counted(len(lanes), "lane"),
        *(f"  lane {lane}: {_names(layout, atoms)}" for lane, atoms in sorted(lanes.items())),
    ]


def _describe_stage(coroutine: Coroutine, number: int) -> list[str]:
    layout, projection = coroutine.layout, coroutine.projection
    scope = coroutine.stages[number].scope
    inputs = _fields(coroutine.materializer.inputs(scope))
    lines = [
        f"stage {number} at {scope.root}, {counted(len(scope.blocks), 'block')}",
        f"  loads {inputs}" + ("" if number else " from its fresh frame"),
    ]
    for edge in scope.transitions:
        writes = projection.writes(edge)
        verb = "suspends" if edge.suspends else "branches"
        lines.append(f"  {edge.source} {verb} to stage {edge.target}")
        lines.append(f"    stores {_fields(write.field for write in writes)}")
        lines += (
            f"    {_describe_word(layout, write)}"
            for write in writes
            if layout.fields[write.field].type is Type.BOOL
        )
        if dormant := edge.live & ~edge.stored:
            lines.append(f"    leaves {_names(layout, dormant)} in place")
    return lines


def _describe_word(layout: Layout, write: Write) -> str:
    seed = "0" if write.kept is None else f"old & {write.kept:#x}"
    return f"field {write.field} = {seed} | lanes {layout.lanes(write.field, write.atoms):#x}"


def _names(layout: Layout, atoms: AtomSet) -> str:
    return ", ".join(str(layout.certificate.atoms[atom]) for atom in members(atoms))


def _fields(numbers: Iterable[int]) -> str:
    listed = [str(number) for number in numbers]
    if not listed:
        return "nothing"
    noun = "field" if len(listed) == 1 else "fields"
    return f"{noun} {', '.join(listed)}"
