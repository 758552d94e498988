"""A stale word in a scratch buffer as the reducer's test, for `--scratch`.

To delete a store would make any word stale. So a candidate must depend on the same bits of the same
words as the input, and still not on the other bits of those words.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...base.progress import Progress
from ..document import Document
from ..errors import DoesNotFail, ReducerError
from ..meaning.candidates import Trial
from ..meaning.given import GivenInput
from ..meaning.report import WitnessReport
from ..meaning.runs import Witness
from ..meaning.stale import Dirt, Scratch, search_scratch
from ..meaning.table import meaning_of
from . import recorded
from .judge import Judge

KIND = "replay-mismatch"
_BITS = 32


def signature_of(entry: str, name: str) -> str:
    return f"{entry} depends on what {name} held at the start"


class StaleScratch(Judge):
    """Raises `DoesNotFail` if the results of `document` do not depend on the buffer `name`."""

    def __init__(
        self,
        document: Document,
        name: str,
        entry: str | None = None,
        given: Sequence[GivenInput] = (),
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        super().__init__()
        self._name, self._given = name, given
        self._meaning = meaning_of(document, entry, "--scratch")
        scratch = Scratch(self._meaning, name)
        search = search_scratch(scratch, given, Progress(notify))
        if not search.witnesses:
            agreement = search.agreement(f"whatever {name} holds,")
            raise DoesNotFail(f"the input does not fail: {agreement}")
        self.stale = scratch.fewest(search.witnesses[0])
        self.signature = signature_of(self._meaning.entry, name)
        for word in self.stale.words:
            notify(f"stale: {word}")
        witness = self.stale.report.witness
        self._trial = replace(Trial.after(search), failing=[witness.before.given])
        self._strength = witness.difference.strength
        self._dirt = {word.offset: word.mask for word in self.stale.words}
        self._harmless = _harmless_bits(scratch, witness.before, self._dirt)

    def __call__(self, document: Document, exact: bool = False) -> bool:
        return self._shown_by(document) is not None

    def witness(self, document: Document) -> WitnessReport | None:
        shown = self._shown_by(document)
        return shown and shown[0].report(shown[1], self._dirt)

    def narrowed(self, document: Document) -> Iterator[Document]:
        """Keeps the blocks of the dirty run as well as those of the clean one."""
        if source := self._meaning.of(document):
            yield from self._trial.narrowed(source, along_with=self.stale.report.inputs)

    def identity(self) -> str:
        return repr((self.signature, self._dirt, [each.as_json() for each in self._trial.failing]))

    def facts(self, document: Document) -> dict[str, Any]:
        words = ["cfgcut", "check", f"--scratch={self._name}", f"--entry={self._meaning.entry}"]
        report = self.witness(document)
        if self._given and report:
            words.append(f"--input={report.input_text}")
        script = f'{shlex.join(words)} "$1"; case $? in 1) exit 0;; 0) exit 1;; esac; exit 2'
        diagnosis = "\n".join([*(f"stale: {word}" for word in self.stale.words), str(report)])
        facts = {"kind": KIND, "signature": self.signature, "diagnosis": diagnosis}
        return facts | {"test": recorded.as_test(script)}

    def _shown_by(self, document: Document) -> tuple[Scratch[Any], Witness[Any]] | None:
        candidate = self._meaning.of(document)
        if candidate is None:
            return None
        try:
            scratch = Scratch(candidate, self._name)
        except ReducerError:  # the buffer, or its name, has gone
            return None
        for run in self._trial.defined_runs(candidate):
            if not self._dirt.keys() & scratch.words_read(run).keys():
                continue
            clean = scratch.cleaned(run)
            found = scratch.flipped(clean, self._dirt)
            if not isinstance(found, Witness) or found.difference.strength < self._strength:
                continue
            if not isinstance(scratch.flipped(clean, self._harmless), Witness):
                return (scratch, found) if self._trial.stays_defined(candidate) else None
        return None


def _harmless_bits(scratch: Scratch[Any], clean: Any, dirt: Dirt) -> Dirt:
    """Returns bits of the stale words that can all be flipped with no effect."""
    harmless = dict.fromkeys(dirt, 0)
    for offset in dirt:
        for bit in range(_BITS):
            more = harmless | {offset: harmless[offset] | 1 << bit}
            is_stale = dirt[offset] >> bit & 1
            if not is_stale and not isinstance(scratch.flipped(clean, more), Witness):
                harmless = more
    return harmless
