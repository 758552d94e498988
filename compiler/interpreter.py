"""The reference interpreter: the meaning that every compiler and device is held to.

It follows edges and ignores declared structure, so it shares nothing with the passes that it
judges. Fuel is counted in blocks.
"""

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from .ir import Branch, Module, Return, Switch, Unreachable
from .machine import Code, Effect, Machine, PoisonObserved
from .memory import Words, initial_memory

DEFAULT_FUEL = 100_000


class Status(StrEnum):
    RETURNED = "returned"
    UNREACHABLE = "unreachable"
    OUT_OF_FUEL = "out-of-fuel"
    UNDEFINED = "undefined"


@dataclass(frozen=True, slots=True)
class Trace:
    """What one instance did."""

    status: Status
    effects: list[Effect]
    path: list[str]
    """The labels of the blocks that it entered."""
    memory: dict[str, Words]
    poison: str = ""
    """With `Status.UNDEFINED`: what the poison was used as, in the last block of the path."""


# Code, whether it burns fuel, the deciding register, labels by its value, and the way otherwise.
_Decoded: TypeAlias = tuple[Code, bool, int | None, dict[int, str], str | Status]


class Interpreter:
    def __init__(self, module: Module, counted: Container[str] | None = None) -> None:
        """With `counted`, only those blocks burn fuel and enter the path.

        Given the labels of a pass's input, its output then stops at the same point on the same
        fuel. An instance that circles among the other blocks is out of fuel too.
        """
        self._module = module
        self._machine = machine = Machine(module)
        self._blocks: dict[str, _Decoded] = {}
        for block in module.blocks:
            register, cases = None, {}
            otherwise: str | Status
            match terminator := block.terminator:
                case Branch(condition, then, otherwise):
                    register, cases = machine.register(condition), {1: then}
                case Switch(selector, otherwise):
                    register, cases = machine.register(selector), dict(terminator.cases)
                case Return():
                    otherwise = Status.RETURNED
                case Unreachable():
                    otherwise = Status.UNREACHABLE
                case _:
                    otherwise = terminator.target
            code = machine.decode(block.instructions)
            burns = counted is None or block.label in counted
            self._blocks[block.label] = (code, burns, register, cases, otherwise)

    def run(
        self,
        instance: int,
        seed: int = 0,
        fuel: int = DEFAULT_FUEL,
        memory: dict[str, Words] | None = None,
    ) -> Trace:
        """Given `memory`, the instance's own words of each buffer, it runs on that in place."""
        if memory is None:
            memory = initial_memory(self._module, instance, seed)
        state = self._machine.start(instance, memory)
        blocks, label = self._blocks, self._module.entry
        path: list[str] = []
        idle = 0
        try:
            while type(label) is not Status:
                code, burns, register, cases, otherwise = blocks[label]
                if burns and len(path) < fuel:
                    path.append(label)
                    idle = 0
                elif burns or (idle := idle + 1) > 2 * len(blocks):
                    return Trace(Status.OUT_OF_FUEL, state.effects, path, memory)
                if code:
                    state.execute(code)
                if register is None:
                    label = otherwise
                else:
                    label = cases.get(state.observe(register, "a condition"), otherwise)
        except PoisonObserved as use:
            return Trace(Status.UNDEFINED, state.effects, path, memory, str(use))
        return Trace(label, state.effects, path, memory)
