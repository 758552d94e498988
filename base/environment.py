"""Keeps the values of environment variables out of the commands and messages that are saved.

`TOKEN=abc ./test.sh` is saved as `TOKEN="${TOKEN?}" ./test.sh`. That takes the value from whoever
runs it, and stops if they have not set one.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath

from .shell import KEYWORDS, Word, commands, inner_scripts, pieces, unquoted

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_DECLARERS = ("env", "export", "declare", "typeset", "readonly", "sudo")
"""The commands whose arguments may set variables, as in `env TOKEN=abc tool`."""
_SOUNDS_SECRET = re.compile(
    r"TOKEN|SECRET|PASS(?:W|PHRASE|$)|KEY(?:_|$)|CREDENTIAL|AUTH(?!OR)|LICEN[CS]E", re.IGNORECASE
)
# These say which programs run and in which language. They are set in every shell, so the saved
# command would run other programs, with no complaint, if they were taken from there.
_HARMLESS = re.compile(r"PATH|(?:DY)?LD_LIBRARY_PATH|PYTHONPATH|LANG|LC_[A-Z]+|IFS")
# A value that is no secret: a switch, a copy of another variable, or something made from the
# candidate or by a command.
_REVEALS_NOTHING = re.compile(r"[01]?|\$\w+|\$\{\w+\??\}|.*(?:\{\}|\$\{?[1@?]|\$\(|`).*", re.DOTALL)
_EXPANSION = re.compile(r"\\.|(\$(?:\w+|[@*?#$]|\{[^}]*\}|\([^)]*\))|`[^`]*`)", re.DOTALL)
# A shorter value, such as `true` or `fast`, is likely to occur in a message by chance.
_SHORTEST_SECRET = 8
_PLACEHOLDER = 0xF0000  # the first of Unicode's characters for private use that no font has


class Secrets:
    """Takes secret values out of commands and messages.

    A value is secret if a command seen so far has assigned it, or if it is that of a variable in
    cfgcut's own environment whose name sounds secret.
    """

    def __init__(self, *seen: str) -> None:
        self._inherited = {
            value: name
            for name, value in os.environ.items()
            if _SOUNDS_SECRET.search(name) and len(value) >= _SHORTEST_SECRET
            if name.isidentifier() and not value.startswith("/")
        }
        self.variables: dict[str, str] = {}
        """The value of each variable that a saved command needs."""
        for text in seen:
            self.out_of_command(text)

    def out_of_command(self, text: str) -> str:
        """Returns the shell text with a variable in place of each value."""
        changes: dict[Word, str] = {}
        for command in commands(text):
            assignments = list(_assignments(command.words, text))
            scripts = inner_scripts(command.words)
            for word in command.words:
                goes_on = text.startswith(("(", "`"), word.start + len(word.text))  # as `A=$(b)`
                if word in scripts:
                    changes[word] = self._out_of_script(word)
                elif word in assignments and not goes_on:
                    changes[word] = self._out_of_assignment(word)
                else:
                    changes[word] = "".join(map(self._out_of_piece, pieces(word.text)))
        for word, changed in reversed(changes.items()):
            text = text[: word.start] + changed + text[word.start + len(word.text) :]
        return text

    def out_of_message(self, text: str, stand_in: str = "<*>") -> str:
        """Returns a tool's output, with `stand_in` wherever it repeats a value."""
        values = set(self._inherited)
        for name, value in self.variables.items():
            if len(value) >= _SHORTEST_SECRET or _SOUNDS_SECRET.search(name):
                values.add(value)
        for value in sorted(values, key=len, reverse=True):
            if len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, stand_in)
            else:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", stand_in, text)
        return text

    def _out_of_assignment(self, word: Word) -> str:
        """Returns `NAME=value` with a variable in place of the value, unless that is harmless."""
        name, _, value = word.value.partition("=")
        as_expanded = _without_literal_dollars(word).partition("=")[2]
        has_placeholder = any(ord(character) >= _PLACEHOLDER for character in value)
        if _HARMLESS.fullmatch(name) or _REVEALS_NOTHING.fullmatch(as_expanded) or has_placeholder:
            return "".join(map(self._out_of_piece, pieces(word.text)))
        return f'{name}="{self._reference(name, value)}"'

    def _out_of_script(self, word: Word) -> str:
        """Rewrites the word after `sh -c`. What the outer shell expands in it must stay so."""
        expansions: list[str] = []

        def set_aside(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            expansions.append(match[1])
            return chr(_PLACEHOLDER + len(expansions) - 1)

        script = "".join(
            unquoted(piece if piece[0] == "'" else _EXPANSION.sub(set_aside, piece))
            for piece in pieces(word.text)
        )
        if (changed := self.out_of_command(script)) == script:
            return word.text
        quoted = shlex.quote(changed)
        for number, expansion in enumerate(expansions):
            quoted = quoted.replace(chr(_PLACEHOLDER + number), f"'\"{expansion}\"'")
        return quoted

    def _out_of_piece(self, piece: str) -> str:
        """Replaces values that the user's shell had put into the command, as `$TOKEN` does."""
        if piece[0] == '"' and "$(" in piece:
            piece = f'"{self.out_of_command(piece[1:-1])}"'
        for value, name in self._inherited.items():
            if value in piece:
                reference = self._reference(name, value)
                if piece[0] == "'":  # the quotes must end around it, or it would not be expanded
                    reference = f"'\"{reference}\"'"
                elif piece[0] != '"':
                    reference = f'"{reference}"'
                piece = piece.replace(value, reference)
        return piece

    def _reference(self, name: str, value: str) -> str:
        """Returns the reference to a variable that holds this value.

        A variable that is given a second value needs a second name, such as `TOKEN_2`.
        """
        variable, number = name, 1
        while self.variables.setdefault(variable, value) != value:
            number += 1
            variable = f"{name}_{number}"
        return f"${{{variable}?}}"


def _without_literal_dollars(word: Word) -> str:
    """Returns the word's value, with only those dollar signs and backquotes that the
    shell expands."""
    kept = []
    for piece in pieces(word.text):
        literal = r"[$`]" if piece[0] == "'" else r"\\."
        kept.append(unquoted(re.sub(literal, "_", piece)))
    return "".join(kept)


def _assignments(words: list[Word], script: str) -> Iterator[Word]:
    """Yields the words of one command that set a variable of the environment.

    Alone, an assignment in lower case sets one of the script's own variables, unless that is
    exported. `-D NAME=1` sets none.
    """
    is_alone = all(word.text in KEYWORDS or _ASSIGNMENT.match(word.text) for word in words)
    may_assign, before = True, ""
    for word in words:
        if match := _ASSIGNMENT.fullmatch(word.value):
            name = match[1]
            is_own = is_alone and name.islower() and not re.search(rf"\bexport .*{name}", script)
            # As an argument of `make` or `docker run -e`, it sets a variable too.
            is_passed_on = name.isupper() and _SOUNDS_SECRET.search(name) and before != "-D"
            if (may_assign and not is_own) or is_passed_on:
                yield word
        elif PurePath(word.value).name in _DECLARERS:
            may_assign = True
        elif not (word.text in KEYWORDS or word.value.startswith("-") or before in ("-u", "-C")):
            may_assign = False
        before = word.value
