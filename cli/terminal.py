"""Text for a terminal."""

import re

_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Without the escape sequences by which a tool's output or a fixture could drive a terminal."""
    return _CONTROLS.sub("", text)
