"""A structured module as a WGSL compute shader, statement for statement from its tree.

WGSL has nothing undefined: variables start as zero, `undef` is zero, and `unreachable` returns.
`u64` is an extension of wgpu's, which other WebGPU implementations do not read.
"""

import re

from ..ast import translate, tree
from ..ast.printer import Listing
from ..ir import (
    BITS,
    Buffer,
    Compute,
    Const,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Return,
    Role,
    Store,
    Type,
    Unreachable,
)
from .shader import WORKGROUP_SIZE

MAX_NESTING = 126
"""WGSL allows braces 127 deep, and the function's own are the first."""

_ARITHMETIC = {
    Op.ADD: "+",
    Op.SUB: "-",
    Op.MUL: "*",
    Op.DIV: "/",
    Op.REM: "%",
    Op.SHL: "<<",
    Op.SHR: ">>",
}
_OPERATORS = _ARITHMETIC | {
    Op.AND: "&",
    Op.OR: "|",
    Op.XOR: "^",
    Op.EQ: "==",
    Op.NE: "!=",
    Op.LT: "<",
    Op.LE: "<=",
}


def emit_wgsl(
    module: Module, body: tree.Body | None = None, if_cut_short: Store | None = None
) -> str:
    """With the entry point `main`, bound as `shader` describes. `body` is the module's tree.

    Some drivers give a shader a budget of iterations, and then end every loop after one. With
    `if_cut_short`, a thread finishes with a loop of two, and makes that store if it ends early.
    """
    writer = _Writer(module)
    writer.declarations()
    for event in tree.walk(translate(module) if body is None else body):
        writer.write(event)
    writer.entry_point(if_cut_short)
    return "\n".join(writer.lines) + "\n"


def _identifier(name: str, number: int) -> str:
    """The number keeps names apart from one another, and from every word that WGSL reserves."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("_0123456789")
    return f"{stem or 'v'}_{number}"


def _literal(type_: Type, value: int) -> str:
    if type_ is Type.BOOL:
        return "true" if value else "false"
    return f"{value}u" if type_ is Type.U32 else f"{value}lu"


def _value(literal: Operand) -> int:
    return literal.value if isinstance(literal, Const) else 0


class _Writer(Listing):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self._module, self._storage = module, module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._names = {name: _identifier(name, k) for k, name in enumerate(self._storage)}

    def declarations(self) -> None:
        line, names, buffers = self.line, self._names, self._module.buffers
        for k, name in enumerate(["work", *(names[buffer.name] for buffer in buffers)]):
            line(f"@group(0) @binding({k}) var<storage, read_write> {name}: array<u32>;")
        self.open("\nfn run(id: u32, thread: u32)")
        if any(buffer.role is Role.FRAME for buffer in buffers):
            line("let frame = work[3u + work[0] + thread] * work[1];")
            line("let stride = work[2];")
        for variable in self._module.variables:
            held = (
                f"array<{variable.type}, {variable.length}>" if variable.length else variable.type
            )
            line(f"var {names[variable.name]}: {held};")

    def entry_point(self, if_cut_short: Store | None) -> None:
        self.close()
        self.line(f"\n@compute @workgroup_size({WORKGROUP_SIZE})")
        self.open("fn main(@builtin(global_invocation_id) thread: vec3<u32>)")
        self.line("if thread.x >= work[0] { return; }")
        self.line("let id = work[3u + thread.x];")
        self.line("run(id, thread.x);")
        if if_cut_short is not None:
            self.line("var left = work[0] | 0x10000u;")
            self.line("loop { left = left >> 16u; if left == 0u { break; } }")
            self.open("if left != 0u")
            self._instruction(if_cut_short)
            self.close()
        self.close()

    def write(self, event: tree.Event) -> None:
        match event:
            case tree.Run(label, instructions):
                self.line(f"// {label}")
                for instruction in instructions:
                    self._instruction(instruction)
            case tree.If(condition):
                self.open(f"if {self._read(condition)}")
            case tree.Else():
                self.otherwise()
            case tree.Switch(selector):
                self.open(f"switch {self._read(selector)}")
            case tree.Arm(values, is_default):
                selectors = [f"{value}u" for value in values] + ["default"] * is_default
                self.open(f"case {', '.join(selectors)}:" if values else "default:")
            case tree.Loop():
                self.open("loop")
            case tree.End():
                self.close()
            case tree.Break():
                self.line("break;")
            case tree.Continue():
                self.line("continue;")
            case Return() | Unreachable():
                self.line("return;")

    def _read(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return self._names[operand]
        return _literal(operand.type, _value(operand))

    def _element(self, name: str, index: Operand) -> str:
        item = self._storage[name]
        length = item.length or 1
        word = (
            f"{self._read(index)} % {length}u"
            if isinstance(index, str)
            else f"{_value(index) % length}u"
        )
        if isinstance(item, Buffer):
            framed = item.role is Role.FRAME
            word = f"frame + {word} * stride" if framed else f"id * {length}u + {word}"
        return f"{self._names[name]}[{word}]"

    def _instruction(self, instruction: Instruction) -> None:
        match instruction:
            case Compute(result, op, operands):
                if op in _ARITHMETIC and not any(isinstance(each, str) for each in operands):
                    # Two literals would be folded while compiling, where overflow is an error.
                    self.line(f"{self._names[result]} = {self._read(operands[0])};")
                    operands = (result, operands[1])
                self.line(f"{self._names[result]} = {self._expression(result, op, operands)};")
            case Load(result, source, index):
                self.line(f"{self._names[result]} = {self._element(source, index)};")
            case Store(target, index, value):
                self.line(f"{self._element(target, index)} = {self._read(value)};")

    def _expression(self, result: str, op: Op, operands: tuple[Operand, ...]) -> str:
        type_, values = self._types[result], [self._read(operand) for operand in operands]
        match op:
            case Op.ID:
                return "id"
            case Op.COPY | Op.FREEZE:
                return values[0]
            case Op.CAST:
                return self._cast(operands[0], type_)
            case Op.NOT:
                return ("!" if type_ is Type.BOOL else "~") + values[0]
            case Op.SELECT:
                return f"select({values[2]}, {values[1]}, {values[0]})"
            case Op.XOR if type_ is Type.BOOL:
                op = Op.NE
            case Op.SHL | Op.SHR if isinstance(operands[1], str):
                values[1] = f"(u32({values[1]}) & {BITS[type_] - 1}u)"
            case Op.SHL | Op.SHR:
                values[1] = f"{_value(operands[1]) % BITS[type_]}u"
            case Op.DIV | Op.REM if not isinstance(operands[1], str):
                # At run time, WGSL's rule for a divisor of zero is already ours.
                values[1] = _literal(type_, _value(operands[1]) or 1)
        return f"{values[0]} {_OPERATORS[op]} {values[1]}"

    def _cast(self, operand: Operand, type_: Type) -> str:
        if not isinstance(operand, str):
            return _literal(type_, _value(operand) % (1 << BITS[type_]))
        value, source = self._names[operand], self._types[operand]
        if source is type_:
            return value
        return f"(u32({value}) & 1u) == 1u" if type_ is Type.BOOL else f"{type_}({value})"
