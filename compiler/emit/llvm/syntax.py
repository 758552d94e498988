"""How names and types are written, and what differs between versions of LLVM."""

import re
from dataclasses import dataclass

from ...ir import Type

TYPES = {Type.BOOL: "i1", Type.U32: "i32", Type.U64: "i64"}

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_OTHER = re.compile(rb"[^A-Za-z0-9_.]")


def identifier(name: str) -> str:
    """Without its sigil. Quoted if it has to be, with every other byte escaped."""
    if _BARE.fullmatch(name):
        return name
    escaped = _OTHER.sub(lambda byte: b"\\%02X" % byte[0][0], name.encode())
    return f'"{escaped.decode()}"'


@dataclass(frozen=True, slots=True)
class Dialect:
    """The text that one major version of LLVM reads, from 14 on."""

    version: int = 22

    def pointer(self, pointee: str, space: int = 0) -> str:
        where = f" addrspace({space})" if space else ""
        return f"{pointee}{where}*" if self.version < 15 else f"ptr{where}"


LATEST = Dialect()
