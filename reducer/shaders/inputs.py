"""Draws the buffers and the workgroup count of a dispatch.

A scalar outside any array is taken for a parameter, such as a size or a stride, and is small more
often than an array's data is. A runtime array starts short and grows as the shader indexes it.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import count
from random import Random

from ..meaning.given import WORD_BYTES, Contents, GivenInput
from .blocks import Shader
from .declarations import Binding
from .floats import FORMATS
from .types import Kind, Layout, Type

WORKGROUPS, SUBGROUP_SIZE = "workgroups", "subgroup_size"
"""The keys of an input's `values`."""
_DRAWN_WORDS = 256
"""A longer array repeats its first elements, which are quicker to copy than to draw."""
_SIZES = (1, 2, 4, 3, 8, 1, 16, 5, 32, 2, 64)
_SMALL = (0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8)
_LONGEST_MEASURED_ARRAY = 96
"""In elements, for a shader that asks for the length. That is more than most workgroups have."""


class Mix(Enum):
    """How the values of one input are drawn."""

    SMALL = "small numbers"
    ONE_SIZE = "every parameter is the same, which most shaders take for a dense array's shape"
    CONSTANTS = "the module's own constants, and their neighbours"
    WILD = "edge cases and random bits"


@dataclass(frozen=True, slots=True)
class Inputs:
    """All that a dispatch is given."""

    buffers: Mapping[Binding, bytes]
    workgroups: tuple[int, ...]
    subgroup_size: int | None = None
    """None stands for every size that a device may have."""
    fillers: Mapping[Binding, bytes] = field(default_factory=dict)
    """The elements that a runtime array grows by, for those whose length is not yet settled."""


class Drawing:
    """Draws inputs by the layouts and the constants of one shader."""

    def __init__(self, shader: Shader) -> None:
        self._layouts: dict[Binding, Layout] = {}
        for block in sorted(shader.blocks, key=lambda block: block.id not in shader.used):
            self._layouts.setdefault(block.binding, block.layout)
        values = shader.constants.values()
        self._integers = sorted({value for value in values if type(value) is int}) or [0]
        self._floats = sorted({value for value in values if type(value) is float}) or [0.0]
        self.measures_arrays = "ArrayLength" in shader.opcodes
        self.tells_groups_apart = any(
            name in ("WorkgroupId", "GlobalInvocationId", "NumWorkgroups") and id_ in shader.used
            for id_, name in shader.built_ins.items()
        )

    def is_tame(self, given: GivenInput) -> bool:
        """Whether an input is the same when it is drawn tamely."""
        return self._plan(given.seed, False) == self._plan(given.seed, True)

    def inputs(self, given: GivenInput, is_tame: bool) -> Inputs:
        """A tame input has one workgroup and small numbers, on which most shaders are defined."""
        mix, groups = self._plan(given.seed, is_tame)
        buffers, fillers = {}, {}
        for binding, layout in self._layouts.items():
            rng = Random(f"{given.seed} {binding}")
            draw = _Draw(rng, mix, _SIZES[given.seed // 4 % len(_SIZES)], self)
            data, filler = bytearray(draw.bytes_of(layout, True)), b""
            if array := layout.runtime_array():
                filler = draw.elements(array.layout)
                length = rng.randint(1, _LONGEST_MEASURED_ARRAY) if self.measures_arrays else 1
                if array.layout.stride % WORD_BYTES:
                    length *= WORD_BYTES  # a device's buffer ends with a whole word
                data = data[: array.offset] + _repeated(filler, length * array.layout.stride)
            else:
                data += bytes(-len(data) % WORD_BYTES)
            if contents := given.buffers.get(str(binding)):
                data = _with_contents(data, layout, filler, contents)
            if filler and not (contents and contents.size is not None):
                fillers[binding] = filler
            buffers[binding] = bytes(data)
        workgroups = tuple(given.values.get(WORKGROUPS, (groups, 1, 1)))
        return Inputs(buffers, workgroups, given.values.get(SUBGROUP_SIZE), fillers)

    def constants(self, kind: Kind) -> Sequence[float]:
        return self._integers if kind is Kind.INT else self._floats

    def _plan(self, seed: int, is_tame: bool) -> tuple[Mix, int]:
        if is_tame:
            return Mix.ONE_SIZE if seed % 2 else Mix.SMALL, 1
        return list(Mix)[seed % 4], 2 if self.tells_groups_apart and seed % 8 >= 4 else 1


class _Draw:
    """Draws the contents of one buffer."""

    def __init__(self, rng: Random, mix: Mix, size: int, drawing: Drawing) -> None:
        self._rng, self._mix, self._size, self._drawing = rng, mix, size, drawing
        self._next = count(size) if mix is Mix.ONE_SIZE and rng.random() < 1 / 2 else None
        """Makes an array's integers all differ, as those of a list of indices must."""

    def bytes_of(self, layout: Layout, is_parameter: bool) -> bytes:
        if layout.type.width:
            return self._bits(layout.type, is_parameter).to_bytes(layout.size, "little")
        if layout.type.kind is Kind.ARRAY:
            return _repeated(self.elements(layout), layout.size) if layout.size else b""
        data = bytearray(layout.size)
        parts = layout.parts() if layout.members else layout.scalars()
        for offset, part in parts:
            drawn = self.bytes_of(part, is_parameter)
            data[offset : offset + len(drawn)] = drawn
        return bytes(data)

    def elements(self, array: Layout) -> bytes:
        """Draws an odd number of elements, so that no power of two brings the same one back."""
        assert array.element
        most = max(_DRAWN_WORDS * WORD_BYTES // max(array.stride, WORD_BYTES), 2) | 1
        length = min(array.type.count or most, most)
        parts = (self.bytes_of(array.element, False) for _ in range(length))
        return b"".join(part.ljust(array.stride, b"\0") for part in parts)

    def _bits(self, type_: Type, is_parameter: bool) -> int:
        if type_.kind is not Kind.FLOAT:
            return self._integer(type_.width, is_parameter) % (1 << type_.width)
        with suppress(OverflowError):  # a constant of a wider type
            return FORMATS[type_.width].nearest_bits(self._float(is_parameter))
        return 0

    def _integer(self, width: int, is_parameter: bool) -> int:
        rng, mix = self._rng, self._mix
        if mix is Mix.ONE_SIZE and is_parameter:
            return self._size
        if self._next:
            return next(self._next)
        if mix is Mix.CONSTANTS and rng.random() < 3 / 4:
            return int(rng.choice(self._drawing.constants(Kind.INT))) + rng.choice((-1, 0, 0, 1))
        if mix is Mix.WILD and not (is_parameter and rng.random() < 1 / 2):
            sign = 1 << width - 1
            edges = (0, -1, sign, sign - 1, 1 << rng.randrange(width), -rng.choice(_SMALL))
            return rng.choice(edges) if rng.random() < 1 / 3 else rng.getrandbits(width)
        return rng.choice(_SMALL) if is_parameter else rng.getrandbits(4)

    def _float(self, is_parameter: bool) -> float:
        """Most are multiples of a quarter, whose sums and products are exact."""
        rng, mix = self._rng, self._mix
        if mix is Mix.CONSTANTS and rng.random() < 1 / 2:
            return rng.choice(self._drawing.constants(Kind.FLOAT)) + rng.choice((-0.5, 0, 0, 0.5))
        if mix is Mix.WILD:
            return rng.uniform(-1, 1) * 2.0 ** rng.randint(-4, 6)
        is_positive = is_parameter or mix is Mix.ONE_SIZE
        return rng.randint(1 if is_positive else -12, 12) / 4


def _repeated(pattern: bytes, size: int) -> bytes:
    return (pattern * -(-size // len(pattern)))[:size]


def _with_contents(data: bytearray, layout: Layout, filler: bytes, given: Contents) -> bytearray:
    size = given.size
    if size is None:
        size = max(len(data), max(given.words, default=0) + WORD_BYTES)
        if array := layout.runtime_array():
            size += -(size - array.offset) % array.layout.stride
    if array := layout.runtime_array():
        data = data[: array.offset] + _repeated(filler, max(size - array.offset, 0))
    return with_words(data.ljust(size, b"\0")[:size], given.words)


def with_words(data: bytes | bytearray, words: Mapping[int, int]) -> bytearray:
    """Returns a buffer of the same length, with these words at their byte offsets."""
    changed = bytearray(data)
    for offset, word in words.items():
        if offset < len(data):
            changed[offset : offset + WORD_BYTES] = word.to_bytes(WORD_BYTES, "little")
    return changed[: len(data)]
