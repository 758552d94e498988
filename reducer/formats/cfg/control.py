"""A module's outline, and the edits to its graph. With no phis, an edge needs no repair."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from ....base.graph import Dominators, representative
from ....compiler import ir
from ....compiler.ir.terminators import constant_slot, ending_of
from ...edits import Reshape
from ...outline import Block
from .flow import has_effect, names_read, written


def outline_block(block: ir.Block) -> Block:
    terminator = block.terminator
    return Block(
        block.label,
        ending_of(terminator),
        ir.successors(terminator),
        _has_payload(block),
        constant_slot(terminator),
        statements=len(block.instructions),
        merge=ir.merge_of(terminator),
        continue_target=terminator.target if isinstance(terminator, ir.Loop) else None,
    )


def _has_payload(block: ir.Block) -> bool:
    """Returns whether a block does anything besides computing its condition or selector."""
    deciding = {ir.operand_of(block.terminator)}
    for instruction in reversed(block.instructions):
        if has_effect(instruction) or deciding.isdisjoint(written(instruction)):
            return True
        deciding.update(names_read(instruction))
    return False


def reshape(module: ir.Module, edit: Reshape, is_kernel: bool) -> ir.Module:
    """Applies a `Reshape` to one body."""
    hoisted = _hoisted(module, edit) if edit.keep_payload else {}
    if edit.entry is not None:  # the old entry sets the variables up
        hoisted.setdefault(module.entry, module.blocks[0].instructions)
    names = ir.Names(module.storage())
    variables = list(module.variables)
    blocks = []
    for block in module.blocks:
        if block.label in edit.dropped:
            continue
        code, terminator = block.instructions + hoisted.get(block.label, ()), block.terminator
        if block.label == edit.entry:
            code = hoisted.get(module.entry, ()) + code
        slots = edit.successors.get(block.label)
        if slots is not None:
            if isinstance(terminator, ir.Branch) and len(slots) > 2:
                # A branch that gains slots becomes a switch. Only the kernel has an `id` for it.
                selector = names.fresh("way")
                variables.append(ir.Variable(selector, ir.Type.U32))
                cast = ir.Compute(selector, ir.Op.CAST, (terminator.condition,))
                code += (ir.Compute(selector, ir.Op.ID) if is_kernel else cast,)
                terminator = ir.Switch(selector, "", (), terminator.merge)
            terminator = _with_slots(terminator, slots)
        merge = ir.merge_of(terminator)
        if merge in edit.dropped:
            terminator = _with_merge(terminator, edit.forward.get(merge or ""))
        blocks.append(ir.Block(block.label, code, terminator, block.unroll))
    if edit.entry is not None:
        blocks.sort(key=lambda block: block.label != edit.entry)
    return replace(module, blocks=tuple(blocks), variables=tuple(variables))


def _hoisted(module: ir.Module, edit: Reshape) -> dict[str, tuple[ir.Instruction, ...]]:
    """Returns the dropped blocks' instructions, each under its nearest surviving dominator, or else
    the old entry."""
    blocks = module.by_label()
    tree = Dominators({label: ir.successors(block.terminator) for label, block in blocks.items()})
    up = {label: above for label, above in tree.parent.items() if label in edit.dropped}
    moved: dict[str, list[ir.Instruction]] = {}
    for label in tree.reverse_postorder:
        if label in edit.dropped:
            moved.setdefault(representative(up, label), []).extend(blocks[label].instructions)
    return {label: tuple(code) for label, code in moved.items()}


def _with_slots(terminator: ir.Terminator, slots: Sequence[str | None]) -> ir.Terminator:
    """Returns the terminator with these targets. None drops a slot, and further slots are new
    cases."""
    targets = [target for target in slots if target is not None]
    if not targets:
        return ir.Return()
    if len(targets) == len(ir.successors(terminator)) == len(slots):
        return ir.with_successors(terminator, targets)
    if len(targets) == 1 or not isinstance(terminator, ir.Switch):
        return ir.Jump(targets[0])
    values = [value for value, _ in terminator.cases]
    taken = set(values)
    unused = (value for value in count() if value not in taken)
    values += [next(unused) for _ in slots[len(values) + 1 :]]
    arms = [(value, to) for value, to in zip([0, *values], slots, strict=True) if to is not None]
    return ir.Switch(terminator.selector, targets[0], tuple(arms[1:]), terminator.merge)


def _with_merge(terminator: ir.Terminator, merge: str | None) -> ir.Terminator:
    """Returns the terminator with another merge, or with no structure if there is none."""
    if merge is None or not isinstance(terminator, ir.Branch | ir.Switch | ir.Loop):
        return ir.raw(terminator)
    return replace(terminator, merge=merge)


def join(module: ir.Module, labels: frozenset[str]) -> ir.Module:
    """Appends each of these blocks to its only predecessor."""
    by_label = module.by_label()
    blocks, heads = [], {}
    for block in module.blocks:
        if block.label in labels:
            continue
        code, last = list(block.instructions), block
        targets = ir.successors(last.terminator)
        while len(targets) == 1 and targets[0] in labels:
            last = by_label[targets[0]]
            targets = ir.successors(last.terminator)
            code += last.instructions
            heads[last.label] = block.label
        blocks.append(ir.Block(block.label, tuple(code), last.terminator, block.unroll))
    for index, block in enumerate(blocks):
        merge = ir.merge_of(block.terminator)
        if merge in labels:
            terminator = _with_merge(block.terminator, heads.get(merge or ""))
            blocks[index] = replace(block, terminator=terminator)
    return replace(module, blocks=tuple(blocks))


def unwrap(module: ir.Module, labels: frozenset[str]) -> ir.Module:
    """Makes the terminators of these blocks plainer, and keeps their edges."""
    flags = [ir.operand_of(b.terminator) for b in module.blocks if type(b.terminator) is ir.Branch]
    flag = next((name for name in flags if isinstance(name, str)), None)
    blocks = tuple(
        replace(block, terminator=_plainer(block.terminator, flag))
        if block.label in labels
        else block
        for block in module.blocks
    )
    return replace(module, blocks=blocks)


def _plainer(terminator: ir.Terminator, flag: str | None) -> ir.Terminator:
    """Returns the next plainer terminator. A switch with one case becomes a branch on `flag`."""
    match terminator:
        case ir.Suspend(target) | ir.Switch(_, target, (), None):
            return ir.Jump(target)
        case ir.Switch(_, default, ((_, target),), None) if flag is not None:
            return ir.Branch(flag, target, default)
        case ir.Unreachable():
            return ir.Return()
        case _:
            return ir.raw(terminator)
