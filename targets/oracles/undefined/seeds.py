"""Follows poison and never-written locals through a function, to a store or a branch.

Poison that is merely present is no bug: structurizers put it in phis, on edges that never use it.
So a value counts only if it is undefined on every path, or on an edge into the very block that
uses it. An aggregate is followed field by field, and storing one that is only partly filled is
fine. Phis start as undefined and can only become defined, so a few passes in order settle them.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import NamedTuple, TypeAlias

from ....base.graph import reverse_postorder
from ....reducer.formats.llvm.dialect import Llvm
from ....reducer.formats.llvm.instructions import BINARY, CASTS
from ....reducer.formats.llvm.syntax import split, unmask
from ....reducer.formats.llvm.writer import write_exit, write_statement
from ....reducer.formats.ssa.model import Block, Function, Program, Statement
from ....reducer.formats.ssa.outlining import constant_slot
from .locals import unwritten_loads


class Seed(NamedTuple):
    """Where an undefined value comes from."""

    origin: str
    through: str = ""
    """The first operation that computed with it."""


class Use(NamedTuple):
    """A store or a branch that is built on an undefined value."""

    description: str
    block: str
    code: str
    copied: bool
    """Whether it only copies the value, which is often harmless: of a struct with one field unset,
    say."""


_Path: TypeAlias = tuple[str, ...]
_UndefinedFields: TypeAlias = Mapping[_Path, Seed | None]
"""The seed of each undefined field of a value, by the field's path. A field is as its longest
listed prefix says. None, or no such prefix, means defined."""

_NEVER_WRITTEN = Seed("a never-written local")
_LITERALS: dict[str, _UndefinedFields] = {
    "poison": {(): Seed("poison")},
    "undef": {(): _NEVER_WRITTEN},
}
_STRICT = BINARY | CASTS | {"icmp", "fcmp", "fneg", "getelementptr"}
"""The operations whose result is undefined if any operand is."""
# SROA writes a part of an integer with `and` and `or`, where the program only had a narrow store.
_SROA_MASK = re.compile(r"\.insert\.mask\d*$")
_INSERTS, _EXTRACTS = ("insertvalue", "insertelement"), ("extractvalue", "extractelement")


def uses(program: Program, function: Function) -> Iterator[Use]:
    """Yields the stores and branches of a function that are built on an undefined value."""
    dialect, graph = Llvm(program), {}
    for label, block in function.blocks.items():
        slot, targets = constant_slot(dialect, block.exit), block.exit.targets
        graph[label] = targets if slot is None else targets[slot : slot + 1]
    return _UndefinedFlow(
        {label: function.blocks[label] for label in reverse_postorder(graph)}, graph
    ).uses()


class _UndefinedFlow:
    def __init__(self, blocks: Mapping[str, Block], graph: Mapping[str, Sequence[str]]) -> None:
        self._blocks = blocks
        self._phis = {
            label: {s.result or "": s.incoming() for s in block.statements if s.sources is not None}
            for label, block in blocks.items()
        }
        self._edges = {(label, to) for label in blocks for to in graph[label]}
        self._unwritten = unwritten_loads(blocks, graph)
        self._values = dict(_LITERALS)
        seen: set[str] = set()
        while self._sweep(seen):
            pass

    def uses(self) -> Iterator[Use]:
        for label, block in self._blocks.items():
            yield from _uses_in(label, block, self._values)
        for label, block in self._blocks.items():
            phis = self._phis[label]
            for source in next(iter(phis.values()), ()):
                arriving = {name: self._values.get(phi[source], {}) for name, phi in phis.items()}
                if (source, label) in self._edges and any(arriving.values()):
                    values = ChainMap(arriving, self._values)
                    self._run(block, values)
                    yield from _uses_in(label, block, values)

    def _sweep(self, seen: set[str]) -> bool:
        """Goes through every block once, and returns whether anything changed. A phi ignores the
        blocks that no sweep has been through."""
        values, count, changed = self._values, len(seen), False
        for label, block in self._blocks.items():
            for name, phi in self._phis[label].items():
                sources = [
                    source for source in phi if source in seen and (source, label) in self._edges
                ]
                new = _meet([values.get(phi[source], {}) for source in sources])
                if name not in values or _outline(new) != _outline(values[name]):
                    values[name], changed = new, True
            self._run(block, values)
            seen.add(label)
        return changed or len(seen) > count

    def _run(self, block: Block, values: MutableMapping[str, _UndefinedFields]) -> None:
        for s in block.statements:
            if s.result and s.sources is None:
                is_unwritten = s.result in self._unwritten
                values[s.result] = _LITERALS["undef"] if is_unwritten else _result(s, values)


def _result(step: Statement, values: Mapping[str, _UndefinedFields]) -> _UndefinedFields:
    """Returns the undefined fields of a statement's result."""
    opcode, holes = step.op, [values.get(value, {}) for value in step.ids()]
    if not any(holes):
        return {}
    words = [piece.rpartition(" ")[2] for piece in split(step.form.text % step.operands)]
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
    elif opcode not in _STRICT or _SROA_MASK.search(step.result or ""):
        return {}
    seed = next(filter(None, map(_whole, holes)), None)
    return {(): Seed(seed.origin, seed.through or opcode)} if seed else {}


def _uses_in(label: str, block: Block, values: Mapping[str, _UndefinedFields]) -> Iterator[Use]:
    stores = [(s, values.get(s.ids()[0])) for s in block.statements if s.op == "store"]
    branch = [(None, values.get(block.exit.value or ""))] if block.exit.decides else []
    for store, holes in (*stores, *branch):
        computed = (seed for seed in (holes or {}).values() if seed and seed.through)
        seed = (_whole(holes) or next(computed, None)) if holes else None
        if seed:
            base = f"`{seed.through}` of {seed.origin}" if seed.through else seed.origin
            code = unmask(write_statement(store) if store else write_exit(block.exit))
            description = f"a {'store' if store else 'branch'} is built on {base}"
            yield Use(description, label, code, copied=bool(store) and not seed.through)


def _constant(indices: list[str]) -> _Path | None:
    return tuple(indices) if "".join(indices).isdecimal() else None


def _whole(holes: _UndefinedFields) -> Seed | None:
    """Returns the seed of a value that is undefined in every field, or else None."""
    return holes.get(()) if all(holes.values()) else None


def _at(holes: _UndefinedFields, path: _Path) -> Seed | None:
    """Returns the seed of one field, or None if it is defined."""
    prefixes = (path[:length] for length in range(len(path), -1, -1))
    return next((holes[prefix] for prefix in prefixes if prefix in holes), None)


def _meet(all_holes: Sequence[_UndefinedFields]) -> _UndefinedFields:
    """Merges values into one that is undefined where all are. A seed that was computed with is
    preferred, since it says more."""
    met: dict[_Path, Seed | None] = {}
    for path in dict.fromkeys(path for holes in all_holes for path in holes):
        seeds = [_at(holes, path) for holes in all_holes]
        met[path] = max(filter(None, seeds), key=lambda s: s.through) if all(seeds) else None
    return _tidy(met)


def _tidy(holes: _UndefinedFields) -> _UndefinedFields:
    return holes if any(holes.values()) else {}


def _outline(holes: _UndefinedFields) -> dict[_Path, bool]:
    return {path: seed is not None for path, seed in holes.items()}
