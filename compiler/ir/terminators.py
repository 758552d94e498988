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
    """A conditional branch. With a merge, it is the structured `if`."""

    condition: Operand
    then: str
    otherwise: str
    merge: str | None = None


@dataclass(frozen=True, slots=True)
class Switch:
    """A branch on a u32 selector. With a merge it is the structured `switch`, and else `index`."""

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
    """Jumps to the merge of the nearest loop or switch."""

    target: str


@dataclass(frozen=True, slots=True)
class Continue:
    """Jumps to the start of the nearest loop."""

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
    """Returns the label of each slot. A switch's default is slot 0."""
    if isinstance(terminator, Branch):
        return (terminator.then, terminator.otherwise)
    if isinstance(terminator, Switch):
        return (terminator.default, *[label for _, label in terminator.cases])
    return () if isinstance(terminator, (Return, Unreachable)) else (terminator.target,)


def with_successors(terminator: Terminator, labels: Sequence[str]) -> Terminator:
    """Returns the terminator with these labels in its slots. Its merge stays."""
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
    """Returns the merge that the terminator declares, if it declares one."""
    return terminator.merge if isinstance(terminator, Branch | Switch | Loop) else None


def operand_of(terminator: Terminator) -> Operand | None:
    """Returns the terminator's condition, selector or hint, if it has one."""
    if isinstance(terminator, Branch):
        return terminator.condition
    if isinstance(terminator, Switch):
        return terminator.selector
    return terminator.hint if isinstance(terminator, Suspend) else None


def reads(terminator: Terminator) -> tuple[Operand, ...]:
    """Returns all that the terminator reads: its condition, selector or hint, or its results."""
    if isinstance(terminator, Return):
        return terminator.values
    return () if (operand := operand_of(terminator)) is None else (operand,)


def with_reads(terminator: Terminator, new: tuple[Operand, ...]) -> Terminator:
    """Returns the terminator with these operands in place of its `reads`."""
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
    """Returns the slot that is always taken, if the condition or selector is a literal."""
    match terminator:
        case Branch(Const(_, value)):
            return 0 if value else 1
        case Switch(Const(_, value), _, cases):
            return next((k for k, case in enumerate(cases, 1) if case[0] == value), 0)
        case _:
            return None


def raw(terminator: Terminator) -> Terminator:
    """Returns a terminator with the same edges and no declared structure."""
    match terminator:
        case Branch() if terminator.merge is not None:
            return Branch(terminator.condition, terminator.then, terminator.otherwise)
        case Switch() if terminator.merge is not None:
            return Switch(terminator.selector, terminator.default, terminator.cases)
        case Loop() | Break() | Continue():
            return Jump(terminator.target)
        case _:
            return terminator
