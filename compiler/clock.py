"""Measures where a run's time goes, so that the compiler's part can be told from cfgcut's own."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from functools import cached_property


class Part(StrEnum):
    """What time can be spent on."""

    GENERATE = "generate"
    INTERPRET = "interpret"
    EMIT = "emit"
    COMPILER = "compiler"
    VALIDATE = "validate"
    EXECUTE = "execute"


class CompilerClock:
    """Gives a target or a device a count of the seconds that it has spent on each part."""

    @cached_property
    def spent(self) -> defaultdict[Part, float]:
        """The seconds of each part. No second is counted for two."""
        return defaultdict(float)

    @property
    def compiler_seconds(self) -> float:
        return self.spent[Part.COMPILER]

    @compiler_seconds.setter
    def compiler_seconds(self, seconds: float) -> None:
        self.spent[Part.COMPILER] = seconds

    def compiling(self) -> AbstractContextManager[None]:
        """Counts the time of its block as the compiler's."""
        return self.timing(Part.COMPILER)

    @contextmanager
    def timing(self, part: Part) -> Iterator[None]:
        """Counts the time of its block, less what is counted within it."""
        start = time.perf_counter() - sum(self.spent.values())
        try:
            yield
        finally:
            seconds = time.perf_counter() - sum(self.spent.values()) - start
            self.spent[part] += max(0.0, seconds)
