"""Replaces names throughout a body: its variables, its labels, or the values that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .module import Block, Module
from .terminators import Branch, Loop, Switch, reads, successors, with_reads, with_successors
from .values import Compute, Instruction, Load, Operand, Store, operands, with_operands


def substitute(body: Module, values: Mapping[str, Operand]) -> Module:
    """Replaces every read of some scalar variables. Assignments to them stay."""
    if not values:
        return body
    blocks = []
    for block in body.blocks:
        code = [with_operands(step, _read(operands(step), values)) for step in block.instructions]
        end = with_reads(block.terminator, _read(reads(block.terminator), values))
        blocks.append(Block(block.label, tuple(code), end, block.unroll))
    return replace(body, blocks=tuple(blocks))


def rename(body: Module, names: Mapping[str, str], labels: Mapping[str, str]) -> Module:
    """Renames some variables and some labels in a body's blocks. Its declarations stay."""
    blocks = []
    for block in body.blocks:
        code, end = block.instructions, block.terminator
        if names:
            code = tuple([_renamed(step, names) for step in code])
            end = with_reads(end, _read(reads(end), names))
        end = with_successors(end, [labels.get(target, target) for target in successors(end)])
        if isinstance(end, Branch | Switch | Loop) and end.merge:
            end = replace(end, merge=labels.get(end.merge, end.merge))
        blocks.append(Block(labels.get(block.label, block.label), code, end, block.unroll))
    return replace(body, blocks=tuple(blocks))


def _read(some: Sequence[Operand], values: Mapping[str, Operand]) -> tuple[Operand, ...]:
    return tuple([values.get(each, each) if isinstance(each, str) else each for each in some])


def _renamed(step: Instruction, names: Mapping[str, str]) -> Instruction:
    read = _read(operands(step), names)
    if isinstance(step, Compute):
        return Compute(names.get(step.result, step.result), step.op, read)
    if isinstance(step, Load):
        return Load(names.get(step.result, step.result), names.get(step.source, step.source), *read)
    if isinstance(step, Store):
        return Store(names.get(step.target, step.target), *read)
    results = tuple(names.get(name, name) for name in step.results)
    return replace(step, results=results, operands=read)
