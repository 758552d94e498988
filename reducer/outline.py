"""The control flow of a document, which is all that the reducer's passes know of its code."""

from dataclasses import dataclass
from functools import cached_property

from ..base.control_flow import Ending, Node
from ..base.graph import Dominators, NaturalLoops, find_loops, reaching

__all__ = ["Block", "Ending", "Function", "Outline"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Block(Node[str]):
    """A node whose successors are labels, with the facts that only a document's blocks have."""

    statements: int = 0
    """How many instructions it has besides the terminator."""
    merge: str | None = None
    """The merge that it declares. Like the continue target, that is a role and not an edge."""
    continue_target: str | None = None
    pinned: bool = False
    """Whether only its present edges may lead to it, as for a landing pad."""


@dataclass(frozen=True)
class Function:
    """One function's blocks, in file order and with the unreachable ones. The first is
    the entry."""

    name: str
    blocks: tuple[Block, ...]
    parameters: int = 0
    """How many parameters and results it has. A format whose edits never change them may say 0."""

    @property
    def entry(self) -> str:
        return self.blocks[0].label

    def graph(self) -> dict[str, tuple[str, ...]]:
        return {block.label: block.successors for block in self.blocks}

    @cached_property
    def dominators(self) -> Dominators[str]:
        return Dominators(self.graph())

    @cached_property
    def loops(self) -> NaturalLoops[str]:
        return find_loops(self.graph(), self.dominators)

    @cached_property
    def is_endless(self) -> bool:
        """Whether the entry reaches a block from which the function cannot be left."""
        exits = [block.label for block in self.blocks if not block.successors]
        return not reaching(self.graph(), exits).issuperset(self.dominators.preorder)


Outline = tuple[Function, ...]
"""The functions that have a body."""
