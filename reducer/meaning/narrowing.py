"""Deletes the blocks that some runs never entered, which leaves those runs as they were.

A blind deletion seldom keeps a wrong result, since it changes the values that steer later branches.
"""

from collections.abc import Iterator, Sequence

from ..document import Document
from ..edits import Reshape
from ..outline import Ending, Function
from ..passes.planning import Planner
from .runs import Run


def narrowed(document: Document, runs: Sequence[Run]) -> Iterator[Document]:
    """Yields up to two smaller documents, without the blocks that none of the runs entered.

    Edges to the deleted blocks are first led onward, which keeps more of the graph, and then to
    a return, which keeps other inputs from looping.
    """
    entered = set().union(*(run.entered for run in runs))
    for plan in (_onward, _to_a_return):
        smaller = document
        for function in document.outline():
            idle = {b.label for b in function.blocks if (function.name, b.label) not in entered}
            edit = plan(function, idle) if idle and function.entry not in idle else None
            edited = smaller.apply(edit) if edit else None
            smaller = edited or smaller
        if smaller.size() < document.size():
            yield smaller


def _onward(function: Function, idle: set[str]) -> Reshape | None:
    return Planner(function).delete(idle)


def _to_a_return(function: Function, idle: set[str]) -> Reshape | None:
    kept = [block for block in function.blocks if block.label not in idle]
    last = next((block.label for block in kept[:0:-1] if block.ending is Ending.RETURN), None)
    if last is None or any(block.pinned for block in function.blocks):
        return None
    successors = {
        block.label: tuple(last if target in idle else target for target in block.successors)
        for block in kept
        if not idle.isdisjoint(block.successors)
    }
    return Planner(function).rewire(successors, idle)
