"""Runs SPIR-V on a Vulkan driver, and finds other drivers for a second opinion."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from ...base.errors import MissingTool
from ...compiler.devices.vulkan import INSTALL, LAVAPIPE, binding
from .driver import IMPATIENT, Driver

_CHOICE = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LOADER_DRIVERS_SELECT")
_BROWSERS = ("/usr/lib/chromium", "/usr/lib64/chromium-browser", "/opt/google/chrome")
"""Each has SwiftShader, a software driver that shares no code with Mesa's."""


class Vulkan(Driver):
    """As a neutral judge of another compiler's output."""

    name = "vulkan"
    suffixes = (".spv",)
    script, remedy = binding, INSTALL
    compile_seconds = 10.0
    tested = together = False

    def __init__(
        self, adapter: str = LAVAPIPE, environment: Mapping[str, str] | None = None
    ) -> None:
        if environment is None and adapter == LAVAPIPE:  # the others would only cost time to load
            environment = {_CHOICE[2]: os.environ.get(_CHOICE[2], "*lvp*")}
        super().__init__(adapter, environment=environment)

    @cached_property
    def others(self) -> list[Self]:
        """The software ones, wherever the loader is pointed. A GPU is not used unasked."""
        unset = dict.fromkeys(_CHOICE, "")
        manifests = (Path(folder, "vk_swiftshader_icd.json") for folder in _BROWSERS)
        beside = [str(path) for path in manifests if path.is_file()][:1]
        choices = [("SwiftShader", unset | dict.fromkeys(_CHOICE[:2], path)) for path in beside]
        choices = choices or [("SwiftShader", {})]
        found = []
        for adapter, environment in (*choices, (LAVAPIPE, unset)):
            with suppress(MissingTool):
                if (other := type(self)(adapter, environment)).version() != self.version():
                    other.compile_seconds = IMPATIENT
                    found.append(other)
        return found


def optional_vulkan(adapter: str | None) -> Vulkan | None:
    """With no choice, lavapipe if it is there. A GPU is used only when it is named."""
    if adapter is not None:
        return None if adapter == "none" else Vulkan(adapter)
    try:
        return Vulkan()
    except MissingTool:
        return None
