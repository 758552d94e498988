"""The values that a shader computes with, and the ways in which a run stops short.

An integer is held unsigned, and a composite is a tuple. A float is a Python float if it is known
exactly, and a `floats.Bounded` if arithmetic made it. Any scalar may instead be an `Unknown`.

A place is the position of an instruction in its module. `places.py` puts it into words.
"""

from dataclasses import dataclass
from typing import Any


class Stop(Exception):
    """A run ends without a result.

    The reason completes "the shader ...", as "divides by zero" does. That of `Unsupported` names a
    construct instead.
    """

    def __init__(self, reason: str, at: int | None = None, origin: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.at = reason, at
        self.origin = origin
        """The place of the other instruction that the reason speaks of."""


class Undefined(Stop):
    """The shader has undefined behaviour, or lets an undefined value decide something."""


class Endless(Stop):
    """The shader has not ended within its limit."""


class Undecided(Stop):
    """What the shader does next is up to the driver."""


class Unsupported(Undecided):
    """The shader uses something that the interpreter does not execute."""


@dataclass(frozen=True, slots=True, eq=False)
class Unknown:
    """A scalar that the interpreter cannot name. It may be copied and computed with."""

    what: str
    at: int | None = None

    def used(self, use: str, at: int | None) -> Stop:
        """Returns what comes of a use that needs the value, such as a branch."""
        kind = Undefined if isinstance(self, UndefinedValue) else Undecided
        return kind(f"{use} {self.what}", at, self.at)


class UndefinedValue(Unknown):
    """A value that no correct shader depends on."""

    __slots__ = ()


class Uninitialised(UndefinedValue):
    """What a variable holds before it is written. A load makes it an `UndefinedValue`."""

    __slots__ = ()

    def read(self, at: int) -> UndefinedValue:
        return UndefinedValue(self.what, at)


class OpenValue(Unknown):
    """A value that a correct shader may have, but that differs from one driver to another."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class SpecialFloat(OpenValue):
    """A NaN, an infinity or a denormal. A copy keeps its bits, but arithmetic may ignore it."""

    bits: int = 0


def unknown_among(*values: Any) -> Unknown:
    """Returns the value of an operation that has an unknown operand. An undefined one wins."""
    unknown = [value for value in values if isinstance(value, Unknown)]
    chosen = next((value for value in unknown if isinstance(value, UndefinedValue)), unknown[0])
    return OpenValue(chosen.what, chosen.at) if isinstance(chosen, SpecialFloat) else chosen


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value
