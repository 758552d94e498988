"""The `growth` and `fixed-point` gates, which look only at outlines.

Neither depends on names, on the order of blocks, or on edges that were split by an empty block.
"""

from collections import Counter
from collections.abc import Hashable

from ....reducer.outline import Block, Ending, Function, Outline
from .promises import SECOND_PASS, Breach, Gate, growth_breach


def check_growth(before: Outline, after: Outline) -> Breach | None:
    blocks = [block for function in before for block in function.blocks]
    edges = sum(len(block.successors) for block in blocks)
    return growth_breach(len(blocks), edges, sum(map(_blocks_but_split_edges, after)))


def check_fixed_point(first: Outline, second: Outline) -> Breach | None:
    """Compares the outputs of a first and a second pass."""
    if Counter(map(_canonical, first)) == Counter(map(_canonical, second)):
        return None
    sizes = [sum(len(function.blocks) for function in each) for each in (first, second)]
    detail = (
        f"the first pass gives {sizes[0]} blocks; given those, the second gives {sizes[1]}, "
        "with other edges, merges or instructions"
    )
    return Breach(Gate.FIXED_POINT, SECOND_PASS, detail)


def _only_forwards(block: Block) -> bool:
    return block.ending is Ending.JUMP and block.merge is None and not block.statements


def _blocks_but_split_edges(function: Function) -> int:
    """Counts the blocks, less the first of each run of empty ones. So an edge may be split for
    nothing, but a pass that adds proxies for ever is still caught."""
    empty = {block.label for block in function.blocks if _only_forwards(block)}
    working = (block for block in function.blocks if block.label not in empty)
    splits = {target for block in working for target in block.successors if target in empty}
    return len(function.blocks) - len(splits)


def _canonical(function: Function) -> Hashable:
    """Returns the blocks that the entry reaches, numbered as a walk meets them, with each edge and
    role led past the blocks that only forward."""
    blocks = {block.label: block for block in function.blocks}
    ends: dict[str, str | None] = {}  # where each label leads; None if round an empty cycle

    def resolved(label: str) -> str | None:
        passed = []
        while label not in ends and _only_forwards(blocks[label]):
            ends[label] = None
            passed.append(label)
            label = blocks[label].successors[0]
        end = ends.get(label, label)
        ends.update(dict.fromkeys(passed, end))
        return end

    numbers: dict[str, int] = {}
    order: list[str] = []

    def number(label: str | None) -> int | None:
        end = None if label is None else resolved(label)
        if end is not None and end not in numbers:
            numbers[end] = len(order)
            order.append(end)
        return None if end is None else numbers[end]

    number(function.entry)
    described = []
    for label in order:  # which grows as it is walked
        block = blocks[label]
        edges = tuple(map(number, (*block.successors, block.merge, block.continue_target)))
        described.append((block.ending, block.statements, block.merge is None, edges))
    return tuple(described)
