"""The pass that asks whether a failure needs the payload, or only the shape of the graph.

Many failures in control-flow passes depend on the graph alone. One test then replaces all the
instructions by a stand-in, where deleting them would take many.
"""

from ..edits import Abstract, Strength
from ..result import D
from ..search import Search
from .planning import straighten

# A graph with fewer edges has no branch, and so no shape that could fail by itself.
_FEWEST_EDGES = 2
# The richer stand-ins cost up to five tests. With fewer instructions than this, deleting them
# directly is as quick.
_FEWEST_INSTRUCTIONS = 30
# Stand-ins that were refused once are likely to be refused again, so a retry must have more to win.
_FEWEST_INSTRUCTIONS_FOR_RETRY = 4 * _FEWEST_INSTRUCTIONS


def abstract(search: Search[D]) -> None:
    """Tries the bare graph, then the payload with no graph, and then the stand-ins in between."""
    size = search.best.size()
    # This number changes when the count of blocks falls below the next power of four, and only
    # then is the question asked again.
    move = (Abstract, size.blocks.bit_length() // 2)
    if search.was_ever_refused(move) or size.edges < _FEWEST_EDGES:
        return
    search.refused.add(move)
    if search.attempt(search.best.apply(Abstract(Strength.GRAPH))):
        return

    is_retry = search.was_ever_refused(Abstract)
    search.refused.add(Abstract)
    if size.instructions < (_FEWEST_INSTRUCTIONS_FOR_RETRY if is_retry else _FEWEST_INSTRUCTIONS):
        return
    if search.attempt(_straightened(search.best)):
        return

    # The richest comes first: if the test refuses it, it would refuse the poorer ones too.
    for strength in (Strength.VALUES, Strength.PAYLOAD, Strength.CONDITIONS):
        candidate = search.best.apply(Abstract(strength))
        is_smaller = candidate is not None and candidate.size() < search.best.size()
        if is_smaller and not search.attempt(candidate):
            break
    if search.best.size() == size:
        search.attempt(search.best.apply(Abstract(Strength.SLICES)))


def _straightened(document: D) -> D:
    """Returns the document with each function's statements in a row, and no control flow."""
    for function in document.outline():
        if edit := straighten(function):
            document = document.apply(edit) or document
    return document
