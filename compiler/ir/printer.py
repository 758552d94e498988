"""Writes the `.cfg` text form."""

from itertools import groupby

from .module import FULLY, NEVER, Function, Module
from .operations import Op
from .scalars import Type
from .terminators import (
    Branch,
    Break,
    Continue,
    Jump,
    Loop,
    Return,
    Suspend,
    Switch,
    Terminator,
    Unreachable,
)
from .values import Call, Compute, Const, Event, Instruction, Load, Operand, Store, Undef
from .version import VERSION

_NAMES_PER_LINE = 12
"""Keeps a declaration of short names within a line of usual length."""


_FIRST_HEXADECIMAL = 1 << 16
"""From here on a number is likelier to be a mask or a hash than a count."""


def render(module: Module) -> str:
    """Returns the module's text, in the newest version of the format."""
    lines = [f"cfg {VERSION}", *(f"set {key} {value}" for key, value in module.settings)]
    for function in module.functions:
        declarations = render_declarations(function.body, function.arity)
        lines += ["", render_head(function) + " {", *declarations]
        blocks = _render_blocks(function.body)
        lines += blocks if declarations else blocks[1:]  # no blank line after the brace
        lines.append("}")
    if declarations := render_declarations(module):
        lines += ["", *declarations]
    return "\n".join([*lines, *_render_blocks(module)]) + "\n"


def _render_blocks(body: Module) -> list[str]:
    lines = []
    for block in body.blocks:
        lines += ["", f"{block.label}:{render_unroll(block.unroll)}"]
        lines += [f"  {render_instruction(instruction)}" for instruction in block.instructions]
        lines.append(f"  {render_terminator(block.terminator)}")
    return lines


def render_head(function: Function) -> str:
    """Returns a function's first line, without the brace."""
    parameters = ", ".join(f"{each.name}: {each.type}" for each in function.parameters)
    results = f": {', '.join(function.results)}" if function.results else ""
    return f"function {function.name}({parameters}){results} {function.inlining or ''}".rstrip()


def render_unroll(unroll: int | None) -> str:
    """Returns a loop's hint as it follows a label: empty, or with a leading space."""
    return {None: "", FULLY: " unroll", NEVER: " nounroll"}.get(unroll, f" unroll {unroll}")


def render_declarations(module: Module, parameters: int = 0) -> list[str]:
    """Returns the lines that declare a body's buffers and variables, apart from its parameters."""
    lines = [f"{buffer.role} {buffer.name}[{buffer.length}]" for buffer in module.buffers]
    kinds = groupby(module.variables[parameters:], lambda v: (v.type, v.length, v.is_shared))
    for (type_, length, is_shared), group in kinds:
        names = [variable.name for variable in group]
        if is_shared:
            lines += [f"shared {name}[{length}]" for name in names]
            continue
        type_text = type_ if length is None else f"{type_}[{length}]"
        for start in range(0, len(names), _NAMES_PER_LINE):
            lines.append(f"var {', '.join(names[start : start + _NAMES_PER_LINE])}: {type_text}")
    return lines


def render_operand(operand: Operand) -> str:
    match operand:
        case str():
            return operand
        case Const(Type.BOOL, value):
            return "true" if value else "false"
        case Const(type_, value):
            digits = str(value) if value < _FIRST_HEXADECIMAL or type_ is Type.F32 else hex(value)
            return digits if type_ is Type.U32 else f"{digits}{type_}"
        case Undef(type_):
            return "undef" if type_ is Type.U32 else f"undef.{type_}"


def render_instruction(instruction: Instruction) -> str:
    match instruction:
        case Compute(result, Op.COPY, (source,)) if source != Op.ID:
            return f"{result} = {render_operand(source)}"
        case Compute("", op):
            return op.value
        case Compute(result, op, operands):
            return f"{result} = {op} {', '.join(map(render_operand, operands))}".rstrip()
        case Load(result, source, index):
            return f"{result} = {source}[{render_operand(index)}]"
        case Store(target, index, value):
            return f"{target}[{render_operand(index)}] = {render_operand(value)}"
        case Call(results, callee, operands):
            call = f"{callee}({', '.join(map(render_operand, operands))})"
            return f"{', '.join(results)} = {call}" if results else call
        case Event(kind, results, operands):
            event = f"{kind} {', '.join(map(render_operand, operands))}".rstrip()
            return f"{results[0]} = {event}" if results else event


def render_terminator(terminator: Terminator) -> str:
    match terminator:
        case Jump(target) | Break(target) | Continue(target):
            return f"{type(terminator).__name__.lower()} {target}"
        case Branch(condition, then, otherwise, merge):
            rest = f"{render_operand(condition)}, {then}, {otherwise}"
            return f"if {rest}, merge {merge}" if merge else f"branch {rest}"
        case Switch(selector, default, cases, merge):
            arms = "".join(f", {value}: {label}" for value, label in cases)
            rest = f"{render_operand(selector)}{arms}, default: {default}"
            return f"switch {rest}, merge {merge}" if merge else f"index {rest}"
        case Suspend(target, hint):
            return f"suspend {target}" + ("" if hint is None else f", hint {render_operand(hint)}")
        case Loop(target, merge):
            return f"loop {target}, merge {merge}"
        case Return(values):
            return f"return {', '.join(map(render_operand, values))}".rstrip()
        case Unreachable():
            return "unreachable"
