"""Makes a module safe to run natively: every instance returns, and says if it should not have.

Each cycle, reducible or not, holds the header of a loop, so burning fuel at headers bounds every
run. An instance that has none left, or that reaches `unreachable`, writes why to one more output
buffer and returns. A structured module stays structured. Linear in the module.
"""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..analysis.edges import block_graph
from ..analysis.loops import find_loops
from ..interpreter import Status
from ..ir import (
    Block,
    Branch,
    Buffer,
    Compute,
    Jump,
    Loop,
    Module,
    Names,
    Op,
    Return,
    Role,
    Store,
    Type,
    Unreachable,
    Variable,
    u32,
)
from ..memory import MARKER
from .base import BeyondLimits, Device, Kernel, Memory, Words, Work

_CODES = {Status.UNREACHABLE: 1, Status.OUT_OF_FUEL: 2}
CUT_SHORT = 3
"""What a shader reports when its driver has ended a loop behind its back."""
_STATUSES = {code: status for status, code in _CODES.items()}


def loop_heads(module: Module) -> set[str]:
    return {module.blocks[head].label for head in find_loops(block_graph(module.blocks)).parent}


def guard(module: Module, fuel: int) -> Module:
    """An instance may enter loop heads `fuel` times. The last buffer is for `stopped` to read."""
    names, labels = Names(module.storage()), Names(block.label for block in module.blocks)
    status, left, spent = (names.fresh(stem) for stem in ("status", "fuel", "spent"))
    heads = loop_heads(module)
    structured = {b.terminator.target for b in module.blocks if isinstance(b.terminator, Loop)}

    def report(why: Status) -> Store:
        return Store(status, u32(0), u32(_CODES[why]))

    burn = (Compute(spent, Op.EQ, (left, u32(0))), Compute(left, Op.SUB, (left, u32(1))))
    fill = Compute(left, Op.COPY, (u32(fuel),))
    blocks = [Block(labels.fresh("start"), (fill,), Jump(module.entry))]
    for block in module.blocks:
        if isinstance(block.terminator, Unreachable):
            block = Block(block.label, (*block.instructions, report(Status.UNREACHABLE)), Return())
        if block.label in heads:
            stop, rest = labels.fresh("stop"), labels.fresh(block.label)
            merge = rest if block.label in structured else None
            blocks.append(Block(block.label, burn, Branch(spent, stop, rest, merge)))
            blocks.append(Block(stop, (report(Status.OUT_OF_FUEL),), Return()))
            block = replace(block, label=rest)
        blocks.append(block)
    variables = (*module.variables, Variable(left, Type.U32), Variable(spent, Type.BOOL))
    buffers = (*module.buffers, Buffer(status, Role.OUTPUT, 1))
    return Module(tuple(blocks), variables, buffers, module.settings)


def stopped(statuses: Words) -> dict[int, Status]:
    """The instances that did not return, from a guarded module's last buffer."""
    if statuses.tobytes() == (array("I", [MARKER]) * len(statuses)).tobytes():
        return {}
    if CUT_SHORT in statuses:
        raise BeyondLimits("the driver ends loops that run this long; choose another device")
    # Only a miscompiled kernel writes anything but the codes.
    return {k: _STATUSES.get(w, Status.UNDEFINED) for k, w in enumerate(statuses) if w != MARKER}


class GuardedKernel(Kernel):
    """Compiled from a guarded module, whose last buffer it supplies itself."""

    def __init__(
        self, device: Device, buffers: Sequence[Buffer], run: Callable[[Work, list[Memory]], None]
    ) -> None:
        super().__init__(buffers[:-1])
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
