"""What instructions mean. Whatever executes control flow, as a graph or a tree, runs them here.

Variables and literals live in one list of registers. Poison is None: Python's arithmetic raises
TypeError on it, so spreading poison costs nothing on the defined path.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from operator import getitem
from typing import Any, TypeAlias

from ...base.frozen import frozen
from ..ir import (
    Buffer,
    Call,
    Compute,
    Const,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Role,
    Store,
    Type,
    u32,
)
from ..ir.operations import fitted
from .memory import Words

Effect: TypeAlias = tuple[str, int, int]
"""A store to an output: buffer, index, value."""

Code: TypeAlias = list[tuple[Callable[[Any, Any], Any], int, int, int]]
"""Each step is `registers[result] = function(registers[left], registers[right])`."""

Callee: TypeAlias = Callable[["Trail", list[Any]], Sequence[Any]]
"""Runs a function's body, from its arguments to its results."""

Meanings: TypeAlias = Callable[[Op, Type, Type], Callable[[Any, Any], Any]]
"""Gives what an operation computes, as `fitted` does."""

_INSTANCE, _EFFECTS, _SCRATCH, _TRAIL, _FIRST = range(5)
"""The registers that every body has, and the number of the first variable's."""


class Status(StrEnum):
    RETURNED = "returned"
    UNREACHABLE = "unreachable"
    OUT_OF_FUEL = "out-of-fuel"
    UNDEFINED = "undefined"


class Stopped(Exception):
    """The instance ends without returning. With poison, `use` says what it was used as."""

    def __init__(self, status: Status, use: str = "") -> None:
        self.status, self.use = status, use


@frozen
class Trail:
    """What an instance has done so far, in the kernel and in its calls."""

    effects: list[Effect]
    path: list[str]
    fuel: int
    """The longest that the path may get."""


@frozen
class State:
    """The registers of one run of one body."""

    registers: list[Any]
    trail: Trail

    @property
    def instance(self) -> int:
        """The instance's number. Only the kernel's state has it."""
        number: int = self.registers[_INSTANCE]
        return number

    def execute(self, code: Code) -> None:
        registers = self.registers
        for function, result, left, right in code:
            try:
                registers[result] = function(registers[left], registers[right])
            except TypeError:
                registers[result] = None

    def observe(self, register: int, use: str) -> int:
        """Returns a register's value, or stops the instance if it is poison. `use` says what it was
        for."""
        value: int | None = self.registers[register]
        if value is None:
            raise Stopped(Status.UNDEFINED, use)
        return value


class Machine:
    """Decodes one body's instructions to `Code`, and makes the states that the code runs on."""

    def __init__(
        self, body: Module, callees: Mapping[str, Callee], meanings: Meanings = fitted
    ) -> None:
        self._storage, self._callees, self._meanings = body.storage(), callees, meanings
        self._types = {variable.name: variable.type for variable in body.variables}
        self._arrays = [(v.name, v.length) for v in body.variables if v.length is not None]
        self._registers: dict[object, int] = {n: k for k, n in enumerate(self._storage, _FIRST)}
        """The register of each name, and of each literal's value."""
        self._initial: list[Any] = [None] * (_FIRST + len(self._storage))

    def register(self, operand: Operand) -> int:
        """Returns an operand's register. A literal gets one when it is first asked for."""
        if isinstance(operand, str):
            return self._registers[operand]
        value = operand.value if isinstance(operand, Const) else None
        register = self._registers.get(value)
        if register is None:
            register = self._registers[value] = len(self._initial)
            self._initial.append(value)
        return register

    def enter(self, trail: Trail, arguments: Sequence[Any] = ()) -> State:
        """Makes the state in which the body starts: poison, but for the arguments."""
        registers = self._initial.copy()
        registers[_TRAIL] = trail
        registers[_FIRST : _FIRST + len(arguments)] = arguments
        for name, length in self._arrays:
            registers[self._registers[name]] = [None] * length
        return State(registers, trail)

    def catch_up(self, state: State) -> None:
        """Gives a state the literals that have been decoded since it was made."""
        state.registers.extend(self._initial[len(state.registers) :])

    def start(self, trail: Trail, instance: int, memory: dict[str, Words]) -> State:
        """Makes the state in which the kernel starts. The instance's stores go to `memory`."""
        state = self.enter(trail)
        registers = state.registers
        registers[_INSTANCE], registers[_EFFECTS] = instance, trail.effects
        for name, words in memory.items():
            if name in self._registers:
                registers[self._registers[name]] = words
        return state

    def decode(self, instructions: Iterable[Instruction]) -> Code:
        code: Code = []
        register, types, named = self.register, self._types, self._registers
        for step in instructions:
            if type(step) is Compute and len(step.operands) == 2:  # four in five, so kept short
                (left, right), result = step.operands, step.result
                shared = types[right] if isinstance(right, str) else right.type
                function = self._meanings(step.op, shared, types[result])
                code.append((function, named[result], register(left), register(right)))
            elif isinstance(step, Compute):
                if not step.result:
                    continue
                sources = [*map(register, step.operands)] or [_INSTANCE]
                if len(sources) > 2:
                    code.append((_pair, _SCRATCH, sources[1], sources[2]))
                    sources[1:] = [_SCRATCH]
                last = step.operands[-1] if step.operands else step.result
                shared = types[last] if isinstance(last, str) else last.type
                function = self._meanings(step.op, shared, types[step.result])
                code.append((function, named[step.result], sources[0], sources[-1]))
            elif isinstance(step, Load):
                into = register(step.result)
                code.append((_load, into, register(step.source), register(step.index)))
            elif isinstance(step, Store):
                code.append((_pair, _SCRATCH, register(step.index), register(step.value)))
                item = self._storage[step.target]
                if isinstance(item, Buffer) and item.role is Role.OUTPUT:
                    code.append((_recorder(item), _SCRATCH, _EFFECTS, _SCRATCH))
                code.append((_store, _SCRATCH, register(step.target), _SCRATCH))
            else:
                assert isinstance(step, Call), "an event is its executor's to run"
                code += self._call(step)
        return code

    def _call(self, call: Call) -> Code:
        """Decodes a call. The arguments, and then the results, are gathered in the scratch
        register."""
        code: Code = [(_no_arguments, _SCRATCH, _SCRATCH, _SCRATCH)]
        code += [(_appended, _SCRATCH, _SCRATCH, self.register(each)) for each in call.operands]
        code.append((self._callees[call.callee], _SCRATCH, _TRAIL, _SCRATCH))
        for k, result in enumerate(call.results):
            code.append((getitem, self.register(result), _SCRATCH, self.register(u32(k))))
        return code


class Executor(ABC):
    """Runs the control flow of one body."""

    def __init__(
        self, body: Module, callees: Mapping[str, Callee], meanings: Meanings = fitted
    ) -> None:
        self.machine = Machine(body, callees, meanings)

    @abstractmethod
    def execute(self, state: State) -> Sequence[int]:
        """Runs the body, and returns the registers that hold its results. Raises `Stopped` unless
        it returns."""

    def call(self, trail: Trail, arguments: list[Any]) -> list[Any]:
        state = self.machine.enter(trail, arguments)
        return [state.registers[register] for register in self.execute(state)]


def action(do: Callable[[], None]) -> Code:
    """Returns code that calls `do`, for what an executor must do between instructions."""
    return [(lambda *_: do(), _SCRATCH, _SCRATCH, _SCRATCH)]


def _pair(left: Any, right: Any) -> tuple[Any, Any]:
    return left, right


def _no_arguments(*_: Any) -> list[Any]:
    return []


def _appended(values: list[Any], value: Any) -> list[Any]:
    return [*values, value]


def _load(words: Words, index: int | None) -> int | None:
    if index is None:
        raise Stopped(Status.UNDEFINED, "an index")
    return words[index % len(words)]


def _store(words: Words, item: tuple[int | None, int | None]) -> None:
    if item[0] is None:
        raise Stopped(Status.UNDEFINED, "an index")
    words[item[0] % len(words)] = item[1]


def _recorder(output: Buffer) -> Callable[[list[Effect], Any], Any]:
    """Returns the step that records a store to an output as an effect."""

    def record(effects: list[Effect], item: tuple[int | None, int | None]) -> Any:
        index, value = item
        if index is None or value is None:
            raise Stopped(Status.UNDEFINED, "an index" if index is None else "a stored value")
        effects.append((output.name, index % output.length, value))
        return item

    return record
