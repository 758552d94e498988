"""A certificate says how a coroutine divides into scopes, and which state crosses each transition.

It is sealed with a hash of the module that it is true of, so a later pass can tell that neither has
changed.
"""

import hashlib
from dataclasses import dataclass
from typing import TypeAlias

from ..ir import Module, Type
from ..ir.text import render


@dataclass(frozen=True, slots=True)
class Atom:
    """The unit of state: a scalar variable, or one element of an array."""

    variable: str
    index: int | None
    type: Type

    def __str__(self) -> str:
        return self.variable if self.index is None else f"{self.variable}[{self.index}]"


AtomSet: TypeAlias = int
"""A set of atoms, in which bit k stands for `Certificate.atoms[k]`."""


@dataclass(frozen=True, slots=True)
class Transition:
    """An edge out of a scope: a suspend, or a branch to the root of another scope."""

    source: str
    """The label of the block that it leaves."""
    target: int
    """The number of the scope that it enters."""
    suspends: bool
    live: AtomSet
    stored: AtomSet
    """The live atoms that may have been written since the scope began."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The blocks that run from the entry or a resume point, its `root`, to the next transition.
    Scopes may share blocks."""

    root: str
    blocks: tuple[str, ...]
    transitions: tuple[Transition, ...]
    live: AtomSet
    """The atoms that are live at its root."""
    read: AtomSet
    """The atoms that it may read before writing them."""
    loaded: AtomSet
    """The atoms that it takes from the frame: `read`, and those that a transition stores although
    some path to it does not write them."""


@dataclass(frozen=True, slots=True)
class Certificate:
    """All the scopes of one coroutine.

    Scope 0 starts at the entry with a fresh frame. It loads nothing and stores all that is live, so
    that no later scope reads a word that was never written.
    """

    atoms: tuple[Atom, ...]
    scopes: tuple[Scope, ...]
    seal: str

    def is_sealed_for(self, module: Module) -> bool:
        return self.seal == seal(module, self.atoms, self.scopes)


class BadCertificate(Exception):
    """The certificate is false, or is stale: the module or the certificate has been edited."""


def seal(module: Module, atoms: tuple[Atom, ...], scopes: tuple[Scope, ...]) -> str:
    """Returns a hash of a module and of all that a certificate claims about it."""
    facts: list[object] = [(atom.variable, atom.index, atom.type.value) for atom in atoms]
    for scope in scopes:
        # Sets go in hexadecimal, since Python refuses to print very long decimal numbers.
        facts += (scope.root, scope.blocks, hex(scope.live), hex(scope.read), hex(scope.loaded))
        facts += (
            (edge.source, edge.target, edge.suspends, hex(edge.live), hex(edge.stored))
            for edge in scope.transitions
        )
    return hashlib.sha256(f"{render(module)}{facts}".encode()).hexdigest()
