"""What the wgpu device runs: a structured module in WGSL, statement for statement from its tree."""

from ..ir import Module, Store, Type
from .source.languages import WGSL
from .source.program import Program
from .source.scope import Scope
from .source.syntax import Body, If, Name, Verbatim

MAX_NESTING = 126
"""WGSL allows braces 127 deep, and the function's own are the first."""


def emit_wgsl(module: Module, if_cut_short: Store | None = None) -> str:
    """With the entry point `main`, bound as `shader` describes. It must be structured.

    Some drivers give a shader a budget of iterations, and then end every loop after one. With
    `if_cut_short`, a thread finishes with a loop of two, and makes that store if it ends early.
    """

    def ending(scope: Scope) -> Body:
        if if_cut_short is None:
            return []
        return [
            Verbatim("var left = work[0] | 0x10000u;"),
            Verbatim("loop { left = left >> 16u; if left == 0u { break; } }"),
            If(Name("left != 0u", Type.BOOL), scope.statements([if_cut_short])[0]),
        ]

    return Program(module, WGSL, None).text(ending)
