"""Passes that remove the parts of one aspect: functions, globals, statements, operands and so on.

A refused part is remembered in the search as `(aspect, part)`.
"""

from collections.abc import Callable, Container, Sequence
from functools import partial

from ..edits import Aspect, Part, Simplify
from ..result import D
from ..search import Search
from ..traits import ShapeChange
from .strategies import FEW_ITEMS, Move, bisect, halves, one_by_one

# The failure nearly always needs some part of these aspects, so no test is spent on all at once.
_SELDOM_ALL = (Aspect.STATEMENTS, Aspect.INPUTS, Aspect.OPERANDS)


def simplify(aspect: Aspect, search: Search[D]) -> None:
    """Removes as many of an aspect's parts as the test allows, by bisection.

    A part that was needed in a larger document is likely to be needed still. It stays out of the
    bisection, and is tried alone in the thorough rounds.
    """
    new = [p for p in _untried(search, aspect) if (aspect, p) not in search.refused_before]
    if aspect not in _SELDOM_ALL:
        _bisect(search, aspect, [new])
    elif len(new) > FEW_ITEMS:
        _bisect(search, aspect, halves(new))
    else:
        singly(aspect, search, new)
    # Each effect is also a statement, and is tried alone as one.
    if search.thorough and aspect is not Aspect.EFFECTS:
        singly(aspect, search)


def singly(aspect: Aspect, search: Search[D], among: Container[Part] | None = None) -> None:
    """Tries one part at a time, which suits parts that are alternatives or seldom go together."""

    def moves() -> list[Move]:
        parts = [part for part in _untried(search, aspect) if among is None or part in among]
        return [((aspect, part), partial(Simplify, aspect, (part,))) for part in parts]

    one_by_one(search, moves)


def simplify_with_detours(
    aspect: Aspect, search: Search[D], clean_up: Sequence[Callable[[Search[D]], None]]
) -> None:
    """Runs `simplify`, and in the thorough rounds also tries the parts that enlarge the document.

    Such an edit is kept if the passes of `clean_up` then make the document smaller than it was.
    """

    def run_clean_up() -> None:
        for run in clean_up:
            run(search)

    simplify(aspect, search)
    if not search.thorough:
        return
    for part in search.best.parts(aspect):
        # A detour costs many tests, so it is repeated only once the instructions have changed.
        move = (simplify_with_detours, part, search.best.size().instructions)
        if move in search.refused_before:
            continue
        grown = search.best.apply(Simplify(aspect, (part,)))
        if grown is not None and grown.size() >= search.best.size():
            search.detour(grown, run_clean_up)
        search.refused.add(move)


def functions(search: Search[D]) -> None:
    """Deletes functions, starting with all but the largest, which is the likeliest to fail.

    Only the thorough rounds may delete the last body.
    """
    if search.thorough:
        simplify(Aspect.FUNCTIONS, search)
    elif len(search.best.outline()) > 1:
        parts = _untried(search, Aspect.FUNCTIONS)
        _bisect(search, Aspect.FUNCTIONS, [parts[:-1], parts[-1:]], keep_a_body=True)


def literals(search: Search[D]) -> None:
    """Turns values into constants, unless the test is known to accept new parameters.

    A parameter is the better replacement, since a compiler cannot fold it.
    """
    if not search.traits.has_accepted(ShapeChange.PARAMETERS):
        singly(Aspect.LITERALS, search)


def _untried(search: Search[D], aspect: Aspect) -> list[Part]:
    return [part for part in search.best.parts(aspect) if (aspect, part) not in search.refused]


def _bisect(
    search: Search[D], aspect: Aspect, chunks: Sequence[Sequence[Part]], keep_a_body: bool = False
) -> None:
    def without(parts: Sequence[Part]) -> D | None:
        candidate = search.best.apply(Simplify(aspect, tuple(parts)))
        if candidate is not None and keep_a_body and not candidate.outline():
            return None
        return candidate

    needed = bisect(search, chunks, without, lambda: set(search.best.parts(aspect)))
    search.refused.update((aspect, part) for part in needed)
