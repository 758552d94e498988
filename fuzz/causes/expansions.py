"""Rewrites that compute one operation from others, so that a module no longer uses it.

The module computes what it did. So if its failure then goes away, the failure needed that
operation, and any other bug that the module meets still shows.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ...compiler.ir import Compute, Const, Instruction, Module, Names, Op, Operand, Type, Variable
from ...compiler.ir.scalars import BITS


class _Code:
    """Collects the instructions that stand in for others, and declares their temporaries."""

    def __init__(self, body: Module) -> None:
        self._types = {variable.name: variable.type for variable in body.variables}
        self._names = Names(body.storage())
        self._temporaries: dict[tuple[str, Type, int], str] = {}

    @property
    def temporaries(self) -> list[Variable]:
        return [Variable(name, type_) for (_, type_, _), name in self._temporaries.items()]

    def expand(self, instruction: Compute) -> list[Compute]:
        """Returns the instructions that give the same result by other operations."""
        self._result, self._used = instruction.result, Counter[Type]()
        self._code: list[Compute] = []
        self.result_type = self._types[instruction.result]
        if (value := _EXPANSIONS[instruction.op](self, *instruction.operands)) is None:
            return [instruction]
        return [*self._code, Compute(instruction.result, Op.COPY, (value,))]

    def type_of(self, operand: Operand) -> Type:
        return self._types[operand] if isinstance(operand, str) else operand.type

    def emit(self, op: Op, *operands: Operand | int, to: Type | None = None) -> str:
        """Adds an instruction, and gives its result. A number takes the type of its place."""
        typed = [operand for operand in operands if not isinstance(operand, int)]
        shared = self.type_of(typed[-1]) if op is not Op.SELECT or to is None else to
        mask = -1 if shared is Type.F32 else (1 << BITS[shared]) - 1
        given = tuple(Const(shared, x & mask) if isinstance(x, int) else x for x in operands)
        type_ = to or op.result_types(shared)[0]
        # Instructions with one result share their temporaries, so that there are not thousands.
        key = (self._result, type_, self._used[type_])
        self._used[type_] += 1
        if key not in self._temporaries:
            self._temporaries[key] = self._names.fresh("t")
            self._types[self._temporaries[key]] = type_
        self._code.append(Compute(self._temporaries[key], op, given))
        return self._temporaries[key]

    def bit(self, value: Operand, position: int) -> str:
        """Returns a Boolean that says whether one bit of a value is set."""
        return self.emit(Op.NE, self.emit(Op.AND, value, 1 << position), 0)

    def negated_if(self, condition: Operand, value: Operand) -> str:
        return self.emit(Op.SELECT, condition, self.emit(Op.SUB, 0, value), value)

    def magnitude(self, value: Operand) -> str:
        return self.negated_if(self.emit(Op.SLT, value, 0), value)


def _not(code: _Code, a: Operand) -> Operand:
    return code.emit(Op.EQ, a, 0) if code.type_of(a) is Type.BOOL else code.emit(Op.SUB, -1, a)


def _xor(code: _Code, a: Operand, b: Operand) -> Operand:
    if code.type_of(a) is Type.BOOL:
        return code.emit(Op.NE, a, b)
    return code.emit(Op.SUB, code.emit(Op.OR, a, b), code.emit(Op.AND, a, b))


def _select(code: _Code, condition: Operand, a: Operand, b: Operand) -> Operand | None:
    """Selects as `b ^ (mask & (a ^ b))`, where the mask is all ones if the condition holds."""
    if (type_ := code.result_type) is Type.F32:
        return None
    mask = condition
    if type_ is not Type.BOOL:
        mask = code.emit(Op.SUB, 0, code.emit(Op.CAST, condition, to=type_))
    return code.emit(Op.XOR, b, code.emit(Op.AND, mask, code.emit(Op.XOR, a, b)))


def _cast(code: _Code, a: Operand) -> Operand | None:
    """Writes a cast to or from `bool` without `cast`. No other cast can be written in
    another way."""
    source, result = code.type_of(a), code.result_type
    if source is Type.BOOL:
        return code.emit(Op.SELECT, a, 1, 0, to=result)
    return code.bit(a, 0) if result is Type.BOOL else None


def _sext(code: _Code, a: Operand) -> Operand:
    """Extends the sign as `(x ^ sign) - sign`, where `sign` is the source type's top bit."""
    sign = 1 << (BITS[code.type_of(a)] - 1)
    wide = code.emit(Op.CAST, a, to=code.result_type)
    return code.emit(Op.SUB, code.emit(Op.XOR, wide, sign), sign)


def _mul(code: _Code, a: Operand, b: Operand) -> Operand:
    """Multiplies by shifting and adding, a bit of `b` at a time."""
    if isinstance(a, Const):
        a, b = b, a
    total: Operand = Const(code.result_type, 0)
    for position in range(BITS[code.result_type]):
        if isinstance(b, Const) and not b.value & (1 << position):
            continue
        term = code.emit(Op.SHL, a, position)
        if not isinstance(b, Const):
            term = code.emit(Op.SELECT, code.bit(b, position), term, 0, to=code.result_type)
        total = code.emit(Op.ADD, total, term)
    return total


def _long_division(code: _Code, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """Returns the quotient and the remainder."""
    divisor = code.emit(Op.SELECT, code.emit(Op.EQ, b, 0), 1, b)
    quotient: Operand = Const(code.result_type, 0)
    for position in reversed(range(BITS[code.result_type])):
        too_large = code.emit(Op.LT, code.emit(Op.SHR, a, position), divisor)
        rest = code.emit(Op.SUB, a, code.emit(Op.SHL, divisor, position))
        a = code.emit(Op.SELECT, too_large, a, rest)
        more = code.emit(Op.OR, quotient, 1 << position)
        quotient = code.emit(Op.SELECT, too_large, quotient, more)
    return quotient, a


def _sdiv(code: _Code, a: Operand, b: Operand) -> Operand:
    signs_differ = code.emit(Op.SLT, code.emit(Op.XOR, a, b), 0)
    return code.negated_if(signs_differ, code.emit(Op.DIV, code.magnitude(a), code.magnitude(b)))


def _srem(code: _Code, a: Operand, b: Operand) -> Operand:
    remainder = code.emit(Op.REM, code.magnitude(a), code.magnitude(b))
    return code.negated_if(code.emit(Op.SLT, a, 0), remainder)


def _shift_by(scaling: Op) -> Callable[[_Code, Operand, Operand], Operand]:
    """Returns the expansion of a shift into multiplications or divisions by powers of two."""

    def expand(code: _Code, a: Operand, amount: Operand) -> Operand:
        width = BITS[code.result_type]
        if isinstance(amount, Const):
            return code.emit(scaling, a, 1 << (amount.value % width))
        amount_bits = width.bit_length() - 1  # a shift uses only these: 5 of them for a `u32`
        for position in range(amount_bits):
            scaled = code.emit(scaling, a, 1 << (1 << position))
            a = code.emit(Op.SELECT, code.bit(amount, position), scaled, a)
        return a

    return expand


def _sar(code: _Code, a: Operand, amount: Operand) -> Operand:
    """Shifts arithmetically by inverting a negative value before and after a logical shift."""
    sign = code.emit(Op.SELECT, code.emit(Op.SLT, a, 0), -1, 0, to=code.result_type)
    return code.emit(Op.XOR, code.emit(Op.SHR, code.emit(Op.XOR, a, sign), amount), sign)


def _fmul(code: _Code, a: Operand, b: Operand) -> Operand:
    """Multiplies floats as integers, which is exact since a module's floats are whole numbers."""
    return code.emit(Op.ITOF, code.emit(Op.MUL, code.emit(Op.FTOI, a), code.emit(Op.FTOI, b)))


def _by_the_other(other: Op) -> Callable[[_Code, Operand, Operand], Operand]:
    """Returns the expansion of `and` by way of `or`, or the reverse. The two differ in just the
    bits of `xor`."""
    return lambda code, a, b: code.emit(Op.XOR, code.emit(other, a, b), code.emit(Op.XOR, a, b))


def _unless_reversed(opposite: Op) -> Callable[[_Code, Operand, Operand], Operand]:
    """Returns the expansion of a comparison into its opposite: `a < b` is `not (b <= a)`."""
    return lambda code, a, b: code.emit(Op.NOT, code.emit(opposite, b, a))


def _least(less: Op) -> Callable[[_Code, Operand, Operand], Operand]:
    return lambda code, a, b: code.emit(Op.SELECT, code.emit(less, a, b), a, b)


def _greatest(less: Op) -> Callable[[_Code, Operand, Operand], Operand]:
    return lambda code, a, b: code.emit(Op.SELECT, code.emit(less, a, b), b, a)


_EXPANSIONS: dict[Op, Callable[..., Operand | None]] = {
    Op.SELECT: _select,
    Op.CAST: _cast,
    Op.SEXT: _sext,
    Op.NOT: _not,
    Op.AND: _by_the_other(Op.OR),
    Op.OR: _by_the_other(Op.AND),
    Op.XOR: _xor,
    Op.ADD: lambda code, a, b: code.emit(Op.SUB, a, code.emit(Op.SUB, 0, b)),
    Op.SUB: lambda code, a, b: code.emit(Op.NOT, code.emit(Op.ADD, code.emit(Op.NOT, a), b)),
    Op.MUL: _mul,
    Op.DIV: lambda code, a, b: _long_division(code, a, b)[0],
    Op.REM: lambda code, a, b: _long_division(code, a, b)[1],
    Op.SDIV: _sdiv,
    Op.SREM: _srem,
    Op.SHL: _shift_by(Op.MUL),
    Op.SHR: _shift_by(Op.DIV),
    Op.SAR: _sar,
    Op.MIN: _least(Op.LT),
    Op.MAX: _greatest(Op.LT),
    Op.SMIN: _least(Op.SLT),
    Op.SMAX: _greatest(Op.SLT),
    Op.EQ: _unless_reversed(Op.NE),
    Op.NE: _unless_reversed(Op.EQ),
    Op.LT: _unless_reversed(Op.LE),
    Op.LE: _unless_reversed(Op.LT),
    Op.SLT: _unless_reversed(Op.SLE),
    Op.SLE: _unless_reversed(Op.SLT),
    Op.FNEG: lambda code, a: code.emit(Op.FSUB, 0, a),
    Op.FADD: lambda code, a, b: code.emit(Op.FSUB, a, code.emit(Op.FNEG, b)),
    Op.FSUB: lambda code, a, b: code.emit(Op.FADD, a, code.emit(Op.FNEG, b)),
    Op.FMUL: _fmul,
    Op.FMIN: _least(Op.FLT),
    Op.FMAX: _greatest(Op.FLT),
    Op.FEQ: lambda code, a, b: code.emit(Op.AND, code.emit(Op.FLE, a, b), code.emit(Op.FLE, b, a)),
    Op.FLT: _unless_reversed(Op.FLE),
    Op.FLE: _unless_reversed(Op.FLT),
}
"""The expansion of each operation. It is given the code and the operands, and returns the value, or
None if it cannot be done for these types."""

EXPANDABLE = tuple(_EXPANSIONS)


def expanded(op: Op, body: Module) -> Module:
    """Returns the body of a kernel or a function, with each use of `op` written in other
    operations."""
    code, blocks = _Code(body), []
    for block in body.blocks:
        instructions: list[Instruction] = []
        for instruction in block.instructions:
            if isinstance(instruction, Compute) and instruction.op is op:
                instructions += code.expand(instruction)
            else:
                instructions.append(instruction)
        blocks.append(replace(block, instructions=tuple(instructions)))
    return replace(body, blocks=tuple(blocks), variables=(*body.variables, *code.temporaries))
