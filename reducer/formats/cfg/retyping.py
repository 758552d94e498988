"""Makes a module's values plain: unsigned, and 32 bits wide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....compiler import ir
from ....compiler.ir.version import IN_VERSION_1
from ...edits import Part

UNUSUAL = tuple(type_ for type_ in ir.Type if type_ not in (ir.Type.BOOL, ir.Type.U32))


@dataclass(frozen=True, slots=True)
class Retype:
    """Everything of this type becomes a u32."""

    type: ir.Type


def plainer(op: ir.Op) -> ir.Op:
    """Returns the nearest basic operation with as many operands, such as `div` for `sdiv`. The
    basic ones are those of format version 1."""
    if op in IN_VERSION_1:
        return op
    if len(op.takes) == 1:
        return ir.Op.CAST
    alike = [other for other in ir.Op if other in IN_VERSION_1 and other.signature == op.signature]
    for other in alike:
        if other.meaning is op.meaning or op.endswith(other):
            return other
    if ir.Op.ADD in alike:
        return ir.Op.ADD
    return alike[0] if alike else op


def retypings(module: ir.Module) -> list[Part]:
    """Lists a part for each unusual type that some variable has."""
    used = {variable.type for body in module.bodies().values() for variable in body.variables}
    return [Retype(type_) for type_ in UNUSUAL if type_ in used]


def retype(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Applies parts that `retypings` listed. An operation that no longer fits its types becomes a
    plainer one."""
    gone = {part.type for part in parts if isinstance(part, Retype)}
    if not gone:
        return module

    def new(type_: ir.Type) -> ir.Type:
        return ir.Type.U32 if type_ in gone else type_

    def literal(operand: ir.Operand) -> ir.Operand:
        if isinstance(operand, str) or operand.type not in gone:
            return operand
        if isinstance(operand, ir.Const):
            return ir.u32(operand.value % (1 << 32))
        return ir.Undef(ir.Type.U32)

    def change(body: ir.Module) -> ir.Module:
        types = {variable.name: new(variable.type) for variable in body.variables}

        def fitted(step: ir.Instruction) -> ir.Instruction:
            step = ir.with_operands(step, tuple(map(literal, ir.operands(step))))
            if not isinstance(step, ir.Compute) or not step.operands:
                return step
            op, last = step.op, step.operands[-1]
            shared = types[last] if isinstance(last, str) else last.type
            fits = shared in op.types and types[step.result] in op.result_types(shared)
            return step if fits else replace(step, op=plainer(op))

        blocks = []
        for block in body.blocks:
            code = tuple(map(fitted, block.instructions))
            end = ir.with_reads(block.terminator, tuple(map(literal, ir.reads(block.terminator))))
            blocks.append(replace(block, instructions=code, terminator=end))
        variables = (replace(each, type=types[each.name]) for each in body.variables)
        return replace(body, blocks=tuple(blocks), variables=tuple(variables))

    module = module.with_bodies(change)
    functions = (replace(each, results=tuple(map(new, each.results))) for each in module.functions)
    return replace(module, functions=tuple(functions))
