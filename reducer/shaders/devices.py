"""Real Vulkan drivers, as a check on what the interpreter says.

The reducer opens no device itself. Whoever has some hands them to a shader's meaning.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from .declarations import Binding
from .inputs import Inputs


class Trouble(Enum):
    UNFIT = auto()  # the device lacks something that the shader needs, so it was not tried
    REFUSES = auto()  # the driver's compiler fails, dies or hangs
    DIES = auto()
    HANGS = auto()


class NoResult(NamedTuple):
    trouble: Trouble
    cause: str


class Device(Protocol):
    @property
    def title(self) -> str: ...

    def dispatch(self, code: bytes, entry: str, inputs: Inputs) -> Mapping[Binding, bytes] | NoResult:
        """Runs a shader, and returns its storage buffers as it leaves them."""


class Devices(Protocol):
    def objection(self, code: bytes) -> str | None:
        """Says why a module is not valid for Vulkan, if it is not. No driver may be given it."""

    def all(self) -> Sequence[Device]: ...
