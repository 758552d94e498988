"""The graph that a list of blocks makes. The first block is the entry."""

from collections.abc import Sequence

from ...base import graph
from ..ir import Block, successors


def block_graph(blocks: Sequence[Block]) -> list[list[int]]:
    """Returns each block's successors, as positions in `blocks`."""
    position = {block.label: k for k, block in enumerate(blocks)}
    return [[position[to] for to in successors(block.terminator)] for block in blocks]


def reachable(blocks: Sequence[Block]) -> set[str]:
    """Returns the labels of the blocks that the entry reaches."""
    return graph.reachable({block.label: successors(block.terminator) for block in blocks})
