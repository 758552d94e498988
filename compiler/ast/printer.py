"""Prints a tree for people to read."""

from ..ir import Module, Return, Unreachable
from ..ir.printer import render_declarations, render_instruction, render_operand
from .tree import Arm, Body, Break, Continue, Else, End, If, Loop, Run, Suspend, Switch, walk

_DEEPEST_INDENT = 40  # keeps the text linear in the size of the tree


def render_ast(module: Module, body: Body) -> str:
    lines = [*render_declarations(module), ""]
    depth = 0
    negated = False

    def write(line: str) -> None:
        lines.append("  " * min(depth, _DEEPEST_INDENT) + line)

    for event in walk(body):
        match event:
            case Run(label, instructions):
                for k, instruction in enumerate(instructions):
                    write(render_instruction(instruction) + ("" if k else f"  # {label}"))
            case If(condition, then, otherwise):
                negated = bool(otherwise) and not then
                write(f"if {'not ' * negated}{render_operand(condition)} {{")
            case Else() if negated:
                negated = False
            case Else():
                depth -= 1
                write("} else {")
                depth += 1
            case Switch(selector):
                write(f"switch {render_operand(selector)} {{")
            case Arm(values, is_default):
                write(f"case {', '.join([*map(str, values), *['default'] * is_default])} {{")
            case Loop():
                write("loop {")
            case End():
                depth -= 1
                write("}")
            case Suspend(hint):
                write("suspend" if hint is None else f"suspend hint {render_operand(hint)}")
            case Break() | Continue() | Return() | Unreachable():
                write(type(event).__name__.lower())
        depth += isinstance(event, If | Switch | Arm | Loop)
    return "\n".join(lines).lstrip("\n") + "\n"
