"""A place in `.cfg` text: one line, split into words, and the next word to read.

Words carry no positions. A column is worked out only for an error.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from ..errors import InvalidModule
from .validate import NAME

_Item = TypeVar("_Item")

WORD = re.compile(r"-?[\w.]+|\S")
_COMMENT = re.compile(r"[#;].*")
_LONGEST_LINE = 20_000_000
"""Leaves room for a switch to every block of the largest module."""
_LONGEST_QUOTE = 40
"""How much of a wrong word a message shows, so that the message stays one short line."""


class Cursor:
    """Reads text word by word, and makes errors that point at the word."""

    def __init__(self, text: str, path: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.path, self._lines = path, _COMMENT.sub("", text).split("\n")
        self.number = 0
        """The number of the current line, from 1."""
        self.words: list[str] = []
        self.at = 0

    @property
    def line(self) -> str:
        return self._lines[self.number - 1]

    def each_line(self) -> Iterator[None]:
        """Stops at each line that has words. The caller must read them all."""
        for number, line in enumerate(self._lines, 1):
            if len(line) > _LONGEST_LINE:
                cause = f"a line has at most {_LONGEST_LINE:,} characters"
                raise InvalidModule(cause, self.path, number, _LONGEST_LINE + 1)
            if words := WORD.findall(line):
                self.number, self.words, self.at = number, words, 0
                yield
                if self.at < len(words):
                    raise self.expected("the end of the line")

    def name(self, what: str) -> str:
        """Reads a name. `what` describes it, for the error if the next word is none."""
        if not NAME.fullmatch(self.peek()):
            raise self.expected(what)
        return self.next()

    def peek(self) -> str:
        """Returns the next word without reading it, or "" at the end of the line."""
        return self.words[self.at] if self.at < len(self.words) else ""

    def next(self) -> str:
        self.at += 1
        return self.words[self.at - 1]

    def accept(self, word: str) -> bool:
        """Reads the next word if it is this one, and returns whether it was."""
        if self.peek() != word:
            return False
        self.at += 1
        return True

    def take(self, word: str) -> None:
        """Reads the next word, which must be this one."""
        if not self.accept(word):
            raise self.expected(repr(word))

    def several(self, read: Callable[[int], _Item]) -> list[_Item]:
        """Reads one or more items with commas between them. `read` is given each one's index."""
        items = [read(0)]
        while self.accept(","):
            items.append(read(len(items)))
        return items

    def bracketed(self, read: Callable[[int], _Item]) -> list[_Item]:
        """Reads a list of items in parentheses, which may be empty."""
        self.take("(")
        items = [] if self.peek() == ")" else self.several(read)
        self.take(")")
        return items

    def expected(self, what: str) -> InvalidModule:
        found = repr(self.peek()[:_LONGEST_QUOTE]) if self.peek() else "the end of the line"
        return self.error(f"expected {what}, found {found}")

    def error(self, cause: str, at: int | None = None) -> InvalidModule:
        """Makes an error that points at the word with index `at`, by default the next one."""
        line = self.line.rstrip()
        starts = [match.start() for match in WORD.finditer(line)] + [len(line)]
        column = starts[min(self.at if at is None else at, len(starts) - 1)] + 1
        return InvalidModule(cause, self.path, self.number, column)

    def error_at_word(self, cause: str, word: str) -> InvalidModule:
        """Makes an error that points at this word of the current line, or else at its start."""
        words = WORD.findall(self.line)
        return self.error(cause, words.index(word) if word in words else 0)
