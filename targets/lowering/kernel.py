"""What cfgcut needs of a compiler's output in order to schedule it, in any format."""

from abc import ABC, abstractmethod
from typing import Generic, TypeAlias, TypeVar

from ...compiler.oracle.memory import Words
from ..oracles.coroutines.oracles import StageFailed
from ..verdict import Kind

OwnBuffers: TypeAlias = dict[str, Words]
"""One instance's words of each input and output, by the buffer's name."""


class BrokenContract(StageFailed):
    """The output is no stage kernel. The symptom names the rule, and the detail says what to do."""

    def __init__(self, symptom: str, detail: str) -> None:
        super().__init__(Kind.INVALID_OUTPUT, symptom, detail)


class Undecided(Exception):
    """The interpreter cannot tell what a stage does. That is neither a pass nor a failure."""


class Frame(ABC):
    """The memory of one slot. It stays at its address, so it may hold pointers into itself."""

    @abstractmethod
    def word(self, index: int) -> int | None:
        """Returns a word, or None if it is undefined."""

    @abstractmethod
    def set_word(self, index: int, value: int | None) -> None: ...


F = TypeVar("F", bound=Frame)


class StageKernel(ABC, Generic[F]):
    """A compiler's output, loaded."""

    words: int
    """The length of a frame."""

    @abstractmethod
    def restarted(self, keeps_undefined: bool) -> "StageKernel[F]":
        """Returns the kernel as a new process has it, with its globals at their first values.

        Unless it `keeps_undefined`, it may put junk in the place of a value that its format leaves
        to chance. It never does that to poison.
        """

    @abstractmethod
    def new_frame(self) -> F: ...

    @abstractmethod
    def run_stage(self, instance: int, frame: F, buffers: OwnBuffers) -> None:
        """Runs the stage that the frame's token names. Raises `StageFailed` or `Undecided`.

        An instance gets the same frame and buffers in each stage. Its outputs are in the buffers
        once it has ended.
        """
