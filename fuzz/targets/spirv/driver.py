"""Runs a tool's SPIR-V on a Vulkan driver, in a child, and compares it with the interpreter."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ....compiler.devices.base import Work
from ....compiler.errors import MissingTool
from ..expectation import Expectation
from ..tools.forked import each_in_child, in_child
from ..tools.run import Run
from ..tools.shell import Shell
from . import vulkan

LAVAPIPE = "llvmpipe"
_INSTALL = "install Mesa's lavapipe (on Debian: apt install mesa-vulkan-drivers)"
_SECONDS = 5.0


class Driver:
    def __init__(self, adapter: str) -> None:
        self._adapter = adapter
        try:
            name = in_child(lambda: _open(adapter).name, _SECONDS)
        except vulkan.VulkanError as error:
            raise MissingTool(f"{error}; {_INSTALL}") from None
        if isinstance(name, Run):
            raise MissingTool(f"the Vulkan driver dies as it starts; {_INSTALL}")
        self.name = name

    def differences(self, jobs: Sequence[tuple[bytes, Expectation]]) -> list[str | Run | None]:
        """For each shader: how its result is wrong, or the `Run` in which the driver gave up."""

        def difference(job: tuple[bytes, Expectation]) -> str | Run | None:
            code, expectation = job
            launches, buffers = _launches(expectation), expectation.all_before()
            try:
                return expectation.difference_in(_open(self._adapter).run(code, launches, buffers))
            except vulkan.VulkanError as error:
                return Run(1, log=str(error))

        return each_in_child(difference, jobs, lambda job: _SECONDS + len(job[0]) / 20_000)

    def shell(self, shader: str, expectation: Expectation) -> Shell:
        case = expectation.as_json(adapter=self._adapter, launches=_launches(expectation))
        script = Path(vulkan.__file__)
        files = ((script.name, script.read_bytes()), ("case.json", case))
        return Shell(f"python3 {script.name} {shader} case.json", files)


def optional_driver(adapter: str | None) -> Driver | None:
    """With no choice, lavapipe if it is there. A GPU is used only when it is named."""
    if adapter is not None:
        return None if adapter == "none" else Driver(adapter)
    try:
        return Driver(LAVAPIPE)
    except MissingTool:
        return None


def _launches(expectation: Expectation) -> list[list[int]]:
    """One instance at a time: the driver is not under test, and divergence is where it errs."""
    return [list(Work([instance]).encoded()) for instance in range(expectation.instances)]


@cache
def _open(adapter: str) -> vulkan.Vulkan:
    """Only in a child, since a driver starts threads."""
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    if adapter == LAVAPIPE:
        os.environ.setdefault("VK_LOADER_DRIVERS_SELECT", "*lvp*")
    return vulkan.Vulkan(adapter)
