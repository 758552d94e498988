"""The interface between the interpreter of one format and all that uses a capture's meaning.

An interpreter subclasses `Meaning` and has a row in `table.py`. It must keep three rules:

1. A run depends only on the module, the `GivenInput` and the meaning from which `of` made this one.
2. An edit leaves the rest of a drawn input as it was: draw each value from the seed and its name or
   its binding, and not from its turn. A reduction can then keep to its witness.
3. It never guesses. What it cannot execute, or cannot tell, ends a run as `End.UNSUPPORTED` or
   `End.UNSURE`, or makes a comparison a `Doubt`. An invalid module raises nothing either.

Methods may be called from several threads at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, Self

from ..document import Document
from ..errors import ReducerError
from .given import GivenInput
from .runs import Account, Compared, R, Witness


class BadOutput(ReducerError):
    """A compiler's output cannot be run. The message completes "the command ..."."""


class Compiled(ABC, Generic[R]):
    """What a compiler has made of a module: another module, or code for a processor or a device."""

    @abstractmethod
    def compare(self, before: R, is_hasty: bool = False) -> Compared[R]:
        """Runs this on the inputs of a run of the source, which has no objection.

        A hasty comparison takes a loop to be endless much sooner, so it must be confirmed.
        """


class Compiler(Protocol):
    """The compiler under test, as the control runs use it."""

    def output(self, document: Document) -> bytes | None:
        """Returns what it prints for a module, or None if it fails."""

    @property
    def files(self) -> Sequence[Path]:
        """The programs and other files that its command names."""


@dataclass(frozen=True, slots=True)
class Controlled:
    """What came of a witness's control runs."""

    objection: str | None = None  # why the compiler must not be blamed
    not_native: str | None = None  # why no processor or device could confirm the witness


class Omission(NamedTuple):
    """An effect of a run that could show a miscompilation, and that is not compared."""

    what: str  # completes "not compared: ..."
    is_promised: bool = False  # it would be compared in the module `without_promises`


class FirstRead(NamedTuple):
    """Where a run first read a word that a buffer held at the start."""

    field: str  # such as "frames[3].flags", or "" if the module has no names for it
    place: str  # in words that follow "in"


class Meaning(Compiled[R]):
    """A module with one entry chosen, which can be run. For a shader, a run is one dispatch.

    A subclass's constructor takes a document, and the name that the user gave as `--entry` or else
    None. It raises `ReducerError` if there is no such entry, or no way to choose one.
    """

    language: str
    """The format's name in a sentence, such as "LLVM IR"."""
    document: Document
    entry: str
    """The entry's name, as a report shows it and as `--entry` takes it."""

    # Running.

    @abstractmethod
    def of(self, document: Document) -> Self | None:
        """Returns the meaning of a candidate, or of a compiler's output, in the same language.

        It has the same entry and draws the same inputs, so whatever guides the drawing, such as the
        constants of the first module, is handed on. Returns None if it lacks the entry.
        """

    @abstractmethod
    def run(self, given: GivenInput, limit: int) -> R:
        """Runs the entry for at most `limit` steps.

        Every fourth seed, from 0, should draw small numbers, which read best in a witness. What is
        given for an argument or a buffer that the module no longer has is ignored.
        """

    @abstractmethod
    def objection(self, run: R) -> str | None:
        """Says why a run is no ground for a verdict, in words that complete "it ...".

        Returns None if the run is defined, has ended, and leaves no undefined result.
        """

    @abstractmethod
    def account(self, run: R) -> Account:
        """Says what a run of this module, or of its compiled form, took and did."""

    @abstractmethod
    def input_of(self, run: R) -> GivenInput:
        """Returns an input that spells out what a run drew, so that it can be saved and edited."""

    @abstractmethod
    def takes_nothing(self, run: R) -> bool:
        """Whether a run drew nothing from its seed, so that any other seed would give the same."""

    def fingerprint(self, run: R) -> Hashable:
        """Returns what is equal for two runs only if they had the same inputs, so that a search
        need not compare both."""
        return run.given.seed

    def checked(self, given: GivenInput) -> GivenInput:
        """Returns a user's input with each buffer under the name that `buffer` gives it.

        Raises `ReducerError` if it does not fit the entry. A subclass checks the other keys too.
        """
        buffers = {self.buffer(name): contents for name, contents in given.buffers.items()}
        return replace(given, buffers=buffers)

    # Buffers, for `--input` and `--scratch`.

    @abstractmethod
    def buffer(self, name: str) -> str:
        """Finds a buffer by any name that a user may know it by, and returns the interpreter's.

        That one must be accepted too, and should outlast a reduction, as a binding does. Raises
        `ReducerError`, with the names that there are, if no buffer has this one.
        """

    @abstractmethod
    def words_read(self, run: R, buffer: str) -> Mapping[int, int]:
        """Returns the starting value of each 32-bit word, by its byte offset, of which a run read
        some part that it had not yet written."""

    @abstractmethod
    def rerun(self, before: R, buffer: str, words: Mapping[int, int]) -> Compared[R]:
        """Runs this module again with other starting values for some words of a buffer, and
        compares the two runs. What is left in that buffer itself is no result."""

    @abstractmethod
    def first_read(self, run: R, buffer: str, offset: int) -> FirstRead:
        """Describes the first read of one of the `words_read`. It may be slow."""

    # Blaming a compiler. The defaults suit a format in which nothing is assumed.

    def control(
        self, witness: Witness[R], compiled: Compiled[R], compiler: Compiler, is_quick: bool
    ) -> Controlled:
        """Makes the control runs, each of which takes an assumption of the interpreter's away.

        This is the source's meaning. With `is_quick`, only those are made that an ordinary edit can
        fail; the others are made for the input, for the result, and now and then in between.
        """
        return Controlled()

    def finished(self, compiled: Compiled[R], compiler: Compiler) -> Compiled[R]:
        """Returns a compiler's output after any later step without which its bugs would not show,
        such as the splitting of coroutines. `control` must then rule out a fault of that step."""
        return compiled

    def omissions(self, run: R) -> Iterable[Omission]:
        """Names what a comparison with this run leaves out."""
        return ()

    def beside(self, compiled: Compiled[R]) -> Self:
        """Returns this meaning with what the module leaves to the target, such as its data layout,
        settled as the compiler settled it. Returns itself if that changes nothing."""
        return self

    def without_promises(self) -> tuple[Document, Sequence[str]]:
        """Returns the module without the promises that the interpreter does not check, such as
        `noalias`, and their names. A compiler is blamed only for that module."""
        return self.document, ()

    def with_promises(self) -> Document:
        """Returns the module with all its promises, in a form whose entry a compiler must keep."""
        return self.document

    def without_known_names(self) -> tuple[Document, Sequence[str]]:
        """Returns the module with new names for the outside functions that a compiler may know, and
        their old names."""
        return self.document, ()

    # Reducing.

    def labelled(self) -> Document:
        """Returns the document in a form whose outline has the labels of `Run.entered`."""
        return self.document

    def observed(self) -> Iterable[Document]:
        """Lists forms of the module that may shrink further than it did, such as ones that show
        more of their values. Each costs a second reduction."""
        return ()
