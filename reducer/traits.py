"""Learns which properties of a document a test insists on.

Many tests refuse, before they run the compiler, a graph that is irreducible or never ends, or a
function with other parameters. Once a few candidates that make one such change were refused, and
none was accepted, the others are put off until the thorough rounds, and some are then given up.
"""

from collections import Counter
from enum import Enum
from math import inf
from typing import NamedTuple

from .outline import Outline


class _Profile(NamedTuple):
    """The properties of a document that a test may insist on."""

    cyclic: bool
    irreducible: bool
    endless: bool  # some reachable block has no way out
    parameters: int


class ShapeChange(Enum):
    """A change of those properties. Each value completes the phrase "moves that ..."."""

    IRREDUCIBLE = "make the graph irreducible"
    ENDLESS = "make a loop with no way out"
    REDUCIBLE = "make the graph reducible"
    ACYCLIC = "remove the last cycle"
    PARAMETERS = "change a function's parameters"


class _Limits(NamedTuple):
    """After how many refusals, and no acceptance, candidates that make a change are withheld."""

    early: float
    thorough: float


_LIMITS = {
    # Many tests and back ends take only reducible graphs, and few failures need a new irreducible
    # cycle, so this is given up soonest.
    ShapeChange.IRREDUCIBLE: _Limits(early=1, thorough=2),
    # These three may be refused because the failure needed the blocks that went, rather than by a
    # rule of the test. So they are only put off, and the thorough rounds try them all.
    ShapeChange.ENDLESS: _Limits(early=2, thorough=inf),
    ShapeChange.REDUCIBLE: _Limits(early=2, thorough=inf),
    ShapeChange.ACYCLIC: _Limits(early=2, thorough=inf),
    # A test that calls the function refuses every new signature, and `inputs` offers one for each
    # value. But new parameters gain much where they are allowed, so they get the most tries.
    ShapeChange.PARAMETERS: _Limits(early=3, thorough=5),
}


def _profile(outline: Outline) -> _Profile:
    cyclic = [f for f in outline if f.loops.back_edges or f.loops.irreducible_edges]
    return _Profile(
        bool(cyclic),
        not all(function.loops.reducible for function in cyclic),
        any(function.is_endless for function in cyclic),
        sum(function.parameters for function in outline),
    )


class Traits:
    """Counts how the test has answered each kind of change."""

    def __init__(self, outline: Outline) -> None:
        self._refused: Counter[ShapeChange] = Counter()
        self._accepted: set[ShapeChange] = set()
        self.accept(outline, frozenset())

    def changes(self, outline: Outline) -> frozenset[ShapeChange]:
        """Returns how a candidate's properties differ from those of the best document."""
        if len(outline) != self._functions:  # the loss of a function says little of its shape
            return frozenset()
        before, after = self._profile, _profile(outline)
        happened = {
            ShapeChange.IRREDUCIBLE: after.irreducible and not before.irreducible,
            ShapeChange.ENDLESS: after.endless and not before.endless,
            ShapeChange.REDUCIBLE: before.irreducible and not after.irreducible,
            ShapeChange.ACYCLIC: before.cyclic and not after.cyclic,
            ShapeChange.PARAMETERS: before.parameters != after.parameters,
        }
        return frozenset(change for change, found in happened.items() if found)

    def reason_to_withhold(
        self, changes: frozenset[ShapeChange], thorough: bool
    ) -> ShapeChange | None:
        """Returns the change, if there is one, for which a candidate is not worth a test."""
        for change, limits in _LIMITS.items():
            if change not in changes or change in self._accepted:
                continue
            if self._refused[change] >= (limits.thorough if thorough else limits.early):
                return change
        return None

    def has_accepted(self, change: ShapeChange) -> bool:
        return change in self._accepted

    def refuse(self, changes: frozenset[ShapeChange]) -> None:
        self._refused.update(changes)

    def accept(self, outline: Outline, changes: frozenset[ShapeChange]) -> None:
        """Records a new best document, and the changes that led to it."""
        self._accepted |= changes
        self._functions, self._profile = len(outline), _profile(outline)
