"""Runs a body by following its edges. Declared structure is ignored."""

from collections.abc import Container, Mapping, Sequence
from typing import TypeAlias

from ..ir import Block, Branch, Module, Return, Switch, Unreachable, place
from .machine import Callee, Code, Executor, Meanings, State, Status, Stopped

_Next: TypeAlias = str | list[int] | None
"""What follows a block: a label, the registers to return, or None for `unreachable`."""
_Decoded: TypeAlias = tuple[str, Code, bool, int | None, dict[int, str], _Next]
"""A block, as a plain tuple for speed: its place, its code, whether it burns fuel, the register
that decides, the labels by that one's value, and what follows otherwise."""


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
        """Decodes a block's instructions. A subclass may add steps of its own."""
        return self.machine.decode(block.instructions)

    def _decode(self, label: str, state: State) -> _Decoded:
        machine, block = self.machine, self._blocks[label]
        register, cases, end = None, {}, block.terminator
        otherwise: _Next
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
        to: _Next = self._entry
        registers = state.registers
        # Counts the blocks since the last that burnt fuel. A run of them that is twice as long
        # as the body has blocks is taken to be endless.
        idle = 0
        while isinstance(to, str):
            where, code, burns, register, cases, to = decoded.get(to) or self._decode(to, state)
            if burns and len(path) < fuel:
                path.append(where)
                idle = 0
            else:
                idle += 1
                if burns or idle > 2 * len(self._blocks):
                    raise Stopped(Status.OUT_OF_FUEL)
            if code:
                state.execute(code)
            if register is not None:
                value = registers[register]
                if value is None:
                    raise Stopped(Status.UNDEFINED, "a condition")
                to = cases.get(value, to)
        if to is None:
            raise Stopped(Status.UNREACHABLE)
        return to
