"""Turns a structured body into statements, one for each construct that it declares.

No idiom is used, so the text shows exactly what the restructurer made.
"""

from ... import ir
from ...ast import translate, tree
from .syntax import BREAK, CONTINUE, Body, Case, If, Loop, Switch, Verbatim
from .translation import Translator


def structured_statements(body: ir.Module, translator: Translator) -> Body:
    opened = [Body()]  # the bodies that are being filled, with the innermost last
    for event in tree.walk(translate(body, verified=True)):
        out = opened[-1]
        match event:
            case tree.StraightLine(label, instructions):
                out += [Verbatim(f"// {label}"), *translator.statements(instructions)[0]]
            case tree.If(condition):
                opened.append([])
                out.append(If(translator.read(condition), opened[-1]))
            case tree.Else():
                conditional = opened[-2][-1]
                assert isinstance(conditional, If)
                opened[-1] = conditional.otherwise
            case tree.Switch(selector):
                out.append(Switch(translator.read(selector), []))
            case tree.Arm(values, is_default):
                switch = out[-1]
                assert isinstance(switch, Switch)
                opened.append([])
                switch.cases.append(Case(values, is_default, opened[-1]))
            case tree.Loop(_, unroll):
                opened.append([])
                out.append(Loop(opened[-1], unroll=unroll))
            case tree.End(tree.Arm()):
                opened.pop().append(BREAK)
            case tree.End(tree.If() | tree.Loop()):
                opened.pop()
            case tree.Break():
                out.append(BREAK)
            case tree.Continue():
                out.append(CONTINUE)
            case ir.Return() | ir.Unreachable():
                out += translator.returning([translator.read(each) for each in ir.reads(event)])
    return opened[0]
