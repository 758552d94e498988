"""Makes a Python function of each instruction that only computes a value from its operands."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import repeat
from typing import Any

from . import integers, maths
from .floats import FORMATS, Format
from .integers import Operation
from .types import Kind, Type, bitcast, split
from .values import Undefined, UndefinedValue, Unknown, signed, unknown_among

_NO_COMPONENT = 0xFFFFFFFF
_DOT_SIGNS = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}
_TWO_PARTS = {"ModfStruct": maths.fraction_and_whole, "FrexpStruct": maths.significand_and_exponent}
_IDS_BEFORE_LITERALS = {"CompositeExtract": 1, "CompositeInsert": 2, "VectorShuffle": 2}
_IDS_BEFORE_LITERALS |= dict.fromkeys(_DOT_SIGNS, 2)


def split_operands(op: str, words: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """Returns an instruction's ids, and the literals that follow them."""
    count = _IDS_BEFORE_LITERALS.get(op, len(words))
    return words[:count], words[count:]


def function_of(
    op: str,
    result: Type,
    operands: Sequence[Type],
    literals: Sequence[int],
    at: int,
    is_precise: bool = False,
) -> Operation | None:
    """Returns the function from an instruction's operands to its result, if it is such a one."""
    if scalar := _on_scalars(op, result, operands, at, is_precise):
        return scalar if result.width else _componentwise(scalar)
    if op in maths.WHOLE:
        return partial(maths.WHOLE[op], _format_of(result, *operands))
    if op in maths.GEOMETRIC:
        return partial(_geometric, maths.GEOMETRIC[op], _format_of(result), bool(result.width))
    if op in integers.TWO_RESULTS:
        names = integers.TWO_RESULTS[op]
        halves = [function_of(name, operands[0], operands, (), at) for name in names]
        return lambda a, b: tuple(half(a, b) for half in halves if half)
    if op in _TWO_PARTS:
        return partial(_in_two_parts, partial(_TWO_PARTS[op], _format_of(operands[0])))
    if op in _DOT_SIGNS:
        return partial(_integer_dot, _DOT_SIGNS[op], operands[0], result.width)
    return _on_composites(op, result, operands, literals, at)


def _format_of(*types: Type) -> Format:
    return next(FORMATS[t.scalar.width] for t in types if t.scalar.kind is Kind.FLOAT)


def _on_scalars(
    op: str, result: Type, operands: Sequence[Type], at: int, is_precise: bool
) -> Operation | None:
    """Returns what an instruction that works component by component does to one component."""
    if not operands:
        return None
    bits, width = operands[0].scalar.width, result.scalar.width
    if op in integers.MEANINGS:
        return integers.operation(op, len(operands), bits, result.scalar.integer_width, at)
    if op in maths.COMPONENTWISE:
        form = _format_of(result, *operands)
        function = partial(maths.COMPONENTWISE[op], form)
        if is_precise:
            return lambda *values: form.settled(function(*map(form.settled, values)))
        return function
    match op:
        case "ConvertFToU":
            return partial(maths.to_integer, 0, (1 << width) - 1, at)
        case "ConvertFToS":
            return partial(maths.to_integer, -(1 << width - 1), (1 << width - 1) - 1, at)
        case "ConvertUToF":
            return lambda a: a if isinstance(a, Unknown) else FORMATS[width].rounded(a)
        case "ConvertSToF":
            return lambda a: (
                a if isinstance(a, Unknown) else FORMATS[width].rounded(signed(a, bits))
            )
        case "Ldexp":
            return partial(_load_exponent, FORMATS[width], operands[1].scalar.width)
    return None


def _load_exponent(form: Format, bits: int, x: Any, exponent: Any) -> Any:
    if isinstance(exponent, Unknown):
        return unknown_among(x, exponent)
    return maths.scaled(form, x, signed(exponent, bits))


def _componentwise(function: Operation) -> Operation:
    """Applies a function to each component. A scalar operand goes with every component."""

    def apply(*operands: Any) -> Any:
        inner = apply if type(operands[0][0]) is tuple else function
        return tuple(map(inner, *[x if type(x) is tuple else repeat(x) for x in operands]))

    return apply


def _geometric(function: Operation, form: Format, is_scalar: bool, *operands: Any) -> Any:
    found = function(form, *[x if type(x) is tuple else (x,) for x in operands])
    return found[0] if is_scalar else found


def _in_two_parts(function: Operation, x: Any) -> Any:
    return tuple(zip(*map(function, x), strict=True)) if type(x) is tuple else function(x)


def _integer_dot(signs: tuple[bool, bool], operand: Type, width: int, *vectors: Any) -> Any:
    bits = operand.scalar.width
    if operand.width:  # four bytes in a word
        vectors, bits = tuple(split(word, 32, 8) for word in vectors), 8
    if any(isinstance(x, Unknown) for vector in vectors for x in vector):
        return unknown_among(*vectors[0], *vectors[1])
    left, right = (
        [signed(x, bits) if is_signed else x for x in vector]
        for vector, is_signed in zip(vectors, signs, strict=True)
    )
    return sum(a * b for a, b in zip(left, right, strict=True)) % (1 << width)


def _on_composites(
    op: str, result: Type, operands: Sequence[Type], literals: Sequence[int], at: int
) -> Operation | None:
    match op:
        case "CopyObject" | "CopyLogical":
            return lambda value: value
        case "Bitcast" | "PackDouble2x32" | "UnpackDouble2x32" if result.scalar.width:
            return lambda value: bitcast(value, operands[0], result)
        case "Select":
            return _select if operands[0].width else _componentwise(_select)
        case "Any" | "All":
            either = integers.operation("LogicalOr" if op == "Any" else "LogicalAnd", 2, 1, 0, at)
            return partial(reduce, either)
        case "CompositeExtract":
            return partial(reduce, tuple.__getitem__, literals)
        case "CompositeInsert":
            return lambda part, whole: _inserted(whole, literals, part)
        case "CompositeConstruct" if result.kind is Kind.VECTOR:
            return lambda *parts: tuple(
                x for part in parts for x in (part if type(part) is tuple else (part,))
            )
        case "CompositeConstruct":
            return lambda *parts: parts
        case "VectorShuffle":
            unset = UndefinedValue("a component that a shuffle leaves undefined", at)
            return lambda a, b: tuple(unset if k == _NO_COMPONENT else (a + b)[k] for k in literals)
        case "VectorExtractDynamic":
            return lambda vector, index: vector[checked_index(index, len(vector), at)]
        case "VectorInsertDynamic":
            return lambda vector, part, index: _inserted(
                vector, [checked_index(index, len(vector), at)], part
            )
    return None


def checked_index(index: Any, length: int, at: int) -> int:
    if isinstance(index, Unknown):
        raise index.used("indexes with", at)
    if index >= length:
        raise Undefined(f"indexes out of range, with {index} of {length}", at)
    return int(index)


def _select(test: Any, then: Any, otherwise: Any) -> Any:
    if not isinstance(test, Unknown):
        return then if test else otherwise
    if type(then) is tuple:
        return tuple(map(partial(_select, test), then, otherwise))
    if type(then) is type(otherwise) and isinstance(then, int) and then == otherwise:
        return then
    return test


def _inserted(whole: tuple[Any, ...], path: Sequence[int], part: Any) -> tuple[Any, ...]:
    parts = list(whole)
    parts[path[0]] = _inserted(whole[path[0]], path[1:], part) if path[1:] else part
    return tuple(parts)
