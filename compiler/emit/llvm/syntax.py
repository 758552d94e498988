"""How names and types are written, and what differs between versions of LLVM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...ir import BITS, Type

TYPES = {type_: "float" if type_ is Type.F32 else f"i{BITS[type_]}" for type_ in Type}

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_OTHER = re.compile(rb"[^A-Za-z0-9_.]")


def identifier(name: str) -> str:
    """Returns a name as LLVM writes it after `%` or `@`.

    An unusual name is quoted, with its unusual bytes escaped: `a b` becomes `"a\\20b"`.
    """
    if _BARE.fullmatch(name):
        return name
    escaped = _OTHER.sub(lambda byte: b"\\%02X" % byte[0][0], name.encode())
    return f'"{escaped.decode()}"'


def result_type(types: Sequence[Type]) -> str:
    """Returns the return type of a function with these results. Several make one struct."""
    if not types:
        return "void"
    if len(types) == 1:
        return TYPES[types[0]]
    return f"{{ {', '.join(TYPES[type_] for type_ in types)} }}"


@dataclass(frozen=True, slots=True)
class LlvmVersion:
    """The dialect of IR that one major version of LLVM reads, from 14 on."""

    version: int = 22

    def pointer(self, pointee: str, space: int = 0) -> str:
        """Returns the type of a pointer in an address space. Only LLVM 14 names the pointee."""
        where = f" addrspace({space})" if space else ""
        return f"{pointee}{where}*" if self.version < 15 else f"ptr{where}"


LATEST = LlvmVersion()
