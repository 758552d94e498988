"""All that a run takes from outside, drawn from one seed.

Memory is drawn when it is first read, as a value of the type that is read, and then stays. So
the run of a source and the run of its compiled form must share one `Inputs`, in that order. The
first may adapt the inputs to what it meets, and start again; the second takes them as they are.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from ..meaning.given import GivenInput
from . import floats
from .encoding import encode
from .guide import Guide
from .launch import Launch
from .placement import Placement
from .types import BYTE, SizedType
from .values import UNKNOWN, Pointer, Redrawn, Region, Value


class _Style(IntEnum):
    """The ways in which a number is drawn."""

    BELOW_4 = 0
    BELOW_8 = 1
    BELOW_100 = 2
    EDGE = 3  # such as 0, -1 or the least signed value
    CONSTANT = 4  # one of the module's, or next to it
    RANDOM = 5


class _Mix(NamedTuple):
    """How the inputs of a seed are drawn. Each number takes one of the `styles`."""

    styles: Sequence[_Style]
    has_nulls: bool = False
    is_steered: bool = False  # a number that misses each case of a switch becomes one of them
    is_mirrored: bool = False  # it has the complement of the random bits of an earlier seed
    is_bold: bool = False  # pointers share buffers, and stand-ins overwrite what is initialised


_EVERY_STYLE = (*_Style, _Style.RANDOM, _Style.RANDOM)
_MIXES = (
    _Mix([_Style.BELOW_8]),
    _Mix([_Style.RANDOM], is_steered=True),
    _Mix([_Style.BELOW_4, _Style.BELOW_8, _Style.BELOW_100], has_nulls=True, is_steered=True),
    _Mix(_EVERY_STYLE, has_nulls=True),
    _Mix([_Style.BELOW_4, _Style.BELOW_8], is_bold=True),
    _Mix([_Style.RANDOM], is_steered=True, is_mirrored=True),
    _Mix([_Style.BELOW_4, _Style.CONSTANT, _Style.CONSTANT, _Style.EDGE]),
    _Mix(_EVERY_STYLE, is_bold=True),
)
"""Seeds take these in turn. The two random ones go through the cases of a switch together, so that
each case sees each bit of the other inputs both set and clear."""
_MIRROR_DISTANCE = 4
_RANDOM_BYTES = 32
_EDGE_REALS = (0.0, -0.0, 1.0, -1.0, 0.5, 0.1, 2.0**24, 2.0**-14)
_SPECIAL_REALS = (math.inf, -math.inf, math.nan, -0.0)


class Unread(NamedTuple):
    """A byte of an input that has been copied, but not yet looked at.

    A copy does not say what type its bytes have, so they are drawn only when they are loaded.
    """

    region: Region
    offset: int


Fill = tuple[int, Sequence[int]]
"""The place of a pointer among a call's arguments, and the offsets from it that are written."""


class Inputs:
    """The inputs of one run."""

    def __init__(
        self, seed: int, guide: Guide | None = None, given: GivenInput | None = None
    ) -> None:
        self.seed, self.given = seed, given or GivenInput(seed)
        self._guide, self._mix = guide or Guide(), _MIXES[seed % len(_MIXES)]
        self.placement = Placement(self.random_bits, self.given.buffers)
        self.placement.may_be_null = self._mix.has_nulls
        self.placement.strides = self._guide.strides
        self.is_settled = False
        """Whether the source has had its run, so that nothing may be decided anew."""
        self.is_bold = False
        """Whether these inputs may break the promises that the interpreter does not check."""
        self.are_none = True
        """Whether nothing has depended on the seed, so that each seed gives the same run."""
        self._steered: dict[str, int] = {}
        self.restart()

    def restart(self) -> None:
        """Forgets what a run has drawn, but not what it has adapted."""
        self.placement.restart()
        self.read: dict[str, tuple[SizedType, Value]] = {}
        """Thread ids and memory, by how a report names each."""
        self.contents: list[tuple[Pointer, SizedType, Value]] = []
        """Each value that was drawn for memory. Where two overlap, the earlier one holds."""
        self.answers: dict[str, list[tuple[tuple[Value, ...], Value]]] = {}
        """The arguments and results of each stand-in that is a function of its arguments."""
        self.fills: dict[str, list[Fill]] = {}
        """What each call to a stand-in writes, by the call's name."""
        self.copied: list[tuple[Region, range]] = []
        """The bytes that have been handed out as `Unread`."""
        self.launch: Launch | None = None
        """The workgroup that runs, unless one thread runs alone."""
        self.resumptions = 0
        self.promise: tuple[int, int] | None = None
        """How often a coroutine that the entry returns is resumed, and the size and alignment of
        its promise."""
        self._chosen: dict[tuple[str, str], Value] = {}
        self._bytes: dict[tuple[str, int], Value] = {}
        self._names: dict[int, str] = {}
        """The input that last drew each integer."""

    def begin(self, makes_promises: bool) -> None:
        """Prepares for the run of a source, which may make unchecked promises about its inputs."""
        self.is_bold = self.placement.shares = self._mix.is_bold and not makes_promises

    def stop_adapting(self) -> None:
        self.placement.may_move = False

    def settle(self) -> None:
        self.stop_adapting()
        self.is_settled = True

    def fingerprint(self) -> Hashable:
        """Returns what is equal for two seeds only if they have given a run the same inputs."""
        pointers = [
            (p.region and p.region.name, p.offset) for p in self.placement.pointers.values()
        ]
        values = [value for _, value in self.read.values()] + list(self._chosen.values())
        numbers = repr([each for each in values if type(each) is not Pointer])
        return hash((numbers, *pointers, repr(self.fills), self.launch, len(self._bytes)))

    def choose(self, name: str, type_: SizedType, value: Value) -> Value:
        """Gives `value` the first time, and that same one from then on.

        An input is fitted to its attributes, and a compiler may change those, so the compiled
        module is given what the source was.
        """
        return self._chosen.setdefault((name, type_.kind + str(type_.bits or type_.size)), value)

    def value(self, name: str, type_: SizedType, is_stream: bool = False) -> Value:
        """Draws the input of this name.

        A stream, such as a stand-in's results, is not all small after its first seeds, so that a
        loop that waits for a large number ends.
        """
        if type_.kind == "pointer":
            return self.placement.pointer(name, type_)
        if type_.kind == "void":
            return UNKNOWN
        if type_.kind not in ("int", "float"):
            fields = enumerate(type_.fields())
            return tuple(self.value(f"{name}.{k}", inner, is_stream) for k, (_, inner) in fields)
        styles = self._mix.styles
        if is_stream and len(styles) == 1:
            styles = _EVERY_STYLE if styles[0] is not _Style.RANDOM else styles
        bits, choice = divmod(self.random_bits(name), len(styles))
        if type_.kind == "float":
            return floats.rounded(self._real(styles[choice], bits), type_)
        drawn = self._steered.get(name, self._integer(styles[choice], bits, type_.bits))
        drawn %= 1 << type_.bits
        self._names[drawn] = name
        return drawn

    def _integer(self, style: _Style, bits: int, width: int) -> int:
        """Makes an integer in one style out of random bits. The caller wraps it to its width."""
        if style is _Style.BELOW_8:
            return bits % 8
        if style is _Style.BELOW_4:
            return bits % 4
        if style is _Style.BELOW_100:
            return bits % 100
        if style is _Style.CONSTANT and (constants := self._guide.integers):
            return constants[bits // 4 % len(constants)] + (0, 0, 1, -1)[bits % 4]
        if style is _Style.RANDOM:
            return bits
        half, one_bit = 1 << (width - 1), 1 << (bits // 8 % width)
        return (0, 1, -1, half, half - 1, -2, 255, one_bit)[bits % 8]

    def _real(self, style: _Style, bits: int) -> float:
        """Makes a float. Most have few digits, so that sums and products of them are exact."""
        if style <= _Style.BELOW_100:
            return float(bits % 9)
        if style is _Style.EDGE:
            edges = _SPECIAL_REALS if self.is_bold else _EDGE_REALS
            return edges[bits % len(edges)]
        if style is _Style.CONSTANT and (constants := self._guide.reals):
            return constants[bits % len(constants)]
        return (bits % 257 - 128) / 4

    def steer(self, selector: int, cases: Collection[int]) -> None:
        """Hears that a switch has no case for its selector. If an input has that value, it may
        become one of the cases, and the run then starts again."""
        if not (self._mix.is_steered and self.placement.may_move):
            return
        name = self._names.get(selector)
        if name is None or name in self._steered:
            return
        # The first such switch goes through its cases in turn, and then takes its default.
        turn = (
            self.random_bits(f"the case of {name}") if self._steered else self.seed // len(_MIXES)
        )
        place = turn % (len(cases) + 1)
        if place < len(cases):
            self._steered[name] = list(cases)[place]
            raise Redrawn
        self._steered[name] = selector

    def random_bits(self, name: str) -> int:
        """Returns 256 bits that depend only on the seed and the name."""
        self.are_none = False
        seed = self.seed - _MIRROR_DISTANCE if self._mix.is_mirrored else self.seed
        text = f"{seed} {name}".encode(errors="surrogatepass")
        bits = int.from_bytes(blake2b(text, digest_size=_RANDOM_BYTES).digest(), "little")
        return bits ^ ((1 << 8 * _RANDOM_BYTES) - 1) if self._mix.is_mirrored else bits

    def memory(self, region: Region, offset: int, type_: SizedType) -> list[Value]:
        """Returns the first contents of some bytes of an input buffer, and draws those that are
        new."""
        places = [(region.name, offset + k) for k in range(type_.size)]
        try:
            return [self._bytes[place] for place in places]
        except KeyError:
            name = f"{region.name}{offset:+}"
        value = self.value(name, type_)
        if not any(place in self._bytes for place in places):
            self.read[name] = type_, value
        self.contents.append((Pointer(region, offset), type_, value))
        for place, cell in zip(places, encode(value, type_), strict=True):
            self._bytes.setdefault(place, cell if type_.bits % 8 == 0 else _zeroed(cell))
        return [self._bytes[place] for place in places]

    def unread(self, region: Region, offsets: range) -> list[Value]:
        """Returns the first contents of some bytes of an input buffer, without drawing them."""
        self.are_none = False
        self.copied.append((region, offsets))
        return [Unread(region, at) for at in offsets]

    def drawn(self, cells: list[Value], type_: SizedType = BYTE) -> list[Value]:
        """Draws the `Unread` among the bytes of a value: as that value, if they belong together."""
        first = cells[0] if cells else None
        if type(first) is Unread and len(cells) == type_.size:
            region, offset = first
            if cells == [(region, offset + k) for k in range(type_.size)]:
                return self.memory(region, offset, type_)
        return [self.memory(*each, BYTE)[0] if type(each) is Unread else each for each in cells]


def _zeroed(cell: Value) -> Value:
    """Returns a byte with its free bits as zeros."""
    return getattr(cell, "bits", cell)
