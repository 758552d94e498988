"""What the pipelines of all tools have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

Pass = TypeVar("Pass")


@dataclass(frozen=True)
class Pipeline(ABC, Generic[Pass]):
    """A tool's passes, in the order in which it runs them."""

    passes: tuple[Pass, ...]
    is_fixed: bool = False
    """Each pass needs those before it, so the pipeline can be cut short but not thinned out."""

    @abstractmethod
    def options(self) -> tuple[str, ...]:
        """Returns the options that make the tool run just these passes."""

    @abstractmethod
    def names(self) -> list[str]:
        """Returns what a user would call each pass."""

    def __len__(self) -> int:
        return len(self.passes)

    def keeping(self, passes: Sequence[Pass]) -> Self:
        return replace(self, passes=tuple(passes))

    def prefix(self, count: int) -> Self:
        """Returns the pipeline of the first so many passes."""
        return self.keeping(self.passes[:count])

    def after(self, count: int) -> Self:
        """Returns the pipeline without the first so many passes."""
        return self.keeping(self.passes[count:])
