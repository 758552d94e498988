"""Whether a toolchain defines the way in which a module's instances meet."""

from collections.abc import Container

from ..compiler.analysis.convergence import Company
from ..compiler.dressing.features import Meeting
from ..compiler.emit.masks import without_mask
from ..compiler.ir import Module
from ..compiler.ir.groups import meets, uses_subgroups


def undefined_meeting(module: Module, name: str, defined: Container[str]) -> str | None:
    """Why it means nothing to target `name`, which has these features."""
    if not meets(module):
        return None
    if Meeting.BARRIERS not in defined:
        return f"instances meet, which target {name} does not define"
    if not uses_subgroups(*module.blocks) or Meeting.RECONVERGENCE in defined:
        return None
    if Meeting.SUBGROUPS in defined:
        return without_mask(module)
    return f"target {name} does not define subgroup operations on this device"


def unproven_meeting(module: Module) -> str | None:
    """For a target that runs nothing, so that the graph must show what the oracle would."""
    return Company(module).unproven_meeting() if meets(module) else None
