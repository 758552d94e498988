"""What a reduction gives back."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from .document import Document, Size

D = TypeVar("D", bound=Document)


@dataclass(frozen=True, slots=True)
class Step:
    """One improvement of the best document, with the tests and the time spent until then."""

    tests: int
    seconds: float
    name: str  # of the pass that made it
    size: Size


@dataclass(slots=True)
class Cost:
    """What one pass took and won, over all its runs."""

    tests: int = 0
    seconds: float = 0.0  # the tests' time included
    steps: int = 0
    blocks: int = 0
    instructions: int = 0


@dataclass(frozen=True, slots=True)
class Reduction(Generic[D]):
    """The result of `reduce`: the smallest failing document, and how it was reached."""

    best: D
    before: Size
    tests: int  # the distinct candidates put to the test, the input among them
    seconds: float
    history: tuple[Step, ...]  # starts with the input
    minimal: bool  # it ran to the end, rather than out of tests or time
    minimality: str  # what was shown, as a sentence

    @property
    def after(self) -> Size:
        return self.best.size()
