"""A realistic bug, put back into the reference compiler to measure the fuzzer and the reducer."""

from collections.abc import Callable
from dataclasses import dataclass

from ...compiler.passes import Passes


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    area: str
    """`restructuring`, `reconvergence`, `coroutines` or `schedulers`."""
    summary: str
    replacement: type
    """A subclass of one pass, with one rule overridden."""
    silent: bool
    """Whether the compiler reports success and only the results are wrong."""

    @property
    def passes(self) -> Passes:
        return Passes((self.replacement,))


def listing(
    faults: list[Fault], area: str, name: str, summary: str, silent: bool = True
) -> Callable[[type], type]:
    """Returns a decorator that adds its class to `faults`."""

    def add(replacement: type) -> type:
        faults.append(Fault(name, area, summary, replacement, silent))
        return replacement

    return add
