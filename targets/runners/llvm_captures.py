"""Judges what a compiler makes of a captured module of LLVM IR, as `--miscompile` does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ...base.text import counted
from ...reducer.document import Document
from ...reducer.errors import ReducerError
from ...reducer.execution.documents import text_of
from ...reducer.execution.meaning import LlvmMeaning
from ...reducer.execution.witness import entries_of
from ...reducer.formats.llvm.reader import read_module
from ...reducer.formats.llvm.syntax import unmask
from ...reducer.formats.table import parse_document
from ...reducer.meaning.blame import Blame, InDoubt, Inquiry
from ...reducer.meaning.interface import BadOutput, Compiled, Meaning
from ...reducer.meaning.outputs import compiled_form
from ...reducer.meaning.runs import listed
from ..chain.runner import Recompile, not_run, wrong_result
from ..outputs import OUTPUT_KINDS
from ..target import Capture
from ..verdict import PASSED, Latitude, Verdict, invalid

_MOST_BYTES, _MOST_ENTRIES = 1 << 20, 8
"""A check should take seconds, and each entry costs a search and several readings of the module."""
_REMEDY = "`reduce --miscompile` with `--entry` can run"


class _Route:
    """The stages that a capture has been through, as the control runs use them."""

    files: Sequence[Path] = ()

    def __init__(self, capture: Capture, output: bytes, recompile: Recompile) -> None:
        self._first, self._recompile = (capture.data, output), cache(recompile)

    def output(self, document: Document) -> bytes | None:
        data = document.render()
        return self._first[1] if data == self._first[0] else self._recompile(data)

    def compiled(self, source: Meaning[Any]) -> Compiled[Any]:
        output = self.output(source.document)
        try:
            if output is None:
                raise BadOutput("fails")
            return compiled_form(source, output, OUTPUT_KINDS)
        except BadOutput as error:
            raise ReducerError(f"the compiler {error}") from None


def after_compiler(capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
    """Runs each entry of a capture, and holds the output to it."""
    if len(capture.data) > _MOST_BYTES:
        return not_run(f"the module is over {_MOST_BYTES:,} bytes; {_REMEDY} one function of it")
    try:
        document = parse_document(capture.data, f"capture{capture.suffix}")
        entries = [*map(unmask, entries_of(read_module(text_of(document), "<input>")))]
    except ReducerError as error:
        return not_run(str(error))
    route = _Route(capture, output, recompile)
    inquiry = Inquiry(route.compiled, route, is_brief=True)
    judged, unjudged, doubts = [], [], []
    for entry in entries[:_MOST_ENTRIES]:
        try:
            found = inquiry.verdict(LlvmMeaning(document, entry))
        except InDoubt as error:
            doubts.append(f"cfgcut {error}")
        except ReducerError as error:
            unjudged.append(f"{entry}: {error}")
        else:
            if isinstance(found, Blame):
                return _wrong(found)
            judged.append(found.evidence)
    if doubts:
        return invalid(doubts[0])
    if rest := entries[_MOST_ENTRIES:]:
        unjudged.append(f"{_REMEDY} the other {counted(len(rest), 'function')}: {listed(rest)}")
    verdict = not_run("\n".join(unjudged)) if unjudged else PASSED
    return replace(verdict, detail="\n".join(judged))


def _wrong(blame: Blame) -> Verdict:
    verdict = wrong_result(str(blame.report))
    assert verdict.failure
    latitude = Latitude(frozenset(flaw.name for flaw in blame.trial.flaws))
    return verdict.with_failure(replace(verdict.failure, latitude=latitude))
