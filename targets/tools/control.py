"""Tests cfgcut's own printer on a case before a wrong result is blamed on anyone else.

The module is printed as C with only the idioms that the target's language has, so with the same
statements, and is compiled unoptimised for the host. Without a `cc` there is no such test.
"""

from dataclasses import replace
from functools import cache

from ...base.programs import locate
from ...compiler.emit.source import LANGUAGES, emit_source
from ..chain.opinions import Opinion
from ..chain.stages import Command
from ..forms import Form
from ..runners.native import SharedLibrary


@cache
def control(suffix: str) -> Opinion | None:
    """Returns the control run for a case that was written in the language of this suffix."""
    if suffix not in LANGUAGES or (program := locate("cc")) is None:
        return None
    twin = replace(LANGUAGES[".c"], lacks=LANGUAGES[".c"].lacks | LANGUAGES[suffix].lacks)
    flags = ("-w", "-shared", "-fPIC", "{input}", "-o", "{output}")
    return Opinion(
        "Printed as C with the same statements, and compiled for the host",
        (Command(name="cc", output=".so", program=program, arguments=flags),),
        SharedLibrary("kernel"),
        Form(".c", lambda module: emit_source(module, twin).encode()),
    )
