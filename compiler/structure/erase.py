"""Starts from edges alone: forgets declared structure, and cuts dead blocks loose.

A block that nothing reaches keeps its payload, and ends in `unreachable`. No executable edge
changes, and no later pass has to think about dead code. Cost: linear.
"""

from dataclasses import replace

from ..analysis.edges import reachable
from ..ir import Block, Module, Unreachable, raw, successors
from .draft import Draft
from .verifier import is_structured


class Erase:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @staticmethod
    def leaves_alone(module: Module) -> bool:
        """Structure that is complete and right is kept. Any other is worked out afresh."""
        return is_structured(module)

    def run(self) -> None:
        live = reachable(self.draft.blocks)
        for at, block in enumerate(self.draft.blocks):
            cut = block.label not in live and self.cuts_loose(block)
            terminator = Unreachable() if cut else raw(block.terminator)
            if terminator is not block.terminator:
                self.draft.blocks[at] = replace(block, terminator=terminator)

    def cuts_loose(self, dead: Block) -> bool:
        return bool(successors(dead.terminator))
