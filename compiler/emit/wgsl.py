"""A structured module as a WGSL compute shader, statement for statement from its tree.

WGSL has nothing undefined: variables start as zero, `undef` is zero, and `unreachable` returns.
`u64` is an extension of wgpu's, which other WebGPU implementations do not read. Narrow
integers are widened, and there is no way to write a hint.
"""

import re

from ..ast import translate, tree
from ..ast.printer import Listing
from ..ir import (
    BITS,
    INTEGERS,
    Buffer,
    Call,
    Compute,
    Const,
    Function,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Return,
    Right,
    Role,
    Store,
    Type,
    Unreachable,
    as_signed,
)
from .shader import WORKGROUP_SIZE
from .widen import widen

MAX_NESTING = 126
"""WGSL allows braces 127 deep, and the function's own are the first."""

SPELLINGS: dict[Op, str | None] = {
    # A signed operation is given signed operands. None where `_expression` has more to decide.
    Op.CAST: None,
    Op.ID: "id",
    Op.COPY: "{0}",
    Op.FREEZE: "{0}",
    Op.SELECT: "select({2}, {1}, {0})",
    Op.SEXT: "i64({0})",
    Op.NOT: "~{0}",
    Op.AND: "{0} & {1}",
    Op.OR: "{0} | {1}",
    Op.XOR: "{0} ^ {1}",
    Op.ADD: "{0} + {1}",
    Op.SUB: "{0} - {1}",
    Op.MUL: "{0} * {1}",
    Op.DIV: "{0} / {1}",
    Op.REM: "{0} % {1}",
    Op.SDIV: "{0} / {1}",
    Op.SREM: "{0} % {1}",
    Op.SHL: "{0} << {1}",
    Op.SHR: "{0} >> {1}",
    Op.SAR: "{0} >> {1}",
    Op.MIN: "min({0}, {1})",
    Op.MAX: "max({0}, {1})",
    Op.SMIN: "min({0}, {1})",
    Op.SMAX: "max({0}, {1})",
    Op.EQ: "{0} == {1}",
    Op.NE: "{0} != {1}",
    Op.LT: "{0} < {1}",
    Op.LE: "{0} <= {1}",
    Op.SLT: "{0} < {1}",
    Op.SLE: "{0} <= {1}",
    Op.ITOF: "f32({0})",
    Op.FTOI: "u32(i32({0}))",
    Op.FNEG: "-{0}",
    Op.FADD: "{0} + {1}",
    Op.FSUB: "{0} - {1}",
    Op.FMUL: "{0} * {1}",
    Op.FMIN: "min({0}, {1})",
    Op.FMAX: "max({0}, {1})",
    Op.FEQ: "{0} == {1}",
    Op.FLT: "{0} < {1}",
    Op.FLE: "{0} <= {1}",
}
_ON_BOOLS = {Op.NOT: "!{0}", Op.XOR: "{0} != {1}"}
_SUFFIXES = {Type.U32: "u", Type.U64: "lu", Type.F32: ".0f"}


def emit_wgsl(module: Module, if_cut_short: Store | None = None) -> str:
    """With the entry point `main`, bound as `shader` describes. It must be structured.

    Some drivers give a shader a budget of iterations, and then end every loop after one. With
    `if_cut_short`, a thread finishes with a loop of two, and makes that store if it ends early.
    """
    module, out = widen(module), Listing()
    functions = {f.name: f"{_identifier(f.name, k)}_fn" for k, f in enumerate(module.functions)}
    kernel = _Writer(out, module, functions)
    kernel.bindings()
    for function in module.functions:
        _Writer(out, function.body, functions).function(function)
    kernel.kernel(if_cut_short)
    return "\n".join(out.lines) + "\n"


def _identifier(name: str, number: int) -> str:
    """The number keeps names apart from one another, and from every word that WGSL reserves."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("_0123456789")
    return f"{stem or 'v'}_{number}"


def _literal(type_: Type, value: int) -> str:
    if type_ is Type.BOOL:
        return "true" if value else "false"
    return f"{value}{_SUFFIXES[type_]}"


def _value(literal: Operand) -> int:
    return literal.value if isinstance(literal, Const) else 0


class _Writer:
    """Of one body."""

    def __init__(self, out: Listing, module: Module, functions: dict[str, str]) -> None:
        self._out, self._functions = out, functions
        self.line, self.open, self.close = out.line, out.open, out.close
        self._module, self._storage = module, module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._names = {name: _identifier(name, k) for k, name in enumerate(self._storage)}
        self._gives = ""
        """The type that it returns, if any. Several results are one struct."""

    def bindings(self) -> None:
        for k, name in enumerate(["work", *(self._names[b.name] for b in self._module.buffers)]):
            self.line(f"@group(0) @binding({k}) var<storage, read_write> {name}: array<u32>;")

    def function(self, function: Function) -> None:
        name, results = self._functions[function.name], function.results
        self._gives = f"{name}_results" if results[1:] else "".join(results)
        if results[1:]:
            members = ", ".join(f"r{k}: {type_}" for k, type_ in enumerate(results))
            self.line(f"\nstruct {self._gives} {{ {members} }}")
        takes = ", ".join(f"p{k}: {each.type}" for k, each in enumerate(function.parameters))
        self.open(f"\nfn {name}({takes}){self._gives and ' -> '}{self._gives}")
        self._body(function.arity)
        if results and not self._out.lines[-1].startswith("  return"):
            self._return(())
        self.close()

    def _body(self, parameters: int = 0) -> None:
        for k, each in enumerate(self._module.variables):
            held = f"array<{each.type}, {each.length}>" if each.length else each.type
            self.line(f"var {self._names[each.name]}: {held}{f' = p{k}' * (k < parameters)};")
        for event in tree.walk(translate(self._module, verified=True)):
            self._write(event)

    def kernel(self, if_cut_short: Store | None) -> None:
        self.open("\nfn run(id: u32, thread: u32)")
        if any(buffer.role is Role.FRAME for buffer in self._module.buffers):
            self.line("let frame = work[3u + work[0] + thread] * work[1];")
            self.line("let stride = work[2];")
        self._body()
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

    def _write(self, event: tree.Event) -> None:
        match event:
            case tree.Run(label, instructions):
                self.line(f"// {label}")
                for instruction in instructions:
                    self._instruction(instruction)
            case tree.If(condition):
                self.open(f"if {self._read(condition)}")
            case tree.Else():
                self._out.otherwise()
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
            case Return(returned):
                self._return(returned)
            case Unreachable():
                self._return(())

    def _return(self, values: tuple[Operand, ...]) -> None:
        """Given no values, a function returns zeros."""
        value = ", ".join(map(self._read, values))
        if self._gives and len(values) != 1:
            value = f"{self._gives}({value})"
        self.line(f"return {value};" if value else "return;")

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
        if isinstance(item, Buffer) and item.role is not Role.UNIFORM:
            framed = item.role is Role.FRAME
            word = f"frame + {word} * stride" if framed else f"id * {length}u + {word}"
        return f"{self._names[name]}[{word}]"

    def _instruction(self, instruction: Instruction) -> None:
        match instruction:
            case Compute(result, op, operands):
                self.line(f"{self._names[result]} = {self._expression(result, op, operands)};")
            case Load(result, source, index):
                self.line(f"{self._names[result]} = {self._element(source, index)};")
            case Store(target, index, value):
                self.line(f"{self._element(target, index)} = {self._read(value)};")
            case Call(results, callee, operands):
                call = f"{self._functions[callee]}({', '.join(map(self._read, operands))})"
                names = [self._names[name] for name in results]
                if names[1:]:
                    parts = " ".join(f"{name} = got.r{k};" for k, name in enumerate(names))
                    self.line(f"{{ let got = {call}; {parts} }}")
                else:
                    self.line(" = ".join([*names, call]) + ";")

    def _expression(self, result: str, op: Op, operands: tuple[Operand, ...]) -> str:
        type_, last = self._types[result], operands[-1] if operands else result
        shared = self._types[last] if isinstance(last, str) else last.type
        if operands and not any(isinstance(each, str) for each in operands):
            # The compiler would fold it, and there overflow is an error.
            return _literal(type_, op.fold(shared, type_, *map(_value, operands)) or 0)
        if op.right is Right.DIVISOR and not isinstance(last, str):
            # At run time, WGSL's rules for a divisor are already ours.
            operands = (operands[0], Const(shared, _value(last) or 1))
        values = [self._signed(o, shared) if op.signed else self._read(o) for o in operands]
        if op.right is Right.AMOUNT:
            masked = f"(u32({self._read(last)}) & {BITS[type_] - 1}u)"
            values[1] = masked if isinstance(last, str) else f"{_value(last) % BITS[type_]}u"
        if op is Op.CAST:
            return _cast(values[0], shared, type_)
        spelling = _ON_BOOLS[op] if shared is Type.BOOL and op in _ON_BOOLS else SPELLINGS[op]
        assert spelling, f"{op} has no spelling"
        text = spelling.format(*values)
        return f"{type_}({text})" if op.signed and type_ in INTEGERS else text

    def _signed(self, operand: Operand, type_: Type) -> str:
        if isinstance(operand, str):
            return f"i{BITS[type_]}({self._names[operand]})"
        value = as_signed(_value(operand), type_)
        return f"i{BITS[type_]}({value if value > -1 << 63 else f'{value + 1} - 1'})"


def _cast(value: str, source: Type, type_: Type) -> str:
    if source is type_:
        return value
    return f"(u32({value}) & 1u) == 1u" if type_ is Type.BOOL else f"{type_}({value})"
