"""The fallback: any file at all, as a sequence of lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...base.limits import MAX_LINES
from ..document import Size
from ..edits import Aspect, Edit, Part, Simplify
from ..errors import FormatError
from ..outline import Outline


@dataclass(frozen=True, slots=True)
class Lines:
    lines: tuple[tuple[int, bytes], ...]  # each with its first number, which names it as a part
    format: str = "lines"

    def render(self) -> bytes:
        return b"".join(line for _, line in self.lines)

    def size(self) -> Size:
        return Size(0, len(self.lines), 0, 0)

    def outline(self) -> Outline:
        return ()

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return [number for number, _ in self.lines] if aspect is Aspect.STATEMENTS else ()

    def apply(self, edit: Edit) -> Self | None:
        if not isinstance(edit, Simplify):
            return None
        gone = set(edit.parts)
        return type(self)(tuple(line for line in self.lines if line[0] not in gone))


def read(data: bytes, path: str = "<input>") -> Lines:
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise FormatError(f"the file is over the limit of {MAX_LINES:,} lines", path)
    return Lines(tuple(enumerate(data.splitlines(keepends=True))))
