"""The reference interpreter: the meaning that every compiler and device is held to.

It follows edges and ignores declared structure, so it shares nothing with the passes that it
judges. Fuel is counted in blocks. Each instance runs alone, as a group of one: see `lockstep`.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .ir import Branch, Module, Return, Switch, Unreachable, place
from .ir.unwinding import unwinds
from .machine import Callee, Code, Effect, Executor, State, Status, Stopped, Trail
from .memory import Words, initial_memory
from .unwinding.executor import Driver, Unwinding

__all__ = ["DEFAULT_FUEL", "Executor", "Interpreter", "Status", "Trace"]

DEFAULT_FUEL = 100_000


@dataclass(frozen=True, slots=True)
class Trace:
    """What one instance did."""

    status: Status
    effects: list[Effect]
    path: list[str]
    """The blocks that it entered: the kernel's by label, and a function's as `name:label`."""
    memory: dict[str, Words]
    poison: str = ""
    """With `Status.UNDEFINED`: what the poison was used as, in the last block of the path."""


# The place, its code, whether it burns fuel, the deciding register, labels by its value, and the
# way otherwise: a label, the registers to return, or None for `unreachable`.
_Decoded: TypeAlias = tuple[str, Code, bool, int | None, dict[int, str], str | list[int] | None]


class _Graph(Executor):
    def __init__(
        self, name: str, body: Module, callees: Mapping[str, Callee], counted: Container[str] | None
    ) -> None:
        super().__init__(body, callees)
        machine, self._entry = self.machine, body.entry
        self._blocks: dict[str, _Decoded] = {}
        for block in body.blocks:
            register, cases = None, {}
            otherwise: str | list[int] | None
            match terminator := block.terminator:
                case Branch(condition, then, otherwise):
                    register, cases = machine.register(condition), {1: then}
                case Switch(selector, otherwise):
                    register, cases = machine.register(selector), dict(terminator.cases)
                case Return(values):
                    otherwise = [machine.register(value) for value in values]
                case Unreachable():
                    otherwise = None
                case _:
                    otherwise = terminator.target
            where, code = place(name, block.label), machine.decode(block.instructions)
            burns = counted is None or where in counted
            self._blocks[block.label] = (where, code, burns, register, cases, otherwise)

    def execute(self, state: State) -> Sequence[int]:
        blocks, path, fuel = self._blocks, state.trail.path, state.trail.fuel
        way: str | list[int] | None = self._entry
        registers, idle = state.registers, 0
        while isinstance(way, str):
            where, code, burns, register, cases, way = blocks[way]
            if burns and len(path) < fuel:
                path.append(where)
                idle = 0
            elif burns or (idle := idle + 1) > 2 * len(blocks):
                raise Stopped(Status.OUT_OF_FUEL)
            if code:
                state.execute(code)
            if register is not None:
                if (value := registers[register]) is None:
                    raise Stopped(Status.UNDEFINED, "a condition")
                way = cases.get(value, way)
        if way is None:
            raise Stopped(Status.UNREACHABLE)
        return way


class Interpreter:
    def __init__(self, module: Module, counted: Container[str] | None = None) -> None:
        """With `counted`, only those places burn fuel and enter the path.

        Given the places of a pass's input, its output then stops at the same point on the same
        fuel. An instance that circles among the other blocks is out of fuel too.
        """
        self._module = module
        self._driver = Driver(module) if unwinds(module) else None
        callees: dict[str, Callee] = {}
        for each in module.functions:
            callees[each.name] = self._executor(each.name, each.body, callees, counted).call
        self.callees = callees
        self._kernel = self._executor("", module, callees, counted)

    def _executor(
        self, name: str, body: Module, callees: Mapping[str, Callee], counted: Container[str] | None
    ) -> Executor:
        if self._driver:
            return Unwinding(name, body, callees, counted, self._driver)
        return _Graph(name, body, callees, counted)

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
        trail = Trail([], [], fuel)
        try:
            self._kernel.execute(self._kernel.machine.start(trail, instance, memory))
        except Stopped as stop:
            return Trace(stop.status, trail.effects, trail.path, memory, stop.use)
        return Trace(Status.RETURNED, trail.effects, trail.path, memory)
