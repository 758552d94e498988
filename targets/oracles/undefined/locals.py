"""Finds the loads that no write can precede, from locals that SROA had to leave in memory.

A *place* is a local, or one constant field of it. Any use of an address but a load counts as a
write: to that field if it is a store, else to the whole local. Each block gets the set of places
that may have been written before it, as bits; the cost is blocks times the depth of loops.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ....reducer.formats.llvm.dialect import Llvm
from ....reducer.formats.llvm.syntax import first_type
from ....reducer.formats.ssa.model import Block, Statement


class _LocalPart(NamedTuple):
    """A local, or the field of it that `indices` pick when it is taken to have this `type`."""

    local: str
    type: str = ""
    indices: tuple[str, ...] = ()

    def overlaps(self, other: "_LocalPart") -> bool:
        apart = any(a != b for a, b in zip(self.indices, other.indices, strict=False))
        return self.local == other.local and not (self.type == other.type and apart)


def unwritten_loads(blocks: Mapping[str, Block], graph: Mapping[str, Sequence[str]]) -> set[str]:
    """Returns the names of the loads that no write can precede. `blocks` are the reachable ones, in
    reverse postorder."""
    places: dict[str, _LocalPart] = {}
    bits: dict[_LocalPart, int] = {}
    # In each block, in order: the bit of each place that is written, and each load with its place.
    events: dict[str, list[int | tuple[str, _LocalPart]]] = {label: [] for label in blocks}
    merged: list[str] = []
    for label, block in blocks.items():
        for step in block.steps():
            name = step.result or ""
            if step.op == "alloca":
                places[name] = _LocalPart(name)
            elif step.op == "phi":
                merged += step.ids()
            elif step.op == "getelementptr" and (field := _field(step, places)):
                places[name] = field
            elif step.op == "load":
                events[label] += [(name, places[p]) for p in step.ids() if p in places]
            elif step.op not in Llvm.notes:
                events[label] += [
                    bits.setdefault(p, 1 << len(bits)) for p in _written(step, places)
                ]
    # An address that goes through a phi is lost track of.
    lost = {places[value].local for value in merged if value in places}
    of_local: dict[str, list[_LocalPart]] = {}
    for place in bits:
        of_local.setdefault(place.local, []).append(place)
    found = set()
    for label, before in _written_before(events, graph).items():
        for event in events[label]:
            if isinstance(event, int):
                before |= event
                continue
            load, loaded = event
            written = (place for place in of_local.get(loaded.local, ()) if before & bits[place])
            if loaded.local not in lost and not any(place.overlaps(loaded) for place in written):
                found.add(load)
    return found


def _field(step: Statement, places: Mapping[str, _LocalPart]) -> _LocalPart | None:
    """Returns the place that an address names. Bytes are no fields, since an access may span
    several."""
    base, *indices = step.ids()
    outer = places.get(base)
    if outer is None:
        return None
    type_ = first_type(step.form.text) or "?"
    if outer.type or len(indices) < 2 or type_.endswith("i8]") or not "".join(indices).isdecimal():
        return _LocalPart(outer.local, "?")
    return _LocalPart(outer.local, type_, tuple(indices))


def _written(step: Statement, places: Mapping[str, _LocalPart]) -> list[_LocalPart]:
    """Returns the places that a statement may write."""
    used = [name for name in step.ids() if name in places]
    address = step.ids()[1] if step.op == "store" else None
    return [places[name] if name == address else _LocalPart(places[name].local) for name in used]


def _written_before(
    events: Mapping[str, Sequence[object]], graph: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    """Returns for each block the places that may have been written before it, as bits."""
    own = {label: sum({e for e in each if isinstance(e, int)}) for label, each in events.items()}
    before = dict.fromkeys(events, 0)
    changed = True
    while changed:
        changed = False
        for label in events:
            after = before[label] | own[label]
            for target in graph[label]:
                if after & ~before[target]:
                    before[target] |= after
                    changed = True
    return before
