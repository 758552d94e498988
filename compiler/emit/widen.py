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


def widen(module: Module) -> Module:
    module = module.with_bodies(lambda body: _Widener(body).run())
    functions = (replace(f, results=tuple(map(_wide, f.results))) for f in module.functions)
    return replace(module, functions=tuple(functions))


def _wide(type_: Type) -> Type:
    return Type.U32 if type_ in NARROW else type_


def _widened(some: tuple[Operand, ...]) -> tuple[Operand, ...]:
    return tuple(
        each if isinstance(each, str) or each.type not in NARROW else replace(each, type=Type.U32)
        for each in some
    )


class _Widener:
    def __init__(self, body: Module) -> None:
        self.body, self.names = body, Names(body.storage())
        self.types = {variable.name: variable.type for variable in body.variables}
        self.scratch: dict[int, str] = {}
        """By an operand's position."""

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
        op, last, gives = step.op, step.operands[-1], self.types[step.result]
        shared = self.types[last] if isinstance(last, str) else last.type
        if shared not in NARROW and gives not in NARROW:
            return [step]
        code: list[Instruction] = []
        values, spare = list(_widened(step.operands)), u32(32 - BITS[shared])
        for k, value in enumerate(values if shared in NARROW else ()):
            if k == 1 and op.right is Right.AMOUNT:
                code.append(Compute(self._scratch(k), Op.AND, (value, u32(BITS[shared] - 1))))
                values[k] = self.scratch[k]
            elif op.signed and isinstance(value, Const):
                values[k] = u32(as_signed(value.value, shared) % (1 << 32))
            elif op.signed:
                values[k] = name = self._scratch(k)
                code += (
                    Compute(name, Op.SHL, (value, spare)),
                    Compute(name, Op.SAR, (name, spare)),
                )
        is_extended = op is Op.SEXT and gives is not Type.U64
        code.append(Compute(step.result, Op.COPY if is_extended else op, tuple(values)))
        if gives in NARROW and op not in _NEVER_GROW:
            code.append(Compute(step.result, Op.AND, (step.result, u32((1 << BITS[gives]) - 1))))
        return code

    def _scratch(self, position: int) -> str:
        if position not in self.scratch:
            self.scratch[position] = self.names.fresh("wide")
        return self.scratch[position]
