"""Materialize: turns continuations into ordinary modules, which any device can run.

A stage is one continuation between loads of its input fields from the frame buffer and stores of
each edge's output fields. The entry stage loads nothing, since its frame is fresh. The state
machine joins all the continuations in a loop that dispatches on the token, with the frame left in
variables. The tail is that loop, entered with a frame that is taken out of the pool.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..ir import (
    Block,
    Buffer,
    Compute,
    Const,
    Instruction,
    Jump,
    Load,
    Module,
    Names,
    Op,
    Return,
    Role,
    Store,
    Switch,
    Type,
    operand_of,
    operands,
    results,
    successors,
    u32,
    with_successors,
)
from ..ir.calls import without_uncalled
from .certificate import Scope
from .layout import FINISHED, TOKEN
from .split import Split

_HALF = Const(Type.U64, 32)
"""The shift between the two words of a u64."""


class Materializer:
    """The pass that makes a coroutine's kernels."""

    def __init__(self, split: Split) -> None:
        self.split, self.projection = split, split.projection
        self.layout = split.projection.layout
        self.frame = Buffer(split.buffer, Role.FRAME, self.layout.words)
        self._scratch = split.scratch[Type.U32], split.scratch[Type.U64]
        self._declared: dict[object, int] = {v.name: at for at, v in enumerate(split.variables)}

    def inputs(self, scope: Scope) -> list[int]:
        """Returns the fields that a resumed stage takes from the pool."""
        return self.projection.inputs(scope)

    def tail_inputs(self, scope: Scope) -> list[int]:
        """Returns the fields that the tail takes from the pool. It never goes back there, so it
        takes the dormant ones as well."""
        return self.projection.relocated(scope)

    def stage(self, number: int) -> Module:
        """Returns the kernel that runs one stage on a frame in the pool."""
        continuation = self.split.continuations[number]
        start, *rest = continuation.blocks
        loads = self._load(self.inputs(continuation.scope)) if number else []
        blocks = [Block(start.label, (*loads, *start.instructions), start.terminator)]
        for block in rest:
            if fields := continuation.outputs.get(block.label):
                code = (*block.instructions, *self._store(fields))
                block = replace(block, instructions=code)
            blocks.append(block)
        return self._module(blocks, self.frame)

    def state_machine(self) -> Module:
        """Returns the kernel that runs an instance from start to end, with no frame buffer."""
        return self._module(self._machine(0)[0])

    def tail(self) -> Module:
        """Returns the kernel that runs a suspended frame to its end."""
        blocks, starts, labels = self._machine(1)
        takes = {
            token: Block(
                labels.fresh("take"),
                tuple(self._load(self.tail_inputs(self.split.continuations[token].scope))),
                Jump(start),
            )
            for token, start in starts.items()
        }
        cases = tuple((token, block.label) for token, block in takes.items())
        dispatch = Switch(self.split.fields[TOKEN], blocks[-1].label, cases)
        entry = Block(labels.fresh("tail"), tuple(self._load([TOKEN])), dispatch)
        return self._module([entry, *takes.values(), *blocks], self.frame)

    def clearing(self, module: Module, fields: Iterable[int], in_pool: bool) -> Module:
        """Returns a kernel that first zeroes these fields of its local frame, and with `in_pool`
        also of its slot in the pool.

        Only a diagnosis does this, since it hides the bugs that we look for.
        """
        code: list[Instruction] = []
        declared = module.storage()
        for number in fields:
            name, field = self.split.fields[number], self.layout.fields[number]
            if name in declared:
                zero = Const(Type.U64 if field.type is Type.U64 else Type.U32, 0)
                code.append(Compute(name, Op.COPY, (zero,)))
            if in_pool:
                code += (Store(self.frame.name, u32(word), u32(0)) for word in field.words)
        label = Names(module.by_label()).fresh("clear")
        return replace(module, blocks=(Block(label, (*code,), Jump(module.entry)), *module.blocks))

    def _machine(self, first: int) -> tuple[list[Block], dict[int, str], Names]:
        """Joins the continuations from `first` on in a loop that dispatches on the token.

        Returns the blocks, the last of which returns; the label at which each token resumes; and
        the labels that are taken.
        """
        labels = Names()
        dispatch, done = labels.fresh("dispatch"), labels.fresh("done")
        blocks: list[Block] = []
        starts = {}
        for token, continuation in enumerate(self.split.continuations[first:], first):
            renamed = {b.label: labels.fresh(f"s{token}.{b.label}") for b in continuation.blocks}
            if token != FINISHED:
                starts[token] = renamed[continuation.blocks[0].label]
            for block in continuation.blocks:
                end = block.terminator
                if isinstance(end, Return):
                    end = Jump(dispatch)
                else:
                    end = with_successors(end, [renamed[label] for label in successors(end)])
                blocks.append(Block(renamed[block.label], block.instructions, end, block.unroll))
        blocks.append(
            Block(dispatch, (), Switch(self.split.fields[TOKEN], done, (*starts.items(),)))
        )
        blocks.append(Block(done, (), Return()))
        return blocks, starts, labels

    def _load(self, fields: Iterable[int]) -> list[Instruction]:
        """Returns code that copies fields from the frame buffer to the local frame."""
        frame, word, wide = self.frame.name, *self._scratch
        code: list[Instruction] = []
        for number in fields:
            name, field = self.split.fields[number], self.layout.fields[number]
            if field.type is not Type.U64:
                code.append(Load(name, frame, u32(field.offset)))
                continue
            code += (
                Load(word, frame, u32(field.offset + 1)),
                Compute(wide, Op.CAST, (word,)),
                Compute(wide, Op.SHL, (wide, _HALF)),
                Load(word, frame, u32(field.offset)),
                Compute(name, Op.CAST, (word,)),
                Compute(name, Op.OR, (name, wide)),
            )
        return code

    def _store(self, fields: Iterable[int]) -> list[Instruction]:
        """Returns code that copies fields from the local frame to the frame buffer."""
        frame, word, wide = self.frame.name, *self._scratch
        code: list[Instruction] = []
        for number in fields:
            name, field = self.split.fields[number], self.layout.fields[number]
            if field.type is not Type.U64:
                code.append(Store(frame, u32(field.offset), name))
                continue
            code += (
                Compute(word, Op.CAST, (name,)),
                Store(frame, u32(field.offset), word),
                Compute(wide, Op.SHR, (name, _HALF)),
                Compute(word, Op.CAST, (wide,)),
                Store(frame, u32(field.offset + 1), word),
            )
        return code

    def _module(self, blocks: Sequence[Block], *frame: Buffer) -> Module:
        """Makes a module of some blocks, with only the variables and functions that they use."""
        named: set[object] = set()
        for block in blocks:
            named.add(operand_of(block.terminator))
            for instruction in block.instructions:
                named.update(name for name in operands(instruction) if isinstance(name, str))
                if isinstance(instruction, Load):
                    named.add(instruction.source)
                elif isinstance(instruction, Store):
                    named.add(instruction.target)
                named.update(results(instruction))
        used = sorted(self._declared[name] for name in named if name in self._declared)
        variables = tuple(self.split.variables[at] for at in used)
        source = self.split.source
        return without_uncalled(
            Module(tuple(blocks), variables, (*source.buffers, *frame), (), source.functions)
        )
