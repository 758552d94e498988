"""Projects the certificate's sets of atoms onto whole fields, for split and materialize alike.

On an edge that stores the lanes D of a packed word in which the lanes L are live, only
P = L & ~D must pass through:

    new = (old & P if P else 0) | encoded

Split writes that expression and materialize decides which words to load. Both ask here, so the
old word is an input exactly when it is read. It must not be read otherwise: it may never have
been written, and no mask makes a bit of poison defined.
"""

from dataclasses import dataclass

from ..ir import Type
from .certificate import AtomSet, Scope, Transition
from .layout import Layout


@dataclass(frozen=True, slots=True)
class Write:
    """Says that a transition stores some atoms to one field."""

    field: int
    atoms: AtomSet
    kept: int | None = None
    """The mask of the old word's bits that pass through, or None if it is not read."""


class Projection:
    """Says which fields each scope loads, and which each transition stores."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._writes: dict[Transition, list[Write]] = {}

    def kept(self, live: int, stored: int) -> int | None:
        """Returns P, the lanes of a packed word that keep their old bits, or None if none does."""
        passing = live & ~stored
        return passing if passing else None

    def loaded(self, scope: Scope) -> AtomSet:
        return scope.loaded

    def stored(self, edge: Transition) -> AtomSet:
        return edge.stored

    def writes(self, edge: Transition) -> list[Write]:
        if edge not in self._writes:
            stored = self.stored(edge)
            fields = self.layout.fields_holding(stored)
            self._writes[edge] = [self._write(field, edge.live, stored) for field in fields]
        return self._writes[edge]

    def inputs(self, scope: Scope) -> list[int]:
        """Returns the fields that hold what a scope loads, and the words that pass through its
        edges."""
        fields = set(self.layout.fields_holding(self.loaded(scope)))
        for edge in scope.transitions:
            fields.update(write.field for write in self.writes(edge) if write.kept is not None)
        return sorted(fields)

    def relocated(self, scope: Scope) -> list[int]:
        """Returns the fields that must move with a frame that leaves its slot while it waits for
        this scope."""
        return sorted({*self.layout.fields_holding(scope.live), *self.inputs(scope)})

    def _write(self, field: int, live: AtomSet, stored: AtomSet) -> Write:
        layout = self.layout
        atoms = stored & layout.fields[field].atoms
        if layout.fields[field].type is not Type.BOOL:
            return Write(field, atoms)
        return Write(field, atoms, self.kept(layout.lanes(field, live), layout.lanes(field, atoms)))
