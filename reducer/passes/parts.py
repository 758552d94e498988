"""Passes over everything but the graph: functions, globals, statements, operands and the rest."""

from collections.abc import Callable, Container, Sequence
from functools import partial

from ..edits import Abstract, Aspect, Part, Simplify, Strength
from ..result import D
from ..search import Search
from ..traits import Change
from .planning import straighten
from .strategies import Move, bisect, halves, one_by_one

_WORTH_A_STAND_IN = 30  # instructions; fewer are as quick to reduce as any stand-in
_BARE_GRAPH_STATEMENTS = 2  # just enough to give the branches an unknown value
_SELDOM_ALL = (Aspect.STATEMENTS, Aspect.INPUTS, Aspect.OPERANDS)
_FEW_PARTS = 6
_WORTH_FLATTENING = 5000  # instructions; among more, cutting comes first
_FLATTENINGS = (Aspect.CALLS, Aspect.LOCALS, Aspect.CONSTANTS)
_TRIMMINGS = (Aspect.METADATA, Aspect.ATTRIBUTES, Aspect.ARGUMENTS, Aspect.GLOBALS, Aspect.NAMES)


def _untried(search: Search[D], aspect: Aspect) -> list[Part]:
    return [part for part in search.best.parts(aspect) if (aspect, part) not in search.refused]


def _bisect(search: Search[D], aspect: Aspect, *chunks: Sequence[Part], keep_a_body: bool) -> None:
    def without(parts: Sequence[Part]) -> D | None:
        candidate = search.best.apply(Simplify(aspect, tuple(parts)))
        return None if candidate is None or (keep_a_body and not candidate.outline()) else candidate

    needed = bisect(search, chunks, without, lambda: set(search.best.parts(aspect)))
    search.refused.update((aspect, part) for part in needed)


def simplify(aspect: Aspect, search: Search[D]) -> None:
    # A part that was needed on a larger document is likely to be needed still, so it goes alone.
    new = [p for p in _untried(search, aspect) if (aspect, p) not in search.refused_before]
    if aspect in _SELDOM_ALL and len(new) <= _FEW_PARTS:
        singly(aspect, search, new)
    else:
        _bisect(
            search, aspect, *(halves(new) if aspect in _SELDOM_ALL else [new]), keep_a_body=False
        )
    if search.thorough and aspect is not Aspect.EFFECTS:  # each of which is also a statement
        singly(aspect, search)


def singly(aspect: Aspect, search: Search[D], among: Container[Part] | None = None) -> None:
    """Tries one part at a time, which suits parts that are alternatives or seldom go together."""

    def moves() -> list[Move]:
        parts = [part for part in _untried(search, aspect) if among is None or part in among]
        return [((aspect, part), partial(Simplify, aspect, (part,))) for part in parts]

    one_by_one(search, moves)


def literals(search: Search[D]) -> None:
    """Turns values into constants, unless the test accepts new parameters, which stand in
    better."""
    if not search.traits.has_accepted(Change.PARAMETERS):
        singly(Aspect.LITERALS, search)


def pump(
    aspect: Aspect, search: Search[D], clean_up: Sequence[Callable[[Search[D]], None]]
) -> None:
    """Like `simplify`, but the thorough rounds also try the parts that make the document larger,
    and keep the result if `clean_up` then makes it smaller."""

    def tidy() -> None:
        for run in clean_up:
            run(search)

    simplify(aspect, search)
    for part in search.best.parts(aspect) if search.thorough else ():
        if (name := (pump, part, search.best.size().instructions)) not in search.refused_before:
            grown = search.best.apply(Simplify(aspect, (part,)))
            if grown is not None and grown.size() >= search.best.size():
                search.detour(grown, tidy)
            search.refused.add(name)


def _with_all(search: Search[D], document: D, aspects: Sequence[Aspect]) -> D:
    """Every part of these aspects simplified, but for those that were ever refused."""
    for aspect in aspects:
        known = (search.refused, search.refused_before)
        parts = [p for p in document.parts(aspect) if not any((aspect, p) in s for s in known)]
        if parts:
            document = document.apply(Simplify(aspect, tuple(parts))) or document
    return document


def flatten(search: Search[D]) -> None:
    """Inlines, promotes locals and folds, all in one test.

    These keep a program's meaning and are what an optimiser does first, so few failures mind.
    """
    if search.best.size().instructions <= _WORTH_FLATTENING:
        search.attempt(_with_all(search, search.best, _FLATTENINGS))


def functions(search: Search[D]) -> None:
    """Tries keeping the largest function alone. Only the thorough rounds may delete the last
    one."""
    if search.thorough:
        simplify(Aspect.FUNCTIONS, search)
    elif len(search.best.outline()) > 1:
        parts = _untried(search, Aspect.FUNCTIONS)
        _bisect(search, Aspect.FUNCTIONS, parts[:-1], parts[-1:], keep_a_body=True)


def trim(search: Search[D]) -> None:
    """Drops metadata, attributes, unused arguments, globals and names, all in one test, since few
    failures depend on any of them."""
    size = search.best.size()
    is_bare = size.instructions <= size.blocks + _BARE_GRAPH_STATEMENTS
    # What goes in the first lap may leave more unused.
    aspects = (Aspect.INPUTS, Aspect.OPERANDS) * is_bare + _TRIMMINGS * 2
    search.attempt(_with_all(search, search.best, aspects))


def strip(search: Search[D]) -> None:
    """Drops all that is unused, and all debug information, which make every later test slow."""
    candidate = search.best
    for aspect in (Aspect.METADATA, Aspect.GLOBALS):
        if parts := candidate.parts(aspect):
            candidate = candidate.apply(Simplify(aspect, tuple(parts))) or candidate
    if 2 * len(candidate.render()) < len(search.best.render()):
        search.attempt(candidate)


def abstract(search: Search[D]) -> None:
    """Asks whether the failure needs the payload, and then whether it needs the graph.

    If it needs both, tries the richest stand-in, and those between only if that is accepted.
    """
    size = search.best.size()
    name = (Abstract, size.blocks.bit_length() // 2)  # a refusal holds until a quarter is left
    if name in search.refused or name in search.refused_before or size.edges < 2:
        return
    search.refused.add(name)
    if search.attempt(search.best.apply(Abstract(Strength.GRAPH))):
        return
    is_retry = Abstract in search.refused or Abstract in search.refused_before
    search.refused.add(Abstract)
    if size.instructions < _WORTH_A_STAND_IN * (4 if is_retry else 1):
        return
    if search.attempt(_straightened(search.best)):
        return
    for strength in (Strength.VALUES, Strength.PAYLOAD, Strength.CONDITIONS):
        candidate = search.best.apply(Abstract(strength))
        is_smaller = candidate is not None and candidate.size() < search.best.size()
        if is_smaller and not search.attempt(candidate):
            break
    if search.best.size() == size:
        search.attempt(search.best.apply(Abstract(Strength.SLICES)))


def _straightened(document: D) -> D:
    """With all the statements of each function in a row, and none of its control flow."""
    for function in document.outline():
        if edit := straighten(function):
            document = document.apply(edit) or document
    return document
