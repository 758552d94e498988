"""Finds the bracket groups of a text in any language, in one scan.

Brackets in strings and comments do not count, nor does one with no partner. A quote that is not
closed on its line is an ordinary character, as in prose or a Rust lifetime.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    rb"[(){}\[\]]"
    rb'|(?P<long>/\*|"""|\'\'\'|R"[^\s()\\"]{0,16}\()'
    rb'|"(?:[^"\\\n]|\\.)*+"'
    rb"|'(?:[^'\\\n]|\\[^'\n]{0,9}|\\')'"
    rb"|(?<![\w&<])'(?:[^'\\\n]|\\.)*+'(?!\w)"
    rb"|(?<!:)//[^\n]*+|(?<!\S)#[ \t][^\n]*+|^[ \t]*+;[^\n]*+",
    re.DOTALL | re.MULTILINE,
)
_OPENER = {b")": b"(", b"]": b"[", b"}": b"{"}


class Group(NamedTuple):
    start: int
    end: int  # just after the closing bracket or quote
    is_bracket: bool  # else a block comment, or a string that may span lines


def scan(data: bytes) -> Iterator[Group]:
    """Yields the groups, in the order in which they close."""
    stack: list[tuple[bytes, int]] = []
    open_count = dict.fromkeys(_OPENER.values(), 0)
    absent: set[bytes] = set()  # ends that were searched for in vain
    position = 0
    while match := _TOKEN.search(data, position):
        token, position = match[0], match.end()
        if match["long"]:
            end = b")" + token[2:-1] + b'"' if token[:1] == b"R" else token[::-1]
            if end in absent or (found := data.find(end, position)) < 0:
                absent.add(end)
            else:
                position = found + len(end)
                yield Group(match.start(), position, False)
        elif token in open_count:
            stack.append((token, match.start()))
            open_count[token] += 1
        elif token in _OPENER and open_count[_OPENER[token]]:
            opener, start = b"", 0
            while opener != _OPENER[token]:
                opener, start = stack.pop()
                open_count[opener] -= 1
            yield Group(start, position, True)


def levels(spans: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Sorts nested half-open ranges by depth, the outermost first."""
    found: list[list[tuple[int, int]]] = []
    ends: list[int] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        while ends and ends[-1] < end:
            ends.pop()
        if len(ends) == len(found):
            found.append([])
        found[len(ends)].append((start, end))
        ends.append(end)
    return found
