"""Lays the values of an input file over the drawn ones, and spells out what a run has drawn."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ..meaning.given import WORD_BYTES, Contents, GivenInput
from . import floats
from .guide import Guide
from .inputs import Inputs
from .types import SizedType
from .values import NULL, Pointer, Region, Unsure, Value, scalars, signed


class GivenInputs(Inputs):
    """Inputs of which some are given. The rest are drawn from the seed."""

    def __init__(self, given: GivenInput, guide: Guide | None = None) -> None:
        super().__init__(given.seed, guide, given)
        self._values = dict(given.values)
        for place, value in enumerate(given.arguments, 1):
            self._values[f"argument {place}"] = value

    def restart(self) -> None:
        super().restart()
        self.scalars: dict[str, tuple[SizedType, Value]] = {}
        """Each input that is not in memory, by its name."""

    def value(self, name: str, type_: SizedType, is_stream: bool = False) -> Value:
        given = self._values.get(name)
        if given is not None and (fitted := fitted_to(given, type_)) is not None:
            return fitted
        value = super().value(name, type_, is_stream)
        if type(value) is Pointer and value.region:
            contents = self.given.buffers.get(buffer_name(value.region))
            if contents and contents.size is not None:
                value.region.start, value.region.size = 0, contents.size
        return value

    def memory(self, region: Region, offset: int, type_: SizedType) -> list[Value]:
        contents = self.given.buffers.get(buffer_name(region))
        for at in range(offset, offset + type_.size) if contents else ():
            assert contents
            word = contents.words.get(at - at % WORD_BYTES)
            if word is not None and (region.name, at) not in self._bytes:
                self._settle(region, at - at % WORD_BYTES, word)
        return super().memory(region, offset, type_)

    def draw_copied(self, buffer: str) -> None:
        """Draws the bytes of a buffer that a run has copied without looking at them."""
        for region, offsets in self.copied:
            for at in offsets if buffer_name(region) == buffer else ():
                self.memory(region, at, _BYTE)

    def words(self, buffer: str) -> dict[int, int]:
        """Returns the starting words of a buffer that have been read, but for those of pointers."""
        words: dict[int, int] = {}
        pointers = set()
        for (name, at), cell in self._bytes.items():
            if name in (buffer, f"<{buffer}>"):
                start = at - at % WORD_BYTES
                if type(cell) is int:
                    words[start] = words.get(start, 0) | cell << 8 * (at - start)
                else:
                    pointers.add(start)
        return {at: word for at, word in words.items() if at not in pointers}

    def has_drawn_a_pointer(self, buffer: str) -> bool:
        """Whether a pointer is among the starting contents of a buffer that have been read."""
        drawn = (v for at, _, v in self.contents if at.region and buffer_name(at.region) == buffer)
        return any(type(each) is Pointer for value in drawn for each in scalars(value))

    def with_words(self, buffer: str, words: Mapping[int, int]) -> Self:
        """Returns inputs that have the same objects and all that has been drawn, but for some
        starting words of one buffer."""
        other = copy.copy(self)
        vars(other).update(
            (key, value.copy()) for key, value in vars(self).items() if type(value) in (dict, list)
        )
        regions = {buffer_name(at.region): at.region for at, _, _ in self.contents if at.region}
        for offset, word in words.items():
            other._settle(regions[buffer], offset, word)
        return other

    def spelled_out(self, arguments: Sequence[tuple[SizedType, Value]]) -> GivenInput:
        """Returns what has been drawn, as an input file gives it."""
        buffers = {}
        regions = (place.region for place, _, _ in self.contents if place.region)
        for name in dict.fromkeys([*self.given.buffers, *map(buffer_name, regions)]):
            size = self.given.buffers.get(name, Contents({})).size
            if (words := self.words(name)) or size is not None:
                buffers[name] = Contents(words, size)
        values = {
            name: spelled
            for name, (type_, value) in self.scalars.items()
            if not name.startswith("argument ") and (spelled := _spelled(value, type_)) is not None
        }
        listed = tuple(_spelled(value, type_) for type_, value in arguments)
        return GivenInput(self.seed, listed, buffers, values)

    def choose(self, name: str, type_: SizedType, value: Value) -> Value:
        chosen = super().choose(name, type_, value)
        self.scalars.setdefault(name, (type_, chosen))
        return chosen

    def _settle(self, region: Region, offset: int, word: int) -> None:
        for k, byte in enumerate(word.to_bytes(WORD_BYTES, "little")):
            if offset + k < region.size:
                self._bytes[region.name, offset + k] = byte
                self.contents.insert(0, (Pointer(region, offset + k), _BYTE, byte))
        self.read[f"{region.name}+{offset}"] = _WORD, word


class StopAtRead(GivenInputs):
    """Ends a run where it first reads one word of a buffer, which shows the place of that read."""

    def __init__(self, given: GivenInput, guide: Guide, buffer: str, offset: int) -> None:
        super().__init__(given, guide)
        self._buffer, self._offset = buffer, offset

    def memory(self, region: Region, offset: int, type_: SizedType) -> list[Value]:
        overlaps = offset < self._offset + WORD_BYTES and self._offset < offset + type_.size
        if overlaps and buffer_name(region) == self._buffer:
            raise Unsure("reads the word")
        return super().memory(region, offset, type_)

    def unread(self, region: Region, offsets: range) -> list[Value]:
        if self._offset in offsets and buffer_name(region) == self._buffer:
            raise Unsure("reads the word")
        return super().unread(region, offsets)


_BYTE, _WORD = SizedType("int", "i8", 8, 1), SizedType("int", "i32", 32, 4)


def buffer_name(region: Region) -> str:
    """Returns a buffer's name in an input file, such as `argument 1` or `@table`."""
    return region.name[1:-1] if region.name.startswith("<") else region.name


def fitted_to(given: Any, type_: SizedType) -> Value:
    """Returns a JSON value as a value of a type, or None if it is not one."""
    if type_.kind == "int" and isinstance(given, int):
        fits = -(1 << type_.bits - 1) <= given < 1 << type_.bits
        return given % (1 << type_.bits) if fits else None
    if type_.kind == "float" and (type(given) in (int, float) or given in ("inf", "-inf", "nan")):
        try:
            return floats.rounded(float(given), type_)
        except OverflowError:
            return None
    if type_.kind == "pointer" and type(given) is int and given == 0:
        return NULL
    if type_.kind in ("vector", "array", "struct") and isinstance(given, list):
        types = [inner for _, inner in type_.fields()]
        members = tuple(map(fitted_to, given, types))
        if len(given) == len(types) and all(each is not None for each in members):
            return members
    return None


def _spelled(value: Value, type_: SizedType) -> Any:
    """Returns a value as JSON, or None if it holds an address, which must be drawn again."""
    if type(value) is int:
        return value if type_.bits == 1 else signed(value, type_.bits)
    if type(value) is float:
        return value if math.isfinite(value) else str(value)
    if type(value) is tuple:
        members = [_spelled(v, inner) for v, (_, inner) in zip(value, type_.fields(), strict=True)]
        return None if None in members else members
    return 0 if value == NULL else None
