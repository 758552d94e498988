"""The expressions and statements that all the languages share. Names are already identifiers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

from ...ir import Const, Effect, Inlining, Op, Type, Variable


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    type: Type


@dataclass(frozen=True, slots=True)
class Apply:
    op: Op
    operands: tuple["Expression", ...]
    type: Type
    is_safe: bool = False
    """Its divisor is known to be one that every language defines."""


@dataclass(frozen=True, slots=True)
class Logic:
    """`&&` or `||`, which may leave the second operand unevaluated."""

    symbol: str
    operands: tuple["Expression", "Expression"]
    type: Type = Type.BOOL


@dataclass(frozen=True, slots=True)
class Element:
    """Of an array or a buffer. The index is in range."""

    array: str
    index: "Expression"
    type: Type


@dataclass(frozen=True, slots=True)
class Invoke:
    """A call. Its value is the function's first result, and the others are written to `outs`."""

    callee: str
    operands: tuple["Expression", ...]
    type: Type = Type.U32
    outs: tuple[Name, ...] = ()


Expression: TypeAlias = Name | Const | Apply | Logic | Element | Invoke


def apply(op: Op, *operands: Expression, gives: Type | None = None) -> Expression:
    """Literals are folded, since overflow in a constant expression is an error in WGSL."""
    shared = operands[-1].type
    gives = gives or op.result_types(shared)[0]
    if op in (Op.COPY, Op.FREEZE, Op.CAST) and gives is shared:
        return operands[0]
    values = [each.value for each in operands if isinstance(each, Const)]
    if len(values) == len(operands) and op.effect is Effect.PURE:
        return Const(gives, op.fold(shared, gives, *values) or 0)
    return Apply(op, operands, gives)


def negated(condition: Expression) -> Expression:
    match condition:
        case Apply(Op.NOT, (inner,)):
            return inner
        case Logic(symbol, (left, right)):
            return Logic("||" if symbol == "&&" else "&&", (negated(left), negated(right)))
    return apply(Op.NOT, condition)


def mentions(*expressions: Expression | None) -> Iterator[str]:
    """The variables, arrays and buffers in them."""
    work = list(expressions)
    while work:
        match each := work.pop():
            case Name(text):
                yield text
            case Element(array, index):
                yield array
                work.append(index)
            case Invoke():
                work += (*each.operands, *each.outs)
            case Apply() | Logic():
                work += each.operands


Body: TypeAlias = list["Statement"]


@dataclass(slots=True, eq=False)
class Assign:
    """With no target, a call for its own sake."""

    target: Name | Element | None
    value: Expression
    declares: bool = False


@dataclass(slots=True, eq=False)
class Return:
    value: Expression | None = None


@dataclass(slots=True, eq=False)
class Verbatim:
    text: str


BREAK, CONTINUE = Verbatim("break;"), Verbatim("continue;")


@dataclass(slots=True, eq=False)
class Label:
    number: int


@dataclass(slots=True, eq=False)
class Jump:
    """To a label later in this body or in one around it. `jumps` finds a way to write each."""

    label: int


@dataclass(slots=True, eq=False)
class Goto:
    label: int


@dataclass(slots=True, eq=False)
class If:
    condition: Expression
    then: Body
    otherwise: Body = field(default_factory=list)
    escapes: frozenset[int] = frozenset()
    """The labels outside it that its jumps name."""
    stranded: frozenset[int] = frozenset()
    """Those of them that some jump would not reach by falling out of its end."""
    then_is_smaller: bool = True
    falls: bool = True
    """Whether control may reach its end."""


@dataclass(slots=True, eq=False)
class Case:
    """Control that reaches the end of its body goes on into the next case, as in C."""

    values: tuple[int, ...]
    is_default: bool
    body: Body


@dataclass(slots=True, eq=False)
class Switch:
    selector: Expression
    cases: list[Case]
    escapes: frozenset[int] = frozenset()


@dataclass(slots=True, eq=False)
class Loop:
    """A `for` if it has a step, a `while` or `do` if it has a condition, and otherwise endless."""

    body: Body
    condition: Expression | None = None
    tests_last: bool = False
    start: Assign | None = None
    step: Assign | None = None
    unroll: int | None = None
    escapes: frozenset[int] = frozenset()


Statement: TypeAlias = Assign | Return | Verbatim | Label | Jump | Goto | If | Switch | Loop


@dataclass(slots=True)
class Routine:
    """A function as it is printed."""

    name: str
    parameters: list[Name]
    body: Body
    gives: Type | None = None
    outs: tuple[Name, ...] = ()
    variables: list[tuple[Variable, bool]] = field(default_factory=list)
    """Those declared at its top, and whether each must start as zero."""
    inlining: Inlining | None = None


def escapes_of(body: Body) -> frozenset[int]:
    found: set[int] = set()
    for each in body:
        if isinstance(each, Jump):
            found.add(each.label)
        elif isinstance(each, Label):
            found.discard(each.number)
        elif isinstance(each, If | Switch | Loop):
            found |= each.escapes
    return frozenset(found)


def stranded_in(body: Body) -> frozenset[int]:
    """The labels outside it that are named where more of it follows."""
    found = set(body[-1].stranded if body and isinstance(body[-1], If) else ())
    for each, following in pairwise(body):
        found |= escapes_of([each]) - escapes_of([following] * isinstance(following, Jump))
    return escapes_of(body) & found


def falls(body: Body) -> bool:
    """Whether control may reach its end, as far as its last statement shows."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return last.falls
    return not (isinstance(last, Return | Goto) or last in (BREAK, CONTINUE))


def parts(statement: Statement) -> list[Body]:
    match statement:
        case If():
            return [statement.then, statement.otherwise]
        case Switch():
            return [case.body for case in statement.cases]
        case Loop():
            return [statement.body]
    return []


def bodies(body: Body) -> Iterator[Body]:
    """Itself and all that it holds. A caller may edit each as it comes."""
    work = [body]
    while work:
        yield (each := work.pop())
        work += (part for statement in each for part in parts(statement))


def written_by(statement: Statement | None) -> list[Expression | None]:
    """Leaving out the bodies that it holds."""
    if isinstance(statement, Loop):
        return written_by(statement.start) + written_by(statement.step)
    if isinstance(statement, Assign):
        value = statement.value
        return [statement.target, *(value.outs if isinstance(value, Invoke) else ())]
    return []
