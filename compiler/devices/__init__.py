"""Where modules run: the table of devices, and their one interface."""

from collections.abc import Callable

from ..errors import UserError
from .base import (
    JUNK,
    BeyondLimits,
    Device,
    DeviceLost,
    Kernel,
    Limits,
    Memory,
    Rejected,
    Words,
    Work,
)


def _interp(adapter: str | None, optimise: bool) -> Device:
    from .interp import InterpDevice

    return InterpDevice()


def _cpu(adapter: str | None, optimise: bool) -> Device:
    from .cpu import CpuDevice

    return CpuDevice(optimise)


def _cuda(adapter: str | None, optimise: bool) -> Device:
    from .cuda import CudaDevice

    return CudaDevice(adapter, optimise)


def _wgpu(adapter: str | None, optimise: bool) -> Device:
    from .webgpu import WgpuDevice

    return WgpuDevice(adapter)


def _vulkan(adapter: str | None, optimise: bool) -> Device:
    from .vulkan import VulkanDevice

    return VulkanDevice(adapter)


DEVICES: dict[str, Callable[[str | None, bool], Device]] = {
    "interp": _interp,
    "cpu": _cpu,
    "cuda": _cuda,
    "wgpu": _wgpu,
    "vulkan": _vulkan,
}


def open_device(name: str, *, adapter: str | None = None, optimise: bool = True) -> Device:
    """Opens a device by name, or raises `MissingTool` if it cannot run here.

    `adapter` picks a GPU by number or part of its name. `optimise` runs LLVM at O2.
    """
    if name not in DEVICES:
        raise UserError(f"there is no device {name!r}; choose from {', '.join(DEVICES)}")
    return DEVICES[name](adapter, optimise)


__all__ = [
    "DEVICES",
    "JUNK",
    "BeyondLimits",
    "Device",
    "DeviceLost",
    "Kernel",
    "Limits",
    "Memory",
    "Rejected",
    "Words",
    "Work",
    "open_device",
]
