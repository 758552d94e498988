"""Makes a module safe to run natively: every instance returns, and says if it should not have.

Each cycle, reducible or not, holds the header of a loop, so burning fuel at headers bounds every
run. An instance that has none left, or that reaches `unreachable`, writes why to one more output
buffer and returns. A structured module stays structured. Linear in the module.

A function that may have to stop is handed the fuel, and hands back what is left and why it stopped.
"""

from array import array
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from ..analysis.counted import counted_loops
from ..analysis.edges import block_graph
from ..analysis.loops import find_loops
from ..ir import (
    FULLY,
    Block,
    Branch,
    Buffer,
    Call,
    Compute,
    Const,
    Function,
    Instruction,
    Jump,
    Loop,
    Module,
    Names,
    Op,
    Operand,
    Return,
    Role,
    Store,
    Type,
    Unreachable,
    Variable,
    place,
    u32,
)
from ..oracle.interpreter import Status
from ..oracle.memory import MARKER
from ..unwinding.flatten import flattened
from .base import BeyondLimits, Device, Kernel, Memory, Words, Work

_CODES = {Status.UNREACHABLE: 1, Status.OUT_OF_FUEL: 2}
CUT_SHORT = 3
"""What a shader reports when its driver has ended a loop behind its back."""
OWN_BINDINGS = 2
"""A guarded shader binds the work list before the module's buffers, and the statuses after them."""
_STATUSES = {code: status for status, code in _CODES.items()}


def loop_heads(module: Module) -> set[str]:
    """Returns the place of each loop's header, in the kernel and in its functions."""
    return {
        place(name, body.blocks[head].label)
        for name, body in module.bodies().items()
        for head in find_loops(block_graph(body.blocks)).parent
    }


def guard(module: Module, fuel: int, exact: bool = False) -> Module:
    """Returns the module with fuel, so that an instance may enter loop heads `fuel` times. It gets
    one more buffer, for `stopped` to read.

    Unless `exact`, a short counted loop burns fuel but gets no exit, which would keep a compiler
    from knowing its trip count. The instance then stops at the next loop of another kind.
    """
    module, functions, fuelled = flattened(module), [], set[str]()
    for function in module.functions:
        guarded = _Guard(function.body, fuelled, exact).function(function)
        if guarded is not function:
            fuelled.add(function.name)
        functions.append(guarded)
    return replace(_Guard(module, fuelled, exact).kernel(fuel), functions=tuple(functions))


class _Guard:
    """Adds the fuel checks to one body: the kernel's or a function's."""

    def __init__(self, body: Module, fuelled: Container[str], exact: bool) -> None:
        self.body, self.fuelled = body, fuelled
        names, self.labels = Names(body.storage()), Names(block.label for block in body.blocks)
        self.status, self.left, self.spent, self.why = map(
            names.fresh, ("status", "fuel", "spent", "why")
        )
        graph = block_graph(body.blocks)
        forest = find_loops(graph)
        self.heads, self.reached = forest.parent, set(forest.order)
        self.counted = () if exact else counted_loops(body, graph, forest)
        self.added = [Variable(self.left, Type.U32), Variable(self.spent, Type.BOOL)]
        self.results: tuple[Type, ...] | None = None
        self.can_stop = bool(self.heads)

    def kernel(self, fuel: int) -> Module:
        """Returns the guarded kernel, which fills its fuel at the start."""
        fill = Compute(self.left, Op.COPY, (u32(fuel),))
        blocks = (
            Block(self.labels.fresh("start"), (fill,), Jump(self.body.entry)),
            *self._blocks(),
        )
        buffers = (*self.body.buffers, Buffer(self.status, Role.OUTPUT, 1))
        return Module(blocks, (*self.body.variables, *self.added), buffers, self.body.settings)

    def function(self, function: Function) -> Function:
        """Returns the guarded function, or the function itself if it can never have to stop."""
        self.results, own = function.results, self.body.variables[function.arity :]
        blocks = tuple(self._blocks())
        if not self.can_stop:
            return function
        left, *others = self.added
        body = Module(blocks, (*function.parameters, left, *own, *others))
        results = (*function.results, Type.U32, Type.U32)
        return replace(function, body=body, arity=function.arity + 1, results=results)

    def _blocks(self) -> list[Block]:
        """Returns the body's blocks, split wherever they may have to stop."""
        left, spent, blocks = self.left, self.spent, list[Block]()
        ends = [block.terminator for block in self.body.blocks]
        starts = {end.target for end in ends if isinstance(end, Loop)}
        burn = Compute(left, Op.SUB, (left, u32(1)))
        for at, block in enumerate(self.body.blocks):
            label, end, unroll = block.label, block.terminator, block.unroll
            code: list[Instruction] = []
            # Where the block may return early: the code up to there, the status that it then
            # reports, and whether the branch declares a merge.
            stops: list[tuple[list[Instruction], Operand, bool]] = []
            if at in self.counted:
                code += (Compute(left, Op.MAX, (left, u32(1))), burn)
            elif at in self.heads:
                test = Compute(spent, Op.EQ, (left, u32(0)))
                stops.append(([test, burn], u32(_CODES[Status.OUT_OF_FUEL]), label in starts))
                if unroll == FULLY:  # the fuel would be its trip count, which LLVM would unroll
                    unroll = None
            for step in block.instructions:
                is_fuelled = isinstance(step, Call) and step.callee in self.fuelled
                code += self._call(step) if isinstance(step, Call) and is_fuelled else [step]
                if is_fuelled and at in self.reached:  # structure allows a dead block no way out
                    stops.append((code, self.why, True))
                    code = []
            for before, why, merges in stops:
                stop, rest = self.labels.fresh("stop"), self.labels.fresh(block.label)
                branch = Branch(spent, stop, rest, rest if merges else None)
                blocks += (Block(label, tuple(before), branch, unroll), self._stop(stop, [], why))
                label, unroll = rest, None
            if isinstance(end, Unreachable):
                blocks.append(self._stop(label, code, u32(_CODES[Status.UNREACHABLE])))
                continue
            if isinstance(end, Return) and self.results is not None:
                end = Return((*end.values, left, u32(0)))
            blocks.append(Block(label, tuple(code), end, unroll))
        return blocks

    def _call(self, call: Call) -> list[Instruction]:
        """Returns a call that hands over the fuel, and the test of whether the callee stopped."""
        why = Variable(self.why, Type.U32)
        if why not in self.added:
            self.added.append(why)
        return [
            Call((*call.results, self.left, self.why), call.callee, (*call.operands, self.left)),
            Compute(self.spent, Op.NE, (self.why, u32(0))),
        ]

    def _stop(self, label: str, code: list[Instruction], why: Operand) -> Block:
        """Returns a block that ends the body early, and reports why."""
        self.can_stop = True
        if self.results is None:
            return Block(label, (*code, Store(self.status, u32(0), why)), Return())
        zeros = (Const(type_, 0) for type_ in self.results)
        return Block(label, tuple(code), Return((*zeros, self.left, why)))


def stopped(statuses: Words) -> dict[int, Status]:
    """Returns the instances that did not return, from a guarded module's last buffer."""
    if statuses.tobytes() == (array("I", [MARKER]) * len(statuses)).tobytes():
        return {}
    if CUT_SHORT in statuses:
        raise BeyondLimits("the driver ends loops that run this long; choose another device")
    # Only a miscompiled kernel writes anything but the codes.
    return {k: _STATUSES.get(w, Status.UNDEFINED) for k, w in enumerate(statuses) if w != MARKER}


class GuardedKernel(Kernel):
    """A kernel that was compiled from a guarded module.

    `buffers` are those of the module before it was guarded. `run` is given the statuses as well.
    """

    def __init__(
        self, device: Device, buffers: Sequence[Buffer], run: Callable[[Work, list[Memory]], None]
    ) -> None:
        super().__init__(buffers)
        self._owner, self._run = device, run
        self._statuses: Memory | None = None

    def _launch(self, work: Work, memory: list[Memory], instances: int) -> dict[int, Status]:
        statuses, self._statuses = self._statuses, None
        if statuses is None or statuses.size < instances:
            size = instances if statuses is None else 2 * instances
            statuses = self._owner.upload(array("I", [MARKER]) * size)
        self._run(work, [*memory, statuses])
        found = stopped(statuses.read(0, instances))
        if not found:
            self._statuses = statuses
        return found
