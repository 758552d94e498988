"""Starts from edges alone: forgets declared structure, and cuts dead blocks loose.

A block that nothing reaches keeps its payload, and ends in `unreachable`. No executable edge
changes, and no later pass has to think about dead code. Cost: linear.
"""

from dataclasses import replace

from ...base.loop_forest import NO_LOOP, loop_forest
from ..analysis.edges import block_graph, reachable
from ..ir import Block, Loop, Module, Unreachable, raw, successors
from ..ir.groups import convergent_in
from ..oracle.verifier import declared_loops, is_structured
from .draft import Draft


class Erase:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @staticmethod
    def leaves_alone(module: Module) -> bool:
        """Structure that is complete and right is kept. Any other is worked out afresh."""
        return is_structured(module) and keeps_reconvergence(module)

    def run(self) -> None:
        live = reachable(self.draft.blocks)
        for at, block in enumerate(self.draft.blocks):
            cut = block.label not in live and self.cuts_loose(block)
            terminator = Unreachable() if cut else raw(block.terminator)
            if terminator is not block.terminator:
                self.draft.blocks[at] = replace(block, terminator=terminator)

    def cuts_loose(self, dead: Block) -> bool:
        return bool(successors(dead.terminator))


def keeps_reconvergence(body: Module) -> bool:
    """Whether each block at which instances meet is written in its own loops alone."""
    blocks = body.blocks
    work = {at for at, block in enumerate(blocks) if any(convergent_in(block))}
    if not work:
        return True
    declared, forest = declared_loops(body), loop_forest(block_graph(blocks))
    ends = enumerate(block.terminator for block in blocks)
    openers = {end.target: at for at, end in ends if isinstance(end, Loop)}
    work &= set(forest.order)
    while work:
        loop = forest.innermost[at := work.pop()]
        if declared[blocks[at].label] != (None if loop == NO_LOOP else blocks[loop].label):
            return False
        if loop != NO_LOOP:
            work.add(openers[blocks[loop].label])
    return True
