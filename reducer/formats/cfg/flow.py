"""Which instructions a body needs, and the repairs that keep an edited one defined.

One backward analysis on bit sets: a name is needed if a terminator, a store to a buffer or a
needed instruction reads it. A store to an array does not end the array's life.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from heapq import heappop, heappush

from ....base.graph import distances, predecessors, reverse_postorder
from ....compiler import ir
from ....compiler.ir.renaming import substitute


def written(instruction: ir.Instruction) -> tuple[str, ...]:
    """Returns the scalars that an instruction assigns, or the array or buffer that it stores to."""
    return (instruction.target,) if isinstance(instruction, ir.Store) else ir.results(instruction)


def names_read(instruction: ir.Instruction) -> list[str]:
    """Returns the scalars that an instruction reads, and the array or buffer that it loads from."""
    names = [operand for operand in ir.operands(instruction) if isinstance(operand, str)]
    return [*names, instruction.source] if isinstance(instruction, ir.Load) else names


def has_effect(instruction: ir.Instruction) -> bool:
    """Returns whether an instruction does more than give a result."""
    if isinstance(instruction, ir.Compute):
        return instruction.op.effect is not ir.Effect.PURE
    return isinstance(instruction, ir.Store | ir.Event)


def names_used(module: ir.Module) -> set[str]:
    used = {name for step in instructions(module) for name in (*written(step), *names_read(step))}
    ends = (operand for block in module.blocks for operand in ir.reads(block.terminator))
    return used | {operand for operand in ends if isinstance(operand, str)}


def with_code(
    module: ir.Module, change: Callable[[ir.Instruction], Iterable[ir.Instruction]]
) -> ir.Module:
    """Returns the body with each instruction replaced by any number of others."""
    blocks = (
        replace(block, instructions=tuple(new for old in block.instructions for new in change(old)))
        for block in module.blocks
    )
    return replace(module, blocks=tuple(blocks))


def instructions(module: ir.Module) -> Iterator[ir.Instruction]:
    return (instruction for block in module.blocks for instruction in block.instructions)


class Needs:
    """Finds the instructions of a body that nothing needs (`dead`), and the variables that it may
    read before writing them (`unwritten`)."""

    def __init__(self, module: ir.Module, parameters: int = 0) -> None:
        self.parameters = parameters
        self._bits = {variable.name: 1 << k for k, variable in enumerate(module.variables)}
        events = [step for step in instructions(module) if isinstance(step, ir.Event)]
        guarded = {name for step in events if step.kind.nesting for name in names_read(step)}
        self._guarded = sum(self._bits[name] for name in guarded)
        """A guard reads its variable wherever its scope ends, so every write to it is needed."""
        self.dead: dict[str, list[int]] = {}  # positions in each block
        blocks = module.by_label()
        graph = {label: ir.successors(block.terminator) for label, block in blocks.items()}
        sources = predecessors(graph)
        live = dict.fromkeys(graph, 0)
        # Sweeps in postorder, so that a change inside a loop is not followed through all else.
        order = list(dict.fromkeys([*reversed(reverse_postorder(graph)), *graph]))
        rank = {label: k for k, label in enumerate(order)}
        pending, queued = [(0, k) for k in range(len(order))], set(order)
        while pending:
            sweep, at = heappop(pending)
            label = order[at]
            queued.remove(label)
            after = 0
            for target in graph[label]:
                after |= live[target]
            before = self._through(blocks[label], after)
            if before != live[label]:
                live[label] = before
                for source in set(sources[label]) - queued:
                    queued.add(source)
                    its_sweep = sweep if rank[source] > at else sweep + 1
                    heappush(pending, (its_sweep, rank[source]))
        locals_ = (variable.name for variable in module.variables[parameters:])
        self.unwritten = {name for name in locals_ if live[module.entry] & self._bits[name]}

    def _through(self, block: ir.Block, live: int) -> int:
        """Returns the set that is live before a block, given that after it, and notes its dead
        instructions."""
        bits = self._bits
        for operand in ir.reads(block.terminator):
            live |= bits[operand] if isinstance(operand, str) else 0
        dead = self.dead[block.label] = []
        for position in reversed(range(len(block.instructions))):
            instruction = block.instructions[position]
            bit = 0
            for name in written(instruction):
                bit |= bits.get(name, 0)
            is_effect = not isinstance(instruction, ir.Store) and has_effect(instruction)
            if bit and not (live | self._guarded) & bit and not is_effect:
                dead.append(position)
                continue
            is_catch = isinstance(instruction, ir.Event) and instruction.kind.nesting
            if not isinstance(instruction, ir.Store) and not is_catch:
                live &= ~bit
            for name in names_read(instruction):
                live |= bits.get(name, 0)
        return live


def repair(module: ir.Module, old: ir.Module, before: Needs, sweep: bool) -> ir.Module:
    """Gives a value to each variable that an edit left unwritten. With `sweep`, it also drops the
    instructions that the edit left unneeded.

    `old` is the body before the edit, and `before` its analysis. What was dead then stays, since
    the failure may depend on it.
    """
    needs = Needs(module, before.parameters)
    if sweep:
        dead_before = {
            (block.label, block.instructions[position])
            for block in old.blocks
            for position in before.dead[block.label]
        }
        blocks = list(module.blocks)
        for index, block in enumerate(blocks):
            if dead := set(needs.dead[block.label]):
                kept = tuple(
                    instruction
                    for position, instruction in enumerate(block.instructions)
                    if position not in dead or (block.label, instruction) in dead_before
                )
                blocks[index] = replace(block, instructions=kept)
        module = replace(module, blocks=tuple(blocks))
    lost = needs.unwritten - before.unwritten
    return _define(module, [v for v in module.variables if v.name in lost]) if lost else module


def _define(module: ir.Module, variables: list[ir.Variable]) -> ir.Module:
    """Defines some variables: reads of a scalar that nothing writes become 0, and anything else
    starts as 0."""
    assigned = {name for step in instructions(module) for name in written(step)}
    zeros: dict[str, ir.Operand] = {}
    prologue: list[ir.Instruction] = []
    for variable in variables:
        zero = ir.Const(variable.type, 0)
        if variable.length is not None:
            prologue += [ir.Store(variable.name, ir.u32(k), zero) for k in range(variable.length)]
        elif variable.name in assigned:
            prologue.append(ir.Compute(variable.name, ir.Op.COPY, (zero,)))
        else:
            zeros[variable.name] = zero
    entry, *rest = substitute(module, zeros).blocks
    entry = replace(entry, instructions=(*prologue, *entry.instructions))
    return replace(module, blocks=(entry, *rest))


def real_conditions(module: ir.Module, parameters: int = 0) -> int:
    """Returns how many forks depend on the instance, on a parameter, or on the path taken."""
    readers = defaultdict[str, list[str]](list)
    first: dict[str, ir.Instruction] = {}
    sources = [parameter.name for parameter in module.variables[:parameters]]
    for name, instruction in ((n, step) for step in instructions(module) for n in written(step)):
        is_source = not isinstance(instruction, ir.Compute) or not instruction.operands
        if is_source or first.setdefault(name, instruction) != instruction:
            sources.append(name)
        for source in names_read(instruction):
            readers[source].append(name)
    varying = distances(readers, sources)
    forks = [b.terminator for b in module.blocks if isinstance(b.terminator, ir.Branch | ir.Switch)]
    return sum(ir.operand_of(fork) in varying for fork in forks)
