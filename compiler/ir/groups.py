"""How a module's instances are grouped, and whether they cooperate.

Instances are dealt in order into workgroups, and those into subgroups. An instance's *lane* is its
position in its subgroup. Both sizes are powers of two. Barriers and subgroup operations are
*convergent*: they involve all the instances of a group that run them together.
"""

from collections.abc import Iterator

from ..errors import Unwritable
from .module import Block, Module
from .operations import Effect, Op
from .values import Compute, Instruction

WORKGROUP, SUBGROUP = "workgroup-size", "subgroup-size"
USUAL = {WORKGROUP: 64, SUBGROUP: 32}
"""The sizes where a module sets none: a subgroup is one warp, and a workgroup is two."""
LARGEST = {WORKGROUP: 128, SUBGROUP: 32}
"""The largest sizes. Every Vulkan device has such workgroups, and a ballot must fit one u32."""

CONVERGENT = frozenset(op for op in Op if op.effect is Effect.CONVERGENT)


def size_of(module: Module, key: str) -> int:
    """Returns the module's `WORKGROUP` or `SUBGROUP` size."""
    return int(dict(module.settings).get(key, USUAL[key]))


def size_problem(key: str, word: str) -> str | None:
    """Says what is wrong with this value of a group's size, or returns None."""
    if word in (str(1 << k) for k in range(LARGEST[key].bit_length())):
        return None
    return f"{key} must be a power of two from 1 to {LARGEST[key]}, not {word}"


def whole_groups(module: Module, instances: int) -> int:
    """Rounds a number of instances up to whole workgroups."""
    size = size_of(module, WORKGROUP)
    return (instances + size - 1) // size * size


def is_convergent(step: Instruction) -> bool:
    return type(step) is Compute and step.op in CONVERGENT


def convergent_in(*blocks: Block) -> Iterator[Op]:
    """Yields the barriers and subgroup operations of some blocks."""
    ops = [step.op for block in blocks for step in block.instructions if type(step) is Compute]
    return filter(CONVERGENT.__contains__, ops)


def uses_subgroups(*blocks: Block) -> bool:
    return any(op is not Op.BARRIER for op in convergent_in(*blocks))


def is_cooperative(module: Module) -> bool:
    """Returns whether what one instance does can depend on another."""
    return any(each.is_shared for each in module.variables) or any(convergent_in(*module.blocks))


def refuse_cooperation(module: Module, who: str) -> None:
    """Raises `Unwritable` for a cooperative module. `who` names what cannot take one."""
    if is_cooperative(module):
        raise Unwritable(f"{who} has no barriers, shared arrays or subgroup operations")
