"""Which scalar variables may be read before they are next written. Sets are the bits of an int."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from ..ir import Block, Operand, operands, reads, results
from .loops import Graph


@dataclass(frozen=True, slots=True)
class Live:
    bits: int
    places: Mapping[str, int]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self.bits & self.places.get(name, 0))


class Liveness:
    """Quickest when the blocks are in reverse postorder."""

    def __init__(self, blocks: Sequence[Block], graph: Graph) -> None:
        self._places: dict[str, int] = {}
        self._before, self._after, written = [], [0] * len(blocks), []
        sources: list[list[int]] = [[] for _ in blocks]
        for at, block in enumerate(blocks):
            live, kills = self._bits(reads(block.terminator)), 0
            for step in reversed(block.instructions):
                kills |= (bits := self._bits(results(step)))
                live = live & ~bits | self._bits(operands(step))
            self._before.append(live)
            written.append(kills)
            for target in graph[at]:
                sources[target].append(at)
        work = list(range(1 - len(blocks), 1))  # a heap of negated positions, so the last is first
        while work:
            at = -heappop(work)
            for source in sources[at]:
                if new := self._before[at] & ~self._after[source]:
                    self._after[source] |= new
                    self._before[source] |= new & ~written[source]
                    heappush(work, -source)

    def before(self, block: int) -> Live:
        return Live(self._before[block], self._places)

    def after(self, block: int) -> Live:
        return Live(self._after[block], self._places)

    def _bits(self, some: Sequence[Operand]) -> int:
        bits, places = 0, self._places
        for each in some:
            if isinstance(each, str):
                bits |= places.get(each) or places.setdefault(each, 1 << len(places))
        return bits
