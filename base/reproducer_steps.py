"""What the commands of a reproducer do, as data.

A reproducer is a shell command, such as `opt ... && lli ...`. To turn it into a test for LLVM's own
suite, an exporter must know which tool runs with which flags, and what is then checked. Targets
say so with these steps and fixtures store them, so that nothing has to parse the command back.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class ToolStep:
    """Runs a program that names its input file, and its output file if it writes one."""

    words: tuple[str, ...]
    """The program and its arguments. For a script, the command that the script stands in for."""
    timeout: int | None = None
    """If the failure is that this step does not end, the seconds to wait for it."""


@dataclass(frozen=True, slots=True)
class ReducibleStep:
    """Checks that no cycle in the LLVM IR from the step before has two entries."""

    timeout: int | None = None


@dataclass(frozen=True, slots=True)
class BufferWords:
    """The words of one buffer, for all the instances in turn."""

    before: tuple[int, ...]
    after: tuple[int, ...] = ()
    """The words that it must hold after the run. Only an output buffer has them."""


@dataclass(frozen=True, slots=True)
class RunStep:
    """Runs a kernel in the LLVM IR from the step before, and checks what it computes.

    The kernel takes an instance's number, and a pointer to that instance's words of each buffer.
    """

    function: str
    instances: int
    buffers: tuple[BufferWords, ...]
    typed_pointers: bool = False
    """Whether the IR is in the dialect of LLVM 14."""
    timeout: int | None = None

    @property
    def has_whole_buffers(self) -> bool:
        """Whether every buffer has the same number of words for each instance, and at least one."""
        return all(
            len(buffer.before) >= self.instances
            and len(buffer.before) % self.instances == 0
            and len(buffer.after) in (0, len(buffer.before))
            for buffer in self.buffers
        )


ReproducerStep: TypeAlias = ToolStep | ReducibleStep | RunStep


def complete_steps(
    steps: Sequence[ReproducerStep | None], hangs_after: float | None = None
) -> tuple[ReproducerStep, ...]:
    """Returns the steps of a reproducer, or none if one of its commands is not described.

    `hangs_after` is the time limit in seconds, if the failure is that the last step does not end.
    """
    described = [step for step in steps if step is not None]
    if not described or len(described) < len(steps):
        return ()
    if hangs_after is not None:
        described[-1] = replace(described[-1], timeout=math.ceil(hangs_after))
    return tuple(described)
