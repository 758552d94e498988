"""The last line of an exported test, which shows whose it is and whether it has been edited."""

import hashlib
from pathlib import Path

from ...base.files import is_file
from .script import Exported

_DIGITS = 16
"""The length of the checksum, which guards against accidents only."""


def stamped(exported: Exported, text: str) -> str:
    """Returns a text of the test, followed by a checksum of that text and of its fixture."""
    checksum = hashlib.sha256(f"{exported.fixture}\n{text}".encode()).hexdigest()[:_DIGITS]
    return f"{text}{exported.comment} cfgcut's checksum of this test is {checksum}\n"


def is_untouched(path: Path, exported: Exported) -> bool:
    """Whether a file is a test of the same fixture, just as some export has written it."""
    if not is_file(path):
        return False
    held = path.read_bytes().decode(errors="replace")
    before_stamp = held.removesuffix("\n").rpartition("\n")[0] + "\n"
    return held in (exported.text, stamped(exported, before_stamp))
