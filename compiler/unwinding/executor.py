"""What events mean: the interpreter's executor for a module that has any.

An await is a call, and a throw or a destruction is a Python exception that passes through the
calls. Each body keeps a stack of its open guards and catches as it runs.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..ir import (
    Branch,
    Event,
    EventKind,
    Module,
    Operand,
    Return,
    Suspend,
    Switch,
    Terminator,
    Unreachable,
    place,
    reads,
    successors,
)
from ..ir.unwinding import LEDGER_FACTOR, ledger_of, resumes_of
from ..machine import Callee, Code, Executor, State, Status, Stopped


class _Thrown(Exception):
    def __init__(self, value: int) -> None:
        self.value = value


class _Destroyed(Exception):
    pass


class Driver:
    """What is outside an instance: the schedule, and the ledger of its clean-ups."""

    def __init__(self, module: Module) -> None:
        self.ledger, self._schedule = ledger_of(module), resumes_of(module)
        self._resumes = 0
        self._words: list[Any] = []

    def run(self, state: State, words: list[Any], kernel: Callable[[State], object]) -> None:
        self._words, self._resumes = words, self._schedule[state.instance % len(self._schedule)]
        try:
            with suppress(_Destroyed):
                kernel(state)
        except _Thrown as uncaught:
            self.record(state, uncaught.value)

    def destroys(self) -> bool:
        self._resumes -= 1
        return self._resumes < 0

    def record(self, state: State, value: int) -> None:
        if self.ledger:
            self._words[0] = word = (self._words[0] * LEDGER_FACTOR + value) & 0xFFFFFFFF
            state.trail.effects.append((self.ledger.name, 0, word))


class Unwinding(Executor):
    def __init__(
        self,
        name: str,
        body: Module,
        callees: Mapping[str, Callee],
        counted: Container[str] | None,
        driver: Driver,
    ) -> None:
        super().__init__(body, callees)
        self._name, self._entry, self._counted, self._driver = name, body.entry, counted, driver
        self._blocks: dict[str, tuple[list[Code | Event], Terminator]] = {}
        self._registers: dict[Operand, int] = {}
        self._entry_repeats = any(body.entry in successors(b.terminator) for b in body.blocks)
        for block in body.blocks:
            steps: list[Code | Event] = []
            used = [*reads(block.terminator)]
            for step in block.instructions:
                steps.append(step if isinstance(step, Event) else self.machine.decode([step]))
            used += (x for e in steps if isinstance(e, Event) for x in (*e.results, *e.operands))
            self._registers |= {each: self.machine.register(each) for each in used}
            self._blocks[block.label] = steps, block.terminator

    def execute(self, state: State) -> Sequence[int]:
        if self._name:
            return self._execute(state)
        ledger = self._driver.ledger
        words = state.registers[self.machine.register(ledger.name)] if ledger else []
        self._driver.run(state, words, self._execute)
        return ()

    def _execute(self, state: State) -> Sequence[int]:
        opened: list[Event] = []
        try:
            results = self._walk(state, opened)
        except (_Thrown, _Destroyed):
            self._close(state, opened, 0)
            raise
        self._close(state, opened, 0)
        return results

    def _walk(self, state: State, opened: list[Event]) -> Sequence[int]:
        label, path, idle = self._entry, state.trail.path, 0
        while True:
            where = place(self._name, label)
            burns = self._counted is None or where in self._counted
            idle = 0 if burns else idle + 1
            if len(path) >= state.trail.fuel if burns else idle > 2 * len(self._blocks):
                raise Stopped(Status.OUT_OF_FUEL)
            path += [where] * burns
            (steps, end), floor = self._blocks[label], len(opened)
            self._run(state, steps, opened)
            if label == self._entry and not self._entry_repeats:
                floor = min(_catches(opened), default=len(opened))
            self._close(state, opened, floor)
            match end:
                case Return(values):
                    return [self._registers[each] for each in values]
                case Unreachable():
                    raise Stopped(Status.UNREACHABLE)
                case Branch(condition, then, otherwise):
                    label = then if self._observe(state, condition, "a condition") else otherwise
                case Switch(selector, default, cases):
                    label = dict(cases).get(self._observe(state, selector, "a condition"), default)
                case Suspend() if self._driver.destroys():
                    raise _Destroyed
                case _:
                    label = end.target

    def _run(self, state: State, steps: list[Code | Event], opened: list[Event]) -> None:
        floor, skipped = len(opened), 0  # how many `end`s are still to be skipped to
        for step in steps:
            if skipped:
                skipped += step.kind.nesting if isinstance(step, Event) else 0
                continue
            try:
                if isinstance(step, Event):
                    self._event(state, step, opened, floor)
                else:
                    state.execute(step)
            except _Thrown as thrown:
                if not (catches := _catches(opened)):
                    raise
                skipped, (result,) = len(opened) - catches[-1], opened[catches[-1]].results
                self._close(state, opened, catches[-1])
                state.registers[self._registers[result]] = thrown.value

    def _event(self, state: State, event: Event, opened: list[Event], floor: int) -> None:
        match event.kind:
            case EventKind.GUARD | EventKind.CATCH:
                opened.append(event)
            case EventKind.END:
                self._close(state, opened, max(floor, len(opened) - 1))
            case EventKind.THROW:
                if self._observe(state, event.operands[0], "a condition"):
                    raise _Thrown(self._observe(state, event.operands[1], "a thrown value"))
            case EventKind.SUSPEND:
                is_destroyed = self._driver.destroys()
                state.registers[self._registers[event.results[0]]] = int(is_destroyed)
                if is_destroyed:
                    raise _Destroyed

    def _close(self, state: State, opened: list[Event], floor: int) -> None:
        while len(opened) > floor:
            for value in opened.pop().operands:
                self._driver.record(state, self._observe(state, value, "a guard's value"))

    def _observe(self, state: State, operand: Operand, use: str) -> int:
        return state.observe(self._registers[operand], use)


def _catches(opened: list[Event]) -> list[int]:
    return [k for k, each in enumerate(opened) if each.kind is EventKind.CATCH]
