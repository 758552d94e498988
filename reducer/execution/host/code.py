"""Machine code for the host, as the compiled form of a module of LLVM IR."""

import signal
from collections.abc import Mapping
from copy import copy
from functools import lru_cache

from ...formats.llvm.syntax import unmask
from ...meaning.interface import BadOutput
from ...meaning.runs import Compared, Doubt, End
from .. import native
from ..machine import Machine
from ..machine_code import HasModule, MachineCode
from ..mirror import Mirror
from ..module import LoadedModule, layout_of
from ..stand_ins import is_traced, runs_of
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

    def reference(self, source: LoadedModule) -> "HostCode":
        return HostCode(source, self._entry, native.object_file(source.text()), ".o")

    def compare(self, before: Machine, is_hasty: bool = False) -> Compared[Machine]:
        seconds = (_HASTY_SECONDS if is_hasty else _SECONDS) + _SECONDS_A_STEP * before.steps
        if lacking := self._beyond_the_shim(before):
            return Doubt(_not_run(before), f"cfgcut cannot run {lacking} natively")
        with self._program.started() as process:
            after = _NativeRun(before, process, self._shim).finish(seconds)
        return judged(before, after, self._entry)

    def _beyond_the_shim(self, run: Machine) -> str | None:
        """Names what a run has met that the shim cannot repeat."""
        if run.open_branch:
            return f"a branch on an open value (in {run.open_branch})"
        if run.inputs.resumptions:
            return "a coroutine that the entry returns"
        if any(not call.name.startswith("@") for call in run.calls):
            return "a call through a pointer that is an input"
        return None


def _not_run(before: Machine) -> Machine:
    """Returns a copy of the source's run, with no results yet, to record a native one in."""
    after = copy(before)
    after.calls, after.value, after.place, after.steps = [], None, "", _STEPS_A_RUN
    return after


@lru_cache(maxsize=16)  # a few for each thread of a reduction
def _compiled_shim(text: str) -> bytes:
    return native.object_file(text)


class _NativeRun:
    """Takes a process through the source's run, and records it as the interpreter would."""

    def __init__(self, before: Machine, process: Process, shim: Shim) -> None:
        self._before, self._process, self._shim = before, process, shim
        self._after = _not_run(before)
        self._traced = {call.name for call in before.calls}

    def finish(self, seconds: float) -> Machine:
        after = self._after
        try:
            self._set_up(seconds)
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
        try:
            process.next_event()
        except Died as death:
            raise Unsure(f"does not start once it is linked (status {death.status})") from None
        # The run has another module than the shim, and so other objects.
        own = {region.name: region for region in self._before.module.visible_variables()}
        names = [region.name for region in self._shim.variables]
        listed = memoryview(process.read(process.block, _ADDRESS_BYTES * len(names))).cast("Q")
        addresses = {own[n]: at for n, at in zip(names, listed, strict=True) if n in own}
        if len(addresses) < len(own):
            raise Unsupported("a module natively from which the compiler has removed a variable")
        self._mirror = Mirror(self._before, process, addresses)
        process.limit_time(seconds)

    def _follow(self) -> tuple[End, str]:
        """Answers each event, and returns how the run ends."""
        before, after, process, entry = self._before, self._after, self._process, self._shim.entry
        for _ in range(before.steps + _SPARE_CALLS):
            event = process.next_event()
            after.steps += _STEPS_A_CALL
            if event == Event.ENTERING:
                values = map(self._mirror.to_bytes, before.arguments, entry.parameters)
                process.write(process.block, b"".join(values))
            elif event == Event.RETURNED:
                data = process.read(process.block, entry.result.size)
                after.value = self._mirror.to_value(data, entry.result, before.value)
                after.memory = self._mirror.final_memory()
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
        if head.name not in before.module.declarations:
            raise Unsure(f"calls {unmask(head.name)}, which the compiler knows and cfgcut does not")
        # A call may say that a function has no effect, though its declaration does not.
        is_pure = not is_traced(before.module.signature(head.name).after)
        if unmask(head.name) not in self._traced and (is_pure or head.name in before.called):
            process.write(process.block, self._pure_result(head))
            return False
        call = self._traced_call(head)
        if len(self._after.calls) == len(before.calls) and before.cause == f"calls {call.name}":
            return True
        process.write(process.block, self._mirror.to_bytes(call.result, head.result))
        return False

    def _pure_result(self, head: Head) -> bytes:
        """Returns what the source was given for the same arguments, or else zeros."""
        answers = self._before.inputs.answers.get(head.name, ())
        if answers and head.is_variadic:
            raise Unsupported(f"the variadic {unmask(head.name)} natively, as it has no effect")
        arguments = repr(self._arguments(head))  # which tells the two zeros apart
        for known, value in answers:
            if repr(known) == arguments:
                return self._mirror.to_bytes(value, head.result)
        return bytes(head.result.size)

    def _traced_call(self, head: Head) -> TracedCall:
        """Records a call, and returns the source's. Raises `Unsure` if that has none like it."""
        name, calls, process = unmask(head.name), self._after.calls, self._process
        expected = self._before.calls[len(calls) : len(calls) + 1]
        if not expected or expected[0].name != name:
            arguments, nothing = self._arguments(head), SizedType("void", "void")
            unseen: tuple[list[Value], ...] = tuple([] for _ in arguments)
            calls.append(TracedCall(name, head.parameters, arguments, unseen, nothing, None))
            raise Unsure("is stopped at that call")
        (old,) = expected
        data = self._argument_bytes(head)
        for type_ in old.types[len(data) :]:
            if type_.kind != "pointer" and type_.text not in _VARIADIC_TYPES:
                raise Unsupported(f"a variadic argument of the type {unmask(type_.text)} natively")
            data.append(process.next_argument(type_.kind == "float")[: type_.size])
        arguments = tuple(map(self._mirror.to_value, data, old.types, old.arguments))
        seen = tuple(map(self._behind, data, old.seen))
        calls.append(old._replace(arguments=arguments, seen=seen))
        for (place, offsets), source in old.written:
            address = int.from_bytes(data[place], "little")
            for run in runs_of(offsets):
                process.write(address + run.start, self._mirror.input_bytes(source, run))
        return old

    def _behind(self, pointer: bytes, like: list[Value]) -> list[Value]:
        """Reads as many bytes behind a pointer as the source's stand-in saw."""
        address = int.from_bytes(pointer, "little")
        if not (like and address):
            return []
        return self._mirror.to_cells(self._process.read(address, len(like)), like)

    def _arguments(self, head: Head) -> tuple[Value, ...]:
        pairs = zip(self._argument_bytes(head), head.parameters, strict=True)
        return tuple(self._mirror.to_value(data, type_, None) for data, type_ in pairs)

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
