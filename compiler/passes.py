"""Which implementation of each pass a compilation uses.

A pass is a class whose decisions are small named methods, its rules. Drivers build passes through
a `Passes`, so a caller can put a subclass in the place of one without the pass knowing.
"""

from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Passes:
    """The subclasses that replace standard passes. `passes[Nest]` is the class to use for
    `Nest`."""

    replacements: tuple[type, ...] = ()

    def __getitem__(self, standard: type[T]) -> type[T]:
        for replacement in self.replacements:
            if issubclass(replacement, standard):
                return replacement
        return standard


STANDARD = Passes()


class PassError(Exception):
    """A pass raised an exception: a bug in the compiler, not in its input."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"
