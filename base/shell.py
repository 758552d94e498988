"""Splits shell text into commands and words, keeping the place of each, and runs nothing.

`shlex` cannot do this: it loses the places, and keeps the backslash of an escaped dollar sign.
Exported tests hold a copy of this file, so it imports only the standard library.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_PIECE = re.compile(rf"""{_QUOTED}|[^'"\\]+|.""", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<redirection>\d?(?:>>|[<>]&?)|&>>?|\|&)|(?P<separator>[;&|()`\n])|#[^\n]*|\\\n"
    rf"""|(?P<word>(?:{_QUOTED}|[^\s'"\\;&|()`<>])+)|(?P<stray>\S)""",
    re.DOTALL,
)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
KEYWORDS = ("!", "{", "if", "then", "else", "elif", "while", "until", "do", "time")
"""Each of these may stand before the first word of a command."""


class Word(NamedTuple):
    """One word of shell text, and its offset in that text."""

    text: str
    """The word as it is written, with its quotes."""
    start: int

    @property
    def value(self) -> str:
        """The word without its quotes. Variables stay as they are written."""
        return "".join(map(unquoted, pieces(self.text)))


class SimpleCommand(NamedTuple):
    """One command between two separators."""

    words: list[Word]
    redirections: list[tuple[str, str]]
    """Each is an operator and its word, such as `("2>&", "1")`."""
    is_whole: bool
    """False if a quotation in it has no end."""


def commands(text: str) -> Iterator[SimpleCommand]:
    """Yields the commands between the separators, in order. Those in `$(...)` count,
    unless quoted."""
    command, redirection = SimpleCommand([], [], True), ""
    for match in _TOKEN.finditer(text + "\n\n"):
        if match["stray"]:
            command = command._replace(is_whole=False)
        elif match["word"] and redirection:
            command.redirections.append((redirection, Word(match[0], 0).value))
            redirection = ""
        elif match["word"]:
            command.words.append(Word(match[0], match.start()))
        elif match["separator"] or match[0] == "|&":
            if match[0] == "|&":
                command.redirections.append(("2>&", "1"))
            if command.words:
                yield command
            command, redirection = SimpleCommand([], [], True), ""
        elif match["redirection"]:
            redirection = match[0]


def inner_scripts(words: list[Word]) -> list[Word]:
    """Returns the words of a command that are shell text themselves, as the one after `sh
    -c` is."""
    found, has_shell = [], False
    for position, word in enumerate(words[1:]):
        before = words[position].value
        has_shell = has_shell or is_shell(before)
        if before in ("eval", "--miscompile") or (has_shell and re.fullmatch(r"-\w*c", before)):
            found.append(word)
    return found


def is_shell(program: str) -> bool:
    return os.path.basename(program) in ("sh", "bash", "dash", "ksh", "zsh")  # noqa: PTH119


def pieces(word: str) -> list[str]:
    """Splits a word into its quoted and unquoted parts: `a`, `'b c'` and `"d"` for `a'b c'"d"`."""
    return _PIECE.findall(word)


def unquoted(piece: str) -> str:
    """Returns what the shell makes of one piece of a word, apart from expanding variables."""
    if piece[0] == "'":
        return piece[1:-1]
    if piece[0] == '"':
        return _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", piece[1:-1])
    if piece[0] == "\\":
        return piece[1:].replace("\n", "")
    return piece
