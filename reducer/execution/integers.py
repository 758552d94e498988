"""Integer arithmetic, comparisons and intrinsics, on scalars of any width."""

import operator
from collections.abc import Callable, Container

from .values import (
    OPEN,
    POISON,
    UNDEF,
    UNKNOWN,
    Operation,
    Partial,
    Pointer,
    UndefinedBehaviour,
    Unsure,
    Value,
    as_partial,
    is_defined,
    number,
    poison_or_unknown,
    signed,
    with_free_bits,
)

_WRAPPING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
DIVISIONS = ("udiv", "sdiv", "urem", "srem")
RELATIONS: dict[str, Callable[[Value, Value], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def binary(op: str, flags: Container[str], bits: int) -> Operation:
    """Returns the operation of a binary instruction with these flags, on any values."""
    plain = _plain(op, flags, bits)
    has_flags = any(flag in flags for flag in ("nuw", "nsw", "exact"))

    def apply(a: Value, b: Value) -> Value:
        if type(a) is int and type(b) is int:
            return plain(a, b)
        if op in DIVISIONS:
            _check_division(op, a, number(b, "divides by"), bits)
            if type(a) is Pointer:
                return _on_addresses(op, a, b, bits, nuw=False)
        elif type(a) is Pointer or type(b) is Pointer:
            return _on_addresses(op, a, b, bits, "nuw" in flags)
        elif op in _WRAPPING and not has_flags and is_defined(a) and is_defined(b):
            return OPEN
        elif not has_flags:
            return _on_free_bits(op, a, b, bits, "disjoint" in flags)
        return poison_or_unknown(a, b)

    return apply


def _check_division(op: str, dividend: Value, divisor: int, bits: int) -> None:
    """Checks the division of what is no plain number. Only the least integer overflows; poison
    and undef may be taken for that one, but a value that is merely unknown may not."""
    if not divisor:
        raise UndefinedBehaviour("divides by zero")
    if op[0] == "s" and signed(divisor, bits) == -1:
        if dividend is POISON or dividend is UNDEF:
            raise UndefinedBehaviour("overflows in a signed division")
        raise Unsure("divides a value that LLVM leaves open by -1")


def _plain(op: str, flags: Container[str], bits: int) -> Operation:
    """Returns the operation of a binary instruction on plain integers."""
    mask, half = (1 << bits) - 1, 1 << (bits - 1)
    nuw, nsw, exact = "nuw" in flags, "nsw" in flags, "exact" in flags
    if op in _BITWISE:
        return (lambda a, b: POISON if a & b else a | b) if "disjoint" in flags else _BITWISE[op]
    compute = _WRAPPING.get(op, operator.lshift)

    def checked(a: int, b: int) -> Value:
        if op == "shl" and b >= bits:
            return POISON
        if (
            nsw
            and not -half <= compute(signed(a, bits), b if op == "shl" else signed(b, bits)) < half
        ):
            return POISON
        result = compute(a, b)
        return POISON if nuw and not 0 <= result <= mask else result & mask

    def shifted(a: int, b: int) -> Value:
        if b >= bits or (exact and a % (1 << b)):
            return POISON
        return a >> b if op == "lshr" else (signed(a, bits) >> b) & mask

    def divided(a: int, b: int) -> Value:
        if not b:
            raise UndefinedBehaviour("divides by zero")
        if op[0] == "s":
            if a == half and b == mask:
                raise UndefinedBehaviour("overflows in a signed division")
            a, b = signed(a, bits), signed(b, bits)
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        if op.endswith("rem"):
            return (a - quotient * b) & mask
        return POISON if exact and a % b else quotient & mask

    if op in _WRAPPING and not (nuw or nsw):
        return lambda a, b: compute(a, b) & mask
    if op in DIVISIONS:
        return divided
    return shifted if op in ("lshr", "ashr") else checked


def _on_addresses(op: str, a: Value, b: Value, bits: int, nuw: bool) -> Value:
    """Computes with an address, where the result is the same wherever the object lies."""
    if type(b) is Pointer and op == "sub":
        if type(a) is not Pointer:
            return poison_or_unknown(a)
        if a.region is not b.region:
            _report(a, b, "sub")
            return UNKNOWN
        is_ordered = a.is_inside() and b.is_inside() and a.offset >= b.offset
        return UNKNOWN if nuw and not is_ordered else (a.offset - b.offset) % (1 << bits)
    address, other = (a, b) if type(a) is Pointer else (b, a)
    if type(other) is int and op in ("add", "sub"):
        moved = Pointer(address.region, _WRAPPING[op](address.offset, signed(other, bits)))
        wraps = nuw and (signed(other, bits) < 0 or not address.is_inside())
        return moved if moved.is_inside() and not wraps else UNKNOWN
    if type(other) is int and op == "and" and address.region and other < address.region.align:
        return address.offset & other
    if type(other) is int and op == "urem" and address is a and _is_alignment(other, address):
        return address.offset % other
    if type(other) is int and op == "and" and _is_alignment(-signed(other, bits), address):
        rounded = Pointer(address.region, address.offset & signed(other, bits))
        return rounded if rounded.is_inside() else UNKNOWN
    return poison_or_unknown(other)


def _is_alignment(number: int, address: Pointer) -> bool:
    """Whether the object of an address is sure to start at a multiple of a number."""
    return address.region is not None and number > 0 and address.region.align % number == 0


def _report(a: Pointer, b: Pointer, relation: str) -> None:
    """Tells the inputs that a run relates pointers of two objects, which they may then move."""
    region = a.region or b.region
    if region and region.on_comparison:
        region.on_comparison(a, b, relation)


def _on_free_bits(op: str, a: Value, b: Value, bits: int, is_disjoint: bool) -> Value:
    """Computes a bitwise operation or a shift on integers of which some bits are free."""
    x, y, mask = as_partial(a, bits), as_partial(b, bits), (1 << bits) - 1
    if x is None or y is None or (is_disjoint and (x.bits | x.free) & (y.bits | y.free)):
        return poison_or_unknown(a, b)
    free = x.free | y.free
    if op == "and":
        return with_free_bits(x.bits & y.bits, free & (x.bits | x.free) & (y.bits | y.free))
    if op == "or":
        return with_free_bits(x.bits | y.bits, free & ~(x.bits | y.bits))
    if op == "xor":
        return with_free_bits(x.bits ^ y.bits, free)
    if op in ("shl", "lshr", "ashr") and not y.free and y.bits < bits:
        shift = _plain(op, (), bits)
        return with_free_bits(shift(x.bits, y.bits), shift(x.free, y.bits) & mask)
    return UNKNOWN


def comparison(predicate: str, same_sign: bool, bits: int) -> Operation:
    """Returns the operation of an `icmp`, on integers or pointers."""
    holds = RELATIONS[predicate[-2:]]
    # With their sign bits flipped, signed numbers compare as unsigned ones do.
    flip = 1 << (bits - 1) if predicate[0] == "s" else 0

    def apply(a: Value, b: Value) -> Value:
        if type(a) is int and type(b) is int:
            return POISON if same_sign and (a ^ b) >> (bits - 1) else int(holds(a ^ flip, b ^ flip))
        if type(a) is not Pointer and type(b) is not Pointer:
            if same_sign:
                return poison_or_unknown(a, b)
            return _compare_free_bits(predicate, a, b, bits)
        a, b = (Pointer(None, each) if type(each) is int else each for each in (a, b))
        if type(a) is not Pointer or type(b) is not Pointer:
            return poison_or_unknown(a, b)
        if a.region is None and b.region is None:
            return apply(a.offset % (1 << bits), b.offset % (1 << bits))
        if a.region is b.region:
            is_ordered = a.is_inside() and b.is_inside() and not flip
            return int(holds(a.offset, b.offset)) if is_ordered or len(predicate) == 2 else UNKNOWN
        _report(a, b, "eq" if len(predicate) == 2 else "order")
        return int(predicate == "ne") if len(predicate) == 2 and _are_apart(a, b) else UNKNOWN

    return apply


def _compare_free_bits(predicate: str, a: Value, b: Value, bits: int) -> Value:
    """Compares integers of which some bits are free, where all their values give one result."""
    x, y = as_partial(a, bits), as_partial(b, bits)
    if x is None or y is None:
        return poison_or_unknown(a, b)
    flip = 1 << (bits - 1) if predicate[0] == "s" else 0
    (x_least, x_most), (y_least, y_most) = _bounds(x, flip), _bounds(y, flip)
    if len(predicate) == 2:
        if x_most < y_least or y_most < x_least or (x.bits ^ y.bits) & ~(x.free | y.free):
            return int(predicate == "ne")
    else:
        holds = RELATIONS[predicate[-2:]]
        if holds(x_least, y_most) == holds(x_most, y_least):
            return int(holds(x_least, y_most))
    return OPEN if is_defined(a) and is_defined(b) else UNKNOWN


def _bounds(value: Partial, flip: int) -> tuple[int, int]:
    """Returns the least and the greatest that a value may be, once the bits `flip` are flipped."""
    least = (value.bits ^ flip) & ~value.free
    skips_zero = value.is_nonzero and least == flip
    return least + 1 if skips_zero else least, least | value.free


def _are_apart(a: Pointer, b: Pointer) -> bool:
    """Whether two pointers that are not into one object are sure to be unequal."""
    if a.region and b.region:
        return a.is_inside(1) and b.is_inside(1) and not (a.region.may_merge and b.region.may_merge)
    address, plain = (a, b) if a.region else (b, a)
    return plain.offset == 0 and address.is_inside()


def resize(op: str, flags: Container[str], old: int, new: int) -> Operation:
    """Returns the operation of a `trunc`, `zext` or `sext` from `old` bits to `new`."""
    mask = (1 << new) - 1
    is_checked = any(flag in flags for flag in ("nuw", "nsw", "nneg"))

    def plain(value: int) -> int:
        return (signed(value, old) if op == "sext" else value) & mask

    def apply(value: Value) -> Value:
        if type(value) is not int:
            if value is OPEN and op != "zext" and not is_checked:
                return OPEN
            if is_checked or (partial := as_partial(value, old)) is None:
                return poison_or_unknown(value)
            return with_free_bits(plain(partial.bits), plain(partial.free))
        if is_checked and (
            ("nuw" in flags and value > mask)
            or ("nsw" in flags and signed(value & mask, new) != signed(value, old))
            or ("nneg" in flags and value >> (old - 1))
        ):
            return POISON
        return plain(value)

    return apply


def _trailing_zeros(value: int, bits: int) -> int:
    lowest_set_bit = value & -value
    return lowest_set_bit.bit_length() - 1 if value else bits


def intrinsic(name: str, bits: int, result_bits: int) -> Operation | None:
    """Returns the operation of an intrinsic whose name has no `llvm.` and no types, or None. An
    overflow intrinsic gives a pair."""
    mask, half = (1 << bits) - 1, 1 << (bits - 1)
    low, high = (-half, half - 1) if name[0] == "s" else (0, mask)

    def read(value: int) -> int:
        return signed(value, bits) if name[0] == "s" else value

    def exact(a: int, b: int) -> int:
        return int(_WRAPPING[name[1:4]](read(a), read(b)))

    table: dict[str, Operation] = {
        "abs": lambda a, strict: POISON if strict and a == half else abs(signed(a, bits)),
        "ctpop": int.bit_count,
        "ctlz": lambda a, strict: POISON if strict and not a else bits - a.bit_length(),
        "cttz": lambda a, strict: POISON if strict and not a else _trailing_zeros(a, bits),
        "bswap": lambda a: int.from_bytes(a.to_bytes(bits // 8, "little"), "big"),
        "bitreverse": lambda a: int(f"{a:0{bits}b}"[::-1], 2),
        "fshl": lambda a, b, by: ((a << bits | b) << (by % bits) >> bits) & mask,
        "fshr": lambda a, b, by: ((a << bits | b) >> (by % bits)) & mask,
    }
    either_sign: dict[str, Operation] = {
        "min": lambda a, b: min(a, b, key=read),
        "max": lambda a, b: max(a, b, key=read),
        "cmp": lambda a, b: ((read(a) > read(b)) - (read(a) < read(b))) % (1 << result_bits),
        "shl.sat": lambda a, b: POISON if b >= bits else max(low, min(high, read(a) << b)) & mask,
    }
    for op in _WRAPPING:
        either_sign[f"{op}.sat"] = lambda a, b: max(low, min(high, exact(a, b))) & mask
        either_sign[f"{op}.with.overflow"] = lambda a, b: (
            exact(a, b) & mask,
            int(not low <= exact(a, b) <= high),
        )
    plain = table.get(name) or (either_sign.get(name[1:]) if name[0] in "su" else None)
    if plain is None:
        return None

    def apply(*operands: Value) -> Value:
        if all(type(operand) is int for operand in operands):
            return plain(*operands)
        return (
            (poison_or_unknown(*operands),) * 2
            if name.endswith("overflow")
            else poison_or_unknown(*operands)
        )

    return apply
