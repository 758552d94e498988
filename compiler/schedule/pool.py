"""The frames of suspended instances, in device memory.

The pool is never cleared, neither between instances nor between dispatches. A frame that is read
before it is written must show, and zeros would hide it.
"""

from collections.abc import Iterable, Sequence

from ..coroutine.layout import HINT, Layout
from ..devices import Device, Work
from ..settings import PoolLayout


class Pool:
    def __init__(self, device: Device, frame: Layout, capacity: int, layout: PoolLayout) -> None:
        self.frame, self.capacity = frame, capacity
        self.memory = device.allocate(capacity * frame.words)
        self.slot_stride, self.field_stride = self.strides(layout)

    def strides(self, layout: PoolLayout) -> tuple[int, int]:
        """Returns the distances in words from one slot to the next, and from one word of a frame to
        the next."""
        return (self.frame.words, 1) if layout is PoolLayout.AOS else (1, self.capacity)

    def work(self, instances: Sequence[int], slots: Sequence[int]) -> Work:
        """Returns the work list of a launch in which these instances use these slots."""
        return Work(instances, slots, self.slot_stride, self.field_stride)

    def headers(self, slots: Sequence[int]) -> list[tuple[int, int]]:
        """Reads the token and the hint of each slot, in one transfer."""
        first = self._address(min(slots), 0)
        words = self.memory.read(first, self._address(max(slots), HINT) + 1 - first)
        starts = (slot * self.slot_stride - first for slot in slots)
        return [(words[start], words[start + self.field_stride]) for start in starts]

    def move(self, moves: Iterable[tuple[int, int, Iterable[int]]]) -> None:
        """Copies fields of frames, through the host. A move is a source, a target and fields."""
        words = self.memory.read()
        for source, target, fields in moves:
            for field in fields:
                for word in self.frame.fields[field].words:
                    words[self._address(target, word)] = words[self._address(source, word)]
        self.memory.write(words)

    def _address(self, slot: int, word: int) -> int:
        return slot * self.slot_stride + word * self.field_stride
