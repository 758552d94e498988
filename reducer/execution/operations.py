"""The instructions that only compute. Constant expressions share them."""

import re
from collections.abc import Collection, Sequence
from functools import partial

from ..formats.llvm.instructions import BINARY, CASTS
from . import floats, integers
from .encoding import decode, encode
from .types import SizedType, Types
from .values import (
    GLOBAL_SPACE,
    NULL,
    OPEN,
    POISON,
    UNDEF,
    UNKNOWN,
    Mark,
    Operation,
    Pointer,
    Region,
    Unsupported,
    Value,
    filled_like,
    is_defined,
    poison_or_unknown,
    signed,
)


def operation(text: str, operands: Sequence[SizedType], types: Types) -> Operation:
    """Returns the operation of an instruction.

    `text` is the instruction with `%s` for each operand, which has the type in `operands`.
    """
    op, *flags = re.findall(r"\w+", text.partition("%s")[0])
    first = operands[0] if operands else types["void"]
    if op in CASTS:
        return _cast(op, flags, first, types.first(text.partition("%s")[2]))
    if op == "getelementptr":
        source = types.first(text.removeprefix(op))
        return lanewise(_address(flags, source, [each.scalar for each in operands]), operands)
    if op in ("extractvalue", "insertvalue"):
        path = [int(index) for index in re.findall(r"\d+", text.rpartition("%s")[2])]
        return partial(_extracted if op == "extractvalue" else _inserted, path)
    if op in _ON_VECTORS:
        return _ON_VECTORS[op]
    if op == "freeze":
        return _frozen
    if op == "select":
        if first.kind == "vector" or floats.FLAGS.intersection(flags):
            return lanewise(floats.flagged(_selected, flags), operands)
        return _selected
    return lanewise(_on_scalars(op, flags, first.scalar), operands)


def lanewise(scalar: Operation, operands: Sequence[SizedType]) -> Operation:
    """Applies a scalar operation to each lane of vectors. An operand that is no vector goes to
    every lane."""
    count = max((each.count for each in operands if each.kind == "vector"), default=0)
    if not count:
        return scalar
    return lambda *values: tuple(
        map(scalar, *[value if type(value) is tuple else (value,) * count for value in values])
    )


def _on_scalars(op: str, flags: list[str], type_: SizedType) -> Operation:
    if op == "icmp":
        predicate = next(flag for flag in flags if flag != "samesign")
        return integers.comparison(predicate, "samesign" in flags, type_.bits)
    if op == "fcmp":
        return floats.comparison(next(flag for flag in flags if flag not in floats.FLAGS), flags)
    if op in BINARY and type_.kind == "int":
        return integers.binary(op, flags, type_.bits)
    if (op in BINARY or op == "fneg") and (found := floats.operation(op, flags, type_)):
        return found
    raise Unsupported(f"the instruction `{op}`")


def _cast(op: str, flags: Collection[str], whole: SizedType, result: SizedType) -> Operation:
    old, new = whole.scalar, result.scalar
    if op == "bitcast":
        return lambda value: (
            value if old.kind == "pointer" else decode(encode(value, whole), result)
        )
    resize = integers.resize(op, flags, old.bits, new.bits)

    def of_pointer(value: Value) -> Value:
        if type(value) is Pointer and value.region:
            if op == "addrspacecast":
                return value if _may_point_into(new, value.region) else UNKNOWN
            return value if old.bits == new.bits else UNKNOWN
        if op == "addrspacecast" or type(value) not in (int, Pointer):
            return poison_or_unknown(value)
        if op == "inttoptr":
            return Pointer(None, resize(value))
        return resize(value.offset % (1 << old.bits))

    if "pointer" in (old.kind, new.kind):
        return lanewise(of_pointer, [whole])
    is_integral = old.kind == new.kind == "int"
    return lanewise(resize if is_integral else floats.conversion(op, flags, old, new), [whole])


def _may_point_into(pointer: SizedType, region: Region) -> bool:
    """Whether a pointer of this type may lead into an object.

    LLVM takes pointers of two specific address spaces never to alias, so an object must keep
    to one. The caller's buffers and the heap lie in global memory.
    """
    space = GLOBAL_SPACE if region.space is None else region.space
    return pointer.is_generic or pointer.space in (0, space)


def _address(flags: Collection[str], source: SizedType, operands: Sequence[SizedType]) -> Operation:
    """Returns the operation of a `getelementptr` over the type `source`."""
    width, inbounds, nuw = operands[0].index_bits, "inbounds" in flags, "nuw" in flags
    is_checked = inbounds or nuw or "nusw" in flags
    widths = [each.bits for each in operands[1:]]

    def apply(base: Value, *indices: Value) -> Value:
        if type(base) is not Pointer or any(type(index) is not int for index in indices):
            return poison_or_unknown(base, *indices)
        type_, offset = None, base.offset
        start, size = (base.region.start, base.region.size) if base.region else (0, -1)
        for index, bits in zip(indices, widths, strict=True):
            if type_ and type_.kind == "struct":
                step, type_ = type_.offsets[index], type_.members[index]
            else:
                if (
                    type_
                    and type_.kind == "vector"
                    and type_.scalar.bits != 8 * type_.scalar.stride
                ):
                    return UNKNOWN  # lanes are packed, and LLVM's passes differ on where these lie
                type_ = type_.members[0] if type_ else source
                step = signed(index, bits) * type_.stride
            leaves = step and not (start <= offset <= size and start <= offset + step <= size)
            if is_checked and (leaves or (nuw and step < 0)):
                is_sure = inbounds and bits <= width and (base.region or base == NULL)
                return POISON if is_sure else UNKNOWN
            offset += step
        if start <= offset <= size:
            return Pointer(base.region, offset)
        if width < operands[0].bits and (base.region or offset >> width):
            return UNKNOWN  # only the low bits of such an address wrap
        offset %= 1 << width
        return Pointer(base.region, signed(offset, width) if base.region else offset)

    return apply


def _selected(condition: Value, a: Value, b: Value) -> Value:
    if type(condition) is int:
        return a if condition else b
    if condition is OPEN and is_defined(a) and is_defined(b):
        return OPEN
    return filled_like(a, poison_or_unknown(condition))


def _frozen(value: Value) -> Value:
    if type(value) is tuple:
        return tuple(map(_frozen, value))
    return OPEN if type(value) is Mark else value


def _extracted(path: Sequence[int], whole: Value) -> Value:
    for index in path:
        whole = whole[index]
    return whole


def _inserted(path: Sequence[int], whole: Value, member: Value) -> Value:
    if not path:
        return member
    return (*whole[: path[0]], _inserted(path[1:], whole[path[0]], member), *whole[path[0] + 1 :])


def _lane(vector: Value, index: Value) -> Value:
    if type(index) is not int:
        return poison_or_unknown(index)
    return vector[index] if index < len(vector) else POISON


def _with_lane(vector: Value, member: Value, index: Value) -> Value:
    if type(index) is int and index < len(vector):
        return _inserted([index], vector, member)
    return filled_like(vector, POISON if type(index) is int else poison_or_unknown(index))


def _shuffled(a: Value, b: Value, mask: Value) -> Value:
    """Computes `shufflevector`. An undef in the mask gave undef in older versions and gives poison
    now, so its lane is unknown."""
    return tuple(UNKNOWN if index is UNDEF else _lane(a + b, index) for index in mask)


_ON_VECTORS: dict[str, Operation] = {
    "extractelement": _lane,
    "insertelement": _with_lane,
    "shufflevector": _shuffled,
}
