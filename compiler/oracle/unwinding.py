"""What events mean: the interpreter's executor for a module that has any.

An await is a call, and a throw or a destruction is a Python exception that passes through the
calls. Each body keeps a stack of its open guards and catches as it runs.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from ..ir import Block, Event, EventKind, Module, Operand, Suspend
from ..ir.unwinding import LEDGER_FACTOR, entry_runs_once, ledger_of, resumes_of
from .machine import Callee, Code, Meanings, State, action
from .walk import Walk


class _Thrown(Exception):
    def __init__(self, value: int) -> None:
        self.value = value


class _Destroyed(Exception):
    pass


class Resumer:
    """Plays the caller of a coroutine: it resumes or destroys the instance, and keeps the ledger of
    its clean-ups."""

    def __init__(self, module: Module) -> None:
        self.ledger, self._schedule = ledger_of(module), resumes_of(module)
        self._resumes = 0
        self._words: list[Any] = []

    def run(self, state: State, words: list[Any], kernel: Callable[[State], object]) -> None:
        """Runs the kernel of one instance, whose ledger is `words`, and records an
        uncaught throw."""
        self._words, self._resumes = words, self._schedule[state.instance % len(self._schedule)]
        try:
            with suppress(_Destroyed):
                kernel(state)
        except _Thrown as uncaught:
            self.record(state, uncaught.value)

    def destroys(self) -> bool:
        """Counts one suspend, and returns whether the instance is destroyed there."""
        self._resumes -= 1
        return self._resumes < 0

    def record(self, state: State, value: int) -> None:
        """Adds a value to the ledger, if the module has one."""
        if self.ledger:
            self._words[0] = word = (self._words[0] * LEDGER_FACTOR + value) & 0xFFFFFFFF
            state.trail.effects.append((self.ledger.name, 0, word))


class Unwinding(Walk):
    """Runs a body that may have events. A block with any becomes one step of code, which runs them
    and the instructions between them."""

    def __init__(
        self,
        name: str,
        body: Module,
        callees: Mapping[str, Callee],
        counted: Container[str] | None,
        meanings: Meanings,
        resumer: Resumer,
    ) -> None:
        self._resumer = resumer
        self._lasting = body.blocks[0] if entry_runs_once(body) else None
        self._registers: dict[Operand, int] = {}
        self._state: State
        """The state of the run under way. There is no recursion, so there is one at most."""
        self._opened: list[Event] = []
        """Its open guards and catches. A `floor` is a height of this stack."""
        super().__init__(name, body, callees, counted, meanings)

    def code(self, block: Block) -> Code:
        if Event in map(type, block.instructions):
            steps: list[Code | Event] = []
            for is_event, group in groupby(block.instructions, lambda step: type(step) is Event):
                run: list[Any] = list(group)
                steps += run if is_event else [self.machine.decode(run)]
            used = (x for e in steps if isinstance(e, Event) for x in (*e.results, *e.operands))
            self._registers |= {each: self.machine.register(each) for each in used}
            code = action(partial(self._block, steps, block is self._lasting))
        else:
            code = super().code(block)
        return code + action(self._suspend) if isinstance(block.terminator, Suspend) else code

    def execute(self, state: State) -> Sequence[int]:
        if self._name:
            return self._execute(state)
        ledger = self._resumer.ledger
        words = state.registers[self.machine.register(ledger.name)] if ledger else []
        self._resumer.run(state, words, self._execute)
        return ()

    def _execute(self, state: State) -> Sequence[int]:
        self._state, self._opened = state, []
        try:
            results = super().execute(state)
        except (_Thrown, _Destroyed):
            self._close(0)
            raise
        self._close(0)
        return results

    def _suspend(self) -> None:
        if self._resumer.destroys():
            raise _Destroyed

    def _block(self, steps: list[Code | Event], is_lasting: bool) -> None:
        """Runs a block and closes its scopes, but for an entry's guards that last as long as the
        body."""
        floor = len(self._opened)
        self._run(steps, floor)
        if is_lasting:
            floor = min(_catches(self._opened), default=len(self._opened))
        self._close(floor)

    def _run(self, steps: list[Code | Event], floor: int) -> None:
        """Runs a block's steps. A throw that one of its catches takes skips to that one's `end`."""
        state, opened = self._state, self._opened
        skipped = 0  # how many `end`s are still to be skipped to
        for step in steps:
            if skipped:
                skipped += step.kind.nesting if isinstance(step, Event) else 0
                continue
            try:
                if isinstance(step, Event):
                    self._event(step, floor)
                else:
                    state.execute(step)
            except _Thrown as thrown:
                catches = _catches(opened)
                if not catches:
                    raise
                skipped, (result,) = len(opened) - catches[-1], opened[catches[-1]].results
                self._close(catches[-1])
                state.registers[self._registers[result]] = thrown.value

    def _event(self, event: Event, floor: int) -> None:
        state, opened = self._state, self._opened
        match event.kind:
            case EventKind.GUARD | EventKind.CATCH:
                opened.append(event)
            case EventKind.END:
                self._close(max(floor, len(opened) - 1))
            case EventKind.THROW:
                if self._observe(event.operands[0], "a condition"):
                    raise _Thrown(self._observe(event.operands[1], "a thrown value"))
            case EventKind.SUSPEND:
                is_destroyed = self._resumer.destroys()
                state.registers[self._registers[event.results[0]]] = 1 if is_destroyed else 0
                if is_destroyed:
                    raise _Destroyed

    def _close(self, floor: int) -> None:
        """Closes the scopes above `floor`, innermost first, and records each guard's value."""
        while len(self._opened) > floor:
            for value in self._opened.pop().operands:
                self._resumer.record(self._state, self._observe(value, "a guard's value"))

    def _observe(self, operand: Operand, use: str) -> int:
        return self._state.observe(self._registers[operand], use)


def _catches(opened: list[Event]) -> list[int]:
    """Returns the positions of the catches among the open scopes."""
    return [k for k, each in enumerate(opened) if each.kind is EventKind.CATCH]
