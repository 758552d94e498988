"""Real Vulkan drivers, as a check on what the interpreter says.

The reducer opens no device itself. Whoever has some hands them to a shader's meaning.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple, Protocol

from ..meaning.interface import Controlled
from ..meaning.runs import Strength
from .declarations import Binding
from .execution import Execution
from .loading import LoadedShader
from .memory import Region
from .results import Mismatch, mismatch


class Mishap(Enum):
    UNFIT = auto()  # the device lacks something that the run needs, so it was not tried
    REFUSES = auto()  # the driver's compiler fails or dies
    DIES = auto()
    HANGS = auto()


class NoResult(NamedTuple):
    mishap: Mishap
    cause: str

    def __str__(self) -> str:
        return self.cause


class Device(Protocol):
    @property
    def title(self) -> str: ...

    def dispatch(self, module: LoadedShader, like: Execution) -> Mapping[Binding, bytes] | NoResult:
        """Runs a valid shader on the inputs of an interpreted run, and returns its buffers."""


class Devices(Protocol):
    def objection(self, code: bytes) -> str | None:
        """Says why a module is not valid for Vulkan, if it is not. No driver may be given it."""

    def __iter__(self) -> Iterator[Device]: ...


def departure(
    device: Device, module: LoadedShader, expected: Execution
) -> Mismatch | NoResult | None:
    """Runs a module on a device, and returns any way in which it departs from another run."""
    buffers = device.dispatch(module, expected)
    if isinstance(buffers, NoResult):
        return buffers
    for binding, region in expected.regions.items():
        data = bytearray(buffers.get(binding, expected.inputs.buffers[binding]))
        if found := mismatch(region, Region(region.name, region.layout, data, region.granule)):
            return found
    return None


def confirm(
    devices: Iterable[Device],
    source: LoadedShader,
    compiled: LoadedShader,
    expected: Execution,
    strength: Strength,
) -> Controlled:
    """Looks for a device on which the source is right and the compiled module is wrong."""
    objections, excuses = [], []
    for device in devices:
        found = departure(device, source, expected)
        if isinstance(found, Mismatch):
            objections.append(f"on {device.title} the module itself leaves {found}")
            continue
        if found:
            excuses.append(f"{device.title}: {found}")
            continue
        found = departure(device, compiled, expected)
        if found is None:
            objections.append(f"on {device.title} the compiled module gives the right result")
        elif isinstance(found, Mismatch) or found.mishap in (Mishap.DIES, Mishap.HANGS):
            return Controlled()
        else:
            excuses.append(f"{device.title}: {found}")
    if objections:
        return Controlled("; ".join(objections))
    why = "; ".join(excuses) or "there is no Vulkan driver"
    if strength is Strength.UNDEFINED:
        return Controlled(f"only the interpreter finds the compiled module undefined: {why}")
    return Controlled(not_native=why)
