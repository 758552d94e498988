"""The `.cfg` text form, described in docs/cfg-format.md: `parse(render(m)) == m`."""

import os
from pathlib import Path

from ..errors import InvalidModule
from .module import Module
from .parser import parse
from .printer import VERSION, render

__all__ = ["VERSION", "load", "parse", "render"]

MAX_BYTES = 512 << 20


def load(path: str | Path) -> Module:
    with Path(path).open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_BYTES
        data = b"" if too_large else file.read(MAX_BYTES + 1)  # a pipe has no size
    if too_large or len(data) > MAX_BYTES:
        raise InvalidModule(f"the file is over the limit of {MAX_BYTES >> 20} MiB", str(path))
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
    try:
        return parse(data.decode(encoding), str(path))
    except UnicodeDecodeError as error:
        before = data[: error.start].split(b"\n")
        raise InvalidModule(
            "this is not UTF-8 text", str(path), len(before), len(before[-1]) + 1
        ) from None
