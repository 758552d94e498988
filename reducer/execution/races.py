"""The memory of a workgroup, which finds the accesses that no barrier orders.

A race makes a source undefined. In a compiled module it may be harmless, since LLVM may load what
it then does not use. So that module is run again, and each read that races then gives poison. Two
writes that race are undefined in either.
"""

from collections.abc import Iterable, Set
from typing import NamedTuple

from .encoding import decode, encode
from .inputs import Inputs
from .memory import RunMemory
from .types import SizedType
from .values import POISON, Region, UndefinedBehaviour, Unsure, Value

ReadId = tuple[int, int, int]
"""A thread, how many reads it had made before, and the offset of one byte that it reads."""


class _Access(NamedTuple):
    thread: int
    time: int  # how often that thread had met others at a barrier of its warp
    ordinal: int  # of a read, among those of its thread
    update: str = ""  # the operation, if it is atomic


class SharedMemory(RunMemory):
    """Records who has read and written each byte since the last barrier of the whole group."""

    def __init__(self, inputs: Inputs, threads: int, poisoned: Set[ReadId]) -> None:
        super().__init__(inputs)
        self.thread = 0
        self.race: str | None = None
        self.racing_reads: set[ReadId] = set()
        self._poisoned = poisoned
        self._reads_made = [0] * threads
        self._clocks: list[dict[int, int]] = [{} for _ in range(threads)]
        """For each thread, the time of each other before which all is visible to it."""
        self._writes: dict[tuple[Region, int], list[_Access]] = {}
        self._reads: dict[tuple[Region, int], list[_Access]] = {}

    def order_all(self) -> None:
        """Puts all that any thread has done before all that any will do."""
        self._writes.clear()
        self._reads.clear()

    def order(self, threads: Iterable[int]) -> None:
        """Does as `order_all` does, among some threads."""
        threads, joined = list(threads), dict[int, int]()
        for thread in threads:
            clock = self._clocks[thread]
            for other, time in [*clock.items(), (thread, clock.get(thread, 0) + 1)]:
                joined[other] = max(time, joined.get(other, 0))
        for thread in threads:
            self._clocks[thread] = joined

    def load(self, pointer: Value, type_: SizedType, align: int = 1) -> Value:
        value = super().load(pointer, type_, align)
        if poisoned := self._note_read(pointer, type_.size):
            return decode(_with_poison(encode(value, type_), poisoned), type_)
        return value

    def read(self, pointer: Value, size: int) -> list[Value]:
        cells = super().read(pointer, size)
        return _with_poison(cells, self._note_read(pointer, size))

    def store(self, pointer: Value, value: Value, type_: SizedType, align: int = 1) -> None:
        super().store(pointer, value, type_, align)
        self._note_write(pointer, type_.size)

    def write(self, pointer: Value, cells: list[Value], align: int = 1) -> None:
        super().write(pointer, cells, align)
        self._note_write(pointer, len(cells))

    def update(self, pointer: Value, value: Value, type_: SizedType, operation: str) -> None:
        """Stores the result of an atomic operation whose repetitions may come in any order."""
        super().store(pointer, value, type_)
        self._note_write(pointer, type_.size, f"{operation} {type_.text}")

    def _unordered(self, accesses: Iterable[_Access]) -> list[_Access]:
        """Returns the accesses of other threads that no barrier puts before the present."""
        clock = self._clocks[self.thread]
        return [a for a in accesses if a.thread != self.thread and a.time >= clock.get(a.thread, 0)]

    def _now(self, update: str = "") -> _Access:
        thread = self.thread
        return _Access(
            thread, self._clocks[thread].get(thread, 0), self._reads_made[thread], update
        )

    def _note_read(self, pointer: Value, size: int) -> list[int]:
        """Records a read, and returns the bytes of it that an earlier run has found to race."""
        region = pointer.region
        if region.is_local or region.is_constant:
            return []
        access, offsets = self._now(), range(pointer.offset, pointer.offset + size)
        self._reads_made[self.thread] += 1
        for at in offsets:
            self._reads.setdefault((region, at), []).append(access)
            if (writes := self._writes.get((region, at))) and (others := self._unordered(writes)):
                self._found(access, others[0], region, at)
        if not self._poisoned:
            return []
        return [k for k, at in enumerate(offsets) if (*access[::2], at) in self._poisoned]

    def _note_write(self, pointer: Value, size: int, update: str = "") -> None:
        region = pointer.region
        if region.is_local:
            return
        access = self._now(update)
        for at in range(pointer.offset, pointer.offset + size):
            for read in self._unordered(self._reads.get((region, at), ())):
                self._found(read, access, region, at)
            others = self._unordered(self._writes.get((region, at), ()))
            for other in others:
                if not (update and other.update):
                    raise UndefinedBehaviour(
                        f"has a race: threads {other.thread} and {self.thread} write "
                        f"{region.name}{at:+} with no barrier between"
                    )
                if update != other.update:
                    raise Unsure(f"updates {region.name} in two ways whose order is open")
            # The first two of many atomic updates are enough for any other thread to race with.
            self._writes[region, at] = [*others[:1], access]

    def _found(self, read: _Access, write: _Access, region: Region, at: int) -> None:
        self.racing_reads.add((read.thread, read.ordinal, at))
        self.race = self.race or (
            f"has a race: thread {read.thread} reads {region.name}{at:+} and thread "
            f"{write.thread} writes it, with no barrier between"
        )


def _with_poison(cells: list[Value], places: Iterable[int]) -> list[Value]:
    for place in places:
        cells[place] = POISON
    return cells
