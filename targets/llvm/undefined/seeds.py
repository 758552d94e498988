"""Follows poison and never-written locals through a function, to a store or a branch.

Poison that is merely present is no bug: structurizers put it in phis, on ways that never use it.
So a value counts only if it is undefined on every path, or on an edge into the very block that
uses it. An aggregate is followed field by field, and storing one that is only partly filled is
fine. Phis start as undefined and can only become defined, so a few passes in order settle them.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import NamedTuple, TypeAlias

from ....reducer.formats.llvm.control import constant_slot
from ....reducer.formats.llvm.instructions import BINARY, CASTS, Instruction
from ....reducer.formats.llvm.model import Block, Function
from ....reducer.formats.llvm.syntax import split, unmask
from ....reducer.graph import reverse_postorder
from .locals import unwritten_loads


class Seed(NamedTuple):
    origin: str
    through: str = ""
    """The first operation that computed with it."""


class Use(NamedTuple):
    description: str
    block: str
    code: str
    copied: bool
    """A mere copy, which is often harmless: of a struct with one field unset, say."""


_Path: TypeAlias = tuple[str, ...]
_Holes: TypeAlias = Mapping[_Path, Seed | None]
"""A field is as its longest listed prefix says. None, or no such prefix, means defined."""

_NEVER_WRITTEN = Seed("a never-written local")
_LITERALS: dict[str, _Holes] = {"poison": {(): Seed("poison")}, "undef": {(): _NEVER_WRITTEN}}
_STRICT = BINARY | CASTS | {"icmp", "fcmp", "fneg", "getelementptr"}
# SROA writes a part of an integer with `and` and `or`, where the program only had a narrow store.
_SROA_MASK = re.compile(r"\.insert\.mask\d*$")
_INSERTS, _EXTRACTS = ("insertvalue", "insertelement"), ("extractvalue", "extractelement")


def uses(function: Function) -> Iterator[Use]:
    graph = {block.label: _ways(block) for block in function.blocks}
    by_label = {block.label: block for block in function.blocks}
    blocks = [by_label[label] for label in reverse_postorder(graph)]
    return _Flow(blocks, graph).uses()


def _ways(block: Block) -> Sequence[str]:
    slot, targets = constant_slot(block.terminator), block.terminator.targets
    return targets if slot is None else targets[slot : slot + 1]


class _Flow:
    def __init__(self, blocks: list[Block], graph: Mapping[str, Sequence[str]]) -> None:
        self._blocks = blocks
        self._edges = {(block.label, to) for block in blocks for to in graph[block.label]}
        self._unwritten = unwritten_loads(blocks, graph)
        self._values = dict(_LITERALS)
        seen: set[str] = set()
        while self._sweep(seen):
            pass

    def uses(self) -> Iterator[Use]:
        for block in self._blocks:
            yield from _uses_in(block, self._values)
        for block in self._blocks:
            for source in block.phis[0].incoming if block.phis else ():
                arriving = {p.key: self._values.get(p.incoming[source], {}) for p in block.phis}
                if (source, block.label) in self._edges and any(arriving.values()):
                    values = ChainMap(arriving, self._values)
                    self._run(block, values)
                    yield from _uses_in(block, values)

    def _sweep(self, seen: set[str]) -> bool:
        """A phi ignores the blocks that no sweep has been through. True if anything changed."""
        values, count, changed = self._values, len(seen), False
        for block in self._blocks:
            for phi in block.phis:
                ways = [way for way in phi.incoming if way in seen]
                arriving = [phi.incoming[way] for way in ways if (way, block.label) in self._edges]
                new = _meet([values.get(value, {}) for value in arriving])
                if phi.key not in values or _outline(new) != _outline(values[phi.key]):
                    values[phi.key], changed = new, True
            self._run(block, values)
            seen.add(block.label)
        return changed or len(seen) > count

    def _run(self, block: Block, values: MutableMapping[str, _Holes]) -> None:
        for step in block.body:
            if step.key in self._unwritten:
                values[step.key] = _LITERALS["undef"]
            elif step.result:
                values[step.key] = _result(step, values)


def _result(step: Instruction, values: Mapping[str, _Holes]) -> _Holes:
    opcode, code = step.opcode, step.code
    if not (any(map(values.get, step.uses)) or "poison" in code or "undef" in code):
        return {}
    words = [piece.rpartition(" to ")[0] or piece for piece in split(step.parted()[0])]
    words = [word.rpartition(" ")[2] for word in words]
    holes = [values.get(word, {}) for word in words]
    if opcode in _INSERTS and (path := _constant(words[2:])):
        kept = {at: seed for at, seed in holes[0].items() if at[: len(path)] != path}
        return _tidy({**kept, path: None, **{path + at: seed for at, seed in holes[1].items()}})
    if opcode in _EXTRACTS and (path := _constant(words[1:])):
        inner = {at[len(path) :]: seed for at, seed in holes[0].items() if at[: len(path)] == path}
        return _tidy({(): _at(holes[0], path), **inner})
    if opcode == "select" and not _whole(holes[0]):
        return _meet(holes[1:])
    if opcode == "select":
        holes = holes[:1]
    elif opcode not in _STRICT or _SROA_MASK.search(step.key):
        return {}
    seed = next(filter(None, map(_whole, holes)), None)
    return {(): Seed(seed.origin, seed.through or opcode)} if seed else {}


def _uses_in(block: Block, values: Mapping[str, _Holes]) -> Iterator[Use]:
    for step in (*block.body, block.terminator):
        if step.opcode == "store":
            what, holes = "store", values.get(split(step.code)[0].rpartition(" ")[2], {})
        elif step.condition:
            what, holes = "branch", values.get(step.condition, {})
        else:
            continue
        computed = (seed for seed in holes.values() if seed and seed.through)
        if seed := _whole(holes) or next(computed, None):
            base = f"`{seed.through}` of {seed.origin}" if seed.through else seed.origin
            copied = what == "store" and not seed.through
            yield Use(f"a {what} is built on {base}", block.label, unmask(step.code), copied)


def _constant(indices: list[str]) -> _Path | None:
    return tuple(indices) if "".join(indices).isdecimal() else None


def _whole(holes: _Holes) -> Seed | None:
    return holes.get(()) if all(holes.values()) else None


def _at(holes: _Holes, path: _Path) -> Seed | None:
    prefixes = (path[:length] for length in range(len(path), -1, -1))
    return next((holes[prefix] for prefix in prefixes if prefix in holes), None)


def _meet(all_holes: Sequence[_Holes]) -> _Holes:
    """Undefined where all are. A seed that was computed with tells more than one that was not."""
    met: dict[_Path, Seed | None] = {}
    for path in dict.fromkeys(path for holes in all_holes for path in holes):
        seeds = [_at(holes, path) for holes in all_holes]
        met[path] = max(filter(None, seeds), key=lambda s: s.through) if all(seeds) else None
    return _tidy(met)


def _tidy(holes: _Holes) -> _Holes:
    return holes if any(holes.values()) else {}


def _outline(holes: _Holes) -> dict[_Path, bool]:
    return {path: seed is not None for path, seed in holes.items()}
