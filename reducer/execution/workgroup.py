"""Runs the threads of a workgroup in lockstep.

Each thread runs until it ends or waits at a collective operation. Threads that wait for one another
then get their results, and go on. Without a race, the order in which they run changes nothing.

LLVM does not say exactly which lanes meet at a cross-lane operation in divergent control flow. So a
run is judged only where the lanes that are missing cannot arrive there any more.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...base.graph import distances
from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Function, cached
from .lanes import Collective, Scope, mask_of
from .launch import Launch
from .races import SharedMemory
from .state import Activation, Paused, RunState, TracedCall
from .values import Exited, Region, UndefinedBehaviour, Unsure, Value


@dataclass(slots=True, eq=False)
class _Thread:
    number: int
    stack: list[Region] = field(default_factory=list)
    calls: list[TracedCall] = field(default_factory=list)
    printed: bytearray = field(default_factory=bytearray)
    value: Value = None
    paused: Sequence[Activation] = ()  # its calls, innermost first; none once it has ended
    operation: Collective | None = None
    operands: Sequence[Value] = ()

    @property
    def site(self) -> list[tuple[str, str, int]]:
        """The instruction at which it waits, and the calls that led there."""
        return [(each.function.name, each.label, each.position) for each in self.paused]

    @property
    def place(self) -> str:
        return f"%{self.paused[0].label} of {unmask(self.paused[0].function.name)}"


class Workgroup:
    """Runs `start`, which calls the entry, once for each thread of a launch."""

    def __init__(
        self, machine: RunState, memory: SharedMemory, launch: Launch, start: Callable[[], Value]
    ) -> None:
        self._machine, self._memory, self._warp, self._start = machine, memory, launch.warp, start
        self._threads = [_Thread(number) for number in range(launch.threads)]

    def run(self) -> list[Value]:
        """Returns what each thread returns. Their calls and their text are put one after another,
        since their real order is open."""
        try:
            for thread in self._threads:
                self._advance(thread)
            while any(thread.paused for thread in self._threads):
                self._complete(self._next_meeting())
        except Exited as error:
            raise Unsure(f"calls {error} while other threads are running") from None
        finally:
            self._machine.calls = [call for thread in self._threads for call in thread.calls]
            self._machine.printed = bytearray().join(thread.printed for thread in self._threads)
        return [thread.value for thread in self._threads]

    def _advance(self, thread: _Thread) -> None:
        machine = self._machine
        machine.thread = self._memory.thread = thread.number
        machine.stack, machine.calls, machine.printed = thread.stack, thread.calls, thread.printed
        try:
            thread.value, thread.paused = self._start(), ()
        except Paused as pause:
            thread.paused, (thread.operation, thread.operands) = pause.calls, pause.request

    def _complete(self, threads: Sequence[_Thread]) -> None:
        """Executes the operation at which some threads wait, and lets them go on."""
        operation = threads[0].operation
        assert operation
        is_whole = operation.scope is Scope.GROUP
        lanes = [each.number if is_whole else each.number % self._warp for each in threads]
        operands = {lane: each.operands for lane, each in zip(lanes, threads, strict=True)}
        results = [operation.combine(operands, lane) for lane in lanes]
        if operation.orders_memory:
            self._machine.barriers += 1
            if is_whole:
                self._memory.order_all()
            else:
                self._memory.order(each.number for each in threads)
        for thread, result in zip(threads, results, strict=True):
            self._machine.resume(thread.paused, result)
            self._advance(thread)

    def _next_meeting(self) -> Sequence[_Thread]:
        """Returns some threads that wait only for one another."""
        for first in range(0, len(self._threads), self._warp):
            warp = [each for each in self._threads[first : first + self._warp] if each.paused]
            if meeting := next(self._meetings_in(warp), None):
                return meeting
        waiting = [thread for thread in self._threads if thread.paused]
        for thread in waiting:
            if _scope(thread) is not Scope.GROUP:
                self._machine.place = thread.place
                raise Unsure("has a cross-lane operation at which it is open which lanes meet")
        one = waiting[0]
        assert one.operation
        site = one.site
        if one.operation.is_aligned:
            if absent := next((each for each in self._threads if each.site != site), None):
                self._machine.place = one.place
                raise UndefinedBehaviour(
                    f"has a barrier that thread {one.number} reaches and thread {absent.number} "
                    "does not"
                )
        elif any(
            (each.operation, each.operands) != (one.operation, one.operands) for each in waiting
        ):
            self._machine.place = one.place
            raise Unsure("waits at two barriers at once")
        return waiting

    def _meetings_in(self, warp: Sequence[_Thread]) -> Iterator[Sequence[_Thread]]:
        """Yields the sets of a warp's waiting lanes that may go on."""
        for thread in warp:
            if _scope(thread) is Scope.MASK:
                key = self._mask_and_name(thread)
                named = [each for each in warp if key[0] >> each.number % self._warp & 1]
                if all(_scope(t) is Scope.MASK and self._mask_and_name(t) == key for t in named):
                    yield named
            elif _scope(thread) is Scope.WARP:
                site, trips = thread.site, _trips(thread)
                here = [each for each in warp if each.site == site]
                # A lane at a barrier of the whole group cannot pass it before these do.
                away = (t for t in warp if t.site != site and _scope(t) is not Scope.GROUP)
                is_complete = not any(_may_reach(other, thread) for other in away)
                if is_complete and all(_trips(each) == trips for each in here):
                    yield here

    def _mask_and_name(self, thread: _Thread) -> tuple[int, str]:
        assert thread.operation
        mask = mask_of(thread.operation.name, thread.operands)
        if not mask >> thread.number % self._warp & 1:
            self._machine.place = thread.place
            raise UndefinedBehaviour(
                "executes a cross-lane operation whose mask leaves its lane out"
            )
        return mask, thread.operation.name


def _scope(thread: _Thread) -> Scope | None:
    return thread.operation.scope if thread.operation else None


def _may_reach(thread: _Thread, other: _Thread) -> bool:
    """Whether a waiting thread may later come to the instruction at which another waits."""
    for own, theirs in zip(reversed(thread.paused), reversed(other.paused), strict=False):
        if theirs.label in _blocks_after(own.function, own.label):
            return True
        if (own.label, own.position) != (theirs.label, theirs.position):
            return own.label == theirs.label and own.position < theirs.position
    return True


def _trips(thread: _Thread) -> list[int]:
    """Counts a thread's visits to the blocks that may head a loop around where it waits. Lanes
    that agree in all these are in the same iteration."""
    return [
        call.visits.get(label, 0)
        for call in thread.paused
        for label in _blocks_after(call.function, call.label)
        if label in call.function.dominators()
        and call.function.dominators().dominates(label, call.label)
    ]


def _blocks_after(function: Function, label: str) -> dict[str, int]:
    """Returns the blocks that may run after one. It is among them only if it lies in a loop."""
    known = _known_blocks_after(function)
    if label not in known:
        known[label] = distances(function.graph(), function.graph()[label])
    return known[label]


@cached
def _known_blocks_after(function: Function) -> dict[str, dict[str, int]]:
    return {}
