"""Stage kernels in LLVM IR, which run in cfgcut's interpreter of that IR.

Native code would not show a use of poison, an access beyond the frame, or a pointer into the stack
of an earlier stage. A fresh frame holds `undef` rather than poison, as memory from `malloc` does.
So to change some bits of a fresh word, and read only those, is no mistake here.
"""

from collections import defaultdict
from contextlib import suppress
from copy import copy

from ...base.errors import Trouble
from ...base.graph import distances
from ...compiler.devices.base import JUNK
from ...compiler.emit.llvm.coroutines.pooled import FRAME_ALIGNMENT, FRAME_BYTES
from ...compiler.ir import Module
from ...compiler.ir.validate import MAX_BUFFER
from ...compiler.oracle.interpreter import Status
from ...compiler.oracle.memory import initial_memory
from ...reducer.errors import FormatError
from ...reducer.execution import library
from ...reducer.execution.encoding import encode
from ...reducer.execution.inputs import Inputs
from ...reducer.execution.machine import INVALID_IR, Executable, Machine
from ...reducer.execution.memory import RunMemory
from ...reducer.execution.module import LoadedModule, layout_of
from ...reducer.execution.types import SizedType
from ...reducer.execution.values import (
    POISON,
    UNDEF,
    Exited,
    OutOfSteps,
    Partial,
    Pointer,
    Region,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
)
from ...reducer.formats.llvm.library import MAGIC, ask
from ...reducer.formats.llvm.reader import read_module
from ...reducer.formats.llvm.syntax import unmask
from ...reducer.formats.ssa.model import Program
from ..oracles.coroutines.oracles import WRONG_ENDS, StageFailed
from ..oracles.coroutines.unsplit import Unsplit
from ..runners.cpu import broken_ir, for_llvmlite
from ..verdict import Kind
from .concrete import ConcreteExecutable, ConcreteMachine, with_signed_zeros
from .interpreted import NO_FRAME, STILL_SUSPENDS
from .kernel import BrokenContract, Frame, OwnBuffers, StageKernel, Undecided

KERNEL = "@kernel"
_WORD = SizedType("int", "i32", 32, 4, 4)
_LARGEST_FRAME = 16 * MAX_BUFFER
"""In bytes. It is four times what `.cfg` allows, since LLVM's frames share no fields."""
# A stage may enter one block this often, and so many times more for each block that the unsplit
# program enters. That allows for a loop over a large frame.
_BASE_TRIPS, _TRIPS_PER_BLOCK = 2 * MAX_BUFFER, 4
_MOST_STEPS = 5_000_000
"""Some seconds of one stage. A stage that is neither done nor circling by then is undecided."""


def load_llvm(data: bytes, unsplit: Unsplit) -> "LlvmKernel":
    """Reads text or bitcode that defines `@kernel` and `@frame_bytes`."""
    if not data.startswith(MAGIC):
        data = for_llvmlite(data.decode(errors="replace")).encode()
    bitcode = ask("assemble", data)
    if isinstance(bitcode, str):
        raise BrokenContract(*broken_ir(bitcode))
    # LLVM 14 calls a resume function through a cast of its typed pointer. LLVM itself prints that
    # with opaque pointers, which the interpreter can follow.
    needs_printing = data.startswith(MAGIC) or b"i8*" in data
    text = ask("disassemble", bitcode) if needs_printing else data
    if isinstance(text, str):
        raise _cannot_run(f"bitcode of which LLVM says: {text}")
    try:
        program = read_module(with_signed_zeros(text.decode(errors="replace")), "output.ll")
        return LlvmKernel(program, unsplit.module, unsplit.longest_path)
    except (FormatError, Unsupported) as error:
        raise _cannot_run(unmask(str(error))) from None


def _cannot_run(what: str) -> Trouble:
    return Trouble(f"cfgcut cannot run a lowered coroutine that has {what}")


def _check_interface(module: LoadedModule, source: Module) -> None:
    """Raises `BrokenContract` unless the module is a stage kernel for the source's buffers."""
    pointers = len(source.buffers) + 1
    wanted = f"it must define void {KERNEL}(i32 instance, ptr buffer, ..., ptr frame)"
    if KERNEL not in module.functions:
        raise BrokenContract(f"the output has no {KERNEL}", wanted)
    before, parameters, _ = module.signature(KERNEL)
    types = [module.types.first(each) for each in (before, *parameters) if each != "..."]
    spelled = [each.text if each.kind == "int" else each.kind for each in types]
    if spelled != ["void", "i32", *["pointer"] * pointers]:
        raise BrokenContract(f"{KERNEL} has the wrong type", f"{wanted}, with {pointers} pointers")
    if FRAME_BYTES not in module.variables or FRAME_BYTES in module.external_variables():
        raise BrokenContract(
            NO_FRAME, f"it must define {FRAME_BYTES}, an i32 with the frame's size"
        )


def _check_symbols(module: LoadedModule) -> None:
    """Raises if the kernel can reach something whose meaning the module does not give."""
    mentions = defaultdict[str, list[str]](list)
    for name, function in module.functions.items():
        mentions[name] = [id_ for step in function.steps() for id_ in step.ids() if id_[:1] == "@"]
    used = sorted(distances(mentions, [KERNEL]))
    if left := [name for name in used if name.startswith("@llvm.coro.")]:
        raise BrokenContract(STILL_SUSPENDS, f"it must lower every such call: {', '.join(left)}")
    if module.constructors():
        raise _cannot_run("global constructors")
    for name in used:
        is_known = name.startswith("@llvm.") or library.has(name)
        if (name in module.declarations and not is_known) or name in module.external_variables():
            raise _cannot_run(f"no definition of {unmask(name)}; link that into the output")


class RegionFrame(Frame):
    """A frame in the interpreter's memory, with the buffers of the instance that has it now."""

    def __init__(self, memory: RunMemory, size: int) -> None:
        self._memory = memory
        self.region = Region("the frame", size, FRAME_ALIGNMENT)
        self.buffers: dict[str, Region] = {}

    def word(self, index: int) -> int | None:
        """Returns a word. A byte that is no number, such as part of a pointer, reads as junk."""
        cells = self._memory.peek(self.region, 4 * index, _WORD)
        if any(cell is POISON or cell is UNDEF for cell in cells):
            return None
        known = (cell.bits if type(cell) is Partial else cell for cell in cells)
        return int.from_bytes([c if type(c) is int else JUNK & 0xFF for c in known], "little")

    def set_word(self, index: int, value: int | None) -> None:
        cells = encode(UNDEF if value is None else value, _WORD)
        self._memory.written.setdefault(self.region, {}).update(enumerate(cells, 4 * index))


class LlvmKernel(StageKernel[RegionFrame]):
    def __init__(self, program: Program, source: Module, longest_path: int) -> None:
        self._source, self._trips = source, _BASE_TRIPS + _TRIPS_PER_BLOCK * longest_path
        self._exact = Executable(program, layout_of(program))
        self._concrete = ConcreteExecutable(program, layout_of(program))
        _check_interface(self._exact.module, source)
        _check_symbols(self._exact.module)
        self._machine = self._new_machine(keeps_undefined=False)
        self._size = self._frame_size()
        self.words = -(-self._size // 4)

    def restarted(self, keeps_undefined: bool) -> "LlvmKernel":
        kernel = copy(self)
        kernel._machine = self._new_machine(keeps_undefined)
        return kernel

    def new_frame(self) -> RegionFrame:
        return RegionFrame(self._machine.memory, self._size)

    def run_stage(self, instance: int, frame: RegionFrame, buffers: OwnBuffers) -> None:
        memory = self._machine.memory
        if frame.word(0) == 0:
            frame.buffers = self._bind(buffers)
        pointers = [Pointer(region, 0) for region in (*frame.buffers.values(), frame.region)]
        self._call(instance, pointers)
        if self._number(instance, frame.region, 0, "the token") != 0:
            return
        for name, region in frame.buffers.items():
            if not region.is_constant:
                places = range(len(buffers[name]))
                buffers[name][:] = [
                    self._number(instance, region, k, f"{name}[{k}]") for k in places
                ]
            memory.free(region)

    def _new_machine(self, keeps_undefined: bool) -> Machine:
        if keeps_undefined:
            return Machine(self._exact, Inputs(0), _MOST_STEPS, self._trips)
        return ConcreteMachine(self._concrete, Inputs(0), _MOST_STEPS, self._trips)

    def _frame_size(self) -> int:
        """Runs one first stage on the largest frame, and returns the size that it publishes.

        LLVM's `coro-split` tells a frame's size only to the coroutine itself. The stage may fail,
        which the real runs will show again.
        """
        machine = self._machine
        frame = RegionFrame(machine.memory, _LARGEST_FRAME)
        frame.region.initial = dict  # all zeros
        stopped: Exception | None = None
        try:
            self.run_stage(0, frame, initial_memory(self._source, 0))
        except (StageFailed, Undecided) as error:
            stopped = error
        size = None
        with suppress(UndefinedBehaviour, Unsure):
            size = machine.memory.load(machine.module.symbol(FRAME_BYTES), _WORD)
        if type(size) is int and size > _LARGEST_FRAME:
            raise _cannot_run(f"a frame of {size:,} bytes; the most is {_LARGEST_FRAME:,}")
        if type(size) is int and size >= _WORD.size:
            return size
        detail = f"after the first stage, {FRAME_BYTES} must be an i32 of at least 4"
        raise stopped or BrokenContract(NO_FRAME, detail)

    def _bind(self, buffers: OwnBuffers) -> dict[str, Region]:
        """Copies an instance's buffers into the interpreter's memory, in the kernel's order."""
        regions = {}
        for buffer in self._source.buffers:
            region = Region(f"the buffer {buffer.name}", 4 * buffer.length, 4)
            cells = [cell for word in buffers[buffer.name] for cell in encode(word, _WORD)]
            self._machine.memory.write(Pointer(region, 0), cells)
            region.is_constant = buffer.role.is_read_only
            regions[buffer.name] = region
        return regions

    def _call(self, instance: int, pointers: list[Pointer]) -> None:
        """Calls the kernel, whose stack is gone afterwards."""
        machine = self._machine
        machine.steps, machine.place = 0, ""

        def did(what: object) -> str:
            return f"instance {instance} {unmask(str(what))}, at {machine.place}"

        try:
            machine.execute(machine.module.functions[KERNEL], [instance, *pointers])
        except UndefinedBehaviour as error:
            symptom = "the split program has undefined behaviour"
            raise StageFailed(Kind.UNDEFINED_VALUE, symptom, did(error)) from None
        except Exited as error:
            raise StageFailed(*WRONG_ENDS[Status.UNREACHABLE], did(f"calls {error}")) from None
        except OutOfSteps:
            if machine.steps > _MOST_STEPS:
                raise Undecided(did(f"takes over {_MOST_STEPS:,} steps in one stage")) from None
            raise StageFailed(*WRONG_ENDS[Status.OUT_OF_FUEL], did("is still running")) from None
        except Unsupported as error:
            raise _cannot_run(unmask(str(error))) from None
        except Unsure as error:
            raise Undecided(did(error)) from None
        except INVALID_IR as error:  # LLVM has verified it, so the interpreter is at a loss
            raise Undecided(did(f"does what cfgcut cannot follow ({error!r})")) from None
        finally:
            machine.unwind(0)

    def _number(self, instance: int, region: Region, index: int, name: str) -> int:
        """Returns a word that the scheduler or the user reads, and that must be defined."""
        value = self._machine.memory.load(Pointer(region, 4 * index), _WORD)
        if type(value) is int:
            return value
        if value is POISON or value is UNDEF:
            detail = f"instance {instance} leaves {value.value} in {name}"
            raise StageFailed(*WRONG_ENDS[Status.UNDEFINED], detail)
        raise Undecided(f"instance {instance} leaves a value that is not known in {name}")
