"""Writes functions and their statements as text."""

from collections.abc import Container, Sequence

from ...analysis.recursion import Call, evaluate
from ...ast.printer import Listing
from ...ir import FULLY, NARROW, Const, Op, Type, u32
from ...recipe import Idiom
from .expressions import Speller
from .languages import SPELLINGS, Language
from .syntax import (
    BREAK,
    Apply,
    Assign,
    Body,
    Case,
    Goto,
    If,
    Label,
    Loop,
    Name,
    Return,
    Routine,
    Statement,
    Switch,
    Verbatim,
    bodies,
    negated,
    written_by,
)

_COMPOUND = (Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.FADD, Op.FSUB, Op.FMUL)
_MOST_UNROLLED = 64


class Writer:
    def __init__(self, language: Language, spell: Speller, idioms: Container[Idiom]) -> None:
        self._language, self._spell, self._idioms = language, spell, idioms
        self._is_wgsl = language.dialect == "wgsl"
        self._out, self._labels = Listing(), dict[int, str]()
        self._outs: Sequence[Name] = ()

    def parameter(self, name: Name, template: str | None = None) -> str:
        template = template or self._language.parameter
        text = template.format(type=self._spell.type(name.type), name=name.text)
        return self._qualifier(name.type) + text

    def _qualifier(self, type_: Type) -> str:
        return self._language.precise if type_ is Type.F32 else ""

    def function(self, routine: Routine, more: Sequence[str] = ()) -> str:
        """`more` are its last parameters."""
        language, gives = self._language, routine.gives and self._spell.type(routine.gives)
        outs = (self.parameter(each, language.out[0]) for each in routine.outs)
        head = language.function.format(
            hint=language.inlining.get(routine.inlining, "") if routine.inlining else "",
            type=gives or "void",
            name=routine.name,
            parameters=", ".join([*map(self.parameter, routine.parameters), *outs, *more]),
            arrow=f" -> {gives}" if gives else "",
        )
        return self.definition(head, routine)

    def definition(self, head: str, routine: Routine) -> str:
        language, spell = self._language, self._spell
        self._out, self._labels, self._outs = Listing(), {}, routine.outs
        self._out.open(head)
        for each, is_zeroed in routine.variables:
            template, zero = (
                language.array if each.length else language.variable,
                Const(each.type, 0),
            )
            text = template.format(type=spell.type(each.type), name=each.name, length=each.length)
            if is_zeroed and not self._is_wgsl:
                zeros = ", ".join([spell(zero)] * ((language.lists_zeros and each.length) or 1))
                text += f" = {{{zeros}}}" if each.length else f" = {zeros}"
            self._out.line(f"{self._qualifier(each.type)}{text};")
        evaluate(self._body(routine.body))
        self._out.close()
        return "\n".join(self._out.lines)

    def _body(self, body: Body) -> Call[None]:
        for each in body:
            match each:
                case If():
                    yield self._if(each)
                case Switch():
                    yield self._switch(each)
                case Loop():
                    yield self._loop(each)
                case Label(number):
                    self._out.line(f"{self._label(number)}:{';' * (each is body[-1])}")
                case _:
                    self._out.line(self._simple(each))

    def _label(self, number: int) -> str:
        return self._labels.setdefault(number, f"L{len(self._labels) + 1}")

    def _simple(self, statement: Statement) -> str:
        match statement:
            case Assign():
                return f"{self._assignment(statement)};"
            case Return(value):
                return "return;" if value is None else f"return {self._spell(value)};"
            case Goto(label):
                return f"goto {self._label(label)};"
        assert isinstance(statement, Verbatim)
        return statement.text

    def _assignment(self, each: Assign) -> str:
        target, value, spell = each.target, each.value, self._spell
        if target is None:
            return spell(value)
        text = spell(target)
        if target in self._outs:
            text = self._language.out[1].format(text)
        elif each.declares:
            keyword = "var" if self._is_wgsl else spell.type(target.type)
            text = f"{self._qualifier(target.type)}{keyword} {text}"
        elif isinstance(value, Apply) and value.op in _COMPOUND and value.operands[0] == target:
            operator, step = SPELLINGS[value.op], value.operands[1]
            if Idiom.COMPOUND in self._idioms and value.type not in (Type.BOOL, *NARROW):
                is_count = step == u32(1) and value.op in (Op.ADD, Op.SUB)
                return (
                    f"{text}{operator}{operator}"
                    if is_count
                    else f"{text} {operator}= {spell(step)}"
                )
        return f"{text} = {spell(value)}"

    def _head(self, keyword: str, text: str) -> str:
        return f"{keyword} {text}" if self._is_wgsl else f"{keyword} ({text})"

    def _if(self, each: If) -> Call[None]:
        out, head = self._out, self._head("if", self._spell(each.condition))
        if not each.then and not each.otherwise:
            out.line(f"{head} {{}}")
            return
        match each.then, each.otherwise:
            case [Return() | Goto() | Verbatim("break;" | "continue;") as only], []:
                text = self._simple(only)
                out.line(f"{head} {{ {text} }}" if self._is_wgsl else f"{head} {text}")
                return
        out.open(head)
        yield self._body(each.then)
        while len(each.otherwise) == 1 and isinstance(inner := each.otherwise[0], If):
            each = inner
            out.otherwise(" " + self._head("if", self._spell(each.condition)))
            yield self._body(each.then)
        if each.otherwise:
            out.otherwise()
            yield self._body(each.otherwise)
        out.close()

    def _switch(self, switch: Switch) -> Call[None]:
        out, cases = self._out, switch.cases
        out.open(self._head("switch", self._spell(switch.selector)))
        if self._is_wgsl and not any(case.is_default for case in cases):
            cases = [*cases, Case((), True, [])]
        for case in cases:
            values, body = [self._spell(u32(value)) for value in case.values], case.body
            if self._is_wgsl:
                selectors = ", ".join(values + ["default"] * case.is_default)
                head = f"case {selectors}:" if values else "default:"
                body = body[:-1] if body[-1:] == [BREAK] else body
            else:
                head = " ".join(
                    [f"case {each}:" for each in values] + ["default:"] * case.is_default
                )
            if not body or body == [BREAK]:
                out.line(head + (" {}" if self._is_wgsl else " break;" * len(body)))
            elif self._is_wgsl or any(isinstance(each, Assign) and each.declares for each in body):
                out.open(head)
                yield self._body(body)
                out.close()
            else:
                out.line(head)
                out.indent(1)
                yield self._body(body)
                out.indent(-1)
        out.close()

    def _loop(self, loop: Loop) -> Call[None]:
        out, condition = self._out, self._spell(loop.condition) if loop.condition else ""
        if hint := self._hint(loop):
            out.line(hint)
        if loop.step:
            start = self._assignment(loop.start) if loop.start else ""
            out.open(f"for ({start}; {condition}; {self._assignment(loop.step)})")
        elif loop.tests_last:
            out.open("loop" if self._is_wgsl else "do")
        elif condition:
            out.open(self._head("while", condition))
        else:
            out.open("loop" if self._is_wgsl else "for (;;)")
        yield self._body(loop.body)
        if loop.tests_last and loop.condition and self._is_wgsl:
            out.line(f"continuing {{ break if {self._spell(negated(loop.condition))}; }}")
        out.close(f" while ({condition});" if loop.tests_last and not self._is_wgsl else "")

    def _hint(self, loop: Loop) -> str:
        hints = self._language.unroll
        if loop.unroll is None or (
            loop.unroll == FULLY and self._language.must_unroll and not _is_counted(loop)
        ):
            return ""
        return hints.get(loop.unroll, hints.get(None, "")).format(loop.unroll)


def _is_counted(loop: Loop) -> bool:
    """From a literal up to a small one, by ones, with no other write to the counter."""
    match loop.start, loop.condition, loop.step:
        case (
            Assign(counter, Const()),
            Apply(Op.LT | Op.SLT, (tested, Const(_, bound))),
            Assign(_, Apply(Op.ADD, (stepped, Const(_, 1)))),
        ) if counter == tested == stepped and bound <= _MOST_UNROLLED:
            inside = (each for body in bodies(loop.body) for each in body)
            return not any(counter in written_by(each) for each in inside)
    return False
