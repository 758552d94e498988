"""Computes what thousands of instances should, sooner than the interpreter could.

Unoptimised code on the CPU gives the outputs. It only ever clears a module: when a GPU disagrees
with it, the interpreter decides.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...compiler.devices import Kernel, Limits, Words
from ...compiler.devices.cpu import CpuDevice
from ...compiler.devices.dispatch import dispatch
from ...compiler.ir import Module
from ..oracles.coroutines.unsplit import Expected, Unsplit

INTERPRETED = 16
"""Instances that the interpreter always runs, so that few undefined modules reach native code."""

_FUEL = 1_000
"""The loop iterations of an instance. They are well under any device's, since restructuring adds
some."""


class FastOracle:
    """Runs modules as unoptimised code on the CPU."""

    def __init__(self) -> None:
        self._cpu = CpuDevice(optimise=False)
        self._cpu.limits = Limits(fuel=_FUEL)

    def compile(self, modules: Sequence[Module]) -> list[Kernel]:
        if not modules:
            return []
        return self._cpu.compile([replace(module, settings=()) for module in modules])

    def outputs(self, kernel: Kernel, instances: int, seed: int = 0) -> dict[str, Words] | None:
        """Returns the outputs, or None unless every instance returns, and soon."""
        outputs, stopped = dispatch(self._cpu, kernel, instances, seed)
        return None if stopped else outputs


class FastUnsplit(Unsplit):
    """Gives a coroutine's expected outputs from the CPU, and from the interpreter where that stops
    early."""

    def __init__(self, module: Module, oracle: FastOracle, interpreted: int = INTERPRETED) -> None:
        super().__init__(module)
        super()._run(interpreted, 0)
        self._oracle = oracle
        (self._kernel,) = oracle.compile([module])

    def _run(self, instances: int, seed: int) -> Expected:
        outputs = self._oracle.outputs(self._kernel, instances, seed)
        if outputs is None:
            return super()._run(instances, seed)
        self.longest_path = self.fuel
        return Expected(list(range(instances)), outputs, {}, {})
