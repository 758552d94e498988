"""The fallback: any file at all, as a sequence of lines and the bracket groups in them.

A part is a line's number, or the ranges of text that one cut removes. A range is named by line
numbers, so it outlives edits elsewhere; a line that is edited gets a new number.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self, TypeAlias

from ...base.limits import MAX_LINES
from ..document import Size, remembered
from ..edits import Aspect, Cut, Edit, Part, Simplify
from ..errors import FormatError
from ..outline import Outline
from . import brackets

_Span: TypeAlias = tuple[int, int]
_OPERATOR = rb"(?:[-+*/%&|^<>=!]++|[,:.])"
_TERMS = {
    Cut.LAST_TERM: re.compile(rb"(?<=[\w)\]]) *+" + _OPERATOR + rb" *+\w++(?![(\[])"),
    Cut.FIRST_TERM: re.compile(rb"(?<![\w.])(?:case )?\w++ *+" + _OPERATOR + rb" *+"),
}


@dataclass(frozen=True)
class Lines:
    """A document of plain text, whose size counts its lines as instructions."""

    lines: tuple[tuple[int, bytes], ...]  # each with its first number, which names it as a part
    format: str = "lines"
    whole: bool = True  # no cut is made within a line
    last_number: int = (
        MAX_LINES * 2
    )  # Edited lines are numbered from here, above any that was read.

    def render(self) -> bytes:
        return b"".join(line for _, line in self.lines)

    @remembered
    def size(self) -> Size:
        return Size(0, len(self.lines), 0, sum(len(line) for _, line in self.lines))

    def outline(self) -> Outline:
        return ()

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return [number for number, _ in self.lines] if aspect is Aspect.STATEMENTS else ()

    def cuts(self, cut: Cut, depth: int) -> Sequence[Part] | None:
        """Returns the parts for one kind of cut at one depth, or None below the deepest group."""
        if cut in (Cut.ITEM, Cut.FRAME):
            levels = self._items
        elif self.whole:
            return None
        elif cut in _TERMS:
            levels = [[term.span() for term in _TERMS[cut].finditer(self.render())]]
        else:
            levels = self._brackets
        if depth >= len(levels):
            return None
        found = (self._ranges(cut, *span) for span in levels[depth])
        return [
            tuple((self._place(start), self._place(end - 1)) for start, end in ranges)
            for ranges in found
            if ranges
        ]

    def apply(self, edit: Edit) -> Self | None:
        if not isinstance(edit, Simplify):
            return None
        gone = set(edit.parts)
        ranges = [ends for part in edit.parts if isinstance(part, tuple) for ends in part]
        if ranges:
            return self._without(ranges)
        return replace(self, lines=tuple(line for line in self.lines if line[0] not in gone))

    def _without(self, ranges: list[tuple[_Span, _Span]]) -> Self:
        """Cuts out ranges, each given by the line number and column of its first and last byte."""
        rows = {number: row for row, (number, _) in enumerate(self.lines)}
        keep = bytearray(b"\1") * self._starts[-1]
        for (first, column), (last, last_column) in ranges:
            if first in rows and last in rows:
                start = self._starts[rows[first]] + column
                end = self._starts[rows[last]] + last_column + 1
                keep[start:end] = bytes(end - start)
        lines: list[tuple[int, bytes]] = []
        fresh = self.last_number
        for (number, line), start in zip(self.lines, self._starts, strict=False):
            mask = keep[start : start + len(line)]
            if 1 not in mask:
                continue
            is_continued = bool(lines) and not lines[-1][1].endswith((b"\n", b"\r"))
            if 0 in mask or is_continued:
                head = lines.pop()[1] if is_continued else b""
                fresh += 1
                lines.append((fresh, head + _masked(line, mask)))
            else:
                lines.append((number, line))
        return replace(self, lines=tuple(lines), last_number=fresh)

    def _ranges(self, cut: Cut, start: int, end: int) -> list[_Span]:
        """Returns the ranges of bytes that a cut removes from one group.

        `start` and `end` count lines for an item or a frame, and bytes for the other cuts.
        """
        at = self._starts
        match cut:
            case Cut.ITEM:
                return [(at[start], at[end])]
            case Cut.FRAME if end - start > 2:
                body = start + 2 if self._is_lone_brace(start + 1) else start + 1
                return [(at[start], at[body]), (at[end - 1], at[end])]
            case Cut.GROUP | Cut.LAST_TERM | Cut.FIRST_TERM:
                return [(start, end)]
            case Cut.CONTENTS if end - start > 2:
                return [(start + 1, end - 1)]
            case Cut.BRACKETS if end - start > 2:
                return [(start, start + 1), (end - 1, end)]
        return []

    def _is_lone_brace(self, row: int) -> bool:
        return self.lines[row][1].strip() == b"{"

    def _row(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _place(self, offset: int) -> _Span:
        """Returns the line number and the column of a byte."""
        row = self._row(offset)
        return self.lines[row][0], offset - self._starts[row]

    @cached_property
    def _starts(self) -> list[int]:
        """The offset of each line, and then of the end."""
        return list(accumulate((len(line) for _, line in self.lines), initial=0))

    @cached_property
    def _groups(self) -> list[brackets.Group]:
        return list(brackets.scan(self.render()))

    @cached_property
    def _brackets(self) -> list[list[_Span]]:
        return brackets.levels([(start, end) for start, end, real in self._groups if real])

    @cached_property
    def _items(self) -> list[list[_Span]]:
        """The shortest runs of lines that are balanced, by depth; none if all are single lines."""
        first_of: dict[int, int] = {}  # by an item's last line
        last_of: dict[int, int] = {}
        for start, end, _ in self._groups:
            first, last = self._row(start), self._row(end - 1)
            if first == last:
                continue
            if first and self._is_lone_brace(first):
                above = self.lines[first - 1][1].rstrip()
                if above and not above.endswith((b";", b"{", b"}", b",")):
                    first -= 1  # That line is the head of this brace, as `if (x)` is.
            first = first_of.get(first, first)  # `} else {` continues the item that it closes
            first_of[last] = min(first, first_of.get(last, first))
            last_of[first] = last
        if not last_of:
            return []
        edges = first_of.keys() | last_of.keys()
        single = [row for row in range(len(self.lines)) if row not in edges]
        spans = [(row, row + 1) for row in single if not self._is_lone_brace(row)]
        return brackets.levels(spans + [(first, last + 1) for first, last in last_of.items()])


def _masked(line: bytes, mask: bytearray) -> bytes:
    """Returns the bytes that the mask keeps, with a space where two words would run together."""
    kept, end = bytearray(), 0
    while (start := mask.find(1, end)) >= 0:
        end = mask.find(0, start)
        if end < 0:
            end = len(line)
        if kept[-1:].isalnum() and line[start : start + 1].isalnum():
            kept += b" "
        kept += line[start:end]
    return bytes(kept)


def read(data: bytes, path: str = "<input>", *, whole: bool = True) -> Lines:
    """Opens any file as text. With `whole`, only whole lines are cut."""
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise FormatError(f"the file is over the limit of {MAX_LINES:,} lines", path)
    return Lines(tuple(enumerate(data.splitlines(keepends=True))), whole=whole)
