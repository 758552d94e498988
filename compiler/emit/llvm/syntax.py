"""How names and types are written, and what differs between versions of LLVM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...ir import BITS, Type

TYPES = {type_: "float" if type_ is Type.F32 else f"i{BITS[type_]}" for type_ in Type}

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_OTHER = re.compile(rb"[^A-Za-z0-9_.]")


def identifier(name: str) -> str:
    """Without its sigil. Quoted if it has to be, with every other byte escaped."""
    if _BARE.fullmatch(name):
        return name
    escaped = _OTHER.sub(lambda byte: b"\\%02X" % byte[0][0], name.encode())
    return f'"{escaped.decode()}"'


def returned(types: Sequence[Type]) -> str:
    """Several results are one struct."""
    names = [TYPES[type_] for type_ in types]
    return f"{{ {', '.join(names)} }}" if names[1:] else names[0] if names else "void"


@dataclass(frozen=True, slots=True)
class LlvmVersion:
    """The text that one major version of LLVM reads, from 14 on."""

    version: int = 22

    def pointer(self, pointee: str, space: int = 0) -> str:
        where = f" addrspace({space})" if space else ""
        return f"{pointee}{where}*" if self.version < 15 else f"ptr{where}"


LATEST = LlvmVersion()
