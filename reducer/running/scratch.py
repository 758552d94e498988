"""A stale word in a scratch buffer as the reducer's test, for `--scratch`.

To delete a store would make any word stale. So a candidate must depend on the same bits of the same
words as the input, and still not on the other bits of those words.
"""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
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
_FEW_WORDS = 4
"""Each word that may be the stale one costs two runs, so a candidate that reads more keeps its
offsets."""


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
        runs = self._trial.defined_runs(self._meaning)
        self._is_harmless_on_all = not any(_matters(scratch, run, self._harmless) for run in runs)
        """Whether those bits are harmless on each input, and so must stay so on each."""

    def __call__(self, document: Document, exact: bool = False) -> bool:
        return self._shown_by(document) is not None

    def witness(self, document: Document) -> WitnessReport | None:
        shown = self._shown_by(document)
        return shown and shown[0].report(*shown[1:])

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

    def _shown_by(self, document: Document) -> tuple[Scratch[Any], Witness[Any], Dirt] | None:
        candidate = self._meaning.of(document)
        if candidate is None:
            return None
        try:
            scratch = Scratch(candidate, self._name)
        except ReducerError:  # the buffer, or its name, has gone
            return None
        runs = self._trial.defined_runs(candidate)
        for run in runs:
            for shift in self._shifts(scratch.words_read(run)):
                clean, dirt = scratch.cleaned(run), _shifted(self._dirt, shift)
                found = scratch.flipped(clean, dirt)
                if not isinstance(found, Witness) or found.difference.strength < self._strength:
                    continue
                harmless = _shifted(self._harmless, shift)
                checked = runs if self._is_harmless_on_all else [run]
                if not any(_matters(scratch, each, harmless) for each in checked):
                    return (scratch, found, dirt) if self._trial.stays_defined(candidate) else None
        return None

    def _shifts(self, read: Collection[int]) -> list[int]:
        """Lists how far the stale words may have moved, given the offsets that a run has read.

        A word that is only partly stale is known by its bits, so the index of its frame can go.
        """
        if len(read) <= _FEW_WORDS and any(self._harmless.values()):
            return [offset - min(self._dirt) for offset in sorted(read)]
        return [0] if self._dirt.keys() & set(read) else []


def _matters(scratch: Scratch[Any], run: Any, dirt: Dirt) -> bool:
    """Whether some bits of the buffer change the results on the input of a run."""
    if not any(dirt.get(offset) for offset in scratch.words_read(run)):
        return False
    return isinstance(scratch.flipped(scratch.cleaned(run), dirt), Witness)


def _shifted(dirt: Dirt, shift: int) -> Dirt:
    return {offset + shift: mask for offset, mask in dirt.items()}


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
