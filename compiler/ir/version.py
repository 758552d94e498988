"""What each version of the text form can say. A module is written in the oldest that will do."""

from .module import Module
from .operations import Op
from .scalars import Type
from .unwinding import unwinds
from .values import Compute, Role, operands

VERSION = 2

IN_VERSION_1 = frozenset(
    {
        *(Type.BOOL, Type.U32, Type.U64, Role.INPUT, Role.OUTPUT, Role.FRAME),
        *(Op.ID, Op.COPY, Op.FREEZE, Op.SELECT, Op.CAST, Op.NOT, Op.AND, Op.OR, Op.XOR, Op.ADD),
        *(Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.SHL, Op.SHR, Op.EQ, Op.NE, Op.LT, Op.LE),
    }
)


def version_of(module: Module) -> int:
    if (
        module.functions
        or unwinds(module)
        or any(value == "callbr" for _, value in module.settings)
    ):
        return 2
    if any(variable.is_shared for variable in module.variables):
        return 2
    words = {*(v.type for v in module.variables), *(buffer.role for buffer in module.buffers)}
    for block in module.blocks:
        if block.unroll is not None or not words <= IN_VERSION_1:
            return 2
        for instruction in block.instructions:
            if isinstance(instruction, Compute) and instruction.op not in IN_VERSION_1:
                return 2
            words.update(each.type for each in operands(instruction) if not isinstance(each, str))
    return 1 if words <= IN_VERSION_1 else 2
