"""Writes the WGSL that the wgpu device runs: one statement for each construct of a module.

It uses no idioms, so the driver gets just what the restructurer made. The form `.wgsl`, which users
and targets are given, comes from `emit_source`.
"""

from ..ir import Module, Store, Type
from .source.languages import WGSL
from .source.program import Program
from .source.syntax import Body, If, Name, Verbatim
from .source.translation import Translator

MAX_NESTING = 126
"""WGSL allows braces 127 deep, and the function's own are the first."""


def emit_wgsl(module: Module, if_cut_short: Store | None = None) -> str:
    """Returns a structured module as a shader whose `main` is bound as `shader` describes.

    Some drivers give a shader a budget of loop iterations, and once that is spent, end every loop
    after one. With `if_cut_short`, a thread finishes with a loop of two iterations, and makes that
    store if the loop ends early.
    """

    def ending(translator: Translator) -> Body:
        if if_cut_short is None:
            return []
        store, _ = translator.statements([if_cut_short])
        return [
            Verbatim("var left = work[0] | 0x10000u;"),
            Verbatim("loop { left = left >> 16u; if left == 0u { break; } }"),
            If(Name("left != 0u", Type.BOOL), store),
        ]

    return Program(module, WGSL, None).text(ending)
