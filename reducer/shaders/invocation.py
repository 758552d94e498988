"""The state of one invocation."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

SELF = 0
"""No id is 0, so an invocation keeps itself there among its values, for the steps that need it."""
DISCARDED = -1 << 32
"""Where a step with no result puts it. No id is this, and neither is any id negated."""


class Frame(NamedTuple):
    """A call that has not returned."""

    resume: int
    """The place after the call."""
    label: int
    result: int
    iterations: dict[int, int]
    """The caller's."""


@dataclass(slots=True, eq=False)
class Invocation:
    number: int
    """Its position in the whole dispatch."""
    group: int
    values: dict[int, Any]
    """By id. SPIR-V has no recursion, so one table serves all functions. A scalar variable is kept
    here too, under its negated id, so that to load or store it is only to copy."""
    at: int
    """The place at which it goes on."""
    label: int
    """The block that holds that place."""
    frames: list[Frame] = field(default_factory=list)
    has_ended: bool = False
    has_unfenced_writes: bool = False
    """Whether it has written to a buffer since its last memory barrier."""
    iterations: dict[int, int] = field(default_factory=dict)
    """How often it has been at the header of each loop that it is in, by the merge block."""
    trace: int = 0
    """A hash of the way that it has taken since it was last known to be with its whole subgroup."""

    def dynamic_instance(self) -> tuple[Any, ...]:
        """Is equal for invocations that wait at the same instruction, call and iteration."""
        return self.at, self.iterations, [(each.resume, each.iterations) for each in self.frames]
