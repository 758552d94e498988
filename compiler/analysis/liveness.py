"""Finds the scalar variables that are live: those that may be read before they are next written.

This is the usual backward data-flow analysis, with each set held as the bits of an int.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from ...base.graph import predecessors
from ...base.loop_forest import NumberedGraph
from ..ir import Block, Operand, operands, reads, results


@dataclass(frozen=True, slots=True)
class Live:
    """A set of live variables, to be asked with `in`."""

    bits: int
    bit_of: Mapping[str, int]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self.bits & self.bit_of.get(name, 0))


class Liveness:
    """The live variables at the start and the end of each block. It is quickest to work out when
    the blocks are in reverse postorder."""

    def __init__(self, blocks: Sequence[Block], graph: NumberedGraph) -> None:
        self._bit_of: dict[str, int] = {}
        self._before, self._after, written = [], [0] * len(blocks), []
        sources = predecessors(graph)
        for block in blocks:
            live, kills = self._bits(reads(block.terminator)), 0
            for step in reversed(block.instructions):
                assigned = self._bits(results(step))
                kills |= assigned
                live = (live & ~assigned) | self._bits(operands(step))
            self._before.append(live)
            written.append(kills)
        work = list(range(1 - len(blocks), 1))  # a heap of negated positions, so the last is first
        while work:
            at = -heappop(work)
            for source in sources[at]:
                if new := self._before[at] & ~self._after[source]:
                    self._after[source] |= new
                    self._before[source] |= new & ~written[source]
                    heappush(work, -source)

    def before(self, block: int) -> Live:
        return Live(self._before[block], self._bit_of)

    def after(self, block: int) -> Live:
        return Live(self._after[block], self._bit_of)

    def _bits(self, some: Sequence[Operand]) -> int:
        """Returns the set of the variables among some operands. A new one gets the next bit."""
        bits, bit_of = 0, self._bit_of
        for each in some:
            if isinstance(each, str):
                bits |= bit_of.get(each) or bit_of.setdefault(each, 1 << len(bit_of))
        return bits
