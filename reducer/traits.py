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
    cyclic: bool
    irreducible: bool
    endless: bool  # some reachable block has no way out
    parameters: int


class Change(Enum):
    IRREDUCIBLE = "make the graph irreducible"
    ENDLESS = "make a loop with no way out"
    REDUCIBLE = "make the graph reducible"
    ACYCLIC = "remove the last cycle"
    PARAMETERS = "change a function's parameters"


# After how many refusals a change is put off, and given up.
_PATIENCE = {
    Change.IRREDUCIBLE: (1, 2),
    Change.ENDLESS: (2, inf),
    Change.REDUCIBLE: (2, inf),
    Change.ACYCLIC: (2, inf),
    Change.PARAMETERS: (3, 5),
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
    def __init__(self, outline: Outline) -> None:
        self._refused: Counter[Change] = Counter()
        self._accepted: set[Change] = set()
        self.accept(outline, frozenset())

    def changes(self, outline: Outline) -> frozenset[Change]:
        """How a candidate differs from the best document."""
        if len(outline) != self._functions:  # the loss of a function says little of its shape
            return frozenset()
        before, after = self._profile, _profile(outline)
        happened = {
            Change.IRREDUCIBLE: after.irreducible and not before.irreducible,
            Change.ENDLESS: after.endless and not before.endless,
            Change.REDUCIBLE: before.irreducible and not after.irreducible,
            Change.ACYCLIC: before.cyclic and not after.cyclic,
            Change.PARAMETERS: before.parameters != after.parameters,
        }
        return frozenset(change for change, found in happened.items() if found)

    def objection(self, changes: frozenset[Change], thorough: bool) -> Change | None:
        """The change, if any, for which a candidate is not worth a call."""
        for change, (put_off, give_up) in _PATIENCE.items():
            is_suspect = change in changes and change not in self._accepted
            if is_suspect and self._refused[change] >= (give_up if thorough else put_off):
                return change
        return None

    def has_accepted(self, change: Change) -> bool:
        return change in self._accepted

    def refuse(self, changes: frozenset[Change]) -> None:
        self._refused.update(changes)

    def accept(self, outline: Outline, changes: frozenset[Change]) -> None:
        self._accepted |= changes
        self._functions, self._profile = len(outline), _profile(outline)
