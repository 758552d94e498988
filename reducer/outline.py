"""The control flow of a document, in terms that every format shares."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from ..base.graph import Dominators, NaturalLoops, distances, find_loops, predecessors


class Ending(StrEnum):
    JUMP = "jump"
    BRANCH = "branch"  # slot 0 if true, slot 1 if false
    SWITCH = "switch"  # slot 0 is the default
    SUSPEND = "suspend"  # slot 0 resumes; further slots are the format's own (destroy, say)
    RETURN = "return"
    UNREACHABLE = "unreachable"
    OTHER = "other"  # invoke, callbr and the like; slot 0 is the ordinary way on

    @classmethod
    def plain(cls, slots: int) -> "Ending":
        """The usual ending of a block with this many successors."""
        return (cls.RETURN, cls.JUMP, cls.BRANCH, cls.SWITCH)[min(slots, 3)]

    def fits(self, slots: int) -> bool:
        """Whether a block that ends so may have this many successors."""
        if self in (Ending.SWITCH, Ending.OTHER):
            return slots > 0
        return slots == {Ending.BRANCH: 2, Ending.JUMP: 1, Ending.SUSPEND: 1}.get(self, 0)


@dataclass(frozen=True, slots=True)
class Block:
    """Successors are numbered slots, so parallel edges stay apart."""

    label: str
    ending: Ending
    successors: tuple[str, ...] = ()
    statements: int = 0  # instructions other than the terminator
    payload: bool = False  # it does something besides choosing its successor
    constant: int | None = None  # the slot that a constant predicate always takes
    merge: str | None = None  # declared roles, which are not edges
    continue_target: str | None = None
    pinned: bool = False  # only the edges that it has now may lead here (a landing pad, say)


@dataclass(frozen=True)
class Function:
    """Blocks are in file order, unreachable ones included. The first is the entry."""

    name: str
    blocks: tuple[Block, ...]
    parameters: int = 0  # and results; may be left at 0 by a format whose edits never change them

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
        """Whether some reachable block has no way out."""
        exits = [block.label for block in self.blocks if not block.successors]
        return not distances(predecessors(self.graph()), exits).keys() >= {
            *self.dominators.preorder
        }


Outline = tuple[Function, ...]
"""The functions that have a body."""
