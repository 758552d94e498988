"""Reads a log or a reproducer as text, and finds the files on this machine that it names."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...base.errors import UserError
from ...base.files import is_file
from ...base.text import decode

_COLOUR_OR_TIME = re.compile(r"\x1b\[[\d;]*[mK]|^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w./+@%-])[\w./+-]{1,4096}\.[A-Za-z]\w{0,7}\b")


def text_of(data: bytes) -> str:
    """Decodes a log, or returns "" if it is no text.

    A terminal's colours, the time that CI puts before each line and a web page's no-break spaces
    are taken out.
    """
    try:
        return _COLOUR_OR_TIME.sub("", decode(data, "")).replace("\N{NO-BREAK SPACE}", " ")
    except UserError:
        return ""


def found_beside(name: str, log: Path) -> Path | None:
    """Finds a file that a log names: from the log's folder, from ours, or beside the log."""
    return next(iter(_all_found(name, log)), None)


def files_mentioned(text: str, log: Path, words: Sequence[str] = ()) -> list[Path]:
    """Lists the existing files that are named anywhere in a log's `text`, or among `words`."""
    names = {*words, *(word.partition("=")[2] for word in words), *_FILE_NAME.findall(text)}
    return [path for name in sorted(names) for path in _all_found(name, log)]


def _all_found(name: str, log: Path) -> list[Path]:
    places = (log.parent / name, Path(name), log.parent / Path(name).name) if name else ()
    return list(filter(is_file, places))
