"""A name for the shape of a reduced case, equal for graphs that differ only in labels and order.

Colour refinement: each block's colour is hashed with those of its successors and predecessors,
parallel edges counted, until no class splits. Isomorphic graphs always agree. Rare others do too,
which errs towards counting fewer cases. Cost: edges times rounds, and rounds are at most blocks.
"""

import hashlib

from ...base.graph import predecessors
from ...reducer.outline import Ending, Function, Outline


def shape_of(outline: Outline) -> str:
    return _digest(sorted(_colours(function) for function in outline))


def _colours(function: Function) -> list[str]:
    after = function.graph()
    before = predecessors(after)
    colour = {
        block.label: _digest((block.label == function.entry, block.ending is Ending.SUSPEND))
        for block in function.blocks
    }
    while True:
        refined = {
            label: _digest(
                (own, *(sorted(colour[other] for other in side[label]) for side in (after, before)))
            )
            for label, own in colour.items()
        }
        if len(set(refined.values())) == len(set(colour.values())):
            return sorted(refined.values())
        colour = refined


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()
