"""Whether a toolchain defines the way in which a module's instances meet."""

from collections.abc import Container

from ..compiler.analysis.convergence import Uniformity
from ..compiler.emit.masks import without_mask
from ..compiler.ir import Module
from ..compiler.ir.features import Convergent
from ..compiler.ir.groups import is_cooperative, uses_subgroups


def undefined_convergence(module: Module, name: str, defined: Container[str]) -> str | None:
    """Why it means nothing to target `name`, which has these features."""
    if not is_cooperative(module):
        return None
    if Convergent.BARRIERS not in defined:
        return f"instances meet, which target {name} does not define"
    if not uses_subgroups(*module.blocks) or Convergent.RECONVERGENCE in defined:
        return None
    if Convergent.SUBGROUPS in defined:
        return without_mask(module)
    return f"target {name} does not define subgroup operations on this device"


def unproven_convergence(module: Module) -> str | None:
    """For a target that runs nothing, so that the graph must show what the oracle would."""
    return Uniformity(module).unproven_convergence() if is_cooperative(module) else None
