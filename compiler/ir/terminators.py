"""How a block ends: the raw terminators, and the structured ones that restructuring writes.

Successors are numbered slots, so parallel edges stay apart. A merge is a declared role and not
an edge: it may be unreachable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...base.control_flow import Ending
from ...base.frozen import frozen
from .values import Const, Operand

Cases: TypeAlias = tuple[tuple[int, str], ...]


@frozen
class Jump:
    target: str


@frozen
class Branch:
    """Two ways. With a merge it is the structured `if`."""

    condition: Operand
    then: str
    otherwise: str
    merge: str | None = None


@dataclass(frozen=True, slots=True)
class Switch:
    """Many ways, on a u32 selector. Without a merge it is a raw indexed branch."""

    selector: Operand
    default: str
    cases: Cases
    merge: str | None = None


@dataclass(frozen=True, slots=True)
class Suspend:
    """Ends a coroutine's stage. Unsplit, it is a jump. Schedulers may sort by the u32 hint."""

    target: str
    hint: Operand | None = None


@dataclass(frozen=True, slots=True)
class Return:
    values: tuple[Operand, ...] = ()
    """A function's results. The kernel has none."""


@dataclass(frozen=True, slots=True)
class Unreachable:
    pass


@dataclass(frozen=True, slots=True)
class Loop:
    """Enters a structured loop at `target`, where each `continue` also goes."""

    target: str
    merge: str


@dataclass(frozen=True, slots=True)
class Break:
    """To the merge of the nearest loop or switch."""

    target: str


@dataclass(frozen=True, slots=True)
class Continue:
    """To the start of the nearest loop."""

    target: str


Terminator: TypeAlias = (
    Jump | Branch | Switch | Suspend | Return | Unreachable | Loop | Break | Continue
)


_ENDINGS = {
    Branch: Ending.BRANCH,
    Switch: Ending.SWITCH,
    Suspend: Ending.SUSPEND,
    Return: Ending.RETURN,
    Unreachable: Ending.UNREACHABLE,
}


def ending_of(terminator: Terminator) -> Ending:
    """Returns the terminator's kind. `loop`, `break` and `continue` are jumps."""
    return _ENDINGS.get(type(terminator), Ending.JUMP)


def successors(terminator: Terminator) -> tuple[str, ...]:
    """One label per slot. A switch's default is slot 0."""
    if isinstance(terminator, Branch):
        return (terminator.then, terminator.otherwise)
    if isinstance(terminator, Switch):
        return (terminator.default, *[label for _, label in terminator.cases])
    return () if isinstance(terminator, (Return, Unreachable)) else (terminator.target,)


def with_successors(terminator: Terminator, labels: Sequence[str]) -> Terminator:
    match terminator:
        case Branch():
            return Branch(terminator.condition, labels[0], labels[1], terminator.merge)
        case Switch():
            values = [value for value, _ in terminator.cases]
            cases = tuple(zip(values, labels[1:], strict=True))
            return Switch(terminator.selector, labels[0], cases, terminator.merge)
        case Return() | Unreachable():
            return terminator
        case Suspend():
            return Suspend(labels[0], terminator.hint)
        case Loop():
            return Loop(labels[0], terminator.merge)
        case _:
            return type(terminator)(labels[0])


def merge_of(terminator: Terminator) -> str | None:
    return terminator.merge if isinstance(terminator, Branch | Switch | Loop) else None


def operand_of(terminator: Terminator) -> Operand | None:
    """The condition, selector or hint."""
    if isinstance(terminator, Branch):
        return terminator.condition
    if isinstance(terminator, Switch):
        return terminator.selector
    return terminator.hint if isinstance(terminator, Suspend) else None


def reads(terminator: Terminator) -> tuple[Operand, ...]:
    """The condition, selector or hint, or the values returned."""
    if isinstance(terminator, Return):
        return terminator.values
    return () if (operand := operand_of(terminator)) is None else (operand,)


def with_reads(terminator: Terminator, new: tuple[Operand, ...]) -> Terminator:
    match terminator:
        case Branch():
            return replace(terminator, condition=new[0])
        case Switch():
            return replace(terminator, selector=new[0])
        case Suspend():
            return Suspend(terminator.target, *new)
        case Return():
            return Return(new)
        case _:
            return terminator


def constant_slot(terminator: Terminator) -> int | None:
    """The slot that a literal condition or selector always takes."""
    match terminator:
        case Branch(Const(_, value)):
            return 1 - value
        case Switch(Const(_, value), _, cases):
            return next((k for k, case in enumerate(cases, 1) if case[0] == value), 0)
        case _:
            return None


def raw(terminator: Terminator) -> Terminator:
    """The same edges with no declared structure."""
    match terminator:
        case Branch() if terminator.merge is not None:
            return Branch(terminator.condition, terminator.then, terminator.otherwise)
        case Switch() if terminator.merge is not None:
            return Switch(terminator.selector, terminator.default, terminator.cases)
        case Loop() | Break() | Continue():
            return Jump(terminator.target)
        case _:
            return terminator
