"""Gives each subgroup operation, as a first operand, the mask of the lanes that run it together.

CUDA promises no reconvergence, so a kernel must work its masks out: it takes a ballot at each fork
on the way. The result is for printing, and is no valid module.
"""

from collections import defaultdict
from dataclasses import replace

from ..analysis.convergence import Uniformity
from ..errors import Unwritable
from ..ir import (
    Block,
    Branch,
    Compute,
    Instruction,
    Module,
    Names,
    Op,
    Operand,
    Switch,
    Type,
    Variable,
    u32,
)
from ..ir.groups import WORKGROUP, is_convergent, size_of, uses_subgroups

WARP = 32


def without_mask(module: Module, uniformity: Uniformity | None = None) -> str | None:
    """Why some operation's mask cannot be worked out."""
    uniformity = uniformity or Uniformity(module)
    for node in uniformity.blocks:
        if uses_subgroups(block := module.blocks[node]) and node not in uniformity.origins:
            return f"no ballot tells which lanes reach {block.label}, and CUDA needs their mask"
    return None


def with_masks(module: Module) -> Module:
    """One that has them already, or needs none, is left as it is."""
    steps = (step for block in module.blocks for step in block.instructions)
    if not any(isinstance(s, Compute) and _lacks_mask(s) for s in steps):
        return module
    uniformity, blocks, names = Uniformity(module), module.blocks, Names(module.storage())
    if cause := without_mask(module, uniformity):
        raise Unwritable(cause)
    needed, work = set[int](), [k for k in uniformity.blocks if uses_subgroups(blocks[k])]
    while work:
        if (node := work.pop()) not in needed:
            needed.add(node)
            work += (origin.block for origin in uniformity.origins[node])
    everyone = u32((1 << min(WARP, size_of(module, WORKGROUP))) - 1)
    flag, other = names.fresh("q0"), names.fresh("q1")
    variables = [Variable(flag, Type.BOOL), Variable(other, Type.BOOL)]
    masks: dict[int, Operand] = {}
    for node in filter(needed.__contains__, uniformity.blocks):
        origins = uniformity.origins[node]
        if origins[1:] or (origins and origins[0].is_split):
            masks[node] = name = names.fresh(f"m{len(variables) - 2}")
            variables.append(Variable(name, Type.U32))
        else:
            masks[node] = masks[origins[0].block] if origins else everyone
    endings = defaultdict[int, list[Instruction]](list)
    for node, mask in masks.items():
        for source, is_split in uniformity.origins[node]:
            if is_split:
                endings[source] += _takes(blocks[source], blocks[node].label, flag, other)
                endings[source].append(Compute(str(mask), Op.BALLOT, (masks[source], flag)))
            elif mask != masks[source]:
                endings[source].append(Compute(str(mask), Op.COPY, (masks[source],)))

    def masked(node: int, step: Instruction) -> Instruction:
        if isinstance(step, Compute) and _lacks_mask(step):
            return replace(step, operands=(masks.get(node, everyone), *step.operands))
        return step

    changed = (
        replace(block, instructions=(*(masked(k, s) for s in block.instructions), *endings[k]))
        for k, block in enumerate(blocks)
    )
    return replace(module, blocks=tuple(changed), variables=(*module.variables, *variables))


def _lacks_mask(step: Compute) -> bool:
    return is_convergent(step) and 0 < len(step.operands) == len(step.op.takes)


def _takes(block: Block, label: str, flag: str, other: str) -> list[Instruction]:
    """Sets `flag` to whether the fork leads to this label."""
    end = block.terminator
    if isinstance(end, Branch):
        return [Compute(flag, Op.COPY if end.then == label else Op.NOT, (end.condition,))]
    assert isinstance(end, Switch)
    is_default = end.default == label
    test, join = (Op.NE, Op.AND) if is_default else (Op.EQ, Op.OR)
    first, *rest = (u32(value) for value, to in end.cases if (to == label) != is_default)
    code: list[Instruction] = [Compute(flag, test, (end.selector, first))]
    for value in rest:
        code += (Compute(other, test, (end.selector, value)), Compute(flag, join, (flag, other)))
    return code
