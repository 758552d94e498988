"""Blocks and modules: immutable values, with no phis and no back-links."""

from collections.abc import Iterable
from dataclasses import dataclass

from .terminators import Suspend, Terminator
from .values import Buffer, Instruction, Variable


@dataclass(frozen=True, slots=True)
class Block:
    label: str
    instructions: tuple[Instruction, ...]
    terminator: Terminator


@dataclass(frozen=True, slots=True)
class Module:
    """One kernel. The first block is the entry, and may have predecessors.

    Block order and unreachable blocks are data. Settings say how the module is to be run (its
    scheduler, say); they travel with it because a failure can depend on them.
    """

    blocks: tuple[Block, ...]
    variables: tuple[Variable, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()

    @property
    def entry(self) -> str:
        return self.blocks[0].label

    @property
    def is_coroutine(self) -> bool:
        return any(isinstance(block.terminator, Suspend) for block in self.blocks)

    def by_label(self) -> dict[str, Block]:
        return {block.label: block for block in self.blocks}

    def storage(self) -> dict[str, Variable | Buffer]:
        """Variables and buffers share one name space."""
        declared: tuple[Variable | Buffer, ...] = (*self.variables, *self.buffers)
        return {item.name: item for item in declared}


class Names:
    """Hands out names that are not yet taken, in constant time each."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._next: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        number = self._next.get(stem, 0)
        name = f"{stem}.{number}" if number else stem
        while name in self._taken:
            number += 1
            name = f"{stem}.{number}"
        self._next[stem] = number + 1
        self._taken.add(name)
        return name
