"""Structured code as a tree of statements, with C's `break` and `continue` but no fall-through.

`Return` and `Unreachable` are the IR's own. Trees nest deeper than Python's stack, so nodes compare
by identity, and `walk` is the way to visit them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ..ir import Instruction, Operand, Return, Unreachable

Body: TypeAlias = tuple["Statement", ...]


@dataclass(frozen=True, slots=True, eq=False)
class StraightLine:
    """The instructions of one block, which may be none."""

    label: str
    instructions: tuple[Instruction, ...]


@dataclass(frozen=True, slots=True, eq=False)
class If:
    condition: Operand
    then: Body
    otherwise: Body


@dataclass(frozen=True, slots=True, eq=False)
class Arm:
    """One arm of a switch, which all its `values` share."""

    values: tuple[int, ...]
    is_default: bool
    body: Body


@dataclass(frozen=True, slots=True, eq=False)
class Switch:
    """A switch, exactly one of whose arms is the default."""

    selector: Operand
    arms: tuple[Arm, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """A loop, which repeats its body until a break."""

    body: Body
    unroll: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Break:
    """Leaves the nearest loop or switch."""


@dataclass(frozen=True, slots=True, eq=False)
class Continue:
    """Starts the next iteration of the nearest loop."""


@dataclass(frozen=True, slots=True, eq=False)
class Suspend:
    """Marks where a coroutine's stage would end. Unsplit, it does nothing."""

    hint: Operand | None


Statement: TypeAlias = (
    StraightLine | If | Switch | Loop | Break | Continue | Suspend | Return | Unreachable
)


@dataclass(frozen=True, slots=True)
class Else:
    """Stands in a walk between the two bodies of an `If`, unless the second is empty."""


@dataclass(frozen=True, slots=True)
class End:
    """Stands in a walk where the construct that was opened last closes."""

    of: If | Switch | Arm | Loop


Event: TypeAlias = Statement | Arm | Else | End


def walk(body: Body) -> Iterator[Event]:
    """Yields the statements in source order. An `If`, `Switch`, `Arm` or `Loop` is followed by its
    parts and an `End`."""
    work: list[Event] = list(reversed(body))
    while work:
        event = work.pop()
        yield event
        match event:
            case If(_, then, otherwise):
                parts: tuple[Event, ...] = (*then, Else(), *otherwise) if otherwise else then
            case Switch():
                parts = event.arms
            case Arm() | Loop():
                parts = event.body
            case _:
                continue
        work += [End(event), *reversed(parts)]


def depth(body: Body) -> int:
    """Returns the most bodies that are open at once. A switch and its arm count as two."""
    deepest = now = 0
    for event in walk(body):
        if isinstance(event, If | Switch | Arm | Loop):
            now += 1
        elif isinstance(event, End):
            now -= 1
        deepest = max(deepest, now)
    return deepest
