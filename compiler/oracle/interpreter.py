"""The reference interpreter: the meaning that every compiler and device is held to.

It follows edges and ignores declared structure, so it shares nothing with the passes that it
judges. An instance burns one unit of *fuel* for each block that it enters, and stops when that runs
out. Each instance runs alone, as a group of one; `lockstep` runs those that cooperate.
"""

from collections.abc import Container, Mapping

from ...base.frozen import frozen
from ..ir import Module
from ..ir.operations import fitted
from ..ir.unwinding import unwinds
from .machine import Callee, Effect, Executor, Meanings, Status, Stopped, Trail
from .memory import Words, initial_memory
from .unwinding import Resumer, Unwinding
from .walk import Walk

__all__ = ["DEFAULT_FUEL", "Executor", "Interpreter", "Status", "Trace"]

DEFAULT_FUEL = 100_000
"""Stops an endless instance within a fraction of a second. The exact value matters little."""


def usual_fuel(module: Module) -> int:
    """Returns how many blocks an instance of a test case may enter. Generated ones need
    far fewer."""
    return 2_000 + 50 * module.size


@frozen
class Trace:
    """What one instance did."""

    status: Status
    effects: list[Effect]
    path: list[str]
    """The blocks that it entered: the kernel's by label, and a function's as `name:label`."""
    memory: dict[str, Words]
    poison: str = ""
    """With `Status.UNDEFINED`: what the poison was used as, in the last block of the path."""


class Interpreter:
    """Runs instances of one module."""

    def __init__(
        self, module: Module, counted: Container[str] | None = None, meanings: Meanings = fitted
    ) -> None:
        """With `counted`, only those blocks burn fuel and enter the path.

        Given the blocks of a pass's input, its output then stops at the same point on the same
        fuel. An instance that circles among the other blocks is out of fuel too. `meanings`
        replaces what the operations compute.
        """
        self._module, self._meanings = module, meanings
        self._resumer = Resumer(module) if unwinds(module) else None
        callees: dict[str, Callee] = {}
        for each in module.functions:
            callees[each.name] = self._executor(each.name, each.body, callees, counted).call
        self.callees = callees
        self._kernel = self._executor("", module, callees, counted)

    def _executor(
        self, name: str, body: Module, callees: Mapping[str, Callee], counted: Container[str] | None
    ) -> Executor:
        if self._resumer:
            return Unwinding(name, body, callees, counted, self._meanings, self._resumer)
        return Walk(name, body, callees, counted, self._meanings)

    def run(
        self,
        instance: int,
        seed: int = 0,
        fuel: int = DEFAULT_FUEL,
        memory: dict[str, Words] | None = None,
    ) -> Trace:
        """Runs one instance, with its inputs filled from `seed`.

        Given `memory`, which is the instance's own words of each buffer, it runs on that in place.
        """
        if memory is None:
            memory = initial_memory(self._module, instance, seed)
        trail = Trail([], [], fuel)
        try:
            self._kernel.execute(self._kernel.machine.start(trail, instance, memory))
        except Stopped as stop:
            return Trace(stop.status, trail.effects, trail.path, memory, stop.use)
        return Trace(Status.RETURNED, trail.effects, trail.path, memory)
