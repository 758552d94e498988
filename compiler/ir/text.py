"""The `.cfg` text form, described in docs/cfg-format.md: `parse(render(m)) == m`."""

from pathlib import Path

from ...base.files import read_bytes
from ...base.text import decode
from ..errors import InvalidModule
from .module import Module
from .parser import parse
from .printer import render
from .version import VERSION

__all__ = ["VERSION", "load", "parse", "render"]


def load(path: str | Path) -> Module:
    """Reads a `.cfg` file. Raises `InvalidModule` if it cannot be read or has a mistake."""
    return parse(decode(read_bytes(Path(path), InvalidModule), str(path), InvalidModule), str(path))
