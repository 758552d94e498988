"""Passes that spend one test on many edits which few failures mind.

If the test refuses a batch, nothing is learnt, and the passes of `parts` bisect each aspect later.
"""

from collections.abc import Sequence

from ..edits import Aspect, Simplify
from ..result import D
from ..search import Search

# Inlining copies code and promotion visits all of it. In a module with more instructions than
# this, that work waits until the graph passes have cut most of them.
_MOST_INSTRUCTIONS_TO_FLATTEN = 5000
# A bare graph needs two statements to give its branches an unknown value: a load and a comparison.
_BARE_GRAPH_STATEMENTS = 2

_FLATTENED = (Aspect.CALLS, Aspect.LOCALS, Aspect.CONSTANTS)
_TRIMMED = (Aspect.METADATA, Aspect.ATTRIBUTES, Aspect.ARGUMENTS, Aspect.GLOBALS, Aspect.NAMES)


def strip(search: Search[D]) -> None:
    """Drops all debug information and unused globals, if that at least halves the file.

    Its purpose is to make later tests quicker. A smaller gain is left to `trim`.
    """
    candidate = search.best
    for aspect in (Aspect.METADATA, Aspect.GLOBALS):
        if parts := candidate.parts(aspect):
            candidate = candidate.apply(Simplify(aspect, tuple(parts))) or candidate
    if 2 * len(candidate.render()) < len(search.best.render()):
        search.attempt(candidate)


def flatten(search: Search[D]) -> None:
    """Inlines calls, promotes locals and folds constants.

    These keep a program's meaning and are what an optimiser does first, so most failures survive.
    """
    if search.best.size().instructions <= _MOST_INSTRUCTIONS_TO_FLATTEN:
        search.attempt(_simplified(search, _FLATTENED))


def trim(search: Search[D]) -> None:
    """Drops metadata, attributes, unused arguments and unused globals, and shortens names."""
    size = search.best.size()
    aspects: list[Aspect] = []
    if size.instructions <= size.blocks + _BARE_GRAPH_STATEMENTS:
        # The few statements only make a condition, and a parameter can do that.
        aspects += (Aspect.INPUTS, Aspect.OPERANDS)
    aspects += (*_TRIMMED, *_TRIMMED)  # What goes in the first round may leave more unused.
    search.attempt(_simplified(search, aspects))


def _simplified(search: Search[D], aspects: Sequence[Aspect]) -> D:
    """Returns the best document without any part of these aspects that was never refused."""
    document = search.best
    for aspect in aspects:
        parts = [p for p in document.parts(aspect) if not search.was_ever_refused((aspect, p))]
        if parts:
            document = document.apply(Simplify(aspect, tuple(parts))) or document
    return document
