"""The expressions and statements that all the languages share.

Names in them are already valid identifiers. Expressions are immutable values. Statements are edited
in place, and compare by identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import TypeAlias

from ...ir import Const, Effect, Inlining, Op, Type, Variable


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    type: Type


@dataclass(frozen=True, slots=True)
class Apply:
    """An operation of the IR, applied to operands."""

    op: Op
    operands: tuple["Expression", ...]
    type: Type
    is_safe: bool = False
    """Whether its divisor is known to be one that every language defines."""


@dataclass(frozen=True, slots=True)
class Logic:
    """`&&` or `||`, which may leave the second operand unevaluated."""

    symbol: str
    operands: tuple["Expression", "Expression"]
    type: Type = Type.BOOL


@dataclass(frozen=True, slots=True)
class Element:
    """An element of an array or a buffer. The index is in range."""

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


def apply(op: Op, *operands: Expression, result: Type | None = None) -> Expression:
    """Builds an operation, or returns a simpler expression that has the same value.

    Literals are folded, since overflow in a constant expression is an error in WGSL.
    """
    operand_type = operands[-1].type
    result = result or op.result_types(operand_type)[0]
    if op in (Op.COPY, Op.FREEZE, Op.CAST) and result is operand_type:
        return operands[0]
    values = [each.value for each in operands if isinstance(each, Const)]
    if len(values) == len(operands) and op.effect is Effect.PURE:
        return Const(result, op.fold(operand_type, result, *values) or 0)
    return Apply(op, operands, result)


def negated(condition: Expression) -> Expression:
    """Returns the opposite of a condition, by De Morgan's laws where they apply."""
    match condition:
        case Apply(Op.NOT, (inner,)):
            return inner
        case Logic(symbol, (left, right)):
            return Logic("||" if symbol == "&&" else "&&", (negated(left), negated(right)))
    return apply(Op.NOT, condition)


def names_in(*expressions: Expression | None) -> Iterator[str]:
    """Yields the names of the variables, arrays and buffers that occur in the expressions."""
    work = list(expressions)
    while work:
        expression = work.pop()
        match expression:
            case Name(text):
                yield text
            case Element(array, index):
                yield array
                work.append(index)
            case Invoke():
                work += (*expression.operands, *expression.outs)
            case Apply() | Logic():
                work += expression.operands


Body: TypeAlias = list["Statement"]


@dataclass(slots=True, eq=False)
class Assign:
    """An assignment, or with no target, a call that is made for its effects."""

    target: Name | Element | None
    value: Expression
    declares: bool = False


@dataclass(slots=True, eq=False)
class Return:
    value: Expression | None = None


@dataclass(slots=True, eq=False)
class Verbatim:
    """A line that is written as it is."""

    text: str


BREAK, CONTINUE = Verbatim("break;"), Verbatim("continue;")


@dataclass(slots=True, eq=False)
class Label:
    number: int


@dataclass(slots=True, eq=False)
class Jump:
    """A jump to a label later in this body, or in a body around it.

    No language has this statement. `jumps` replaces each with one that it has.
    """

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
    early_escapes: frozenset[int] = frozenset()
    """Those of them that some jump names before the end of its arm."""
    then_is_smaller: bool = True
    falls_through: bool = True
    """Whether control may reach its end."""


@dataclass(slots=True, eq=False)
class Case:
    """One case of a switch. Control that reaches its end goes on into the next case, as in C."""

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
    """A loop of any kind.

    It is a `for` if it has a step, a `while` or a `do ... while` if it has a condition, and
    otherwise endless.
    """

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
    result: Type | None = None
    outs: tuple[Name, ...] = ()
    """The parameters through which it gives its results after the first."""
    variables: list[tuple[Variable, bool]] = field(default_factory=list)
    """The variables that are declared at its top, and whether each must start as zero."""
    inlining: Inlining | None = None


def escapes_of(body: Body) -> frozenset[int]:
    """Returns the labels outside a body that its jumps name."""
    found: set[int] = set()
    for statement in body:
        if isinstance(statement, Jump):
            found.add(statement.label)
        elif isinstance(statement, Label):
            found.discard(statement.number)
        elif isinstance(statement, If | Switch | Loop):
            found |= statement.escapes
    return frozenset(found)


def early_escapes_of(body: Body) -> frozenset[int]:
    """Returns those of a body's escapes that some jump takes before the body's end.

    Such a jump has statements to skip, so it cannot simply fall out of the body.
    """
    found: set[int] = set()
    if body and isinstance(body[-1], If):
        found |= body[-1].early_escapes
    for statement, following in pairwise(body):
        labels = escapes_of([statement])
        if isinstance(following, Jump):  # to fall into that is as good as the jump
            labels -= {following.label}
        found |= labels
    return escapes_of(body) & found


def falls_through(body: Body) -> bool:
    """Whether control may reach the end of a body, as far as its last statement shows."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return last.falls_through
    return not (isinstance(last, Return | Goto) or last in (BREAK, CONTINUE))


def bodies_of(statement: Statement) -> list[Body]:
    """Returns the bodies that a statement holds directly."""
    match statement:
        case If():
            return [statement.then, statement.otherwise]
        case Switch():
            return [case.body for case in statement.cases]
        case Loop():
            return [statement.body]
    return []


def all_bodies(body: Body) -> Iterator[Body]:
    """Yields a body and all that are nested in it. The caller may edit each as it comes."""
    work = [body]
    while work:
        body = work.pop()
        yield body
        work += (inner for statement in body for inner in bodies_of(statement))


def all_statements(body: Body) -> Iterator[Statement]:
    """Yields the statements of a body and of all that are nested in it, in no set order."""
    return chain.from_iterable(all_bodies(body))


def written_by(statement: Statement | None) -> list[Name | Element]:
    """Returns what a statement assigns, leaving out the bodies that it holds."""
    if isinstance(statement, Loop):
        return written_by(statement.start) + written_by(statement.step)
    if not isinstance(statement, Assign):
        return []
    written = [] if statement.target is None else [statement.target]
    if isinstance(statement.value, Invoke):
        written += statement.value.outs
    return written
