"""An operation's expansion computes what the operation does, on every type and on edge values."""

from itertools import product

import pytest

from cfgcut.compiler.ir import (
    BITS,
    Block,
    Buffer,
    Compute,
    Const,
    Module,
    Op,
    Return,
    Role,
    Store,
    Type,
    Variable,
    u32,
)
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.fuzz.causes.expansions import EXPANDABLE, expanded


def edge_values(type_):
    if type_ is Type.F32:
        return [-7, 0, 3]
    top = 1 << BITS[type_]
    return sorted({value % top for value in (0, 1, 7, top // 2, top - 3, top - 1)})


def shown(name, type_):
    """Instructions that store the whole of a value."""
    if type_ is Type.F32:
        return [Compute("word", Op.FTOI, (name,)), Store("out", u32(0), "word")]
    halves = [Compute("word", Op.CAST, (name,)), Store("out", u32(0), "word")]
    if type_ is Type.U64:
        halves += [Compute(name, Op.SAR, (name, Const(type_, 32))), *halves]
    return halves


def module_using(op, shared, result):
    """It applies the operation to each choice of edge values, as variables and as constants."""
    types = op.operand_types(shared)
    names, code = [f"a{k}" for k in range(len(types))], []
    for values in product(*map(edge_values, types)):
        constants = [Const(*pair) for pair in zip(types, values, strict=True)]
        code += [Compute(name, Op.COPY, (c,)) for name, c in zip(names, constants, strict=True)]
        for operands in (names, [*names[:-1], constants[-1]]):
            code += [Compute("r", op, tuple(operands)), *shown("r", result)]
    variables = [*map(Variable, names, types), Variable("r", result), Variable("word", Type.U32)]
    buffers = (Buffer("out", Role.OUTPUT, 1),)
    return Module((Block("entry", tuple(code), Return()),), tuple(variables), buffers)


@pytest.mark.parametrize("op", EXPANDABLE)
def test_an_expansion_gives_the_same_values_without_the_operation(op):
    for shared in op.types:
        for result in op.result_types(shared):
            before = module_using(op, shared, result)
            validate(after := expanded(op, before))
            wanted, found = (Interpreter(module).run(0) for module in (before, after))
            assert wanted.status is Status.RETURNED and found.effects == wanted.effects
            is_left = any(getattr(each, "op", None) is op for each in after.blocks[0].instructions)
            has_no_way = (op, shared) == (Op.SELECT, Type.F32) or op is Op.CAST
            assert has_no_way or not is_left, (shared, result)
