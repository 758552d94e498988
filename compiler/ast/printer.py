"""Prints a tree for people to read."""

from ..ir import Module, Return, Unreachable
from ..ir.printer import (
    render_declarations,
    render_head,
    render_instruction,
    render_operand,
    render_terminator,
    render_unroll,
)
from .translation import translate
from .tree import (
    Arm,
    Body,
    Break,
    Continue,
    Else,
    End,
    If,
    Loop,
    StraightLine,
    Suspend,
    Switch,
    walk,
)

_DEEPEST_INDENT = 40
"""Deeper lines are indented no further, which keeps the text linear in the size of the tree."""


class Listing:
    """Lines of text, indented by the braces that are open."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def line(self, text: str) -> None:
        self.lines.append("  " * min(self._depth, _DEEPEST_INDENT) + text)

    def open(self, text: str) -> None:
        self.line(text + " {")
        self._depth += 1

    def otherwise(self, more: str = "") -> None:
        """Closes a brace and opens that of an `else`, which is followed by `more`."""
        self._depth -= 1
        self.open("} else" + more)

    def close(self, more: str = "") -> None:
        self._depth -= 1
        self.line("}" + more)

    def indent(self, levels: int) -> None:
        self._depth += levels


def render_ast(module: Module) -> str:
    """Returns the text of the trees of a structured module's functions and kernel."""
    out = Listing()
    for function in module.functions:
        out.open(render_head(function))
        _print(out, render_declarations(function.body, function.arity), translate(function.body))
        out.close()
        out.line("")
    _print(out, render_declarations(module), translate(module))
    return "\n".join(out.lines) + "\n"


def _print(out: Listing, declarations: list[str], body: Body) -> None:
    for line in declarations:
        out.line(line)
    if declarations:
        out.lines.append("")
    negated = False  # an `if` with only an else arm is printed as `if not`
    for event in walk(body):
        match event:
            case StraightLine(label, instructions):
                for k, instruction in enumerate(instructions):
                    out.line(render_instruction(instruction) + ("" if k else f"  # {label}"))
            case If(condition, then, otherwise):
                negated = bool(otherwise) and not then
                keyword = "if not" if negated else "if"
                out.open(f"{keyword} {render_operand(condition)}")
            case Else() if negated:
                negated = False
            case Else():
                out.otherwise()
            case Switch(selector):
                out.open(f"switch {render_operand(selector)}")
            case Arm(values, is_default):
                labels = [str(value) for value in values]
                if is_default:
                    labels.append("default")
                out.open(f"case {', '.join(labels)}")
            case Loop(_, unroll):
                out.open(f"loop{render_unroll(unroll)}")
            case End():
                out.close()
            case Suspend(hint):
                out.line("suspend" if hint is None else f"suspend hint {render_operand(hint)}")
            case Return() | Unreachable():
                out.line(render_terminator(event))
            case Break() | Continue():
                out.line(type(event).__name__.lower())
