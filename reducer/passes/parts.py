"""Passes over everything but the graph: functions, globals, statements, operands and the rest."""

from collections.abc import Sequence
from functools import partial

from ..edits import Abstract, Aspect, Part, Simplify, Strength
from ..result import D
from ..search import Search
from .strategies import Move, bisect, one_by_one

_WORTH_A_STAND_IN = 30  # instructions; fewer are as quick to reduce as any stand-in
_BARE_GRAPH_STATEMENTS = 2  # just enough to give the branches an unknown value
_TRIMMINGS = (Aspect.METADATA, Aspect.ATTRIBUTES, Aspect.ARGUMENTS, Aspect.GLOBALS, Aspect.NAMES)


def _untried(search: Search[D], aspect: Aspect) -> list[Part]:
    return [part for part in search.best.parts(aspect) if (aspect, part) not in search.refused]


def _bisect(search: Search[D], aspect: Aspect, *chunks: list[Part], keep_a_body: bool) -> None:
    def without(parts: Sequence[Part]) -> D | None:
        candidate = search.best.apply(Simplify(aspect, tuple(parts)))
        return None if candidate is None or (keep_a_body and not candidate.outline()) else candidate

    needed = bisect(search, chunks, without, lambda: set(search.best.parts(aspect)))
    search.refused.update((aspect, part) for part in needed)


def simplify(aspect: Aspect, search: Search[D]) -> None:
    def moves() -> list[Move]:
        return [((aspect, p), partial(Simplify, aspect, (p,))) for p in _untried(search, aspect)]

    # A part that was needed on a larger document is likely to be needed still, so it goes alone.
    new = [p for p in _untried(search, aspect) if (aspect, p) not in search.refused_before]
    _bisect(search, aspect, new, keep_a_body=False)
    if search.thorough:
        one_by_one(search, moves)


def functions(search: Search[D]) -> None:
    """Bets on the largest function first, and leaves the last one to the thorough rounds."""
    if search.thorough:
        simplify(Aspect.FUNCTIONS, search)
    elif len(search.best.outline()) > 1:
        parts = _untried(search, Aspect.FUNCTIONS)
        _bisect(search, Aspect.FUNCTIONS, parts[:-1], parts[-1:], keep_a_body=True)


def trim(search: Search[D]) -> None:
    """Few failures depend on any of the trimmings, so one test usually removes them all."""
    candidate, size = search.best, search.best.size()
    is_bare = size.instructions <= size.blocks + _BARE_GRAPH_STATEMENTS
    # What goes in the first lap may leave more unused.
    for aspect in (Aspect.OPERANDS,) * is_bare + _TRIMMINGS * 2:
        known = (search.refused, search.refused_before)
        parts = [p for p in candidate.parts(aspect) if not any((aspect, p) in s for s in known)]
        if parts:
            candidate = candidate.apply(Simplify(aspect, tuple(parts))) or candidate
    search.attempt(candidate)


def strip(search: Search[D]) -> None:
    """Drops all that is unused, and all debug information, which make every later test slow."""
    candidate = search.best
    for aspect in (Aspect.METADATA, Aspect.GLOBALS):
        if parts := candidate.parts(aspect):
            candidate = candidate.apply(Simplify(aspect, tuple(parts))) or candidate
    if 2 * len(candidate.render()) < len(search.best.render()):
        search.attempt(candidate)


def abstract(search: Search[D]) -> None:
    """Tries the barest stand-in, then the richest, and those between only if that is accepted."""
    size = search.best.size()
    name = (Abstract, size.blocks.bit_length() // 2)  # a refusal holds until a quarter is left
    if name in search.refused or name in search.refused_before:
        return
    search.refused.add(name)
    if search.attempt(search.best.apply(Abstract(Strength.GRAPH))):
        return
    if size.instructions < _WORTH_A_STAND_IN:
        return
    for strength in (Strength.VALUES, Strength.PAYLOAD, Strength.CONDITIONS):
        candidate = search.best.apply(Abstract(strength))
        is_smaller = candidate is not None and candidate.size() < search.best.size()
        if is_smaller and not search.attempt(candidate):
            break
    if search.best.size() == size:
        search.attempt(search.best.apply(Abstract(Strength.SLICES)))
