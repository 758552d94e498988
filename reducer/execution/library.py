"""The functions of the C library that the interpreter runs.

LLVM knows what these do and rewrites calls to them, so a stand-in would differ where the real
function does not. Any other function gets a stand-in, and is renamed before a compiler is blamed.
"""

import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count

from ...base.text import word_set
from . import floats, integers
from .encoding import encode
from .state import RunState
from .types import BYTE, SizedType
from .values import (
    NULL,
    OPEN,
    Operation,
    Partial,
    Pointer,
    Region,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    number,
    settled,
    signed,
)

_MATH = {
    **dict.fromkeys(
        word_set(
            "sqrt fabs floor ceil trunc round rint nearbyint roundeven sin cos tan asin acos atan "
            "sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log log2 log10 log1p cbrt erf"
        ),
        "f",
    ),
    **dict.fromkeys(word_set("fmin fmax fmod copysign pow atan2 hypot"), "ff"),
    "fma": "fff",
    "ldexp": "fi",
}
"""The kinds of the arguments of each function on doubles. Its name with an `f` takes floats."""
_AS_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum", "fmod": "frem"}
_ABSOLUTE = ("abs", "labs", "llabs")
_LETTERS = {"int": "i", "float": "f", "pointer": "p", "void": "v"}
_FORMAT = re.compile(rb"%([-+ 0]*\d{0,3}(?:\.\d{1,3})?)(hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
HEAP_BLOCK = "a heap block"
_BYTES_FOR_A_STEP = 2
"""So many bytes take as long to copy and to compare afterwards as an instruction takes to run."""
_MOST_BYTES = 1 << 32
"""A larger allocation might fail on a real machine, so a run that makes one is not judged."""


def has(name: str) -> bool:
    """Whether the interpreter runs a function of this name, if it has the library's types."""
    name = name.removeprefix("@")
    return name in (*_FUNCTIONS, *_ABSOLUTE, *_MATH) or name.removesuffix("f") in _MATH


def function(
    name: str, flags: Collection[str], operands: Sequence[SizedType], result: SizedType
) -> Operation | None:
    """Returns the operation of a library function, which takes the machine first. Returns None if
    the name or the types are not the library's."""
    name = name.removeprefix("@")
    kinds = "".join(_LETTERS.get(each.kind, "?") for each in operands)
    if name in _FUNCTIONS:
        pattern, run = _FUNCTIONS[name]
        if not re.fullmatch(pattern, f"{kinds}:{_LETTERS.get(result.kind, '?')}"):
            return None
        if name.endswith("cmp") and result.bits != 32:
            return None
        if name == "printf":
            run = partial(_printf, operands[1:])
        return lambda *values: _fitted(run(*values), result)
    if name in _ABSOLUTE and kinds == "i" and operands[0] == result:
        absolute = integers.intrinsic("abs", result.bits, result.bits)
        return (lambda machine, value: absolute(value, 1)) if absolute else None
    stem = name if name in _MATH else name.removesuffix("f")
    wanted = "double" if name in _MATH else "float"
    reals = [each for each in operands if each.kind == "float"]
    if _MATH.get(stem) == kinds and all(each.text == wanted for each in (result, *reals)):
        scalar = floats.operation(_AS_INTRINSICS.get(stem, stem), flags, result)
        return (lambda machine, *values: scalar(*values)) if scalar else None
    return None


def _fitted(value: Value, type_: SizedType) -> Value:
    return value % (1 << type_.bits) if type(value) is int else value


def move(machine: RunState, to: Value, source: Value, size: Value) -> Value:
    if size := number(size, "copies a length of"):
        machine.memory.check(to, size, 1, "stores")
        machine.memory.check(source, size, 1, "reads")
        machine.spend(size // _BYTES_FOR_A_STEP)
        machine.memory.write(to, machine.memory.read(source, size))
    return to


def copy(machine: RunState, to: Value, source: Value, size: Value) -> Value:
    move(machine, to, source, size)
    if size and to.region is source.region and 0 < abs(to.offset - source.offset) < size:
        raise UndefinedBehaviour("calls memcpy on ranges that overlap")
    return to


def fill(machine: RunState, to: Value, byte: Value, size: Value) -> Value:
    if size := number(size, "fills a length of"):
        machine.memory.check(to, size, 1, "stores")
        machine.spend(size // _BYTES_FOR_A_STEP)
        machine.memory.write(to, encode(_fitted(byte, BYTE), BYTE) * size)
    return to


def _allocate(machine: RunState, size: Value, each: Value = None) -> Value:
    """Allocates a heap block, as `malloc` does, or with `each`, as `calloc` does."""
    if size is OPEN and machine.has_asked_for_a_frame:
        region = Region("a coroutine's frame", _MOST_BYTES, 16, is_opaque=True)
    else:
        size = number(size, "allocates") * (1 if each is None else number(each, "allocates"))
        if size > _MOST_BYTES:
            raise Unsure("allocates more than may be had")
        region = Region(HEAP_BLOCK, size, 16, initial=None if each is None else dict)
    machine.heap.add(region)
    return Pointer(region, 0)


def _free(machine: RunState, pointer: Value, size: Value = None) -> Value:
    if settled(pointer, "frees") != NULL:
        region = pointer.region
        if region and region.name.startswith("<") and region not in machine.memory.freed:
            # A drawn pointer may be the start of a heap block, and then nothing lies before it.
            if pointer.offset:
                raise Unsure("frees the midst of a buffer of its caller's")
        elif region not in machine.heap or pointer.offset:
            raise UndefinedBehaviour("frees what is no live heap block")
        machine.heap.discard(region)
        machine.memory.free(region)
    return OPEN


def _string(machine: RunState, pointer: Value) -> bytes:
    """Reads a string that ends in a zero byte."""
    region, found = machine.memory.check(pointer, 1, 1, "reads"), bytearray()
    for offset in count(pointer.offset):
        machine.spend(1)
        if not (byte := number(machine.memory.load(Pointer(region, offset), BYTE), "reads")):
            break
        found.append(byte)
    return bytes(found)


def _order(is_less: bool) -> Value:
    """Returns the result of `strcmp` or `memcmp` for operands that differ.

    Only its sign is fixed, and LLVM's folding does change its size.
    """
    sign = 1 << 31
    return Partial(sign if is_less else 0, sign - 1, is_nonzero=True)


def _compare(machine: RunState, a: Value, b: Value, size: Value, is_string: bool = False) -> Value:
    """Computes `memcmp`, or `strncmp` if `is_string`, stopping at the first difference.

    LLVM turns `strcmp` into a `memcmp` that goes past the end of the shorter string, into bytes
    that may be unset.
    """
    size = number(size, "compares a length of")
    for pointer in (a, b) if size else ():
        machine.memory.check(pointer, 1 if is_string else size, 1, "reads")
    for k in range(size):
        machine.spend(2)
        left, right = (machine.memory.load(Pointer(p.region, p.offset + k), BYTE) for p in (a, b))
        if type(left) is not int or type(right) is not int:
            raise Unsure("compares bytes whose values are not known")
        if left != right:
            return _order(left < right)
        if is_string and not left:
            break
    return 0


def _differ(machine: RunState, a: Value, b: Value, size: Value) -> Value:
    """Computes `bcmp`, whose result has no order."""
    return Partial(0, (1 << 32) - 1, is_nonzero=True) if _compare(machine, a, b, size) else 0


def _reflect(machine: RunState, name: Value) -> Value:
    """Computes `__nvvm_reflect`, which NVPTX's passes replace with a setting of the module."""
    if _string(machine, name) == b"__CUDA_ARCH":
        return OPEN
    flag = re.search(r'"nvvm-reflect-ftz", i32 (\d+)', machine.module.launch_settings)
    return int(flag[1]) if flag and _string(machine, name) == b"__CUDA_FTZ" else 0


def _print(machine: RunState, text: bytes, result: Value = OPEN) -> Value:
    machine.printed += text
    return result


def _printf(types: Sequence[SizedType], machine: RunState, pattern: Value, *values: Value) -> Value:
    given = iter(zip(types, values, strict=True))

    def converted(match: re.Match[bytes]) -> bytes:
        if (letter := match[3].decode("latin-1")) == "%":
            return b"%"
        type_, value = next(given, (BYTE, None))
        bits = 32 if match[2] in (None, b"h", b"hh") else 64
        if letter == "s" and type_.kind == "pointer":
            value = _string(machine, value)
        elif letter in tuple("diuxXoc") and (type_.kind, type_.bits) == ("int", bits):
            bits = 8 if letter == "c" else {b"h": 16, b"hh": 8}.get(match[2], bits)
            value = number(value, "prints") % (1 << bits)
            value = signed(value, bits) if letter in "di" else value
        elif letter in tuple("feEgG") and type_.text == "double":
            value = settled(value, "prints")
        else:
            raise Unsupported(f"printf's `{match[0].decode('latin-1')}` with this argument")
        return bytes(b"%" + match[1] + match[3]) % value

    text = _FORMAT.sub(converted, _string(machine, pattern))
    return _print(machine, text, len(text))


def _print_character(machine: RunState, character: Value) -> Value:
    return _print(machine, bytes([number(character, "prints") % 256]))


def _copy_string(machine: RunState, to: Value, source: Value) -> Value:
    return copy(machine, to, source, len(_string(machine, source)) + 1)


ALLOCATING = ("malloc", "_Znwm", "_Znam")
FREEING = ("free", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm")
REGISTERING = ("atexit", "__cxa_atexit")
_FUNCTIONS: dict[str, tuple[str, Operation]] = {
    "memcpy": ("ppi:p", copy),
    "memmove": ("ppi:p", move),
    "memset": ("pii:p", fill),
    "memcmp": ("ppi:i", _compare),
    "bcmp": ("ppi:i", _differ),
    "__nvvm_reflect": ("p:i", _reflect),
    "strlen": ("p:i", lambda machine, text: len(_string(machine, text))),
    "strcmp": ("pp:i", lambda machine, a, b: _compare(machine, a, b, _MOST_BYTES, is_string=True)),
    "strcpy": ("pp:p", _copy_string),
    **dict.fromkeys(ALLOCATING, ("i:p", _allocate)),
    "calloc": ("ii:p", _allocate),
    **dict.fromkeys(FREEING, ("pi?:v", _free)),
    "printf": ("p.*:i", _printf),
    "puts": ("p:i", lambda machine, text: _print(machine, _string(machine, text) + b"\n")),
    "putchar": ("i:i", _print_character),
    **dict.fromkeys(REGISTERING, ("p+:i", lambda *_: 0)),
}
"""A pattern for the kinds of the arguments and of the result, and the function."""
