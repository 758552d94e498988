"""Simpler instructions, operands and variables for a module.

A part says what it does, and names an instruction by its content, so it outlives other edits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from ....compiler import ir
from ....compiler.ir.renaming import rename, substitute
from ....compiler.ir.validate import BodyScope, BrokenRule, Storage, check_instruction, type_of
from ...edits import Part
from .flow import Needs, has_effect, instructions
from .retyping import plainer

_FEW = 5
"""How many variables of one type are offered in place of another. Each costs a test for every
operand, and the first few are the ones that are to survive."""
_SMALL_LITERALS = 4
"""A literal is offered the values below this. More would cost a test each, and read no better."""


class Site(NamedTuple):
    """One instruction of a block. `occurrence` counts the equal ones before it."""

    label: str
    instruction: ir.Instruction
    occurrence: int


class Rewrite(NamedTuple):
    """An instruction becomes a simpler one."""

    site: Site
    new: ir.Instruction


class Retarget(NamedTuple):
    """A block's terminator gets simpler operands or case values."""

    label: str
    old: ir.Terminator
    new: ir.Terminator


class Forward(NamedTuple):
    """Every read of a variable becomes something that is copied to it."""

    name: str
    value: ir.Operand


class Unify(NamedTuple):
    """Two variables of one type become the one that is declared first."""

    names: frozenset[str]


def _sites(block: ir.Block) -> Iterator[Site]:
    seen: dict[ir.Instruction, int] = {}
    for instruction in block.instructions:
        seen[instruction] = occurrence = seen.get(instruction, -1) + 1
        yield Site(block.label, instruction, occurrence)


def statements(module: ir.Module) -> list[Site]:
    """Lists every instruction."""
    return [site for block in module.blocks for site in _sites(block)]


def effects(module: ir.Module, needs: Needs) -> list[Site]:
    """Lists the instructions that nothing needs, and then those that have an effect."""
    dead, stores = [], []
    for block in module.blocks:
        unneeded = set(needs.dead[block.label])
        for position, site in enumerate(_sites(block)):
            if position in unneeded:
                dead.append(site)
            elif has_effect(site.instruction):
                stores.append(site)
    return dead + stores


def delete(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Deletes the instructions that `statements` or `effects` listed."""
    gone = set(parts)
    labels = {part.label for part in parts if isinstance(part, Site)}
    blocks = tuple(
        replace(block, instructions=tuple(s.instruction for s in _sites(block) if s not in gone))
        if block.label in labels
        else block
        for block in module.blocks
    )
    return replace(module, blocks=blocks)


def rewrites(module: ir.Module, is_kernel: bool) -> list[Part]:
    """Lists the ways to make an instruction, a terminator or the set of variables simpler."""
    storage = module.storage()
    scalars = {
        type_: [v.name for v in module.variables if v.type is type_ and v.length is None][:_FEW]
        for type_ in ir.Type
    }
    parts: list[Part] = [
        Forward(step.result, step.operands[0])
        for step in instructions(module)
        if isinstance(step, ir.Compute) and step.op is ir.Op.COPY
    ]
    parts += [
        Rewrite(site, new)
        for site in statements(module)
        for new in _simpler_instructions(site.instruction, storage, scalars)
        if _is_allowed(new, storage, is_kernel)
    ]
    parts += [
        Retarget(block.label, block.terminator, new)
        for block in module.blocks
        for new in _simpler_terminators(block.terminator, storage, scalars)
    ]
    parts += [Unify(frozenset(two)) for names in scalars.values() for two in combinations(names, 2)]
    return list(dict.fromkeys(parts))


def _is_allowed(instruction: ir.Instruction, storage: Storage, is_kernel: bool) -> bool:
    if isinstance(instruction, ir.Compute):
        try:
            check_instruction(
                instruction, BodyScope(returns=None if is_kernel else (), storage=storage)
            )
        except BrokenRule:
            return False
    return True


def _simpler_operands(
    operand: ir.Operand, storage: Storage, scalars: dict[ir.Type, list[str]]
) -> list[ir.Operand]:
    type_ = type_of(operand, storage)
    if isinstance(operand, ir.Const):
        return [ir.Const(type_, value) for value in range(min(abs(operand.value), _SMALL_LITERALS))]
    names = scalars[type_]
    earlier = names[: names.index(operand)] if isinstance(operand, str) and operand in names else []
    return [ir.Const(type_, 0), ir.Const(type_, 1), *earlier]


def _simpler_instructions(
    instruction: ir.Instruction, storage: Storage, scalars: dict[ir.Type, list[str]]
) -> Iterator[ir.Instruction]:
    operands = ir.operands(instruction)
    results = ir.results(instruction)
    if len(results) == 1 and operands:
        (result,) = results
        type_ = type_of(result, storage)
        if type_ is ir.Type.U32:
            yield ir.Compute(result, ir.Op.ID)
        for operand in operands:
            if type_of(operand, storage) is type_:
                yield ir.Compute(result, ir.Op.COPY, (operand,))
        if type_ not in (ir.Type.U32, ir.Type.F32):
            for name in scalars[ir.Type.U32]:
                yield ir.Compute(result, ir.Op.CAST, (name,))
        yield ir.Compute(result, ir.Op.COPY, (ir.Const(type_, 0),))
        yield ir.Compute(result, ir.Op.COPY, (ir.Const(type_, 1),))
    if isinstance(instruction, ir.Compute) and plainer(instruction.op) is not instruction.op:
        yield replace(instruction, op=plainer(instruction.op))
    for position, operand in enumerate(operands):
        for new in _simpler_operands(operand, storage, scalars):
            yield ir.with_operands(
                instruction, (*operands[:position], new, *operands[position + 1 :])
            )


def _simpler_terminators(
    terminator: ir.Terminator, storage: Storage, scalars: dict[ir.Type, list[str]]
) -> Iterator[ir.Terminator]:
    operands = ir.reads(terminator)
    if isinstance(terminator, ir.Suspend) and operands:
        yield ir.with_reads(terminator, ())
    if isinstance(terminator, ir.Switch):
        ranks = {value: rank for rank, (value, _) in enumerate(sorted(terminator.cases))}
        yield replace(terminator, cases=tuple((ranks[v], target) for v, target in terminator.cases))
    for position, operand in enumerate(operands):
        for new in _simpler_operands(operand, storage, scalars):
            yield ir.with_reads(terminator, (*operands[:position], new, *operands[position + 1 :]))


def rewrite(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Applies parts that `rewrites` listed. Where two conflict, the earlier one wins."""
    new_instructions = {p.site: p.new for p in reversed(parts) if isinstance(p, Rewrite)}
    new_terminators = {(p.label, p.old): p.new for p in reversed(parts) if isinstance(p, Retarget)}
    blocks = tuple(
        ir.Block(
            block.label,
            tuple(new_instructions.get(site, site.instruction) for site in _sites(block)),
            new_terminators.get((block.label, block.terminator), block.terminator),
            block.unroll,
        )
        for block in module.blocks
    )
    module = replace(module, blocks=blocks)
    module = substitute(
        module, {p.name: p.value for p in reversed(parts) if isinstance(p, Forward)}
    )
    order = {variable.name: index for index, variable in enumerate(module.variables)}
    pairs = [sorted(p.names, key=order.__getitem__) for p in parts if isinstance(p, Unify)]
    unified = {later: earlier for earlier, later in reversed(pairs)}
    return rename(module, unified, {}) if unified else module
