"""Runs SPIR-V on the Vulkan device, in a child, since a driver starts threads and may crash."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...base.errors import MissingTool
from ...base.forked import each_in_child, in_child
from ...base.process import Run
from ...compiler.devices import DeviceLost, Rejected, Work
from ...compiler.devices.dispatch import bind, outputs
from ...compiler.devices.vulkan import INSTALL, LAVAPIPE, VulkanDevice, binding
from ..batch import Batch, Case
from ..stages import Shell
from ..verdict import Verdict, invalid
from .runner import Runner, wrong_result

_SECONDS = 5.0


class Vulkan(Runner):
    """One instance at a time: the driver is not under test, and divergence is where it errs."""

    name = "vulkan"
    suffixes = (".spv",)

    def __init__(self, adapter: str = LAVAPIPE) -> None:
        self._adapter = adapter
        name = in_child(lambda: _open(adapter).adapter_name, _SECONDS)
        if isinstance(name, Run):
            raise MissingTool(f"the Vulkan driver dies as it starts; {INSTALL}")
        self._name = name

    def version(self) -> str:
        return f"run on {self._name}"

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        results = each_in_child(self._difference, batches, lambda b: _SECONDS + len(b.data) / 20e3)
        found = {}
        for batch, result in zip(batches, results, strict=True):
            if isinstance(result, Run):
                result.refuse_trouble("the Vulkan driver")
                said = result.messages[-200:]
                found[batch.cases[0]] = invalid(f"the Vulkan driver gives up on the output: {said}")
            elif result is not None:
                found[batch.cases[0]] = wrong_result(result)
        return found

    def command(self, file: str, case: Case) -> Shell:
        launches = [list(Work([k]).encoded()) for k in range(case.expectation.instances)]
        words = case.expectation.as_json(adapter=self._adapter, launches=launches)
        files = (("vulkan.py", Path(binding.__file__).read_bytes()), ("case.json", words))
        return Shell(f"timeout 10 python3 vulkan.py {file} case.json", files)

    def _difference(self, batch: Batch) -> str | Run | None:
        device, expectation = _open(self._adapter), batch.cases[0].expectation
        try:
            kernel = device.load(batch.data, expectation.buffers)
            memory = bind(device, expectation.buffers, expectation.instances)
            for instance in range(expectation.instances):
                kernel.launch(Work([instance]), memory)
        except (Rejected, DeviceLost) as error:
            return Run(1, log=str(error))
        return expectation.difference(outputs(expectation.buffers, memory))


def optional_vulkan(adapter: str | None) -> Vulkan | None:
    """With no choice, lavapipe if it is there. A GPU is used only when it is named."""
    if adapter is not None:
        return None if adapter == "none" else Vulkan(adapter)
    try:
        return Vulkan()
    except MissingTool:
        return None


@cache
def _open(adapter: str) -> VulkanDevice:
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    if adapter == LAVAPIPE:
        os.environ.setdefault("VK_LOADER_DRIVERS_SELECT", "*lvp*")
    return VulkanDevice(adapter)
