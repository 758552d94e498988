"""The `.cfg` text form, described in docs/cfg-format.md: `parse(render(m)) == m`."""

from pathlib import Path

from ..errors import InvalidModule
from .module import Module
from .parser import parse
from .printer import VERSION, render

__all__ = ["VERSION", "load", "parse", "render"]


def load(path: str | Path) -> Module:
    data = Path(path).read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
    try:
        return parse(data.decode(encoding), str(path))
    except UnicodeDecodeError as error:
        before = data[: error.start].split(b"\n")
        raise InvalidModule(
            "this is not UTF-8 text", str(path), len(before), len(before[-1]) + 1
        ) from None
