"""Control flow with the instructions left out, in terms that every format shares.

The reducer sees each document as such a graph (`reducer.outline`), and the generator grows one
before it writes any instruction (`fuzz.generator.topology`). A block's edges are numbered *slots*,
so that parallel edges stay apart.
"""

from enum import StrEnum
from typing import Generic, TypeVar

from .frozen import frozen

Target = TypeVar("Target", str, int)
"""How a node names its successors: by label, which outlasts the deletion of other blocks, or by
position, which needs no look-up."""


class Ending(StrEnum):
    """The kind of a block's terminator. Campaigns store the values, and rely on their order."""

    JUMP = "jump"
    BRANCH = "branch"  # slot 0 if true, slot 1 if false
    SWITCH = "switch"  # slot 0 is the default
    SUSPEND = "suspend"  # slot 0 resumes; further slots are the format's own (destroy, say)
    RETURN = "return"
    UNREACHABLE = "unreachable"
    OTHER = "other"  # invoke, callbr and the like; slot 0 is the ordinary successor

    @classmethod
    def plain(cls, slots: int) -> "Ending":
        """Returns the usual ending of a block with this many successors."""
        return {0: cls.RETURN, 1: cls.JUMP, 2: cls.BRANCH}.get(slots, cls.SWITCH)

    def fits(self, slots: int) -> bool:
        """Returns whether a block with this ending may have this many successors."""
        if self in (Ending.SWITCH, Ending.OTHER):
            return slots > 0
        return slots == {Ending.BRANCH: 2, Ending.JUMP: 1, Ending.SUSPEND: 1}.get(self, 0)


@frozen
class Node(Generic[Target]):
    """One block of a control-flow graph."""

    label: str
    ending: Ending
    successors: tuple[Target, ...] = ()
    """The target of each slot."""
    payload: bool = True
    """Whether the block does something besides choosing its successor."""
    constant: int | None = None
    """The slot that it always takes, if its condition or selector is a literal."""

    @property
    def feasible(self) -> tuple[Target, ...]:
        """The successors that can be taken."""
        return self.successors if self.constant is None else (self.successors[self.constant],)
