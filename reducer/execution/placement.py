"""Decides where the drawn pointers of one run lead.

A pointer starts with a buffer of its own. Few functions get far so: `end - begin` has no value
unless both lie in one buffer, and a list never ends. So a run of the source that compares two such
pointers, or one with null, moves one of them and starts again. The decisions depend only on the
seed and the module, and the compiled module is given the pointers as they were left.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence

from .types import SizedType
from .values import NULL, Pointer, Redrawn, Region

BUFFER_BYTES = 1 << 16
"""The size of the buffer behind each pointer. It costs nothing until it is read, and holds any
small index."""
_MARGIN = 1 << 12
"""The bytes of a buffer that lie before its pointer, where an allocator may keep a header. It is
also the buffer's alignment."""
_LENGTHS = (0, 1, 2, 3, 3, 4, 5, 9)
"""How many elements may lie between two pointers. The last is enough for a vectorised loop."""
_SHARED_OFFSETS = (0, 0, 0, 0, 4, 8, 16, 32)
"""How far into another's buffer a pointer may lead. Most wrong alias analyses show at 0."""
_DEEP, _DEEPEST = 3, 6
"""A pointer that takes so many loads to reach may be a link of a list or a tree. It is often null
if the run asks, and from the second depth on is mostly null from the start."""


class Placement:
    """The pointers of one run.

    `draw` returns random bits for a name. A pointer whose name is in `fixed` keeps its own buffer.
    """

    def __init__(self, draw: Callable[[str], int], fixed: Container[str]) -> None:
        self._draw, self._fixed = draw, fixed
        self.may_move = True
        self.may_be_null = False
        """Whether a pointer that is near to the arguments may be null too."""
        self.shares = False
        """Whether pointers may share a buffer though the run never compares them."""
        self.strides: Sequence[int] = (1,)
        """The sizes that an element between two pointers may have."""
        self.moved: dict[str, tuple[str | None, int]] = {}
        """For each moved pointer, the one that it is relative to, or None for null, and how far."""
        self.restart()

    def restart(self) -> None:
        """Forgets the buffers of a run, but not how its pointers were moved."""
        self.pointers: dict[str, Pointer] = {}
        self.has_shared = False
        self._owners: dict[Region, str] = {}
        """The pointer for which each buffer was made, in order, but for the exclusive ones."""
        self._comparisons = Counter[tuple[str, str]]()

    def pointer(self, name: str, type_: SizedType, is_exclusive: bool = False) -> Pointer:
        """Returns the pointer of this name. An exclusive one shares its buffer with no other."""
        if name not in self.pointers:
            self.pointers[name] = self._place(name, type_, is_exclusive)
        return self.pointers[name]

    def _place(self, name: str, type_: SizedType, is_exclusive: bool) -> Pointer:
        if name in self.moved:
            host, distance = self.moved[name]
            if host is None:
                return NULL
            base = self.pointer(host, type_)
            return Pointer(base.region, base.offset + distance)
        # No object may take half of its address space, or its offsets would seem negative.
        size = min(BUFFER_BYTES, 1 << max(0, type_.index_bits - 2))
        region = Region(f"<{name}>", size, _MARGIN, is_visible=True, is_input=True)
        region.space = None if type_.is_generic else type_.space
        region.is_constant = type_.is_read_only
        region.start = -_MARGIN if size > _MARGIN else 0
        if is_exclusive:
            return Pointer(region, 0)
        if self._owners and name not in self._fixed:
            bits, offset = divmod(self._draw(f"the host of {name}"), len(_SHARED_OFFSETS))
            if name.count("<") >= _DEEPEST and bits % 4:
                return NULL
            if self.shares and bits % 3:
                other = list(self._owners)[bits // 3 % len(self._owners)]
                if _are_alike(other, region):
                    self.has_shared = True
                    return Pointer(other, _SHARED_OFFSETS[offset])
        self._owners[region], region.on_comparison = name, self._compared
        return Pointer(region, 0)

    def _compared(self, first: Pointer, second: Pointer, relation: str) -> None:
        """Hears that the run relates pointers of two objects, and may start it again.

        `relation` is `eq` for a test of equality, `sub` for `first - second`, and else `order`.
        """
        if not self.may_move:
            return
        if first == NULL or second == NULL:
            if relation == "eq":
                self._compared_with_null(second if first == NULL else first)
            return
        if first.region not in self._owners or second.region not in self._owners:
            return
        assert first.region and second.region
        if not _are_alike(first.region, second.region):
            return
        pair = self._owners[first.region], self._owners[second.region]
        bits = self._draw(f"the distance of {pair}")
        length = _LENGTHS[bits % len(_LENGTHS)]
        if relation == "eq":
            # A loop that walks one pointer up to the other then ends, whatever its stride. A test
            # that is made only once is to come out either way.
            self._comparisons[pair] += 1
            if self._comparisons[pair] <= (length if bits // len(_LENGTHS) % 3 else 0):
                return
            ahead = 0
        else:
            ahead = length * self.strides[self._draw("the stride") % len(self.strides)]
        # The end of a range is what a begin is taken from, or else mostly the second operand.
        distance = first.offset - second.offset + (-ahead if relation == "sub" else ahead)
        order = list(self._owners.values())
        if order.index(pair[0]) < order.index(pair[1]):
            self._move(pair[1], pair[0], distance)
        else:
            self._move(pair[0], pair[1], -distance)

    def _compared_with_null(self, pointer: Pointer) -> None:
        name = self._owners.get(pointer.region) if pointer.region else None
        if name is None or pointer.offset or any(host == name for host, _ in self.moved.values()):
            return
        bits = self._draw(f"whether {name} is null")
        is_link = name.count("<") >= _DEEP
        if (is_link and bits % 2 == 0) or (self.may_be_null and bits % 4 == 0):
            self._move(name, None, 0)

    def _move(self, name: str, host: str | None, distance: int) -> None:
        if name in self._fixed:
            return
        self.moved[name] = host, distance
        raise Redrawn


def _are_alike(one: Region, other: Region) -> bool:
    """Whether two buffers lie in the same kind of memory, and so may be one."""
    return (one.space, one.is_constant) == (other.space, other.is_constant)
