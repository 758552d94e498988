"""What guidance is told of the causes that have been found."""

from typing import NamedTuple, TypeAlias

from ..generator import Topology


class KnownCause(NamedTuple):
    share: float
    """Of the cases so far."""
    remedies: tuple[str, ...]
    """Needs that the generator can leave out, and cures."""
    graph: Topology = ()
    """Of its reduced case."""


Advice: TypeAlias = tuple[KnownCause, ...]
