"""Tests cfgcut's own printer on a case before a wrong result is blamed on anyone else.

The module is printed as C with only the idioms that the target's language has, so with the same
statements, and is compiled unoptimised for the host. Without a `cc` there is no such test.
"""

import ctypes
import platform
import sys
import tempfile
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ...base.programs import locate
from ...compiler.emit.source import LANGUAGES, emit_source
from ..chain.opinions import Opinion
from ..chain.stages import Command
from ..forms import Form
from ..runners import driver


class Driver:
    """As those in `standalone` are, for a shared library and every instance at once."""

    def __init__(self) -> None:
        self.name = self.version = platform.machine()

    def load(self, code: bytes, count: int) -> Any:
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(code)
            file.flush()
            return ctypes.CDLL(file.name).kernel

    def dispatch(self, kernel: Any, buffers: Sequence[Sequence[int]]) -> list["array[int]"]:
        work, *own = (array("I", words) for words in buffers)
        for instance in range(count := work[0]):
            starts = (each.buffer_info()[0] + 4 * instance * len(each) // count for each in own)
            kernel(instance, *map(ctypes.c_void_p, starts))
        return [work, *own]


class _Host(driver.Driver):
    name, suffixes = "host", (".so",)
    script, remedy = sys.modules[__name__], "report this to cfgcut"


@cache
def control(suffix: str) -> Opinion | None:
    """For a case that was written in the form of this suffix."""
    if suffix not in LANGUAGES or (program := locate("cc")) is None:
        return None
    twin = replace(LANGUAGES[".c"], lacks=LANGUAGES[".c"].lacks | LANGUAGES[suffix].lacks)
    flags = ("-w", "-shared", "-fPIC", "{input}", "-o", "{output}")
    return Opinion(
        "Printed as C with the same statements, and compiled for the host",
        (Command(name="cc", output=".so", program=program, arguments=flags),),
        _Host(),
        Form(".c", lambda module: emit_source(module, twin).encode()),
    )
