"""The way out of every block: what an instance follows once it has been round its loops enough.

A block's distance is the most steps from it to an end when each fork takes its nearest way. Two
kinds of fork cannot be told to. A counted loop's test leaves when its count is up, so the way out
runs through that test and no other exit. A *free* fork follows the program's own values, so it is
as far as its farthest way. One that could keep an instance in a cycle is not left free.
Cost: linear.
"""

from collections import deque
from collections.abc import Collection, Sequence

from ....base.control_flow import Ending
from ..topology import Topology
from .counters import Counted

FAR = 1 << 30


def distances(nodes: Topology, ways: Sequence[Sequence[int]], free: set[int]) -> list[int]:
    """To a return, or, with no return in reach, to an `unreachable`. Shrinks `free` as it must."""
    sources: list[list[int]] = [[] for _ in nodes]
    for at, some in enumerate(ways):
        for way in some:
            sources[way].append(at)
    for end in (Ending.RETURN, Ending.UNREACHABLE):
        distance = [0 if node.ending is end else FAR for node in nodes]
        queue = deque(at for at, node in enumerate(nodes) if node.ending is end)
        unsettled = {at: len(ways[at]) for at in free}
        waiting: deque[int] = deque()
        while queue or waiting:
            if not queue and distance[at := waiting.popleft()] == FAR:
                free.remove(at)
                distance[at] = 1 + min(distance[way] for way in ways[at])
                queue.append(at)
            for source in sources[at := queue.popleft()] if queue else ():
                if distance[source] < FAR:
                    continue
                if source not in free:
                    distance[source] = distance[at] + 1
                elif unsettled[source] > 1:
                    unsettled[source] -= 1
                    waiting.append(source)
                    continue
                else:
                    distance[source] = 1 + max(distance[way] for way in ways[source])
                queue.append(source)
        if distance[0] < FAR:
            break
    return distance


def ways_out(
    nodes: Topology, ways: Sequence[Sequence[int]], loops: Collection[Counted]
) -> list[Sequence[int]]:
    """Of those ways, the ones that a way out may take. The loops come innermost first."""
    kept = list(ways)
    for loop in reversed(list(loops)):
        for at in loop.members:
            kept[at] = [way for way in ways[at] if way in loop.members]
        kept[loop.test] = [nodes[loop.test].successors[loop.exit]]
    return kept
