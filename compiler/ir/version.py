"""The version of the text form that is written, and what the earlier one can say."""

from .operations import Op
from .scalars import Type
from .values import Role

VERSION = 2

IN_VERSION_1 = frozenset(
    {
        *(Type.BOOL, Type.U32, Type.U64, Role.INPUT, Role.OUTPUT, Role.FRAME),
        *(Op.ID, Op.COPY, Op.FREEZE, Op.SELECT, Op.CAST, Op.NOT, Op.AND, Op.OR, Op.XOR, Op.ADD),
        *(Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.SHL, Op.SHR, Op.EQ, Op.NE, Op.LT, Op.LE),
    }
)
"""The words that a `cfg 1` file may use."""
