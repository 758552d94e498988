"""Writes the `.cfg` text form."""

from itertools import groupby

from .module import Module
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
from .values import Compute, Const, Instruction, Load, Op, Operand, Store, Type, Undef

VERSION = 1
_NAMES_PER_LINE = 12


def render(module: Module) -> str:
    lines = [f"cfg {VERSION}", *(f"set {key} {value}" for key, value in module.settings)]
    if declarations := render_declarations(module):
        lines += ["", *declarations]
    for block in module.blocks:
        lines += ["", f"{block.label}:"]
        lines += [f"  {render_instruction(instruction)}" for instruction in block.instructions]
        lines.append(f"  {render_terminator(block.terminator)}")
    return "\n".join(lines) + "\n"


def render_declarations(module: Module) -> list[str]:
    lines = [f"{buffer.role} {buffer.name}[{buffer.length}]" for buffer in module.buffers]
    for (type_, length), group in groupby(module.variables, lambda v: (v.type, v.length)):
        names = [variable.name for variable in group]
        spelled = type_ if length is None else f"{type_}[{length}]"
        for start in range(0, len(names), _NAMES_PER_LINE):
            lines.append(f"var {', '.join(names[start : start + _NAMES_PER_LINE])}: {spelled}")
    return lines


def render_operand(operand: Operand) -> str:
    match operand:
        case str():
            return operand
        case Const(Type.BOOL, value):
            return "true" if value else "false"
        case Const(type_, value):
            digits = str(value) if value < 1 << 16 else hex(value)
            return digits if type_ is Type.U32 else f"{digits}{type_}"
        case Undef(type_):
            return "undef" if type_ is Type.U32 else f"undef.{type_}"


def render_instruction(instruction: Instruction) -> str:
    match instruction:
        case Compute(result, Op.COPY, (source,)) if source != Op.ID:
            return f"{result} = {render_operand(source)}"
        case Compute(result, op, operands):
            return f"{result} = {op} {', '.join(map(render_operand, operands))}".rstrip()
        case Load(result, source, index):
            return f"{result} = {source}[{render_operand(index)}]"
        case Store(target, index, value):
            return f"{target}[{render_operand(index)}] = {render_operand(value)}"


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
        case Return() | Unreachable():
            return type(terminator).__name__.lower()
