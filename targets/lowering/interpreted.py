"""Stage kernels in `.cfg` and XIR, which the reference interpreter runs."""

import re
from dataclasses import replace

from ...base.graph import reachable
from ...compiler.errors import InvalidModule
from ...compiler.ir import Buffer, Module, Names, Role, successors
from ...compiler.ir.groups import is_cooperative
from ...compiler.ir.operations import fitted
from ...compiler.ir.text import parse
from ...compiler.ir.validate import MAX_BUFFER
from ...compiler.oracle.interpreter import Interpreter, Status
from ...compiler.oracle.machine import Meanings
from ...compiler.oracle.memory import Words
from ..oracles.coroutines.oracles import WRONG_ENDS, StageFailed
from ..oracles.coroutines.unsplit import Unsplit
from ..reading.xir import read_xir, xir_meaning
from ..reading.xir.module import argument_names
from ..runners.interp import invalid_module
from .kernel import BrokenContract, Frame, OwnBuffers, StageKernel

NO_FRAME = "the output has no frame"
STILL_SUSPENDS = "the output still suspends"

_XIR_FRAME = re.compile(r"frame_([0-9]{1,9})")
_XIR_FRAME_RULE = (
    "after the input's buffers, the kernel must take a buffer<uint> named frame_N, "
    f"where N is the frame's length in words, from 1 to {MAX_BUFFER}"
)
# A stage may enter this many blocks, and so many more for each that the unsplit program enters.
# That is ample for a loop over the largest frame, and for any restructuring.
_BASE_FUEL, _FUEL_PER_BLOCK = 4 * MAX_BUFFER, 100
_STOPS = {
    Status.UNDEFINED: "uses an undefined value as {use}",
    Status.UNREACHABLE: "reaches `unreachable`",
    Status.OUT_OF_FUEL: "is still running",
}


def load_cfg(data: bytes, unsplit: Unsplit) -> "InterpretedKernel":
    """Reads a stage kernel that declares the source's buffers and one `frame`."""
    try:
        module = parse(data.decode(errors="replace"), "output.cfg")
    except InvalidModule as error:
        raise _invalid(error) from None
    others = {buffer for buffer in module.buffers if buffer.role is not Role.FRAME}
    if others != set(unsplit.module.buffers):
        symptom = "the output has other buffers than the input"
        raise BrokenContract(symptom, "it must declare each with the same role, name and length")
    if is_cooperative(module):
        symptom = "the output has a barrier, a shared array or a subgroup operation"
        raise BrokenContract(symptom, "a stage runs with no fixed neighbours, so it may have none")
    return _kernel(module, unsplit, fitted, "it must declare exactly one, as in `frame state[8]`")


def load_xir(data: bytes, unsplit: Unsplit) -> "InterpretedKernel":
    """Reads a stage kernel whose last argument is the frame. XIR's buffers have no lengths, so that
    argument's name gives it."""
    buffers = unsplit.module.buffers
    try:
        if len(names := argument_names(data)) > len(buffers):
            named = _XIR_FRAME.fullmatch(names[-1])
            if not named or not 1 <= int(named[1]) <= MAX_BUFFER:
                raise BrokenContract(NO_FRAME, _XIR_FRAME_RULE)
            name = Names(buffer.name for buffer in buffers).fresh(named[0])
            buffers = (*buffers, Buffer(name, Role.FRAME, int(named[1])))
        module = read_xir(data, replace(unsplit.module, buffers=buffers))
    except InvalidModule as error:
        raise _invalid(error) from None
    return _kernel(module, unsplit, xir_meaning, _XIR_FRAME_RULE)


def _kernel(
    module: Module, unsplit: Unsplit, meanings: Meanings, frame_rule: str
) -> "InterpretedKernel":
    """Checks the rules that both formats share. `frame_rule` says how this one has a frame."""
    live = reachable({block.label: successors(block.terminator) for block in module.blocks})
    if replace(module, blocks=tuple(b for b in module.blocks if b.label in live)).is_coroutine:
        detail = "where the input suspends, it must store a token other than 0 and return"
        raise BrokenContract(STILL_SUSPENDS, detail)
    frames = [buffer for buffer in module.buffers if buffer.role is Role.FRAME]
    if not frames and not unsplit.has_suspended:
        # A compiler may leave a kernel as it is, if that never suspends. Its token stays 0.
        frames = [Buffer(Names(module.storage()).fresh("frame"), Role.FRAME, 1)]
    if len(frames) != 1:
        raise BrokenContract("the output has several frames" if frames else NO_FRAME, frame_rule)
    return InterpretedKernel(module, frames[0], unsplit.longest_path, meanings)


def _invalid(error: InvalidModule) -> BrokenContract:
    return BrokenContract(invalid_module(error.cause, "").signature or "", str(error))


class WordFrame(Frame):
    def __init__(self, length: int) -> None:
        self.words: Words = [None] * length

    def word(self, index: int) -> int | None:
        return self.words[index]

    def set_word(self, index: int, value: int | None) -> None:
        self.words[index] = value


class InterpretedKernel(StageKernel[WordFrame]):
    def __init__(
        self, module: Module, frame: Buffer, longest_path: int, meanings: Meanings
    ) -> None:
        self._frame, self.words = frame, frame.length
        self._interpreter = Interpreter(module, meanings=meanings)
        self._fuel = _BASE_FUEL + _FUEL_PER_BLOCK * longest_path

    def restarted(self, keeps_undefined: bool) -> "InterpretedKernel":
        """Returns the kernel itself, which keeps nothing from one stage to the next."""
        return self

    def new_frame(self) -> WordFrame:
        return WordFrame(self.words)

    def run_stage(self, instance: int, frame: WordFrame, buffers: OwnBuffers) -> None:
        memory = {**buffers, self._frame.name: frame.words}
        trace = self._interpreter.run(instance, fuel=self._fuel, memory=memory)
        if trace.status is not Status.RETURNED:
            what = _STOPS[trace.status].format(use=trace.poison)
            detail = f"instance {instance} {what}, at block {trace.path[-1]} of the output"
            raise StageFailed(*WRONG_ENDS[trace.status], detail)
