"""The first pass, which forgets declared structure and takes the edges from dead blocks.

A block that nothing reaches keeps its payload, and ends in `unreachable`. No executable edge
changes, and no later pass has to think about dead code. The cost is linear.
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
        """Returns whether a body's structure is complete and right, so that no pass need run."""
        return is_structured(module) and keeps_reconvergence(module)

    def run(self) -> None:
        live = reachable(self.draft.blocks)
        for at, block in enumerate(self.draft.blocks):
            cut = block.label not in live and self.cuts_loose(block)
            terminator = Unreachable() if cut else raw(block.terminator)
            if terminator is not block.terminator:
                self.draft.blocks[at] = replace(block, terminator=terminator)

    def cuts_loose(self, dead: Block) -> bool:
        """Returns whether a dead block is to lose its edges, as any that has some must."""
        return bool(successors(dead.terminator))


def keeps_reconvergence(body: Module) -> bool:
    """Returns whether each convergent operation of a structured body is written only inside the
    loops that hold it in the graph.

    A block that leaves a loop may be written inside it, before the `break`. Instances that leave in
    different iterations would then run it apart, although the IR has them run it together.
    """
    blocks = body.blocks
    work = {at for at, block in enumerate(blocks) if any(convergent_in(block))}
    if not work:
        return True
    declared, forest = declared_loops(body), loop_forest(block_graph(blocks))
    ends = enumerate(block.terminator for block in blocks)
    openers = {end.target: at for at, end in ends if isinstance(end, Loop)}
    work &= set(forest.order)
    while work:
        at = work.pop()
        loop = forest.innermost[at]
        if declared[blocks[at].label] != (None if loop == NO_LOOP else blocks[loop].label):
            return False
        if loop != NO_LOOP:
            work.add(openers[blocks[loop].label])
    return True
