"""Writes out as blocks what a body's events leave implicit: the paths by which it is unwound.

Each open `guard` or `catch` is a scope. A scope has at most one path for each cause, which all that
throw or suspend inside it share, so the output is linear in the input. A subclass says what a
suspend, a throw, a call and a clean-up become.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..ir import (
    Block,
    Call,
    Event,
    EventKind,
    Instruction,
    Jump,
    Module,
    Names,
    Operand,
    Return,
    Suspend,
    Terminator,
    Type,
    Variable,
    raw,
    successors,
)
from ..ir.unwinding import entry_runs_once


class Cause(StrEnum):
    """Why a body is unwound."""

    THROW = "throw"
    DESTROY = "destroy"


@dataclass(eq=False, slots=True)
class Scope:
    """An open `guard` or `catch`, linked to the scope around it."""

    event: Event | None
    """The event that opened it. The outermost scope has none, and stands for the caller."""
    outer: "Scope | None" = None
    after: str = ""
    """The label of the block that follows a `catch`."""
    paths: dict[Cause, str] = field(default_factory=dict)
    """For each cause, the label at which unwinding starts from here, once that has been written."""

    @property
    def catches(self) -> bool:
        return self.event is not None and self.event.kind is EventKind.CATCH


class Paths(ABC):
    """Rewrites a body block by block. The blocks of its unwinding paths are set *aside*, and come
    last."""

    def __init__(self, body: Module) -> None:
        self.labels, self.names = Names(body.by_label()), Names(body.storage())
        self.variables = list(body.variables)
        self.code: list[Instruction] = []
        """The instructions of the block that is being written."""
        self._blocks: list[Block] = []
        self._aside: list[Block] = []
        self._label = ""
        self._unroll: int | None = None

    @abstractmethod
    def suspend(self, results: Sequence[str], hint: Operand | None, scope: Scope) -> None:
        """Writes a suspend, which gives `results` whether the instance was destroyed."""

    @abstractmethod
    def throw(self, condition: Operand, value: Operand, scope: Scope) -> None:
        """Writes a conditional throw."""

    @abstractmethod
    def call(self, call: Call, scope: Scope) -> None:
        """Writes a call, which may suspend or throw."""

    @abstractmethod
    def clean_up(self, value: Operand) -> Sequence[Instruction]:
        """Returns the code that records a guard's value."""

    @abstractmethod
    def unwind(self, label: str, scope: Scope, cause: Cause, onward: str) -> None:
        """Sets aside the block `label`, which is one scope's part of a path. `onward` is the next
        scope's part, and is empty in the outermost."""

    def opened(self, scope: Scope) -> None:  # noqa: B027
        """Lets a subclass add code where a scope starts."""

    def blocks(self) -> tuple[Block, ...]:
        return (*self._blocks, *self._aside)

    def variable(self, stem: str, type_: Type, length: int | None = None) -> str:
        """Declares a variable with a fresh name, and returns that name."""
        self.variables.append(Variable(self.names.fresh(stem), type_, length))
        return self.variables[-1].name

    def start(self, label: str, unroll: int | None = None) -> None:
        self._label, self._unroll, self.code = label, unroll, []

    def end(self, terminator: Terminator, following: str = "") -> None:
        """Finishes the current block, and starts the one labelled `following`."""
        self._blocks.append(Block(self._label, tuple(self.code), terminator, self._unroll))
        self.start(following)

    def aside(self, label: str, code: Sequence[Instruction], terminator: Terminator) -> str:
        self._aside.append(Block(label, tuple(code), terminator))
        return label

    def path(self, scope: Scope, cause: Cause) -> str:
        """Returns the label at which unwinding from a scope starts, and writes what is missing of
        it."""
        missing: list[Scope] = []
        at: Scope | None = scope
        while at and cause not in at.paths:
            missing.append(at)
            at = at.outer
        onward = at.paths[cause] if at else ""
        for each in reversed(missing):
            if not (each.catches and cause is Cause.DESTROY):
                label = self.labels.fresh(f"on_{cause}")
                self.unwind(label, each, cause, onward)
                onward = label
            each.paths[cause] = onward
        return onward

    def write(self, body: Module, outer: Scope, leave: Callable[[Return], None]) -> None:
        """Writes a body inside the scope `outer`. `leave` ends each block that returns, once its
        clean-ups have run."""
        lasting = outer
        for block in body.blocks:
            self.start(block.label, block.unroll)
            scope = lasting
            for step in block.instructions:
                if isinstance(step, (Event, Call)):
                    scope = self._step(step, scope, lasting)
                else:
                    self.code.append(step)
            if block is body.blocks[0] and entry_runs_once(body):
                lasting = _outside_catches(scope, outer)
            end = raw(block.terminator)
            while scope is not (outer if isinstance(end, Return) else lasting):
                scope = self._close(scope)
            if isinstance(end, Return):
                leave(end)
            elif isinstance(end, Suspend):
                self.suspend((), end.hint, scope)
                self.end(Jump(*successors(end)))
            else:
                self.end(end)

    def _step(self, step: Event | Call, scope: Scope, floor: Scope) -> Scope:
        """Writes an event or a call, and returns the innermost scope after it. An `end` does not
        close `floor`."""
        match step:
            case Event(EventKind.GUARD | EventKind.CATCH):
                scope = Scope(step, scope, self.labels.fresh("tried"))
                self.opened(scope)
            case Event(EventKind.END):
                return scope if scope is floor else self._close(scope)
            case Event(EventKind.THROW, _, (condition, value)):
                self.throw(condition, value, scope)
            case Event(EventKind.SUSPEND, results):
                self.suspend(results, None, scope)
            case Call():
                self.call(step, scope)
        return scope

    def _close(self, scope: Scope) -> Scope:
        """Writes the normal end of a scope, and returns the scope around it."""
        assert scope.event
        assert scope.outer
        if not scope.catches:
            self.code += self.clean_up(*scope.event.operands)
        elif Cause.THROW in scope.paths:
            self.end(Jump(scope.after), scope.after)
        return scope.outer


def _outside_catches(scope: Scope, outer: Scope) -> Scope:
    """Returns the innermost of the scopes from `scope` out to `outer` that is inside no `catch`
    there."""
    found = scope
    while scope is not outer and scope.outer:
        if scope.catches:
            found = scope.outer
        scope = scope.outer
    return found
