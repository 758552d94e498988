"""Gives each subgroup operation, as a first operand, the mask of the lanes that run it together.

CUDA promises no reconvergence, so a kernel must work its masks out. It takes a ballot before each
divergent branch on the way:

    m0 = __ballot_sync(0xffffffff, c);
    if (c) { x = __reduce_add_sync(m0, x); }

The result is only for printing. With the extra operands, it is no valid module.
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
"""The number of lanes in a warp, on every NVIDIA GPU."""


def without_mask(module: Module, uniformity: Uniformity | None = None) -> str | None:
    """Says why some subgroup operation's mask cannot be worked out, or None if all can."""
    uniformity = uniformity or Uniformity(module)
    for node in uniformity.blocks:
        block = module.blocks[node]
        if uses_subgroups(block) and node not in uniformity.origins:
            return f"no ballot tells which lanes reach {block.label}, and CUDA needs their mask"
    return None


def with_masks(module: Module) -> Module:
    """Returns the module with a mask for each subgroup operation, or raises `Unwritable`.

    A module that has its masks already, or needs none, is returned as it is.
    """
    steps = (step for block in module.blocks for step in block.instructions)
    if not any(isinstance(step, Compute) and _lacks_mask(step) for step in steps):
        return module
    uniformity = Uniformity(module)
    if cause := without_mask(module, uniformity):
        raise Unwritable(cause)
    return _MaskInserter(module, uniformity).run()


class _MaskInserter:
    """Gives a mask to each block that has a subgroup operation, and to those that it depends on.

    A block's *origins* are the earlier blocks from which its lanes come. An origin *is split* if
    only some of its lanes do.
    """

    def __init__(self, module: Module, uniformity: Uniformity) -> None:
        self._module, self._uniformity = module, uniformity
        self._names = Names(module.storage())
        self._all_lanes = u32(2 ** min(WARP, size_of(module, WORKGROUP)) - 1)
        self._taken, self._scratch = self._names.fresh("q0"), self._names.fresh("q1")
        self._mask_variables: list[str] = []

    def run(self) -> Module:
        module, masks = self._module, self._choose_masks()
        endings = self._mask_computations(masks)
        blocks = []
        for node, block in enumerate(module.blocks):
            mask = masks.get(node, self._all_lanes)
            code = [_with_mask(step, mask) for step in block.instructions]
            blocks.append(replace(block, instructions=(*code, *endings[node])))
        variables = [Variable(self._taken, Type.BOOL), Variable(self._scratch, Type.BOOL)]
        variables += (Variable(name, Type.U32) for name in self._mask_variables)
        return replace(module, blocks=tuple(blocks), variables=(*module.variables, *variables))

    def _blocks_needing_masks(self) -> list[int]:
        """Returns them with each after its origins."""
        uniformity, needed = self._uniformity, set[int]()
        work = [node for node in uniformity.blocks if uses_subgroups(self._module.blocks[node])]
        while work:
            node = work.pop()
            if node not in needed:
                needed.add(node)
                work += (origin.block for origin in uniformity.origins[node])
        return [node for node in uniformity.blocks if node in needed]

    def _choose_masks(self) -> dict[int, Operand]:
        """Returns each block's mask. A block that has the very lanes of another shares its mask."""
        masks: dict[int, Operand] = {}
        for node in self._blocks_needing_masks():
            origins = self._uniformity.origins[node]
            if not origins:
                masks[node] = self._all_lanes
            elif len(origins) == 1 and not origins[0].is_split:
                masks[node] = masks[origins[0].block]
            else:
                masks[node] = name = self._names.fresh(f"m{len(self._mask_variables)}")
                self._mask_variables.append(name)
        return masks

    def _mask_computations(self, masks: dict[int, Operand]) -> dict[int, list[Instruction]]:
        """Returns, by block, the instructions at its end that set the masks of later blocks."""
        blocks, endings = self._module.blocks, defaultdict[int, list[Instruction]](list)
        for node, mask in masks.items():
            for source, is_split in self._uniformity.origins[node]:
                if is_split:
                    label, taken = blocks[node].label, self._taken
                    endings[source] += _test_edge(blocks[source], label, taken, self._scratch)
                    endings[source].append(Compute(str(mask), Op.BALLOT, (masks[source], taken)))
                elif mask != masks[source]:
                    endings[source].append(Compute(str(mask), Op.COPY, (masks[source],)))
        return endings


def _with_mask(step: Instruction, mask: Operand) -> Instruction:
    if isinstance(step, Compute) and _lacks_mask(step):
        return replace(step, operands=(mask, *step.operands))
    return step


def _lacks_mask(step: Compute) -> bool:
    """Whether it is a subgroup operation with only the operands that the IR gives it."""
    return is_convergent(step) and 0 < len(step.operands) == len(step.op.takes)


def _test_edge(block: Block, label: str, taken: str, scratch: str) -> list[Instruction]:
    """Returns instructions that set `taken` to whether the block's branch leads to this label."""
    end = block.terminator
    if isinstance(end, Branch):
        return [Compute(taken, Op.COPY if end.then == label else Op.NOT, (end.condition,))]
    assert isinstance(end, Switch)
    is_default = end.default == label
    # The default is taken if the selector is none of the values that lead elsewhere.
    test, join = (Op.NE, Op.AND) if is_default else (Op.EQ, Op.OR)
    first, *rest = (u32(value) for value, to in end.cases if (to == label) != is_default)
    code: list[Instruction] = [Compute(taken, test, (end.selector, first))]
    for value in rest:
        code += (
            Compute(scratch, test, (end.selector, value)),
            Compute(taken, join, (taken, scratch)),
        )
    return code
