"""Whether a reduction has kept a module defined and ending, whatever its test looks for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..document import Document
from ..errors import ReducerError
from .given import GivenInput
from .interface import Meaning
from .runs import End, Run, flaw_of, why_unjudged
from .table import INTERPRETERS, meaning_of

_SEEDS = 32
"""Eight inputs for each of the four mixes in which they are drawn."""
_ALL_STEPS = 100_000
"""No further input is tried after this many steps, since each candidate must repeat them all."""
_LONGEST_RUN = 10_000_000
"""The steps that the input may take, which are some ten seconds."""
_QUICK_RUN = 200_000
"""The steps that a run may take where nobody has asked for it."""
_SPARE_STEPS = 2_000
"""A candidate may run this much beyond twice what the input did, as an edit may add steps."""


class Definedness:
    """Admits the candidates that are defined and end on each input on which the first module does.

    With `given` inputs, no others are tried. Raises `ReducerError` if there is no such input.
    """

    def __init__(self, meaning: Meaning[Any], given: Sequence[GivenInput] = ()) -> None:
        self._meaning = meaning
        self._limits: list[tuple[GivenInput, int]] = []
        reasons, steps = [], 0
        for each in [*map(meaning.checked, given)] or map(GivenInput, range(_SEEDS)):
            # A long wait for an endless run is made once, and not at all after one that ended.
            is_patient = given or not (self._limits or steps > _LONGEST_RUN)
            run = meaning.run(each, _LONGEST_RUN if is_patient else _QUICK_RUN)
            steps += run.steps
            if objection := meaning.objection(run):
                reasons.append(why_unjudged(run, meaning.entry, objection))
            else:
                self._limits.append((each, 2 * run.steps + _SPARE_STEPS))
            if not given and (meaning.takes_nothing(run) or (self._limits and steps > _ALL_STEPS)):
                break
        if not self._limits or (given and reasons):
            raise ReducerError(f"--keep-defined needs an input that is defined, but {reasons[0]}")

    def __call__(self, document: Document) -> bool:
        candidate = self._meaning.of(document)
        if candidate is None:
            return False
        return not any(candidate.objection(candidate.run(*each)) for each in self._limits)


def meaning_for_a_script(document: Document, entry: str | None) -> Meaning[Any]:
    """Returns a module's meaning. A script that builds a program runs `main`, if there is one."""
    with suppress(ReducerError):
        return meaning_of(document, entry or "main", "--keep-defined")
    return meaning_of(document, entry, "--keep-defined")


def lost_definedness(original: Document, result: Document) -> str | None:
    """Says how a result goes wrong on an input on which the original is defined and ends.

    Returns None if a quick look finds no such input, or if either module cannot be run.
    """
    if result.format not in INTERPRETERS or original.format != result.format:
        return None
    with suppress(ReducerError):
        reduced = meaning_for_a_script(result, None)
        if not _wrong_runs(reduced):
            return None  # before the original, which may be large, is read again
        whole = meaning_for_a_script(original, reduced.entry)
        reduced = whole.of(result) or reduced  # so that the two draw the same inputs
        for run in _wrong_runs(reduced):
            if whole.objection(whole.run(run.given, _QUICK_RUN)) is None:
                return why_unjudged(run, reduced.entry, reduced.objection(run))
    return None


def _wrong_runs(meaning: Meaning[Any]) -> list[Run]:
    """Returns the runs, of a few, that are undefined or do not end."""
    wrong, steps = [], 0
    for seed in range(_SEEDS // 4):
        run = meaning.run(GivenInput(seed), 2 * _QUICK_RUN)
        if meaning.objection(run) and flaw_of(run) in (End.UNDEFINED, End.RUNNING):
            wrong.append(run)
        steps += run.steps
        if steps > _ALL_STEPS or meaning.takes_nothing(run):
            break
    return wrong
