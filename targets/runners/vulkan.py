"""Runs SPIR-V on a Vulkan driver, and finds other drivers for a second opinion."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Self

from ...base.errors import MissingTool
from ...compiler.devices import Work
from ...compiler.devices.drivers import vulkan as binding
from ...compiler.devices.lavapipe import NAME as LAVAPIPE
from ...compiler.devices.vulkan import INSTALL
from ...reducer.shaders.values import Endless, Undecided, Undefined
from ..chain.batch import Batch, Case, Purpose
from ..chain.runner import Recompile, wrong_result
from ..chain.stages import Shell
from ..oracles.shaders import dispatched
from ..target import Capture
from ..verdict import PASSED, Verdict
from . import captures
from .driver import IMPATIENT, DriverRunner
from .shader_devices import ShaderDevices, only_lavapipe, software_drivers

_REMEMBERED = 256
"""Cases. A case comes back only while its own batch is blamed, so a few batches will do."""
_FUEL = 12
"""Blocks for each one that the module enters. Restructuring and merge-return add some."""


class Vulkan(DriverRunner):
    """A Vulkan driver as a neutral judge of another compiler's output."""

    name = "vulkan"
    suffixes = runs_captures = (".spv",)
    script, remedy = binding, INSTALL
    compile_seconds = 10.0
    tested = together = False
    interface: tuple[str, ...] = ()
    """The driver script's arguments after the adapter."""

    def __init__(
        self, adapter: str = LAVAPIPE, environment: Mapping[str, str] | None = None
    ) -> None:
        if environment is None and adapter == LAVAPIPE:
            environment = only_lavapipe()
        super().__init__(adapter, *self.interface, environment=environment)

    @property
    def smallest_workgroup(self) -> int:
        return int(self.about["subgroup_size"])

    @cached_property
    def others(self) -> list[Self]:
        """The other software drivers, wherever the loader is pointed. No GPU is used unasked."""
        found = []
        for adapter, environment in software_drivers():
            with suppress(MissingTool):
                if (other := type(self)(adapter, environment)).version() != self.version():
                    other.compile_seconds = IMPATIENT
                    found.append(other)
        return found

    @cached_property
    def devices(self) -> ShaderDevices:
        """This driver and the software ones, opened for captures."""
        return ShaderDevices((self.arguments[0], self.environment))

    def judge_capture(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        if self.tested:
            return captures.on_driver(capture.data, self.devices)
        return captures.after_compiler(capture.data, output, self.devices, on_device=True)

    def command(self, file: str, case: Case) -> Shell | None:
        if isinstance(case.subject, Capture):
            return captures.reproducer(case.subject.data, file, self.arguments[0])
        return super().command(file, case)


class WithoutWorkList(Vulkan):
    """Runs a shader whose instance is its thread's id, as in LLVM IR for the Vulkan platform."""

    interface = ("direct",)
    together = True  # but each instance has a workgroup of its own, so none diverge


class InterpretedFirst(Vulkan):
    """Of a campaign's cases, the driver gets only those that the SPIR-V interpreter cannot decide.

    A campaign reruns each new failure alone, and so on the driver, before it counts. A failing case
    comes back with its input and with each step of the tool. If its failure rests on the driver
    alone, the driver runs all of these, which is what shows a fault of its own.
    """

    def __init__(
        self, adapter: str = LAVAPIPE, environment: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(adapter, environment)
        self._undecided = deque[Case](maxlen=_REMEMBERED)
        self._endless = deque[tuple[Case, Verdict]](maxlen=_REMEMBERED)
        """Those that ran out of fuel and then failed on the driver, which is slow to say so."""

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        found: dict[Case, Verdict] = {}
        for batch in batches:
            (case,) = batch.cases
            after, wanted = self._interpreted(batch), case.expectation
            if isinstance(after, list):
                if wanted.difference_in(after):
                    found[case] = self._beyond_limits(case) or wrong_result(wanted.table(after))
            elif after is Endless and (known := dict(self._endless).get(case)):
                found[case] = known
            else:
                found |= super().judge([batch])
                if after is Endless and case in found and found[case].failed:
                    self._endless.append((case, found[case]))
        return found

    def judge_capture(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        return captures.after_compiler(capture.data, output, self.devices, on_device=False)

    def judge_candidate(self, capture: Capture, output: bytes, recompile: Recompile) -> Verdict:
        if captures.spares_failing_input(capture.data, output):
            return PASSED
        return self.judge_capture(capture, output, recompile)

    def _interpreted(self, batch: Batch) -> list[list[int]] | type[Endless] | None:
        """Returns every buffer's words afterwards, or None if only the driver can tell."""
        (case,) = batch.cases
        if case.purpose is not Purpose.SEARCH or case in self._undecided:
            return None
        wanted = case.expectation
        launches = [Work([instance]).encoded() for instance in range(wanted.instances)]
        fuel = _FUEL * (wanted.steps + wanted.instances)
        try:
            return dispatched(batch.data, launches, wanted.all_before(), fuel)
        except Endless:
            return Endless
        except Undefined:
            return None
        except Undecided:
            self._undecided.append(case)
            return None
