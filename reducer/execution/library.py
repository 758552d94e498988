"""The C library. LLVM knows what these functions do and rewrites calls to them, so a stand-in
would differ where the real function does not. Each is either run or refused."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from . import floats, integers
from .encoding import encode
from .types import BYTE, Type
from .values import (
    NULL,
    OPEN,
    Operation,
    Pointer,
    Region,
    Undefined,
    Unsupported,
    Unsure,
    Value,
    number,
    settled,
    signed,
)

if TYPE_CHECKING:
    from .machine import Machine

_KNOWN_TO_LLVM = re.compile(
    r"(?:st[rp]|wcs|mem|wmem)(?:n?(?:cpy|cat|cmp|len|dup|casecmp)|l(?:cpy|cat)|[cp]cpy|r?chr|str"
    r"|c?spn|pbrk|tok(?:_r)?|coll|xfrm|to(?:u?ll?|[df]|ld)|move|set(?:_pattern\d+)?|align)"
    r"|v?(?:f|s|sn|as)?i?(?:printf|scanf)|f?(?:put|get)(?:c|s|char)(?:_unlocked)?|perror"
    r"|f(?:write|read)(?:_unlocked)?|ato(?:i|f|ll?)|b(?:cmp|copy|zero)|is(?:digit|ascii)|toascii"
    r"|f[fl]sl{0,2}|l{0,2}abs|(?:m|c|re|v|aligned_)alloc(?:f|array)?|posix_memalign|free|qsort"
    r"|(?:sig|_)?(?:set|long)jmp|[hn]to[hn][ls]|v?fork|_Z[nd][awl].*|__\w+_chk|__cxa_\w+|atexit"
    r"|__(?:atomic|sync|kmpc|isoc\d+|nvvm)_\w+|_Unwind_\w+|omp_\w+|objc_\w+|__\w+_finite"
    r"|(?:frexp|modf|sincos|l?lrint|l?lround|ilogb|logb|scalbl?n|remainder|remquo|fdim|cabs|nan"
    r"|tgamma|nextafter|nexttoward)[fl]?"
)
_MATH = {"fmin": "minnum", "fmax": "maxnum", "fmod": "frem"}
_FORMAT = re.compile(rb"%([-+ 0]*\d{0,3}(?:\.\d{1,3})?)(hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
_MOST_BYTES = 1 << 32


def function(
    name: str, flags: Collection[str], operands: Sequence[Type], result: Type
) -> Operation | None:
    """Takes the machine first. None if the name is not the library's."""
    name, kinds = name[1:], "".join(each.kind[0] for each in operands)
    if name in _FUNCTIONS and re.fullmatch(_FUNCTIONS[name][0], kinds):
        run = partial(_printf, operands[1:]) if name == "printf" else _FUNCTIONS[name][1]
        return lambda *values: _fitted(run(*values), result)
    scalar = None
    if name in ("abs", "labs", "llabs") and list(operands) == [result] and kinds == "i":
        scalar, extra = integers.intrinsic("abs", result.bits, result.bits), [1]
    elif result.kind == "float" and kinds[:1] == "f" and name[0] != "_":
        stem, extra = name.removesuffix("f") if result.bits == 32 else name, []
        is_instruction = stem in ("fadd", "fsub", "fmul", "fdiv", "fneg", "frem")
        scalar = None if is_instruction else floats.operation(_MATH.get(stem, stem), flags, result)
    if scalar:
        return lambda machine, *values: scalar(*values, *extra)
    if name in _FUNCTIONS or _KNOWN_TO_LLVM.fullmatch(name):
        raise Unsupported(f"the library function @{name}")
    return None


def _fitted(value: Value, type_: Type) -> Value:
    return value % (1 << type_.bits) if type(value) is int else value


def move(machine: "Machine", to: Value, source: Value, size: Value) -> Value:
    if size := number(size, "copies a length of"):
        machine.spend(size // 8)
        machine.memory.write(to, machine.memory.read(source, size))
    return to


def copy(machine: "Machine", to: Value, source: Value, size: Value) -> Value:
    move(machine, to, source, size)
    if size and to.region is source.region and 0 < abs(to.offset - source.offset) < size:
        raise Undefined("calls memcpy on ranges that overlap")
    return to


def fill(machine: "Machine", to: Value, byte: Value, size: Value) -> Value:
    if size := number(size, "fills a length of"):
        machine.memory.check(to, size, 1, "stores")
        machine.spend(size // 8)
        machine.memory.write(to, encode(_fitted(byte, BYTE), BYTE) * size)
    return to


def _allocate(machine: "Machine", size: Value, each: Value = None) -> Value:
    """`calloc` gives `each`."""
    size = number(size, "allocates") * (1 if each is None else number(each, "allocates"))
    if size > _MOST_BYTES:
        raise Unsure("allocates more than may be had")
    region = Region("a heap block", size, 16, initial=None if each is None else dict)
    machine.heap.add(region)
    return Pointer(region, 0)


def _free(machine: "Machine", pointer: Value, size: Value = None) -> Value:
    if settled(pointer, "frees") != NULL:
        if pointer.region and pointer.region.is_input:
            raise Unsure("frees memory of its caller's")
        if pointer.region not in machine.heap or pointer.offset:
            raise Undefined("frees what is no live heap block")
        machine.heap.remove(pointer.region)
        machine.memory.free(pointer.region)
    return OPEN


def _string(machine: "Machine", pointer: Value) -> bytes:
    region, found = machine.memory.check(pointer, 1, 1, "reads"), bytearray()
    for offset in count(pointer.offset):
        machine.spend(1)
        if not (byte := number(machine.memory.load(Pointer(region, offset), BYTE), "reads")):
            break
        found.append(byte)
    return bytes(found)


def _order(a: bytes, b: bytes) -> Value:
    """Only the sign of any other result is fixed, and LLVM's folding does change the size."""
    return 0 if a == b else OPEN


def _compare(machine: "Machine", a: Value, b: Value, size: Value) -> Value:
    if not (size := number(size, "compares a length of")):
        return 0
    cells = (machine.memory.read(pointer, size) for pointer in (a, b))
    return _order(*(bytes(number(cell, "compares") for cell in each) for each in cells))


def _print(machine: "Machine", text: bytes, result: Value = OPEN) -> Value:
    machine.printed += text
    return result


def _printf(types: Sequence[Type], machine: "Machine", pattern: Value, *values: Value) -> Value:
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


_FUNCTIONS: dict[str, tuple[str, Operation]] = {
    "memcpy": ("ppi", copy),
    "memmove": ("ppi", move),
    "memset": ("pii", fill),
    **dict.fromkeys(("memcmp", "bcmp"), ("ppi", _compare)),
    "strlen": ("p", lambda machine, text: len(_string(machine, text))),
    "strcmp": ("pp", lambda machine, a, b: _order(_string(machine, a), _string(machine, b))),
    "strcpy": ("pp", lambda machine, to, a: copy(machine, to, a, len(_string(machine, a)) + 1)),
    **dict.fromkeys(("malloc", "_Znwm", "_Znam"), ("i", _allocate)),
    "calloc": ("ii", _allocate),
    **dict.fromkeys(("free", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"), ("pi?", _free)),
    "printf": ("p.*", _printf),
    "puts": ("p", lambda machine, text: _print(machine, _string(machine, text) + b"\n")),
    "putchar": ("i", lambda machine, byte: _print(machine, bytes([number(byte, "prints") % 256]))),
    **dict.fromkeys(("atexit", "__cxa_atexit"), ("p+", lambda *_: 0)),
}
"""A pattern for the kinds of the arguments, and the function."""
