"""Finds each block's route to an exit, which an instance follows once its trip budget is spent.

A block's distance is the most steps from it to an exit when each fork takes its nearest edge. Two
kinds of fork cannot be made to. A counted loop's test leaves only when its count is up, so the
route runs through that test and no other exit of the loop. A *free* fork follows the program's own
values, so it is as far as its farthest successor. A fork that could keep an instance in a cycle
that way is not left free. The cost is linear.
"""

from collections import deque
from collections.abc import Collection, Sequence

from ....base.control_flow import Ending
from ....base.graph import predecessors
from ..topology import Topology
from .counters import CountedLoop

FAR = 1 << 30
"""The distance of a block that reaches no exit."""


def exit_distances(nodes: Topology, graph: Sequence[Sequence[int]], free: set[int]) -> list[int]:
    """Returns each block's distance from a return, or from an `unreachable` if the entry reaches no
    return. Removes from `free` the forks that cannot stay so."""
    for ending in (Ending.RETURN, Ending.UNREACHABLE):
        exits = [at for at, node in enumerate(nodes) if node.ending is ending]
        distance = _distances_to(exits, graph, free)
        if distance[0] < FAR:
            break
    return distance


def _distances_to(exits: list[int], graph: Sequence[Sequence[int]], free: set[int]) -> list[int]:
    """Searches breadth first, backwards from the exits. A free fork waits for all its successors.

    If the search runs dry while one is waiting, that fork lies on a cycle, and stops being free.
    """
    sources = predecessors(graph)
    distance = [FAR] * len(graph)
    for at in exits:
        distance[at] = 0
    unsettled = {at: len(graph[at]) for at in free}
    queue, waiting = deque(exits), deque[int]()
    while queue or waiting:
        if queue:
            at = queue.popleft()
        else:
            at = waiting.popleft()
            if distance[at] < FAR:
                continue
            free.remove(at)
            distance[at] = 1 + min(distance[target] for target in graph[at])
        for source in sources[at]:
            if distance[source] < FAR:
                continue
            if source not in free:
                distance[source] = distance[at] + 1
            elif unsettled[source] > 1:
                unsettled[source] -= 1
                waiting.append(source)
                continue
            else:
                distance[source] = 1 + max(distance[target] for target in graph[source])
            queue.append(source)
    return distance


def exit_routes(
    nodes: Topology, graph: Sequence[Sequence[int]], loops: Collection[CountedLoop]
) -> list[Sequence[int]]:
    """Returns the graph with only the edges that a route to an exit may take, given the counted
    loops, innermost first."""
    kept = list(graph)
    for loop in reversed(list(loops)):
        for at in loop.members:
            kept[at] = [target for target in graph[at] if target in loop.members]
        kept[loop.test] = [nodes[loop.test].successors[loop.exit]]
    return kept
