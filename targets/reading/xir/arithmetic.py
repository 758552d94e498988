"""The meaning of XIR's `arithmetic` and `cast` instructions on scalars.

Where XIR leaves a result undefined (a division by zero, a shift by the width or more), the result
is poison. So a compiler that drops the guard of such an operation is caught.
"""

from collections.abc import Sequence

from ....compiler.emit.xir import SPELLINGS
from ....compiler.ir import BITS, Compute, Const, Op, Operand, Right, Type, Undef
from ....reducer.formats.ssa.model import Statement
from .errors import invalid_xir, unsupported
from .facts import Bounds
from .values import BOOL, SCALARS, Body, Scalar, ScalarType, word_of

_MIRRORED = {"binary_greater": "binary_less", "binary_greater_equal": "binary_less_equal"}
"""The comparisons that are another one with its operands exchanged."""


def _operation(word: str, type_: ScalarType) -> Op | None:
    """Returns the operation that the emitter spells with this word for operands of this type."""
    spelled = [op for op, name in SPELLINGS.items() if name == word and type_.type in op.types]
    of_this_sign = [op for op in spelled if op.signed == type_.is_signed]
    return next(iter(of_this_sign or spelled), None)


def read_arithmetic(
    body: Body, statement: Statement, result: Scalar, operands: Sequence[Scalar], last: Bounds
) -> None:
    """Writes the instructions that compute `result`. `last` bounds the last operand."""
    assert isinstance(result.operand, str)
    word, values = word_of(statement), [each.operand for each in operands]
    if not operands:
        raise invalid_xir("has no operands", statement)
    type_ = operands[0].type
    if word == "select":
        _check_types(statement, operands, [result.type, result.type, BOOL])
        body.add(_select(result.operand, *values))
        return
    if word in _MIRRORED:
        word, values = _MIRRORED[word], values[::-1]
    if word == "unary_minus" and type_.type is not Type.F32:
        _check_types(statement, operands, [result.type])
        body.add(Compute(result.operand, Op.SUB, (Const(type_.type, 0), values[0])))
        return
    if word == "binary_not_equal" and type_.type is Type.F32:
        _check_types(statement, [*operands, result], [type_, type_, BOOL])
        body.add(Compute(result.operand, Op.NOT, (body.compute(Op.FEQ, Type.BOOL, *values),)))
        return
    op = _operation(word, type_)
    if op is None:
        raise unsupported(f"the arithmetic {word_of(statement)} on a {type_.name}")
    gives = BOOL if op.gives is Type.BOOL else type_
    _check_types(statement, [*operands, result], [*(type_ for _ in op.takes), gives])
    if op.right is Right.DIVISOR:
        values[1] = _divisor(body, op, type_.type, values[0], values[1], last)
    elif op.right is Right.AMOUNT and last.most >= BITS[type_.type]:
        too_far = body.compute(Op.LE, Type.BOOL, Const(type_.type, BITS[type_.type]), values[1])
        values[1] = body.poisoned_if(too_far, values[1], type_.type)
    body.add(Compute(result.operand, op, tuple(values)))


def _check_types(
    statement: Statement, found: Sequence[Scalar], wanted: Sequence[ScalarType]
) -> None:
    if [each.type for each in found] != list(wanted):
        raise invalid_xir(f"has the wrong types for {word_of(statement)}", statement)


def _select(result: str, if_false: Operand, if_true: Operand, condition: Operand) -> Compute:
    """Returns a select. One side may be `undefined`, as in a phi, and then it is the other side."""
    if isinstance(if_false, Undef):
        if_false = if_true
    if isinstance(if_true, Undef):
        if_true = if_false
    return Compute(result, Op.SELECT, (condition, if_true, if_false))


def _divisor(
    body: Body, op: Op, type_: Type, left: Operand, right: Operand, bounds: Bounds
) -> Operand:
    """Returns the divisor, or poison if it is zero or the signed quotient overflows."""
    if bounds.least > 0 and not op.signed:
        return right
    undefined = body.compute(Op.EQ, Type.BOOL, right, Const(type_, 0))
    if op.signed:
        is_least = body.compute(Op.EQ, Type.BOOL, left, Const(type_, 2 ** (BITS[type_] - 1)))
        negates = body.compute(Op.EQ, Type.BOOL, right, Const(type_, 2 ** BITS[type_] - 1))
        overflows = body.compute(Op.AND, Type.BOOL, is_least, negates)
        undefined = body.compute(Op.OR, Type.BOOL, undefined, overflows)
    return body.poisoned_if(undefined, right, type_)


def read_cast(body: Body, statement: Statement, result: Scalar, source: Scalar) -> None:
    """Writes a conversion, which means what it does in C++."""
    assert isinstance(result.operand, str)
    word, old, new = word_of(statement), source.type, result.type
    operands: tuple[Operand, ...] = (source.operand,)
    if word not in ("static_cast", "bitwise_cast"):
        raise unsupported(f"the cast {word}")
    if old.type is new.type:
        op = Op.COPY
    elif word == "static_cast" and (old, new) == (SCALARS["int"], SCALARS["float"]):
        op = Op.ITOF
    elif word == "static_cast" and (old, new) == (SCALARS["float"], SCALARS["int"]):
        op = Op.FTOI
    elif word == "bitwise_cast" or Type.F32 in (old.type, new.type):
        raise unsupported(f"a {word} from {old.name} to {new.name}")
    elif new is BOOL:
        op, operands = Op.NE, (source.operand, Const(old.type, 0))
    elif old.is_signed and BITS[new.type] > BITS[old.type]:
        op = Op.SEXT
    else:
        op = Op.CAST
    body.add(Compute(result.operand, op, operands))
