"""All that a run takes from outside, drawn from one seed.

Memory is drawn when it is first read, as a value of the type that is read, and then stays. So
the run of a source and the run of its compiled form must share one `Inputs`, in that order.
"""

from collections.abc import Sequence
from enum import IntEnum
from hashlib import blake2b

from . import floats
from .encoding import encode
from .types import SizedType
from .values import UNKNOWN, Pointer, Region, Value

BUFFER_BYTES = 1 << 16
"""The size of the buffer behind each pointer. It costs nothing until it is read, and holds any
small index."""


class _Style(IntEnum):
    """The ways in which a number is drawn. Those past `RANDOM` are random bits too."""

    BELOW_8 = 0
    BELOW_4 = 1
    BELOW_100 = 2
    EDGE = 3  # such as 0, -1 or the least signed value
    RANDOM = 4  # or next to one of the module's constants, if it has any


_STYLES = 8
"""A style is drawn from this many, so that about half of the mixed numbers are random bits."""


class Inputs:
    """The inputs of one run.

    `constants` are the numbers that the module compares with, which chance would never hit.
    """

    def __init__(self, seed: int, constants: Sequence[int] = ()) -> None:
        self.seed, self._constants = seed, constants
        self.read: dict[str, tuple[SizedType, Value]] = {}
        """Thread ids and memory, by how a report names each."""
        self.contents: list[tuple[Pointer, SizedType, Value]] = []
        """Each value that was drawn for memory. Where two overlap, the earlier one holds."""
        self.answers: dict[str, list[tuple[tuple[Value, ...], Value]]] = {}
        """The arguments and results of each stand-in that is a function of its arguments."""
        self._chosen: dict[tuple[str, str], Value] = {}
        self._buffers: dict[str, Region] = {}
        self._bytes: dict[tuple[str, int], Value] = {}

    def choose(self, name: str, type_: SizedType, value: Value) -> Value:
        """Gives `value` the first time, and that same one from then on.

        An input is fitted to its attributes, and a compiler may change those, so the compiled
        module is given what the source was.
        """
        return self._chosen.setdefault((name, type_.kind + str(type_.bits or type_.size)), value)

    @property
    def are_none(self) -> bool:
        """Whether nothing has been drawn, so that each seed gives the same run."""
        return not (self.read or self._chosen)

    @property
    def buffers(self) -> int:
        """How many pointers have been drawn."""
        return len(self._buffers)

    def value(self, name: str, type_: SizedType, is_stream: bool = False) -> Value:
        """Draws the input of this name.

        A pointer leads to a buffer of its own. A stream, such as a stand-in's results, is never all
        small, so that a loop that waits for a large number ends.
        """
        if type_.kind == "pointer":
            # No object may take half of its address space, or its offsets would seem negative.
            size = min(BUFFER_BYTES, 1 << max(0, type_.index_bits - 2))
            fresh = Region(f"<{name}>", size, 4096, is_visible=True, is_input=True)
            fresh.space = None if type_.is_generic else type_.space
            fresh.is_constant = type_.is_read_only
            return Pointer(self._buffers.setdefault(name, fresh), 0)
        if type_.kind == "void":
            return UNKNOWN
        if type_.kind not in ("int", "float"):
            fields = enumerate(type_.fields())
            return tuple(self.value(f"{name}.{k}", inner, is_stream) for k, (_, inner) in fields)
        bits, style = divmod(self.random_bits(name), _STYLES)
        # Every fourth seed has only small numbers, the next only random bits, and the rest a mix.
        if self.seed % 4 == 0 and not is_stream:
            style = _Style.BELOW_8
        elif self.seed % 4 == 1 or (self.seed % 4 == 3 and is_stream):
            style = _STYLES - 1
        if type_.kind == "float":
            is_small = style < _Style.EDGE
            return floats.rounded(float(bits % 9) if is_small else (bits % 257 - 128) / 4, type_)
        return self._integer(style, bits, type_.bits) % (1 << type_.bits)

    def _integer(self, style: int, bits: int, width: int) -> int:
        """Makes an integer in one style out of random bits. The caller wraps it to its width."""
        if style == _Style.BELOW_8:
            return bits % 8
        if style == _Style.BELOW_4:
            return bits % 4
        if style == _Style.BELOW_100:
            return bits % 100
        if style == _Style.EDGE:
            half, one_bit = 1 << (width - 1), 1 << (bits // 8 % width)
            return (0, 1, -1, half, half - 1, -2, 255, one_bit)[bits % 8]
        if style == _Style.RANDOM and self._constants:
            constant = self._constants[bits // 4 % len(self._constants)]
            return constant + (0, 0, 1, -1)[bits % 4]
        return bits

    def random_bits(self, name: str) -> int:
        """Returns 256 bits that depend only on the seed and the name."""
        text = f"{self.seed} {name}".encode(errors="surrogatepass")
        return int.from_bytes(blake2b(text, digest_size=32).digest(), "little")

    def memory(self, region: Region, offset: int, type_: SizedType) -> list[Value]:
        """Returns the first contents of some bytes of an input buffer, and draws those that are
        new."""
        places = [(region.name, offset + k) for k in range(type_.size)]
        if not all(place in self._bytes for place in places):
            name = f"{region.name}+{offset}"
            value = self.value(name, type_)
            if not any(place in self._bytes for place in places):
                self.read[name] = type_, value
            self.contents.append((Pointer(region, offset), type_, value))
            for k, cell in enumerate(encode(value, type_)):
                self._bytes.setdefault(places[k], cell if type_.bits % 8 == 0 else _zeroed(cell))
        return [self._bytes[place] for place in places]


def _zeroed(cell: Value) -> Value:
    """Returns a byte with its free bits as zeros."""
    return getattr(cell, "bits", cell)
