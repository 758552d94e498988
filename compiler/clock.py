"""How much of a run is spent inside the compiler under test, which no tuning of ours can remove."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class CompilerClock:
    compiler_seconds = 0.0

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Counts the time of its block as the compiler's."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.compiler_seconds += time.perf_counter() - start
