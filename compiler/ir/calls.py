"""Which functions a module calls."""

from dataclasses import replace

from .module import Module
from .values import Call


def callees(body: Module) -> set[str]:
    """Returns the names of the functions that a body calls directly."""
    steps = (step for block in body.blocks for step in block.instructions)
    return {step.callee for step in steps if isinstance(step, Call)}


def without_uncalled(module: Module) -> Module:
    """Returns the module without the functions that the kernel never calls, even indirectly."""
    if not module.functions:
        return module
    called = callees(module)
    for function in reversed(module.functions):
        if function.name in called:
            called |= callees(function.body)
    return replace(module, functions=tuple(f for f in module.functions if f.name in called))
