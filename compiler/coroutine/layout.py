"""Lays out the frame: decides which field holds each atom that crosses a transition.

This is register allocation by graph colouring. Atoms interfere if they are live at the start of one
scope. Those of one type that never do may share a colour, which is found by first fit, the most
widely live atom first. An integer colour is a field of its own. A Boolean colour is a lane: one bit
of a packed word. The cost is the sum of the live sets.
"""

from collections import defaultdict
from dataclasses import dataclass

from ..analysis.bits import members
from ..errors import InvalidModule
from ..ir import Type
from ..ir.validate import MAX_BUFFER
from .certificate import AtomSet, Certificate

LANES = 32
"""How many Booleans one word holds."""
TOKEN, HINT = 0, 1
"""The two reserved fields, which are also the frame's first two words."""
RESERVED = ("token", "hint")
FINISHED = 0
"""The token of a coroutine that has ended. Any other token is the number of the next stage."""


def held_as(type_: Type) -> Type:
    """Returns the type that a value has in the frame. A narrow integer takes a whole word, and so
    does a float, as the integer that it is."""
    return type_ if type_ in (Type.BOOL, Type.U64) else Type.U32


@dataclass(frozen=True, slots=True)
class Field:
    offset: int
    """Its distance in words from the frame's start. A u64 takes two, the low one first."""
    type: Type
    """The type of its values, which is `BOOL` for a packed word."""
    atoms: AtomSet

    @property
    def words(self) -> range:
        return range(self.offset, self.offset + (2 if self.type is Type.U64 else 1))


@dataclass(frozen=True, slots=True)
class Layout:
    """The fields of a frame, and the place of each atom in them."""

    certificate: Certificate
    fields: tuple[Field, ...]
    field_of: dict[int, int]
    """The number of the field that holds each atom."""
    lane_of: dict[int, int]
    """The bit of its field that each Boolean atom takes."""

    @property
    def words(self) -> int:
        return self.fields[-1].words.stop

    def fields_holding(self, atoms: AtomSet) -> list[int]:
        return sorted({self.field_of[atom] for atom in members(atoms)})

    def lanes(self, field: int, atoms: AtomSet) -> int:
        """Returns the mask of the bits that some atoms take in one packed word."""
        mask = 0
        for atom in members(atoms & self.fields[field].atoms):
            mask |= 1 << self.lane_of[atom]
        return mask


class FramePlanner:
    """The pass that makes a `Layout`."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate

    def run(self) -> Layout:
        fields = [Field(TOKEN, Type.U32, 0), Field(HINT, Type.U32, 0)]
        colours = self._colour()
        for type_ in (Type.U64, Type.U32):
            for atoms in colours[type_]:
                fields.append(Field(fields[-1].words.stop, type_, atoms))
        packed: dict[int, AtomSet] = defaultdict(int)
        lane_of: dict[int, int] = {}
        for colour, atoms in enumerate(colours[Type.BOOL]):
            word, lane = self.position(colour)
            packed[word] |= atoms
            lane_of |= dict.fromkeys(members(atoms), lane)
        for atoms in packed.values():
            fields.append(Field(fields[-1].words.stop, Type.BOOL, atoms))
        words = fields[-1].words.stop
        if words > MAX_BUFFER:
            raise InvalidModule(f"its frame needs {words:,} words, and the most is {MAX_BUFFER:,}")
        field_of = {atom: k for k, field in enumerate(fields) for atom in members(field.atoms)}
        return Layout(self.certificate, tuple(fields), field_of, lane_of)

    def cliques(self) -> list[AtomSet]:
        """Returns the sets of atoms that the frame holds at one time, dormant ones included."""
        return [scope.live for scope in self.certificate.scopes[1:]]

    def position(self, colour: int) -> tuple[int, int]:
        """Returns the packed word and the lane of a Boolean colour."""
        return divmod(colour, LANES)

    def _colour(self) -> dict[Type, list[AtomSet]]:
        """Returns, for each type, the atoms of each colour."""
        cliques_of: dict[int, list[int]] = defaultdict(list)
        for number, clique in enumerate(self.cliques()):
            for atom in members(clique):
                cliques_of[atom].append(number)
        colours: dict[Type, list[AtomSet]] = {type_: [] for type_ in Type}
        used: dict[Type, dict[int, int]] = {type_: defaultdict(int) for type_ in Type}
        for atom in sorted(cliques_of, key=lambda atom: (-len(cliques_of[atom]), atom)):
            type_, taken = held_as(self.certificate.atoms[atom].type), 0
            for number in cliques_of[atom]:
                taken |= used[type_][number]
            colour = next(members(~taken))  # the lowest that is free
            for number in cliques_of[atom]:
                used[type_][number] |= 1 << colour
            if colour == len(colours[type_]):
                colours[type_].append(0)
            colours[type_][colour] |= 1 << atom
        return colours
