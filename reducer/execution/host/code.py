"""Machine code for the host, as the compiled form of a module of LLVM IR."""

import signal
from collections.abc import Mapping
from copy import copy
from functools import lru_cache

from ....base.errors import Trouble
from ...formats.llvm.syntax import unmask
from ...meaning.interface import BadOutput
from ...meaning.runs import Compared, End
from .. import native
from ..machine import Machine
from ..machine_code import HasModule, MachineCode
from ..module import LoadedModule, layout_of
from ..placement import Placement
from ..stand_ins import is_traced
from ..state import TracedCall
from ..types import SizedType
from ..values import Unsupported, Unsure, Value
from ..witness import judged
from .process import Died, Event, LinkedProgram, Process
from .shim import Head, Shim, offsets_of

_SECONDS, _HASTY_SECONDS, _SECONDS_A_STEP = 0.5, 0.03, 1e-6
"""Code is taken not to end after this much processor time, and a microsecond more for each step of
its source. That is a thousand times what a step takes."""
_STEPS_A_RUN, _STEPS_A_CALL, _STEPS_A_SECOND = 2_000, 50, 2_000_000
"""What a process, a call to a stand-in and a wait cost, as steps of the interpreter."""
_SPARE_CALLS = 5_000
"""Code is taken not to end once it has made this many more calls than its source has steps."""
_ADDRESS_BYTES = 8
_VARIADIC_TYPES = ("i32", "i64", "double")


class HostCode(MachineCode):
    """Assembly or an object file, as `suffix` says. Raises `BadOutput` if it cannot be linked."""

    def __init__(
        self,
        module: LoadedModule,
        entry: str,
        code: bytes,
        suffix: str,
        symbols: Mapping[str, str] = {},
    ) -> None:
        self._module, self._entry, self._suffix = module, entry, suffix
        self.layout = module.layout
        try:
            self._shim = Shim(module, entry, symbols)
            self._program = LinkedProgram(code, suffix, _compiled_shim(self._shim.text))
        except Unsupported as error:
            raise BadOutput(f"prints machine code, and cfgcut cannot call {error}") from None
        except native.CannotRun as error:
            raise BadOutput(f"prints machine code that cfgcut cannot call: {error}") from None

    @classmethod
    def of(cls, suffix: str, source: HasModule, code: bytes) -> "HostCode":
        """Returns what a compiler has printed for a module. It has the host's layout by default."""
        layout = layout_of(source.program) or native.host_layout()
        return cls(LoadedModule(source.program, layout), source.symbol, code, suffix)

    def of_renamed(self, output: bytes, symbols: Mapping[str, str]) -> "HostCode":
        return HostCode(self._module, self._entry, output, self._suffix, symbols)

    def reference(self) -> "HostCode":
        return HostCode(self._module, self._entry, native.object_file(self._module.text()), ".o")

    def compare(self, before: Machine, is_hasty: bool = False) -> Compared[Machine]:
        seconds = (_HASTY_SECONDS if is_hasty else _SECONDS) + _SECONDS_A_STEP * before.steps
        with self._program.started() as process:
            after = _NativeRun(before, process, self._shim).finish(seconds)
        return judged(before, after, self._entry)


@lru_cache(maxsize=16)  # a few for each thread of a reduction
def _compiled_shim(text: str) -> bytes:
    return native.object_file(text)


class _NativeRun:
    """Takes a process through the source's run, and records it as the interpreter would."""

    def __init__(self, before: Machine, process: Process, shim: Shim) -> None:
        self._before, self._process, self._shim = before, process, shim
        self._after = copy(before)
        self._after.calls, self._after.value, self._after.place = [], None, ""
        self._after.steps = _STEPS_A_RUN
        self._traced = {call.name for call in before.calls}

    def finish(self, seconds: float) -> Machine:
        after = self._after
        try:
            self._set_up(seconds)
        except Died as death:
            raise Trouble(f"the linked program does not start (status {death.status})") from None
        try:
            after.end, after.cause = self._follow()
        except Unsure as error:
            after.end = End.UNSUPPORTED if isinstance(error, Unsupported) else End.UNSURE
            after.cause = str(error)
        except Died as death:
            after.end, after.cause = _ending(death.status, seconds)
        if after.end is End.RUNNING:
            after.steps += round(seconds * _STEPS_A_SECOND)
        after.printed = bytearray(self._process.printed())
        return after

    def _set_up(self, seconds: float) -> None:
        process = self._process
        process.next_event()
        # The run may have another copy of the module than the shim, and so other objects.
        module = self._before.module
        regions = [module.symbol(module.variables[r.name]).region for r in self._shim.variables]
        listed = memoryview(process.read(process.block, _ADDRESS_BYTES * len(regions))).cast("Q")
        self._placement = Placement(self._before, process, dict(zip(regions, listed, strict=True)))
        process.limit_time(seconds)

    def _follow(self) -> tuple[End, str]:
        """Answers each event, and returns how the run ends."""
        before, after, process, entry = self._before, self._after, self._process, self._shim.entry
        for _ in range(before.steps + _SPARE_CALLS):
            event = process.next_event()
            after.steps += _STEPS_A_CALL
            if event == Event.ENTERING:
                values = map(self._placement.to_bytes, before.arguments, entry.parameters)
                process.write(process.block, b"".join(values))
            elif event == Event.RETURNED:
                data = process.read(process.block, entry.result.size)
                after.value = self._placement.to_value(data, entry.result, before.value)
                after.memory = self._placement.final_memory()
                return End.RETURNED, ""
            elif event == Event.TRAPPED:
                if before.cause == "calls @llvm.trap":
                    return before.end, before.cause
                raise Unsure("traps, or has an instruction that this processor lacks")
            elif self._answer(self._shim.stand_ins[event]):
                return before.end, before.cause
        return End.RUNNING, "goes on calling functions that have no effect"

    def _answer(self, head: Head | Unsupported) -> bool:
        """Plays a stand-in, and returns whether the source's run ended in this call."""
        if isinstance(head, Unsupported):
            raise Unsupported(str(head))
        before, process = self._before, self._process
        # A call may say that a function has no effect, though its declaration does not.
        is_pure = not is_traced(before.module.signature(head.name).after)
        if unmask(head.name) not in self._traced and (is_pure or head.name in before.called):
            process.write(process.block, self._pure_result(head))
            return False
        call = self._traced_call(head)
        if len(self._after.calls) == len(before.calls) and before.cause == f"calls {call.name}":
            return True
        process.write(process.block, self._placement.to_bytes(call.result, head.result))
        return False

    def _pure_result(self, head: Head) -> bytes:
        """Returns what the source was given for the same arguments, or else zeros."""
        answers = self._before.inputs.answers.get(head.name, ())
        if answers and head.is_variadic:
            raise Unsupported(f"the variadic {unmask(head.name)} natively, as it has no effect")
        arguments = repr(self._arguments(head))  # which tells the two zeros apart
        for known, value in answers:
            if repr(known) == arguments:
                return self._placement.to_bytes(value, head.result)
        return bytes(head.result.size)

    def _traced_call(self, head: Head) -> TracedCall:
        """Records a call, and returns the source's. Raises `Unsure` if that has none like it."""
        name, calls, process = unmask(head.name), self._after.calls, self._process
        expected = self._before.calls[len(calls) : len(calls) + 1]
        if not expected or expected[0].name != name:
            arguments, nothing = self._arguments(head), SizedType("void", "void")
            unseen = tuple([] for _ in arguments)
            calls.append(TracedCall(name, head.parameters, arguments, unseen, nothing, None))
            raise Unsure("is stopped at that call")
        (old,) = expected
        data = self._argument_bytes(head)
        for type_ in old.types[len(data) :]:
            if type_.kind != "pointer" and type_.text not in _VARIADIC_TYPES:
                raise Unsupported(f"a variadic argument of the type {unmask(type_.text)} natively")
            data.append(process.next_argument(type_.kind == "float")[: type_.size])
        arguments = tuple(map(self._placement.to_value, data, old.types, old.arguments))
        seen = tuple(map(self._behind, data, old.seen))
        calls.append(old._replace(arguments=arguments, seen=seen))
        return old

    def _behind(self, pointer: bytes, like: list[Value]) -> list[Value]:
        """Reads as many bytes behind a pointer as the source's stand-in saw."""
        address = int.from_bytes(pointer, "little")
        if not (like and address):
            return []
        return self._placement.to_cells(self._process.read(address, len(like)), like)

    def _arguments(self, head: Head) -> tuple[Value, ...]:
        pairs = zip(self._argument_bytes(head), head.parameters, strict=True)
        return tuple(self._placement.to_value(data, type_, None) for data, type_ in pairs)

    def _argument_bytes(self, head: Head) -> list[bytes]:
        types = head.parameters
        block = self._process.read(self._process.block, sum(each.size for each in types))
        return [block[at : at + t.size] for at, t in zip(offsets_of(types), types, strict=True)]


def _ending(status: int, seconds: float) -> tuple[End, str]:
    """Says how a run ended whose process died."""
    if status == -signal.SIGVTALRM:
        return End.RUNNING, f"is still running after {seconds:.2g} s"
    if -status in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT):
        return End.UNDEFINED, f"dies of {signal.Signals(-status).name}"
    return End.UNSURE, f"ends with the status {status}"
