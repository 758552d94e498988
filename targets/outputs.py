"""The kinds of output, besides a module in the input's language, that `--miscompile` can run."""

import re
from functools import partial

from ..reducer.execution.host.code import HostCode
from ..reducer.meaning.outputs import OutputKind

_LLVM_IR = "LLVM IR"
_OBJECT = re.compile(rb"\x7fELF|\xcf\xfa\xed\xfe")  # ELF, or 64-bit Mach-O
_ASSEMBLY = re.compile(rb"^[ \t]*\.(?:text|file|section|globl)\b(?!\S*:)", re.MULTILINE)

OUTPUT_KINDS = (
    OutputKind("an object file", _LLVM_IR, _OBJECT.match, partial(HostCode.of, ".o")),
    OutputKind("assembly", _LLVM_IR, _ASSEMBLY.search, partial(HostCode.of, ".s")),
)
"""The first that fits is taken, so a device's rows come before the host's."""
