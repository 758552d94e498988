"""Decides whether a compiler is to blame for what it does to a module.

"Does the same" is said of the module as it was given. Blame is laid only for the module without its
unchecked promises, and only for a witness that passes the control runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...base.progress import Progress
from ..document import Document
from ..errors import ReducerError
from .candidates import Trial
from .given import GivenInput
from .interface import Compiled, Compiler, Meaning
from .report import WitnessReport
from .runs import Strength, listed
from .search import Effort, Search


class Undecided(ReducerError):
    """There is no verdict. The message completes "cfgcut ...", as in "cannot judge @f"."""


class InDoubt(Undecided):
    """The modules differ, but the difference has failed a control run."""


@dataclass(frozen=True, slots=True)
class Blame:
    """The compiler is wrong. This holds what a reduction needs in order to keep it so."""

    report: WitnessReport
    """Its source is the form of the module for which the compiler is blamed."""
    trial: Trial
    not_native: str | None  # why no processor or device could confirm the witness

    @property
    def strength(self) -> Strength:
        return self.report.witness.difference.strength


@dataclass(frozen=True, slots=True)
class NoBlame:
    """The compiled module does the same."""

    evidence: str  # on how many inputs, and what was not compared


class Inquiry:
    """Searches a module, and other forms of it where that may settle a doubt.

    `compile_` returns what the compiler makes of a module, or raises. The control runs use
    `compiler`. With `given` inputs, no others are tried. A brief inquiry tries fewer.
    """

    def __init__(
        self,
        compile_: Callable[[Meaning[Any]], Compiled[Any]],
        compiler: Compiler,
        given: Sequence[GivenInput] = (),
        notify: Callable[[str], None] = lambda message: None,
        is_brief: bool = False,
    ) -> None:
        self._compile, self._compiler, self._given, self._notify = compile_, compiler, given, notify
        self._progress, self._is_brief = Progress(notify), is_brief

    def verdict(self, meaning: Meaning[Any]) -> Blame | NoBlame:
        """Raises `Undecided` if there is none."""
        plain, promises = meaning.without_promises()
        if not promises:
            search = self._search(meaning, plain, Effort.FULL)
            return self._blame(search) or _no_blame(search)
        gone = ", ".join(promises)
        whole = self._search(meaning, meaning.with_promises(), Effort.FIRST_WITNESS)
        if whole.is_thorough:
            return _no_blame(whole)
        effort = Effort.FULL if whole.witnesses else Effort.SECOND_LOOK
        try:
            search = self._search(meaning, plain, effort)
        except ReducerError as error:
            raise ReducerError(f"without the module's promises ({gone}), {error}") from None
        if blame := self._blame(search):
            self._notify(f"the difference needs none of these, so they go: {gone}")
            return blame
        if whole.witnesses:
            raise _in_doubt(
                "the results differ only while the module makes promises that cfgcut cannot check, "
                f"so the fault may be the module's: {gone}\n"
                f"{WitnessReport(whole.source, whole.witnesses[0])}"
            )
        return _no_blame(whole)

    def _search(self, meaning: Meaning[Any], form: Document, effort: Effort) -> Search[Any]:
        source = meaning if form is meaning.document else meaning.of(form)
        assert source, "each form of a module keeps its entry"
        compiled = self._compile(source)
        if self._is_brief:
            effort = Effort.SECOND_LOOK
        return Search(source.beside(compiled), compiled, effort, self._given, self._progress)

    def _blame(self, search: Search[Any]) -> Blame | None:
        """Returns None if nothing differs, and raises if what does is in doubt.

        What a compiler rightly does to a function that it knows may hide a real difference, so
        the module is then searched again with all its declared functions renamed.
        """
        found = self._controlled(search)
        if isinstance(found, Blame):
            return found
        if found or search.known_functions:
            hidden, names = search.source.without_known_names()
            effort = Effort.FULL if found else Effort.SECOND_LOOK
            if names:
                again = self._controlled(self._search(search.source, hidden, effort))
                if isinstance(again, Blame):
                    shown = listed(names)
                    self._notify(f"the compiler may know these, so they are renamed: {shown}")
                    return again
        if found:
            raise _in_doubt(found)
        return None

    def _controlled(self, search: Search[Any]) -> Blame | str | None:
        """Lays the blame if one of a search's witnesses passes the control runs. Otherwise returns
        what stands against the first, or None if there is no witness."""
        doubt, source = None, search.source
        for place, witness in enumerate(search.witnesses):
            controlled = source.control(witness, search.compiled, self._compiler, is_quick=False)
            report = WitnessReport(source, witness)
            if controlled.objection:
                doubt = doubt or f"{controlled.objection}\n{report}"
                continue
            return Blame(report, Trial.after(search, place), controlled.not_native)
        return doubt


def _no_blame(search: Search[Any]) -> NoBlame:
    """Returns the verdict on a search that found no witness, or raises if it judged too little."""
    if shortfall := search.shortfall():
        raise Undecided(shortfall)
    return NoBlame(search.agreement())


def _in_doubt(doubt: str) -> InDoubt:
    return InDoubt(f"cannot tell whether the compiler is wrong: {doubt}")
