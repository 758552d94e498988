"""Decodes a user's bytes, and makes anyone's text safe to show."""

import re
from json import detect_encoding

from .errors import BadInput

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]+[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
)


def decode(data: bytes, path: str, error: type[BadInput] = BadInput) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32 to text with no byte-order mark and with LF line ends.

    Stray bytes in UTF-8 become surrogate escapes, which `encode` turns back into the same bytes.
    """
    try:
        text = data.decode(detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as broken:
        raise error(f"broken {broken.encoding[:6].upper()} at byte {broken.start}", path) from None
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def printable(text: str) -> str:
    """Removes the colours, links and other controls by which text could drive a terminal."""
    return _ESCAPES.sub("", text)


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 case" or "2,000 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
