"""What a campaign tells its guidance about the causes that it has found."""

from typing import NamedTuple, TypeAlias

from ..generator import Topology


class KnownCause(NamedTuple):
    share: float
    """The share of the cases so far that failed with this cause."""
    remedies: tuple[str, ...]
    """What keeps it out of a case: the needs that the generator can leave out, and the cures."""
    graph: Topology = ()
    """The topology of its reduced case, or an empty one if that is no module."""


Advice: TypeAlias = tuple[KnownCause, ...]
