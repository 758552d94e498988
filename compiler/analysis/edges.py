"""The graph that a list of blocks makes. The first block is the entry."""

from collections.abc import Sequence

from ..ir import Block, successors


def block_graph(blocks: Sequence[Block]) -> list[list[int]]:
    """Each block's successors, as positions in `blocks`."""
    position = {block.label: k for k, block in enumerate(blocks)}
    return [[position[to] for to in successors(block.terminator)] for block in blocks]


def reachable(blocks: Sequence[Block]) -> set[str]:
    ends = {block.label: block.terminator for block in blocks}
    reached, work = set(), [blocks[0].label]
    while work:
        if (label := work.pop()) not in reached:
            reached.add(label)
            work += successors(ends[label])
    return reached
