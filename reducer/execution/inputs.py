"""All that a run takes from outside, drawn from one seed.

Memory is drawn when it is first read, as a value of the type that is read, and then stays. So
the run of a source and the run of its compiled form must share one `Inputs`, in that order.
"""

from collections.abc import Sequence
from hashlib import blake2b

from . import floats
from .encoding import encode
from .types import Type
from .values import UNKNOWN, Pointer, Region, Value

BUFFER_BYTES = 1 << 16


class Inputs:
    def __init__(self, seed: int, constants: Sequence[int] = ()) -> None:
        """`constants` are those that the module compares with, which chance would never hit."""
        self.seed, self._constants = seed, constants
        self.read: dict[str, tuple[Type, Value]] = {}
        """Thread ids and memory, by how a report names each."""
        self.contents: list[tuple[Pointer, Type, Value]] = []
        """Each value that was drawn for memory. Where two overlap, the earlier one holds."""
        self.answers: dict[str, list[tuple[tuple[Value, ...], Value]]] = {}
        """The arguments and results of each stand-in that is a function of its arguments."""
        self._chosen: dict[tuple[str, str], Value] = {}
        self._buffers: dict[str, Region] = {}
        self._bytes: dict[tuple[str, int], Value] = {}

    def choose(self, name: str, type_: Type, value: Value) -> Value:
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

    def value(self, name: str, type_: Type, is_stream: bool = False) -> Value:
        """A pointer leads to a buffer of its own. A stream is never all small, so that a
        loop that waits for a large number ends."""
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
        dice = self.dice(name)
        kind, dice = dice % 8, dice >> 3
        # Every fourth seed has only small numbers, the next only random bits, and the rest a mix.
        kind = (kind if is_stream else 0, 7, kind, 7 if is_stream else kind)[self.seed % 4]
        if type_.kind == "float":
            return floats.rounded(float(dice % 9) if kind < 3 else (dice % 257 - 128) / 4, type_)
        half = 1 << type_.bits - 1
        if kind == 4 and self._constants:
            return (
                self._constants[(dice >> 2) % len(self._constants)] + (0, 0, 1, -1)[dice % 4]
            ) % (2 * half)
        edges = (0, 1, -1, half, half - 1, -2, 255, 1 << (dice >> 3) % type_.bits)
        return (dice % 8, dice % 4, dice % 100, edges[dice % 8], dice)[min(kind, 4)] % (2 * half)

    def dice(self, name: str) -> int:
        text = f"{self.seed} {name}".encode(errors="surrogatepass")
        return int.from_bytes(blake2b(text, digest_size=32).digest(), "little")

    def memory(self, region: Region, offset: int, type_: Type) -> list[Value]:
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
    return getattr(cell, "bits", cell)
