"""Lowers u8 and u16 to u32, for the forms that lack them.

A narrow value is kept zero-extended. A signed operation first extends its operands' signs, a shift
wraps its amount at the narrow width, and a result that may have grown is masked. Linear.
"""

from dataclasses import replace

from ..ir import (
    BITS,
    NARROW,
    Block,
    Compute,
    Const,
    Instruction,
    Module,
    Names,
    Op,
    Operand,
    Right,
    Type,
    Variable,
    as_signed,
    operands,
    reads,
    u32,
    with_operands,
    with_reads,
)

_NEVER_GROW = (Op.COPY, Op.FREEZE, Op.SELECT, Op.AND, Op.OR, Op.XOR, Op.SHR, Op.MIN, Op.MAX)
"""The operations whose result has no bit above the highest that an operand has."""


def widen(module: Module) -> Module:
    """Returns a module that computes the same, and has no u8 or u16."""
    module = module.with_bodies(lambda body: _Widener(body).run())
    functions = (replace(f, results=tuple(map(_wide, f.results))) for f in module.functions)
    return replace(module, functions=tuple(functions))


def _wide(type_: Type) -> Type:
    return Type.U32 if type_ in NARROW else type_


def _widened(values: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """Returns the operands, with each narrow literal and `undef` made a u32."""
    return tuple(
        each if isinstance(each, str) or each.type not in NARROW else replace(each, type=Type.U32)
        for each in values
    )


class _Widener:
    def __init__(self, body: Module) -> None:
        self.body, self.names = body, Names(body.storage())
        self.types = {variable.name: variable.type for variable in body.variables}
        self.scratch: dict[int, str] = {}
        """The temporary variable for each position of an operand."""

    def run(self) -> Module:
        blocks = tuple(map(self._block, self.body.blocks))
        variables = [replace(each, type=_wide(each.type)) for each in self.body.variables]
        variables += (Variable(name, Type.U32) for name in self.scratch.values())
        return replace(self.body, blocks=blocks, variables=tuple(variables))

    def _block(self, block: Block) -> Block:
        code: list[Instruction] = []
        for step in block.instructions:
            if isinstance(step, Compute) and step.operands:
                code += self._compute(step)
            else:
                code.append(with_operands(step, _widened(operands(step))))
        end = with_reads(block.terminator, _widened(reads(block.terminator)))
        return Block(block.label, tuple(code), end, block.unroll)

    def _compute(self, step: Compute) -> list[Instruction]:
        op, last, result_type = step.op, step.operands[-1], self.types[step.result]
        operand_type = self.types[last] if isinstance(last, str) else last.type
        if operand_type not in NARROW and result_type not in NARROW:
            return [step]
        code: list[Instruction] = []
        values = list(_widened(step.operands))
        if operand_type in NARROW:
            values = [self._operand(op, k, v, operand_type, code) for k, v in enumerate(values)]
        if op is Op.SEXT and result_type is not Type.U64:  # its operand has just been extended
            code.append(Compute(step.result, Op.COPY, tuple(values)))
        else:
            code.append(Compute(step.result, op, tuple(values)))
        if result_type in NARROW and op not in _NEVER_GROW:
            mask = u32(2 ** BITS[result_type] - 1)
            code.append(Compute(step.result, Op.AND, (step.result, mask)))
        return code

    def _operand(
        self, op: Op, position: int, value: Operand, type_: Type, code: list[Instruction]
    ) -> Operand:
        """Returns a narrow operand as the 32-bit operation needs it. May add to `code`."""
        if position == 1 and op.right is Right.AMOUNT:
            name = self._scratch(position)
            code.append(Compute(name, Op.AND, (value, u32(BITS[type_] - 1))))
            return name
        if not op.signed:
            return value
        if isinstance(value, Const):
            return u32(as_signed(value.value, type_) % 2**32)
        name, spare_bits = self._scratch(position), u32(32 - BITS[type_])
        code.append(Compute(name, Op.SHL, (value, spare_bits)))
        code.append(Compute(name, Op.SAR, (name, spare_bits)))
        return name

    def _scratch(self, position: int) -> str:
        if position not in self.scratch:
            self.scratch[position] = self.names.fresh("wide")
        return self.scratch[position]
