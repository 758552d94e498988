"""Puts a stage kernel under the schedulers, on a pool whose frames cfgcut fills as it chooses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...compiler.coroutine.layout import FINISHED, TOKEN
from ...compiler.devices.interp import InterpDevice, InterpMemory
from ...compiler.ir import Buffer
from ...compiler.oracle.interpreter import Status
from ...compiler.oracle.memory import input_word
from ...compiler.passes import STANDARD
from ...compiler.schedule.lowered import START, Dispatch, Lowered, Move
from ...compiler.settings import PoolLayout
from ..oracles.coroutines.oracles import WRONG_ENDS, StageFailed
from .kernel import Frame, OwnBuffers, StageKernel

_JUNK_SEED = -1
"""No dispatch draws its inputs from this seed, so junk never equals an input."""


class FreshFrames(InterpDevice):
    """The interpreter, with a rule for what a frame holds when an instance starts in it."""

    def __init__(self, name: str, are_undefined: bool) -> None:
        super().__init__()
        self.name, self.are_undefined = name, are_undefined


DIRTY = FreshFrames("a dirty pool", are_undefined=False)
"""A frame holds what its last instance left, and junk where that left nothing defined."""
UNDEFINED = FreshFrames("undefined frames", are_undefined=True)
"""Every word but the token is undefined, as in a frame that the compiler can see is fresh."""


class Forced(NamedTuple):
    """Sets the bits `mask` of one word to those of `bits`."""

    word: int
    mask: int
    bits: int


@dataclass(frozen=True, slots=True)
class Tampering:
    """What a diagnosis does to the frames, to see what a failure depends on."""

    kept: Mapping[int, int] = field(default_factory=dict)
    """For some words, the only bits that are not zeroed when an instance starts."""
    defined: Collection[int] = ()
    """The words that become zero if a stage leaves them undefined."""
    forced: Forced | None = None
    """Applied after each stage."""


@dataclass(slots=True)
class Slot:
    frame: Frame
    number: int
    """Chooses its junk."""
    buffers: OwnBuffers = field(default_factory=dict)
    """Those of the instance that has the frame."""


class Stages(Lowered[list[Slot]]):
    """The host calls the kernel once for each stage of each instance, even in a state machine.

    The kernel sees one frame at a time, and gives no hint. So the pool's layout and sorting change
    nothing, and a schedule only decides how instances interleave and whose frames they inherit.
    """

    passes = STANDARD
    device: FreshFrames

    def __init__(
        self,
        kernel: StageKernel[Any],
        buffers: Sequence[Buffer],
        device: FreshFrames,
        resumptions: int,
        tampering: Tampering,
    ) -> None:
        """An instance that is suspended more than `resumptions` times does not end."""
        self.device, self._kernel = device, kernel.restarted(device.are_undefined)
        self._buffers, self._resumptions, self._tampering = buffers, resumptions, tampering

    def open_pool(self, capacity: int, layout: PoolLayout) -> list[Slot]:
        return [Slot(self._kernel.new_frame(), number) for number in range(capacity)]

    def run_whole(self, dispatch: Dispatch, instances: Sequence[int]) -> None:
        for instance in instances:
            slot = Slot(self._kernel.new_frame(), instance)
            self._admit(dispatch, instance, slot)
            self._run_to_end(dispatch, instance, slot)

    def advance(
        self,
        dispatch: Dispatch,
        pool: list[Slot],
        token: int,
        instances: Sequence[int],
        slots: Sequence[int],
    ) -> list[tuple[int, int]]:
        headers = []
        for instance, slot in zip(instances, slots, strict=True):
            if token == START:
                self._admit(dispatch, instance, pool[slot])
            headers.append((self._run_stage(dispatch, instance, pool[slot]), 0))
        return headers

    def finish(
        self, dispatch: Dispatch, pool: list[Slot], instances: Sequence[int], slots: Sequence[int]
    ) -> None:
        for instance, slot in zip(instances, slots, strict=True):
            self._run_to_end(dispatch, instance, pool[slot])

    def move(self, pool: list[Slot], moves: Sequence[Move]) -> None:
        """Exchanges the slots' numbers, since a frame must keep its address."""
        for source, target, _ in moves:
            pool[source], pool[target] = pool[target], pool[source]

    def _admit(self, dispatch: Dispatch, instance: int, slot: Slot) -> None:
        """Gives a slot to a new instance, with its buffers and a fresh frame."""
        slot.buffers = {}
        for buffer in self._buffers:
            words = dispatch.memory[buffer.name].read(instance * buffer.length, buffer.length)
            slot.buffers[buffer.name] = list(words)
        slot.frame.set_word(TOKEN, START)
        for index in range(TOKEN + 1, self._kernel.words):
            slot.frame.set_word(index, self._fresh_word(slot, index))

    def _fresh_word(self, slot: Slot, index: int) -> int | None:
        kept = self._tampering.kept.get(index)
        if kept == 0:
            return 0
        if self.device.are_undefined:
            return None
        word = slot.frame.word(index)
        if word is None:
            word = input_word(_JUNK_SEED, slot.number, index)
        return word if kept is None else word & kept

    def _run_to_end(self, dispatch: Dispatch, instance: int, slot: Slot) -> None:
        while self._run_stage(dispatch, instance, slot) != FINISHED:
            pass

    def _run_stage(self, dispatch: Dispatch, instance: int, slot: Slot) -> int:
        """Runs an instance's next stage, and returns the token that it leaves."""
        self._kernel.run_stage(instance, slot.frame, slot.buffers)
        token = slot.frame.word(TOKEN)
        if token is None:
            detail = f"instance {instance} leaves its token undefined"
            raise StageFailed(*WRONG_ENDS[Status.UNDEFINED], detail)
        if token == FINISHED:
            self._retire(dispatch, instance, slot)
            return token
        dispatch.suspensions[instance] += 1
        if dispatch.suspensions[instance] > self._resumptions:
            detail = f"instance {instance} is still suspended after {self._resumptions:,} stages"
            raise StageFailed(*WRONG_ENDS[Status.OUT_OF_FUEL], detail)
        self._tamper(slot.frame)
        return token

    def _retire(self, dispatch: Dispatch, instance: int, slot: Slot) -> None:
        """Copies an ended instance's words back to the dispatch's buffers."""
        for buffer in self._buffers:
            memory, first = dispatch.memory[buffer.name], instance * buffer.length
            assert isinstance(memory, InterpMemory)
            memory.words[first : first + buffer.length] = slot.buffers[buffer.name]

    def _tamper(self, frame: Frame) -> None:
        for index in self._tampering.defined:
            if frame.word(index) is None:
                frame.set_word(index, 0)
        if forced := self._tampering.forced:
            word = frame.word(forced.word) or 0
            frame.set_word(forced.word, word & ~forced.mask | forced.bits & forced.mask)
