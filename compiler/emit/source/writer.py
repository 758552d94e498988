"""Writes functions and their statements as text."""

from collections.abc import Container, Sequence

from ...analysis.recursion import Call, evaluate
from ...ast.printer import Listing
from ...ir import FULLY, NARROW, Const, Op, Type, Variable, u32
from ...recipe import Idiom
from .expressions import ExpressionWriter
from .languages import SPELLINGS, Language
from .syntax import (
    BREAK,
    Apply,
    Assign,
    Body,
    Case,
    Element,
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
    all_statements,
    negated,
    written_by,
)

_COMPOUND = (Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.FADD, Op.FSUB, Op.FMUL)
_MOST_UNROLLED = 64
"""The longest loop that a compiler is told it must unroll. Compilers refuse loops past a limit of
their own, so this is kept low. Its exact value matters little."""


class StatementWriter:
    """Writes the functions of one file."""

    def __init__(
        self, language: Language, expression: ExpressionWriter, idioms: Container[Idiom]
    ) -> None:
        self._language, self._expression, self._idioms = language, expression, idioms
        self._is_wgsl = language.dialect == "wgsl"
        self._out, self._labels = Listing(), dict[int, str]()
        self._outs: Sequence[Name] = ()
        self.has_loop_hints = False
        """Whether a loop with a hint has been written."""

    def parameter(self, name: Name, template: str | None = None) -> str:
        """Returns the declaration of a parameter."""
        template = template or self._language.parameter
        text = template.format(type=self._expression.type(name.type), name=name.text)
        return self._qualifier(name.type) + text

    def _qualifier(self, type_: Type) -> str:
        return self._language.precise if type_ is Type.F32 else ""

    def function(self, routine: Routine, extra_parameters: Sequence[str] = ()) -> str:
        """Returns the definition of a function that is no entry point."""
        language = self._language
        result = self._expression.type(routine.result) if routine.result else None
        head = language.function.format(
            hint=language.inlining.get(routine.inlining, "") if routine.inlining else "",
            type=result or "void",
            name=routine.name,
            parameters=", ".join([*self._parameters(routine), *extra_parameters]),
            arrow=f" -> {result}" if result else "",
        )
        return self.definition(head, routine)

    def definition(self, head: str, routine: Routine) -> str:
        """Returns a routine's variables and statements, in braces after this head."""
        self._out, self._labels, self._outs = Listing(), {}, routine.outs
        self._out.open(head)
        for variable, is_zeroed in routine.variables:
            self._out.line(self._declaration(variable, is_zeroed))
        evaluate(self._body(routine.body))
        self._out.close()
        return "\n".join(self._out.lines)

    def _parameters(self, routine: Routine) -> list[str]:
        outs = [self.parameter(name, self._language.out.declared) for name in routine.outs]
        return [*map(self.parameter, routine.parameters), *outs]

    def _declaration(self, variable: Variable, is_zeroed: bool) -> str:
        language, length = self._language, variable.length
        template = language.array if length else language.variable
        type_ = self._expression.type(variable.type)
        text = template.format(type=type_, name=variable.name, length=length)
        if is_zeroed and not self._is_wgsl:
            zero = self._expression(Const(variable.type, 0))
            if length:
                zeros = [zero] * length if language.lists_zeros else [zero]
                text += f" = {{{', '.join(zeros)}}}"
            else:
                text += f" = {zero}"
        return f"{self._qualifier(variable.type)}{text};"

    def _body(self, body: Body) -> Call[None]:
        for statement in body:
            match statement:
                case If():
                    yield self._if(statement)
                case Switch():
                    yield self._switch(statement)
                case Loop():
                    yield self._loop(statement)
                case Label(number):
                    empty_statement = ";" if statement is body[-1] else ""  # C needs one to follow
                    self._out.line(f"{self._label(number)}:{empty_statement}")
                case _:
                    self._out.line(self._simple(statement))

    def _label(self, number: int) -> str:
        """Returns a label's name. Labels are numbered in the order in which the text names them."""
        return self._labels.setdefault(number, f"L{len(self._labels) + 1}")

    def _simple(self, statement: Statement) -> str:
        """Returns the text of a statement that holds no other."""
        match statement:
            case Assign():
                return f"{self._assignment(statement)};"
            case Return(value):
                return "return;" if value is None else f"return {self._expression(value)};"
            case Goto(label):
                return f"goto {self._label(label)};"
        assert isinstance(statement, Verbatim)
        return statement.text

    def _assignment(self, assign: Assign) -> str:
        """Returns an assignment with no semicolon, as the head of a `for` also needs it."""
        target, value, expression = assign.target, assign.value, self._expression
        if target is None:
            return expression(value)
        text = expression(target)
        if target in self._outs:
            text = self._language.out.assigned.format(text)
        elif assign.declares:
            keyword = "var" if self._is_wgsl else expression.type(target.type)
            text = f"{self._qualifier(target.type)}{keyword} {text}"
        elif (
            Idiom.COMPOUND in self._idioms and isinstance(value, Apply) and _updates(target, value)
        ):
            operator, step = SPELLINGS[value.op], value.operands[1]
            if step == u32(1) and value.op in (Op.ADD, Op.SUB):
                return f"{text}{operator}{operator}"
            return f"{text} {operator}= {expression(step)}"
        return f"{text} = {expression(value)}"

    def _head(self, keyword: str, text: str) -> str:
        """Returns the head of an `if`, a switch or a `while`."""
        return f"{keyword} {text}" if self._is_wgsl else f"{keyword} ({text})"

    def _if(self, statement: If) -> Call[None]:
        out, head = self._out, self._head("if", self._expression(statement.condition))
        if not statement.then and not statement.otherwise:
            out.line(f"{head} {{}}")
            return
        match statement.then, statement.otherwise:
            case [Return() | Goto() | Verbatim("break;" | "continue;") as only], []:
                text = self._simple(only)
                out.line(f"{head} {{ {text} }}" if self._is_wgsl else f"{head} {text}")
                return
        out.open(head)
        yield self._body(statement.then)
        while len(statement.otherwise) == 1 and isinstance(statement.otherwise[0], If):
            statement = statement.otherwise[0]
            out.otherwise(" " + self._head("if", self._expression(statement.condition)))
            yield self._body(statement.then)
        if statement.otherwise:
            out.otherwise()
            yield self._body(statement.otherwise)
        out.close()

    def _switch(self, switch: Switch) -> Call[None]:
        cases = switch.cases
        self._out.open(self._head("switch", self._expression(switch.selector)))
        if self._is_wgsl and not any(case.is_default for case in cases):
            cases = [*cases, Case((), True, [])]  # WGSL requires a default
        for case in cases:
            values = [self._expression(u32(value)) for value in case.values]
            if self._is_wgsl:
                yield self._wgsl_case(case, values)
            else:
                yield self._c_case(case, values)
        self._out.close()

    def _wgsl_case(self, case: Case, values: list[str]) -> Call[None]:
        """Writes a case that cannot fall through, and so needs no last `break`."""
        selectors = [*values, "default"] if case.is_default else values
        head = f"case {', '.join(selectors)}:" if values else "default:"
        body = case.body[:-1] if case.body[-1:] == [BREAK] else case.body
        if body in ([], [BREAK]):
            self._out.line(f"{head} {{}}")
            return
        self._out.open(head)
        yield self._body(body)
        self._out.close()

    def _c_case(self, case: Case, values: list[str]) -> Call[None]:
        out, body = self._out, case.body
        labels = [f"case {value}:" for value in values]
        if case.is_default:
            labels.append("default:")
        head = " ".join(labels)
        if body == [BREAK]:
            out.line(f"{head} break;")
        elif any(isinstance(statement, Assign) and statement.declares for statement in body):
            out.open(head)  # a jump to a later case may not pass a declaration that is in scope
            yield self._body(body)
            out.close()
        else:
            out.line(head)
            out.indent(1)
            yield self._body(body)
            out.indent(-1)

    def _loop(self, loop: Loop) -> Call[None]:
        out, condition = self._out, self._expression(loop.condition) if loop.condition else ""
        if hint := self._hint(loop):
            out.line(hint)
            self.has_loop_hints = True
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
            out.line(f"continuing {{ break if {self._expression(negated(loop.condition))}; }}")
        out.close(f" while ({condition});" if loop.tests_last and not self._is_wgsl else "")

    def _hint(self, loop: Loop) -> str:
        """Returns the line that gives a loop its unroll hint, or nothing if it can have none."""
        if loop.unroll is None:
            return ""
        if loop.unroll == FULLY and self._language.must_unroll and not _is_counted(loop):
            return ""
        hints = self._language.unroll
        return hints.get(loop.unroll, hints.get(None, "")).format(loop.unroll)


def _updates(target: Name | Element, value: Apply) -> bool:
    """Whether `target = value` can be written with an operator such as `+=`."""
    if value.op not in _COMPOUND or value.type in (Type.BOOL, *NARROW):
        return False
    return value.operands[0] == target


def _is_counted(loop: Loop) -> bool:
    """Whether a loop counts by ones from a literal to a small literal, as its head alone shows."""
    match loop.start, loop.condition, loop.step:
        case (
            Assign(counter, Const()),
            Apply(Op.LT | Op.SLT, (tested, Const(_, bound))),
            Assign(_, Apply(Op.ADD, (stepped, Const(_, 1)))),
        ) if counter == tested == stepped and bound <= _MOST_UNROLLED:
            return not any(counter in written_by(each) for each in all_statements(loop.body))
    return False
