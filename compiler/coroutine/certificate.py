"""What distilling a coroutine establishes, sealed against the module that it is true of."""

import hashlib
from collections.abc import Iterator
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
"""Bit k stands for `Certificate.atoms[k]`."""


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


@dataclass(frozen=True, slots=True)
class Transition:
    """Leaves a scope from block `source`, by a suspend or by a branch to another scope's root."""

    source: str
    target: int
    suspends: bool
    live: AtomSet
    stored: AtomSet
    """The live atoms that may have been written since the scope began."""


@dataclass(frozen=True, slots=True)
class Scope:
    """What runs from the entry or a resume point to the next transition. Scopes share blocks."""

    root: str
    blocks: tuple[str, ...]
    transitions: tuple[Transition, ...]
    live: AtomSet
    read: AtomSet
    """The atoms that it may read before writing them."""
    loaded: AtomSet
    """`read`, and the atoms that an edge stores although some path to it does not write them."""


@dataclass(frozen=True, slots=True)
class Certificate:
    """Scope 0 starts at the entry with a fresh frame: it loads nothing, and stores all that is
    live, so that no later scope meets a word that was never written."""

    atoms: tuple[Atom, ...]
    scopes: tuple[Scope, ...]
    seal: str

    def is_sealed_for(self, module: Module) -> bool:
        return self.seal == seal(module, self.atoms, self.scopes)


class BadCertificate(Exception):
    """The certificate is false, or is stale: the module or the certificate has been edited."""


def seal(module: Module, atoms: tuple[Atom, ...], scopes: tuple[Scope, ...]) -> str:
    facts: list[object] = [(atom.variable, atom.index, atom.type.value) for atom in atoms]
    for scope in scopes:
        # Sets go in hexadecimal, since Python refuses to print very long decimal numbers.
        facts += (scope.root, scope.blocks, hex(scope.live), hex(scope.read), hex(scope.loaded))
        facts += (
            (edge.source, edge.target, edge.suspends, hex(edge.live), hex(edge.stored))
            for edge in scope.transitions
        )
    return hashlib.sha256(f"{render(module)}{facts}".encode()).hexdigest()
