"""One input of a capture, and the JSON file of `--input` that holds it.

    {"seed": 3,
     "arguments": [5, null, 2.5],
     "buffers": {"argument 2": [1, 2, 3], "@table": {"64": 7}},
     "values": {"result 1": 9}}

Each key may be left out. Whatever the file does not give is drawn from the seed, so an input that
the search draws is one with a seed and nothing else.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...base.files import read_bytes
from ..errors import FormatError

WORD_BYTES = 4
WORD_MASK = 0xFFFF_FFFF
_KEYS = ("seed", "arguments", "buffers", "values")


class Contents(NamedTuple):
    """What a buffer holds at the start."""

    words: Mapping[int, int]
    """Unsigned 32-bit words by their byte offsets, which are multiples of 4."""
    size: int | None = None
    """The buffer's length in bytes. None leaves it to the interpreter."""

    def as_json(self) -> list[int] | dict[str, int]:
        """Returns a list if every word is given, and otherwise an object with offsets for keys."""
        offsets = sorted(self.words)
        if self.size == WORD_BYTES * len(offsets):
            return [self.words[offset] for offset in offsets]
        size = {} if self.size is None else {"size": self.size}
        return size | {str(offset): self.words[offset] for offset in offsets}


@dataclass(frozen=True)
class GivenInput:
    """All that decides a run. The same one gives a module the same run every time."""

    seed: int = 0
    arguments: tuple[Any, ...] = ()
    """The entry's arguments in order: a number, a list for a vector or an aggregate, or None for
    one that is drawn, as a pointer is."""
    buffers: Mapping[str, Contents] = field(default_factory=dict)
    """Each under a name that `Meaning.buffer` has returned. Push constants are a buffer too."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Any other input, such as a thread's id, under the name that the interpreter has for it."""

    @property
    def is_drawn(self) -> bool:
        """Whether it gives nothing but a seed."""
        return not (self.arguments or self.buffers or self.values)

    def as_json(self) -> dict[str, Any]:
        """Returns what a file must hold for `read_inputs` to give this input."""
        fields = {
            "seed": self.seed,
            "arguments": list(self.arguments),
            "buffers": {name: each.as_json() for name, each in self.buffers.items()},
            "values": dict(self.values),
        }
        return {key: value for key, value in fields.items() if value or key == "seed"}


def inputs_as_text(inputs: Sequence[GivenInput]) -> str:
    """Returns the JSON of one input, or of a list of several."""
    found = [each.as_json() for each in inputs]
    return json.dumps(found[0] if len(found) == 1 else found)


def read_inputs(option: str | None) -> list[GivenInput]:
    """Reads the value of `--input`, which is a file's path or the JSON itself."""
    if option is None:
        return []
    if option.lstrip().startswith(("{", "[")):
        return parse_inputs(option, "--input")
    return parse_inputs(read_bytes(Path(option)), option)


def parse_inputs(text: str | bytes, path: str) -> list[GivenInput]:
    """Reads JSON that holds one input or a list of them."""
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        raise FormatError(f"not JSON: {error.msg}", path, error.lineno, error.colno) from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"not JSON: {error}", path) from None
    try:
        if found == []:
            raise ValueError("the list holds no input")
        return [input_of(each) for each in (found if isinstance(found, list) else [found])]
    except ValueError as error:
        raise FormatError(str(error), path) from None


def input_of(fields: Any) -> GivenInput:
    """Makes an input of its JSON value. Raises `ValueError`, with the key, for a bad one."""
    if not isinstance(fields, dict):
        raise ValueError(f"an input is an object with some of the keys {', '.join(_KEYS)}")
    for key in fields.keys() - set(_KEYS):
        raise ValueError(f"the key {key!r} is none of {', '.join(_KEYS)}")
    seed, arguments = fields.get("seed", 0), fields.get("arguments", [])
    buffers, values = fields.get("buffers", {}), fields.get("values", {})
    if type(seed) is not int or seed < 0:
        raise ValueError("`seed` is a whole number, 0 or more")
    if not isinstance(arguments, list):
        raise ValueError("`arguments` is a list")
    if not (isinstance(buffers, dict) and isinstance(values, dict)):
        raise ValueError("`buffers` and `values` are objects, with names for keys")
    contents = {name: _contents(name, each) for name, each in buffers.items()}
    return GivenInput(seed, tuple(arguments), contents, values)


def _contents(name: str, given: Any) -> Contents:
    if isinstance(given, list):
        words = {WORD_BYTES * index: _word(name, each) for index, each in enumerate(given)}
        return Contents(words, WORD_BYTES * len(given))
    if not isinstance(given, dict):
        raise ValueError(f"the buffer {name} is a list of words, or an object of them by offset")
    size = given.get("size")
    if size is not None and (type(size) is not int or size < 0):
        raise ValueError(f"the `size` of the buffer {name} is a number of bytes")
    words = {}
    for key, each in given.items():
        if key == "size":
            continue
        if not key.isdecimal() or int(key) % WORD_BYTES:
            raise ValueError(f"{key!r} in the buffer {name} is not the byte offset of a word")
        if size is not None and int(key) >= size:
            raise ValueError(f"the offset {key} lies outside the buffer {name}")
        words[int(key)] = _word(name, each)
    return Contents(words, size)


def _word(name: str, given: Any) -> int:
    """Returns the bits of a 32-bit integer, signed or not, or of a float such as `1.0`."""
    if type(given) is int and -(1 << 31) <= given <= WORD_MASK:
        return given & WORD_MASK
    if type(given) is float:
        try:
            return int.from_bytes(struct.pack("<f", given), "little")
        except OverflowError:
            pass
    raise ValueError(f"{json.dumps(given)} in the buffer {name} is no 32-bit integer or float")
