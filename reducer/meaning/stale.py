"""Finds whether a module's results depend on what a scratch buffer held at the start.

Each input is run *clean*, with zeros in all the words of the buffer that it reads before it writes
them, and then *dirty*, with other values there. If the results differ, the dirt is cut down to the
fewest words, and then to the fewest bits.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...base.minimise import minimise
from .blame import Undecided
from .given import WORD_MASK, Contents, GivenInput
from .interface import Compiled, FirstRead, Meaning
from .report import WitnessReport
from .runs import Compared, Doubt, R, Witness
from .search import Effort, Search

_BITS = 32
_MOST_CLEANINGS = 16
"""Zeros may lead a run to words that it did not read before. After this many rounds, those that are
left keep their drawn values in both runs."""
_SPARE_STEPS = 200_000
"""A clean run may take this many steps beyond twice those of the drawn one."""
_ONE_AS_FLOAT = 0x3F80_0000

Dirt = Mapping[int, int]
"""The bits that are flipped in each word, by its byte offset."""


class StaleWord(NamedTuple):
    offset: int  # in bytes
    mask: int
    read: FirstRead

    def __str__(self) -> str:
        bits = [str(bit) for bit in range(_BITS) if self.mask >> bit & 1]
        which = f"bit {bits[0]}" if len(bits) == 1 else f"bits {', '.join(bits)}"
        word = f"the word at byte {self.offset}"
        if self.read.field:
            word = f"{self.read.field}, {word}"
        return f"{which} of {word}, first read in {self.read.place}"


@dataclass(frozen=True, slots=True)
class Staleness:
    """The results depend on these bits. The report's `before` is the clean run."""

    words: Sequence[StaleWord]
    report: WitnessReport

    def __str__(self) -> str:
        return "\n".join([*(f"stale: {word}" for word in self.words), str(self.report)])


class Scratch(Compiled[R]):
    """A module on other starting contents of one buffer, as a search compares it with itself.

    `name` is the user's. Raises `ReducerError` if the module has no such buffer.
    """

    def __init__(self, meaning: Meaning[R], name: str) -> None:
        self.meaning, self._buffer = meaning, meaning.buffer(name)

    def compare(self, before: R, is_hasty: bool = False) -> Compared[R]:
        drawn = self.words_read(before)
        clean = self.cleaned(before)
        found: Compared[R] | None = None
        for words in self._patterns(clean, drawn):
            compared = self.meaning.rerun(clean, self._buffer, words)
            if isinstance(compared, Witness):
                return compared
            if not isinstance(found, Doubt):
                found = compared
        assert found, "there is always one pattern"
        return found

    def words_read(self, run: R) -> Mapping[int, int]:
        return self.meaning.words_read(run, self._buffer)

    def cleaned(self, run: R) -> R:
        """Returns the run on the same input with zeros in the buffer, or the last on the way there
        that is defined."""
        for _ in range(_MOST_CLEANINGS):
            read = self.words_read(run)
            if not any(read.values()):
                break
            cleaner = self._run_with(run, dict.fromkeys(read, 0))
            if self.meaning.objection(cleaner):
                break
            run = cleaner
        return run

    def flipped(self, clean: R, dirt: Dirt) -> Compared[R]:
        """Compares a clean run with one in which some bits are flipped."""
        return self.meaning.rerun(clean, self._buffer, self._dirty_words(clean, dirt))

    def report(self, witness: Witness[R], dirt: Dirt) -> WitnessReport:
        """Returns the report of what `flipped` has found, with the clean and the dirty input."""
        dirty = self._run_with(witness.before, self._dirty_words(witness.before, dirt))
        return WitnessReport(self.meaning, witness, self.meaning.input_of(dirty))

    def fewest(self, witness: Witness[R]) -> Staleness:
        """Cuts a witness down to words and bits of which no single one can be left clean."""
        meaning, clean = self.meaning, witness.before
        start = self.words_read(clean)
        dirty = self.words_read(witness.after)
        # A word that only the dirty run reads is a zero in the clean one.
        clean = self._run_with(clean, dict.fromkeys(dirty.keys() - start.keys(), 0))
        whole = {at: word ^ start.get(at, 0) for at, word in sorted(dirty.items())}

        def shows(dirt: Dirt) -> bool:
            found = self.flipped(clean, dirt)
            return isinstance(found, Witness) and found.difference.strength >= strength

        strength = witness.difference.strength
        offsets = minimise([*whole], lambda some: shows({at: whole[at] for at in some}))
        bits = [(at, bit) for at in offsets for bit in range(_BITS) if whole[at] >> bit & 1]
        dirt = _dirt_of(minimise(bits[::-1], lambda some: shows(_dirt_of(some))))  # keeps low bits
        least = self.flipped(clean, dirt)
        if not isinstance(least, Witness):
            raise Undecided(f"cannot repeat a difference:\n{WitnessReport(meaning, witness)}")
        soiled = self._run_with(clean, self._dirty_words(clean, dirt))
        words = [
            StaleWord(offset, mask, meaning.first_read(soiled, self._buffer, offset))
            for offset, mask in sorted(dirt.items())
        ]
        return Staleness(words, self.report(least, dirt))

    def _dirty_words(self, clean: R, dirt: Dirt) -> dict[int, int]:
        start = self.words_read(clean)
        return {offset: start.get(offset, 0) ^ mask for offset, mask in dirt.items()}

    def _run_with(self, run: R, words: Mapping[int, int]) -> R:
        old = run.given.buffers.get(self._buffer, Contents({}))
        buffers = {**run.given.buffers, self._buffer: old._replace(words={**old.words, **words})}
        return self.meaning.run(replace(run.given, buffers=buffers), 2 * run.steps + _SPARE_STEPS)

    def _patterns(self, clean: R, drawn: Mapping[int, int]) -> Iterator[Mapping[int, int]]:
        """Yields values for the words that a clean run reads.

        The drawn ones include the module's own constants. All ones and random bits reach each bit,
        and the small ones suit an index or a float.
        """
        start = self.words_read(clean)
        if not start:
            yield {}
            return
        chance = random.Random(clean.given.seed)
        patterns = [
            dict.fromkeys(start, WORD_MASK),
            {at: chance.getrandbits(_BITS) for at in start},
            {at: drawn.get(at, 0) for at in start},
            {at: chance.choice((0, 1, 2, _ONE_AS_FLOAT)) for at in start},
        ]
        yield from (each for each in patterns if each != start)


def _dirt_of(bits: Sequence[tuple[int, int]]) -> dict[int, int]:
    dirt: dict[int, int] = {}
    for offset, bit in bits:
        dirt[offset] = dirt.get(offset, 0) | 1 << bit
    return dirt


def search_scratch(
    scratch: Scratch[Any],
    given: Sequence[GivenInput] = (),
    on_progress: Callable[[str], None] = lambda message: None,
) -> Search[Any]:
    """Looks for inputs on which the buffer matters. Raises if it finds none but judges too few."""
    meaning = scratch.meaning
    given = [*map(meaning.checked, given)]
    search = Search(meaning, scratch, Effort.FIRST_WITNESS, given, on_progress)
    if not search.witnesses and (shortfall := search.shortfall()):
        raise Undecided(f"--scratch {shortfall}")
    return search
