"""A realistic bug, put back into the reference compiler to measure the fuzzer and the reducer."""

from dataclasses import dataclass

from ...compiler.passes import Passes


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    area: str
    """`restructuring`, `coroutines` or `schedulers`."""
    summary: str
    replacement: type
    """A subclass of one pass, with one rule overridden."""
    silent: bool
    """Whether the compiler reports success and only the results are wrong."""

    @property
    def passes(self) -> Passes:
        return Passes((self.replacement,))
