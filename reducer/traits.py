"""Learns which properties of the graph a test insists on.

Many tests refuse, before they run the compiler, a graph that is irreducible or never ends. Once a
few candidates that make one such change were refused, and none was accepted, the others are not
worth a call. They are put off until the thorough rounds, or, if they make the graph irreducible,
for good: small graphs have many such moves, and compilers that refuse them are common.
"""

from collections import Counter
from enum import Enum
from typing import NamedTuple

from .graph import distances, find_loops, predecessors, reachable
from .outline import Function, Outline


class Shape(NamedTuple):
    cyclic: bool
    irreducible: bool
    endless: bool  # some reachable block has no way out


class Change(Enum):
    IRREDUCIBLE = "make the graph irreducible"
    ENDLESS = "make a loop with no way out"
    REDUCIBLE = "make the graph reducible"
    ACYCLIC = "remove the last cycle"


_REFUSALS_TO_PUT_OFF = 1
_REFUSALS_TO_GIVE_UP = 2


def _shape(function: Function) -> Shape:
    graph = function.graph()
    loops = find_loops(graph)
    cyclic = bool(loops.back_edges or loops.irreducible_edges)
    exits = [label for label, targets in graph.items() if not targets]
    endless = cyclic and not reachable(graph) <= distances(predecessors(graph), exits).keys()
    return Shape(cyclic, not loops.reducible, endless)


class Traits:
    def __init__(self, outline: Outline) -> None:
        self._refused: Counter[Change] = Counter()
        self._accepted: set[Change] = set()
        self._known: dict[str, tuple[Function, Shape]] = {}
        self.accept(outline, frozenset())

    def changes(self, outline: Outline) -> frozenset[Change]:
        """How a candidate differs from the best document."""
        before = self._whole
        after = _combined([self._shape(function) for function in outline])
        happened = {
            Change.IRREDUCIBLE: after.irreducible and not before.irreducible,
            Change.ENDLESS: after.endless and not before.endless,
            Change.REDUCIBLE: before.irreducible and not after.irreducible,
            Change.ACYCLIC: before.cyclic and not after.cyclic,
        }
        if len(outline) != len(self._known):  # the loss of a function says little of its shape
            return frozenset()
        return frozenset(change for change, found in happened.items() if found)

    def objection(self, changes: frozenset[Change], thorough: bool) -> Change | None:
        """The change, if any, for which a candidate is not worth a call."""
        for change in Change:
            if change not in changes or change in self._accepted:
                continue
            if thorough and change is not Change.IRREDUCIBLE:
                continue
            if self._refused[change] >= (
                _REFUSALS_TO_GIVE_UP if thorough else _REFUSALS_TO_PUT_OFF
            ):
                return change
        return None

    def refuse(self, changes: frozenset[Change]) -> None:
        self._refused.update(changes)

    def accept(self, outline: Outline, changes: frozenset[Change]) -> None:
        self._accepted |= changes
        self._known = {function.name: (function, self._shape(function)) for function in outline}
        self._whole = _combined([shape for _, shape in self._known.values()])

    def _shape(self, function: Function) -> Shape:
        known = self._known.get(function.name)
        return known[1] if known and known[0] == function else _shape(function)


def _combined(shapes: list[Shape]) -> Shape:
    return Shape(
        any(shape.cyclic for shape in shapes),
        any(shape.irreducible for shape in shapes),
        any(shape.endless for shape in shapes),
    )
