"""Runs a body by following its edges. Declared structure is ignored."""

from collections.abc import Container, Mapping, Sequence
from typing import TypeAlias

from ..ir import Block, Branch, Module, Return, Switch, Unreachable, place
from .machine import Callee, Code, Executor, Meanings, State, Status, Stopped

# The place, its code, whether it burns fuel, the deciding register, labels by its value, and the
# way otherwise: a label, the registers to return, or None for `unreachable`.
_Decoded: TypeAlias = tuple[str, Code, bool, int | None, dict[int, str], str | list[int] | None]


class Walk(Executor):
    def __init__(
        self,
        name: str,
        body: Module,
        callees: Mapping[str, Callee],
        counted: Container[str] | None,
        meanings: Meanings,
    ) -> None:
        super().__init__(body, callees, meanings)
        self._name, self._entry, self._counted = name, body.entry, counted
        self._blocks = {block.label: block for block in body.blocks}
        self._decoded: dict[str, _Decoded] = {}
        """A block is decoded when it is first entered, since many never are."""

    def code(self, block: Block) -> Code:
        return self.machine.decode(block.instructions)

    def _decode(self, label: str, state: State) -> _Decoded:
        machine, block = self.machine, self._blocks[label]
        register, cases, end = None, {}, block.terminator
        otherwise: str | list[int] | None
        if isinstance(end, Branch):
            register, cases = machine.register(end.condition), {1: end.then}
            otherwise = end.otherwise
        elif isinstance(end, Switch):
            register, cases = machine.register(end.selector), dict(end.cases)
            otherwise = end.default
        elif isinstance(end, Return):
            otherwise = [machine.register(value) for value in end.values]
        else:
            otherwise = None if isinstance(end, Unreachable) else end.target
        where = place(self._name, label)
        burns = self._counted is None or where in self._counted
        self._decoded[label] = (where, self.code(block), burns, register, cases, otherwise)
        machine.catch_up(state)
        return self._decoded[label]

    def execute(self, state: State) -> Sequence[int]:
        decoded, path, fuel = self._decoded, state.trail.path, state.trail.fuel
        way: str | list[int] | None = self._entry
        registers, idle = state.registers, 0
        while isinstance(way, str):
            where, code, burns, register, cases, way = decoded.get(way) or self._decode(way, state)
            if burns and len(path) < fuel:
                path.append(where)
                idle = 0
            elif burns or (idle := idle + 1) > 2 * len(self._blocks):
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
