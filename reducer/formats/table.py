"""The table of formats, and all that reading a file involves before its format takes over.

The format is told from the content. A text reader gets a `str` with no byte-order mark, with LF
line ends, and with any log lines above the module blanked, so that line numbers still hold.
Bytes that are not UTF-8 arrive as surrogate escapes, so render with `errors="surrogateescape"`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...base.files import read_bytes
from ...base.limits import MAX_BLOCKS
from ...base.text import decode
from ..document import Document
from ..errors import FormatError
from . import cfg, lines, llvm, sources
from .dot import reader as dot
from .spirv import assembly, binary
from .xir import dump, interchange


@dataclass(frozen=True, slots=True)
class BinaryFormat:
    name: str  # also its extension
    magic: tuple[bytes, ...]
    read: Callable[[bytes, str], Document]  # from the content and the path
    block: tuple[bytes, ...] = ()  # one of these starts each block


@dataclass(frozen=True, slots=True)
class TextFormat:
    name: str  # also its extension
    opening: str  # matches, after indentation, any line that can be a module's first
    comment: tuple[str, ...]  # how comments start; those above the module are kept
    once: str | None  # matches a line that each module has at most once
    read: Callable[[str, str], Document]  # from the text and the path
    block: str | None = None  # matches at most once for each block


_LABEL = b"\xf8\0\2\0"  # the first word of an OpLabel
_LLVM_BLOCK = r"(?:\n|: )[ \t]*+(?:br|ret|switch|unreachable)\s"
_XIR_BLOCK = r"\sblock \d"

BINARY_FORMATS: tuple[BinaryFormat, ...] = (
    BinaryFormat("bc", llvm.MAGIC, llvm.read_bitcode),
    BinaryFormat("spv", (binary.MAGIC, binary.MAGIC[::-1]), binary.read, (_LABEL, _LABEL[::-1])),
)

TEXT_FORMATS: tuple[TextFormat, ...] = (
    TextFormat("cfg", r"cfg[ \t]+\d+\b", ("#",), r"cfg[ \t]+\d+\b", cfg.read, r"\n *[\w.]++:"),
    TextFormat("ll", llvm.OPENING, (";",), llvm.ONCE, llvm.read, _LLVM_BLOCK),
    TextFormat(
        "spvasm",
        r"(?:%\S+[ \t]+=[ \t]+)?Op[A-Z]\w+(?:\s|$)",
        (";",),
        r"OpMemoryModel\s",
        assembly.read,
        r"= *OpLabel\b",
    ),
    TextFormat("xir", r"xir\.text\b", (";",), r"xir\.text\b", interchange.read, _XIR_BLOCK),
    TextFormat("xir", r"module;|(?:kernel|callable) %\d", ("//",), "module;", dump.read),
    TextFormat("xir", r'\{(?=\s*"[\s\S]{0,2000}luisa\.xir\.debug)', (), None, dump.read_json),
    TextFormat(
        "dot",
        r"(?:/\*.*?\*/ *)?(?i:(?:strict +)?digraph\b|graph\b.*\{)",
        ("//", "#"),
        None,
        dot.read,
    ),
)

SUFFIXES = tuple(dict.fromkeys(f".{row.name}" for row in TEXT_FORMATS + BINARY_FORMATS))

# A module nearly always starts within this many characters, so the rest of a large file is searched
# only if none does.
_LIKELY_HEAD = 1 << 16
# No block takes fewer characters than this, so a shorter file cannot be over the limit of blocks.
_SHORTEST_BLOCK = 4
_BANNER = r"(?:[;#] |// )?(?:\*\*\* |-+// )IR Dump "
_TOO_MANY_BLOCKS = f"the module is over the limit of {MAX_BLOCKS:,} blocks"


def read_document(path: Path, *, fallback: bool = False) -> Document:
    """Reads a file in any format, as `parse_document` reads its content."""
    return parse_document(read_bytes(path, FormatError), str(path), fallback=fallback)


def parse_document(data: bytes, path: str = "<input>", *, fallback: bool = False) -> Document:
    """Reads a document, whose format is told from its content. Raises `FormatError` if it cannot.

    `path` names the file in errors, and its extension settles doubts. With `fallback`, content in
    no known format is read as plain text rather than refused.
    """
    if not data.strip():
        raise FormatError("the file is empty", path)
    document = _read_known(data, path)
    if document is None:
        if fallback:
            return lines.read(data, path, whole=False)
        raise FormatError(f"the content is in none of the formats {' '.join(SUFFIXES)}", path, 1, 1)
    if document.size().blocks > MAX_BLOCKS:
        raise FormatError(_TOO_MANY_BLOCKS, path)
    return document


def _read_known(data: bytes, path: str) -> Document | None:
    """Reads a module in one of the known formats, or returns None if the file holds none."""
    for kind in BINARY_FORMATS:
        if data.startswith(kind.magic):
            if sum(map(data.count, kind.block)) > MAX_BLOCKS:
                raise FormatError(_TOO_MANY_BLOCKS, path)
            return kind.read(data, path)
    text = decode(data, path, FormatError)
    row, start = _earliest_opening(text[:_LIKELY_HEAD])
    if row is None:
        row, start = _earliest_opening(text)
    if row is None:
        # A module that is broken from its first line still deserves its own reader's message.
        named = [row for row in TEXT_FORMATS if path.lower().endswith(f".{row.name}")]
        return named[0].read(text, path) if named else None
    is_named = path.lower().endswith(SUFFIXES)
    if sources.holds_opening(text, start, path, is_named):
        return None
    try:
        return _read_module(text, row, start, path)
    except FormatError:
        if is_named or not sources.resembles_source(text, start, path):
            raise
        return None


def _read_module(text: str, row: TextFormat, start: int, path: str) -> Document:
    """Reads the module that opens at `start`, with the log lines above it blanked."""
    _refuse_several_dumps(text, row, path)
    # Blocks are counted by a pattern first, since reading too large a module would take minutes.
    if row.block and len(text) > _SHORTEST_BLOCK * MAX_BLOCKS:
        for _ in islice(re.finditer(row.block, text), MAX_BLOCKS, None):
            raise FormatError(_TOO_MANY_BLOCKS, path)
    above = text[:start].split("\n")
    kept = [
        line if line.lstrip().startswith(row.comment) or line.isspace() else "" for line in above
    ]
    return row.read("\n".join(kept) + text[start:], path)


def _earliest_opening(text: str) -> tuple[TextFormat | None, int]:
    """Returns the format of the first line that could open a module, and that line's offset."""
    row, start = None, len(text)
    for candidate in TEXT_FORMATS:
        match = _line(candidate.opening).search(text)
        if match and match.start() < start:
            row, start = candidate, match.start()
    return row, start


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*+(?:{pattern})", re.MULTILINE)


def _refuse_several_dumps(text: str, row: TextFormat, path: str) -> None:
    for pattern in filter(None, (_BANNER if "IR Dump " in text else None, row.once)):
        starts = [match.start() for match in _line(pattern).finditer(text)]
        if len(starts) > 1:
            cause = (
                f"this log holds {len(starts)} dumps, and the second starts here; "
                "put the one that fails in a file of its own"
            )
            raise FormatError.at(cause, path, text, starts[1])
