"""The table of formats, and all that reading a file involves before its format takes over.

The format is told from the content. A text reader gets a `str` with no byte-order mark, with LF
line ends, and with any log lines above the module blanked, so that line numbers still hold.
Bytes that are not UTF-8 arrive as surrogate escapes, so render with `errors="surrogateescape"`.
"""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..document import Document
from ..errors import FormatError
from . import cfg, lines, llvm
from .dot import document as dot
from .limits import MAX_BLOCKS, MAX_BYTES
from .spirv import assembly, binary
from .xir import dump, interchange


@dataclass(frozen=True, slots=True)
class BinaryFormat:
    name: str  # also its extension
    magic: tuple[bytes, ...]
    read: Callable[[bytes, str], Document]  # from the content and the path


@dataclass(frozen=True, slots=True)
class TextFormat:
    name: str  # also its extension
    opening: str  # matches, after indentation, any line that can be a module's first
    comment: tuple[str, ...]  # how comments start; those above the module are kept
    once: str | None  # matches a line that each module has at most once
    read: Callable[[str, str], Document]  # from the text and the path


BINARY_FORMATS: tuple[BinaryFormat, ...] = (
    BinaryFormat("bc", llvm.MAGIC, llvm.read_bitcode),
    BinaryFormat("spv", (binary.MAGIC, binary.MAGIC[::-1]), binary.read),
)

TEXT_FORMATS: tuple[TextFormat, ...] = (
    TextFormat("cfg", r"cfg[ \t]+\d+\b", ("#",), r"cfg[ \t]+\d+\b", cfg.read),
    TextFormat("ll", llvm.OPENING, (";",), llvm.ONCE, llvm.read),
    TextFormat(
        "spvasm",
        r"(?:%\S+[ \t]+=[ \t]+)?Op[A-Z]\w+(?:\s|$)",
        (";",),
        r"OpMemoryModel\s",
        assembly.read,
    ),
    TextFormat("xir", r"xir\.text\b", (";",), r"xir\.text\b", interchange.read),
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

_LIKELY_HEAD = 1 << 16  # characters; only a module deep in a log needs all of it searched
_BANNER = r"(?:[;#] |// )?(?:\*\*\* |-+// )IR Dump "
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_document(path: Path, *, fallback: bool = False) -> Document:
    """With `fallback`, a file in no known format is read as lines rather than refused."""
    with path.open("rb") as file:
        too_large = path.stat().st_size > MAX_BYTES
        data = b"" if too_large else file.read(MAX_BYTES + 1)
    if too_large or len(data) > MAX_BYTES:
        raise FormatError(f"the file is over the limit of {MAX_BYTES >> 20} MiB", str(path))
    return parse_document(data, str(path), fallback=fallback)


def parse_document(data: bytes, path: str = "<input>", *, fallback: bool = False) -> Document:
    if not data.strip():
        raise FormatError("the file is empty", path)
    document = _read_known(data, path)
    if document is None:
        if fallback:
            return lines.read(data)
        raise FormatError(f"the content is in none of the formats {' '.join(SUFFIXES)}", path, 1, 1)
    if document.size().blocks > MAX_BLOCKS:
        raise FormatError(f"the module is over the limit of {MAX_BLOCKS:,} blocks", path)
    return document


def _read_known(data: bytes, path: str) -> Document | None:
    for kind in BINARY_FORMATS:
        if data.startswith(kind.magic):
            return kind.read(data, path)
    text = _decode(data, path)
    row, start = _earliest_opening(text[:_LIKELY_HEAD])
    if row is None:
        row, start = _earliest_opening(text)
    if row is None:
        # A module that is broken from its first line still deserves its own reader's message.
        named = [row for row in TEXT_FORMATS if path.endswith(f".{row.name}")]
        return named[0].read(text, path) if named else None
    _refuse_several_dumps(text, row, path)
    above = text[:start].split("\n")
    kept = [
        line if line.lstrip().startswith(row.comment) or line.isspace() else "" for line in above
    ]
    return row.read("\n".join(kept) + text[start:], path)


def _earliest_opening(text: str) -> tuple[TextFormat | None, int]:
    row, start = None, len(text)
    for candidate in TEXT_FORMATS:
        match = _line(candidate.opening).search(text)
        if match and match.start() < start:
            row, start = candidate, match.start()
    return row, start


def _decode(data: bytes, path: str) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeDecodeError as error:
        raise FormatError(f"broken UTF-16 at byte {error.start}", path) from error
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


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
