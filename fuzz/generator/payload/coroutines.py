"""What generated coroutines keep across their suspends, and how they are scheduled.

The ordinary payload reads and writes a few variables all the time. A frame's hard cases are the
opposite: state that is written once or on one path only, lies dormant through whole stages, and is
read much later; Booleans by the dozen; and values that are live although they may be poison.
"""

from dataclasses import replace
from random import Random

from ....base.graph import predecessors
from ....compiler.ir import (
    Compute,
    Const,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Store,
    Suspend,
    Type,
    Variable,
    successors,
    u32,
)
from ....compiler.settings import PoolLayout, Schedule, Scheduler
from ..mix import Mix
from .kernel import KernelPayload
from .values import CONDITION, HASH

_BITS = "bits"
_UNSET = "unset"
_UNUSED = "unused"


def draw_schedule(rng: Random) -> Schedule:
    """Draws a scheduler and its settings. The pool is smaller than the dispatch, so that slots are
    used again."""
    scheduler = rng.choices(list(Scheduler), (2, 3, 5))[0]
    if scheduler is Scheduler.STATE_MACHINE:
        return Schedule(scheduler)
    graph = scheduler is Scheduler.GRAPH
    return Schedule(
        scheduler,
        layout=rng.choice(list(PoolLayout)),
        pool=rng.choice((2, 3, 5, 5, 7, 9)),
        sort=rng.random() < 0.5,
        compact=not graph and rng.random() < 0.7,
        selective=graph and rng.random() < 0.5,
        tail=rng.choice((0, 0, 2, "auto")) if graph else 0,
    )


class CoroutinePayload(KernelPayload):
    """Adds to the kernel's payload the variables that are hard to keep in a frame."""

    def __init__(self, rng: Random, mix: Mix) -> None:
        super().__init__(rng, mix)
        words = mix.dormant * rng.choices((0, 1, 3, 40), (3, 12, 3, 1))[0]
        kinds = [Type.BOOL] * rng.choice((0, 2, 4, 6)) + [Type.U32] * words
        if rng.random() < 0.3 and mix.allows_u64:
            kinds.append(Type.U64)
        # These are set at the start, seldom again, and read only at a return.
        self._dormant = [Variable(f"k{number}", type_) for number, type_ in enumerate(kinds)]
        # Each of these is set and read in the body, so it lives for part of the program and can
        # share a slot. They start defined, since a read may come first on some path.
        self._transient = [
            Variable(f"q{number}", rng.choice((Type.BOOL, Type.BOOL, Type.U32)))
            for number in range(rng.choice((0, 2, 4)))
        ]
        # The length of an array of Booleans, if there is one. 36 need a second packed word.
        self._bits = rng.choice((0, 0, 0, 0, 0, 0, 3, 36))
        # A Boolean that is live everywhere, and yet poison on most paths.
        self._has_unset = rng.random() < 0.3
        self._schedule = draw_schedule(rng)

    def variables(self) -> list[Variable]:
        variables = [*super().variables(), *self._dormant, *self._transient]
        if self._bits:
            variables.append(Variable(_BITS, Type.BOOL, self._bits))
        if self._has_unset:
            variables += (Variable(_UNSET, Type.BOOL), Variable(_UNUSED, Type.BOOL))
        return variables

    def settings(self) -> list[tuple[str, str]]:
        return [*super().settings(), *self._schedule.settings()]

    def prologue(self) -> list[Instruction]:
        code = super().prologue()
        for variable in (*self._dormant, *self._transient):
            if variable.type is Type.U64:
                code.append(Compute(variable.name, Op.CAST, (HASH,)))
            code += self._set(variable)
        for index in range(self._bits):
            code += [*self._random_flag(CONDITION), Store(_BITS, u32(index), CONDITION)]
        return code

    def body(self) -> list[Instruction]:
        rng, code = self.rng, super().body()
        if self._dormant and rng.random() < 0.25:
            code += self._set(rng.choice(self._dormant))
        if self._transient and rng.random() < 0.3:
            code += rng.choice((self._set, self._use))(rng.choice(self._transient))
        if self._bits and rng.random() < 0.1:
            index = HASH if rng.random() < 0.3 else u32(rng.randrange(self._bits))
            code += [*self._random_flag(CONDITION), Store(_BITS, index, CONDITION)]
        if self._has_unset and rng.random() < 0.05:
            code += self._random_flag(_UNSET)
        return code

    def epilogue(self) -> list[Instruction]:
        code = [instruction for variable in self._dormant for instruction in self._use(variable)]
        for _ in range(min(self._bits, 4)):
            code += [Load(CONDITION, _BITS, HASH), *self._fold_cast(CONDITION)]
        if self._has_unset:
            code.append(Compute(_UNUSED, Op.NOT, (_UNSET,)))  # a use that observes nothing
        return code + super().epilogue()

    def hint(self) -> Operand | None:
        return self.rng.choice((None, HASH, *self.words[:1]))

    def finish(self, module: Module) -> Module:
        """Adds values that cross one suspend and no other, so that slots and lanes are shared."""
        blocks, relays = module.by_label(), list[Variable]()
        sources = predecessors({b.label: successors(b.terminator) for b in module.blocks})
        for block in module.blocks:
            end = block.terminator
            if (
                not isinstance(end, Suspend)
                or len(sources[end.target]) > 1
                or not block.instructions
            ):
                continue
            for type_ in self.rng.choices((Type.BOOL, Type.U32), k=self.rng.randrange(4)):
                relay = Variable(f"r{len(relays)}", type_)
                relays.append(relay)
                before = blocks[block.label]
                code = (*before.instructions, *self._set(relay))
                blocks[block.label] = replace(before, instructions=code)
                after = blocks[end.target]
                code = (*self._use(relay), *after.instructions)
                blocks[end.target] = replace(after, instructions=code)
        return replace(module, blocks=(*blocks.values(),), variables=(*module.variables, *relays))

    def _set(self, variable: Variable) -> list[Instruction]:
        """Returns code that gives the variable a new value."""
        name = variable.name
        if variable.type is Type.BOOL:
            return self._random_flag(name)
        if variable.type is Type.U32:
            return [Compute(name, Op.MUL, (HASH, self._odd()))]
        return [Compute(name, Op.MUL, (name, Const(Type.U64, self.rng.getrandbits(64) | 1)))]

    def _use(self, variable: Variable) -> list[Instruction]:
        """Returns code that makes the hash depend on all of the variable's bits."""
        name = variable.name
        if variable.type is Type.U32:
            return self.fold(name)
        code = self._fold_cast(name)
        if variable.type is Type.U64:
            code += [Compute(name, Op.SHR, (name, Const(Type.U64, 32))), *self._fold_cast(name)]
        return code
