"""The kinds of output, besides a module in the input's language, that `--miscompile` can run."""

import re
from functools import partial
from typing import Any

from ..reducer.execution.host.code import HostCode
from ..reducer.meaning.interface import Compiled, Meaning
from ..reducer.meaning.outputs import OutputKind, compiled_form
from .runners.ptx_code import PtxCode

_LLVM_IR = "LLVM IR"
_PTX = re.compile(rb"^[ \t]*\.target[ \t]+sm_", re.MULTILINE)
_OBJECT = re.compile(rb"\x7fELF|\xcf\xfa\xed\xfe")  # ELF, or 64-bit Mach-O
_ASSEMBLY = re.compile(rb"^[ \t]*\.(?:text|file|section|globl)\b(?!\S*:)", re.MULTILINE)


def _shader(source: Meaning[Any], output: bytes) -> Compiled[Any]:
    """Returns a compiled shader, with the drivers that are to confirm what it does."""
    from ..reducer.shaders.meaning import ShaderMeaning
    from .runners.shader_devices import software_devices

    compiled = compiled_form(source, output)
    assert isinstance(compiled, ShaderMeaning)
    compiled.devices = software_devices()
    return compiled


OUTPUT_KINDS = (
    OutputKind("its assembly", "SPIR-V", bool, _shader),
    OutputKind("PTX", _LLVM_IR, _PTX.search, PtxCode.of),
    OutputKind("an object file", _LLVM_IR, _OBJECT.match, partial(HostCode.of, ".o")),
    OutputKind("assembly", _LLVM_IR, _ASSEMBLY.search, partial(HostCode.of, ".s")),
)
"""The first that fits is taken, so a device's rows come before the host's."""
