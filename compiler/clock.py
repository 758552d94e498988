"""Where a run's time goes. No tuning of ours can remove the compiler's own part."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from functools import cached_property


class Part(StrEnum):
    GENERATE = "generate"
    INTERPRET = "interpret"
    EMIT = "emit"
    COMPILER = "compiler"
    VALIDATE = "validate"
    EXECUTE = "execute"


class CompilerClock:
    @cached_property
    def spent(self) -> defaultdict[Part, float]:
        """Seconds, each counted for one part alone."""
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
