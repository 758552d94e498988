"""What instructions mean. Whatever executes control flow, as a graph or a tree, runs them here.

Variables and literals live in one list of registers. Poison is None: Python's arithmetic raises
TypeError on it, so spreading poison costs nothing on the defined path.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from .ir import (
    BITS,
    Buffer,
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
    Undef,
)
from .memory import Words

Effect: TypeAlias = tuple[str, int, int]
"""A store to an output: buffer, index, value."""

Code: TypeAlias = list[tuple[Callable[[Any, Any], Any], int, int, int]]
"""Each step is `registers[result] = function(registers[left], registers[right])`."""

_INSTANCE, _EFFECTS, _SCRATCH = range(3)


class PoisonObserved(Exception):
    """The message says what the poison was used as."""


@dataclass(frozen=True, slots=True)
class State:
    registers: list[Any]
    effects: list[Effect]

    def execute(self, code: Code) -> None:
        registers = self.registers
        for function, result, left, right in code:
            try:
                registers[result] = function(registers[left], registers[right])
            except TypeError:
                registers[result] = None

    def observe(self, register: int, use: str) -> int:
        value: int | None = self.registers[register]
        if value is None:
            raise PoisonObserved(use)
        return value


class Machine:
    """Decodes one module's instructions. Decode everything before the first `start`."""

    def __init__(self, module: Module) -> None:
        self._storage = module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._arrays = [(v.name, v.length) for v in module.variables if v.length is not None]
        self._registers: dict[Operand, int] = {name: k for k, name in enumerate(self._storage, 3)}
        self._initial: list[Any] = [None] * (3 + len(self._storage))

    def register(self, operand: Operand) -> int:
        register = self._registers.get(operand)
        if register is None:
            assert isinstance(operand, Const | Undef), f"{operand} is not declared"
            register = self._registers[operand] = len(self._initial)
            self._initial.append(operand.value if isinstance(operand, Const) else None)
        return register

    def start(self, instance: int, memory: dict[str, Words]) -> State:
        """The instance's stores go to `memory`."""
        state = State(self._initial.copy(), [])
        registers = state.registers
        registers[_INSTANCE], registers[_EFFECTS] = instance, state.effects
        for name, length in self._arrays:
            registers[self._registers[name]] = [None] * length
        for name, words in memory.items():
            if name in self._registers:
                registers[self._registers[name]] = words
        return state

    def decode(self, instructions: Iterable[Instruction]) -> Code:
        code: Code = []
        register = self.register
        for instruction in instructions:
            match instruction:
                case Compute(result, op, operands):
                    into = register(result)
                    sources = [register(operand) for operand in operands] or [_INSTANCE]
                    if op is Op.SELECT:
                        code.append((_pair, _SCRATCH, sources[1], sources[2]))
                        sources[1:] = [_SCRATCH]
                    function = _FUNCTIONS[self._types[result]][op]
                    code.append((function, into, sources[0], sources[-1]))
                case Load(result, source, index):
                    code.append((_load, register(result), register(source), register(index)))
                case Store(target, index, value):
                    code.append((_pair, _SCRATCH, register(index), register(value)))
                    item = self._storage[target]
                    if isinstance(item, Buffer) and item.role is Role.OUTPUT:
                        code.append((_recorder(item), _SCRATCH, _EFFECTS, _SCRATCH))
                    code.append((_store, _SCRATCH, register(target), _SCRATCH))
        return code


def _pair(left: Any, right: Any) -> tuple[Any, Any]:
    return left, right


def _select(condition: int, values: tuple[int, int]) -> int:
    return (values[0] + 0, values[1] + 0)[1 - condition]


def _load(words: Words, index: int | None) -> int | None:
    if index is None:
        raise PoisonObserved("an index")
    return words[index % len(words)]


def _store(words: Words, item: tuple[int | None, int | None]) -> None:
    if item[0] is None:
        raise PoisonObserved("an index")
    words[item[0] % len(words)] = item[1]


def _recorder(output: Buffer) -> Callable[[list[Effect], Any], Any]:
    def record(effects: list[Effect], item: tuple[int | None, int | None]) -> Any:
        index, value = item
        if index is None or value is None:
            raise PoisonObserved("an index" if index is None else "a stored value")
        effects.append((output.name, index % output.length, value))
        return item

    return record


def _functions(bits: int) -> dict[Op, Callable[[Any, Any], Any]]:
    """For results of this width. Each one does arithmetic on both operands, to meet poison."""
    mask = (1 << bits) - 1
    return {
        Op.ID: lambda a, _: a,
        Op.COPY: lambda a, _: a,
        Op.FREEZE: lambda a, _: a or 0,
        Op.CAST: lambda a, _: a & mask,
        Op.NOT: lambda a, _: a ^ mask,
        Op.ADD: lambda a, b: (a + b) & mask,
        Op.SUB: lambda a, b: (a - b) & mask,
        Op.MUL: lambda a, b: (a * b) & mask,
        Op.DIV: lambda a, b: a // (b + 0 or 1),
        Op.REM: lambda a, b: a % (b + 0 or 1),
        Op.SHL: lambda a, b: (a << b % bits) & mask,
        Op.SHR: lambda a, b: a >> b % bits,
        Op.AND: operator.and_,
        Op.OR: operator.or_,
        Op.XOR: operator.xor,
        Op.EQ: lambda a, b: 0 if a ^ b else 1,
        Op.NE: lambda a, b: 1 if a ^ b else 0,
        Op.LT: lambda a, b: 1 if a < b else 0,
        Op.LE: lambda a, b: 1 if a <= b else 0,
        Op.SELECT: _select,
    }


_FUNCTIONS = {type_: _functions(BITS[type_]) for type_ in Type}
