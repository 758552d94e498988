"""Single moves on blocks, edges, cases and suspends, which finish what `regions` began.

Forwarding blocks and parallel edges are often the bug, so nothing is tidied without a test. Each
generator below lists the moves of one kind, and the passes at the end of the file combine them.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..edits import Join, Reshape, Unwrap
from ..outline import Block, Ending, Function
from ..result import D
from ..search import Search
from .planning import Planner
from .strategies import Move, bisect, one_by_one

# With fewer parallel edges than this, a batch saves one test at most, so `edges` takes them.
_FEWEST_PARALLELS = 3

_Moves = Callable[[Planner], Iterator[Move]]


class _Edge(NamedTuple):
    """A name for an edge that, unlike the number of its slot, survives the loss of other edges."""

    source: str
    target: str
    repeat: int  # how many earlier slots of the source have the same target


def _pass(*kinds: _Moves) -> Callable[[Search[D]], None]:
    """Returns a pass that tries these kinds of move one by one, and starts again on a success."""

    def run(search: Search[D]) -> None:
        def moves() -> Iterator[Move]:
            for function in search.best.outline():
                planner = Planner(function)
                for kind in kinds:
                    for name, make in kind(planner):
                        yield (kind, function.name, name), make

        one_by_one(search, moves)

    return run


def _deletions(planner: Planner) -> Iterator[Move]:
    """Deletes the blocks that cannot be bypassed: the unreachable and the pinned."""
    for block in planner.function.blocks:
        if block.pinned or block.label not in planner.depth:
            yield block.label, partial(planner.delete, [block.label])


def _bypasses(planner: Planner) -> Iterator[Move]:
    """Leads the edges of a block with one successor to that successor.

    A fork is not bypassed: dropping one of its edges first tells more for one test.
    """
    for label, targets in planner.graph.items():
        onward = set(targets) - {label}
        if len(onward) == 1:
            yield label, partial(planner.redirect, label, onward.pop())


def _hoists(planner: Planner) -> Iterator[Move]:
    """Bypasses a block, but moves its statements up to a dominator.

    The entry's statements survive other moves, so it is offered only when one other block is left.
    """
    blocks = planner.function.blocks
    if len(blocks) > 2:
        blocks = blocks[1:]
    for block in blocks:
        if not block.statements:
            continue
        for target in dict.fromkeys(block.successors):
            if target != block.label:
                move = partial(planner.redirect, block.label, target, keep_payload=True)
                yield (block.label, target), move


def _shifts(planner: Planner) -> Iterator[Move]:
    """Moves a suspend to the end of a block that jumps to the same place."""
    blocks = {block.label: block for block in planner.function.blocks}
    for block in planner.function.blocks[1:]:
        if block.ending is Ending.SUSPEND and len(block.successors) == 1:
            for source in planner.predecessors[block.successors[0]]:
                if blocks[source].ending is Ending.JUMP:
                    yield (block.label, source), partial(_shift, planner, block, source)


def _shift(planner: Planner, block: Block, host: str) -> tuple[Reshape, Join] | None:
    """Plans to put the suspending block between `host` and its target, and then to join the two."""
    label, target = block.label, block.successors[0]
    if label == target:
        return None
    joining = Join(planner.function.name, frozenset([label]))
    return planner.rewire({**planner.diverted(label, target), host: (label,)}), joining


def _twins(planner: Planner) -> Iterator[Move]:
    """Merges two blocks that have the same successors. That makes all exits twins."""
    earlier: dict[frozenset[str], str] = {}
    for block in planner.function.blocks[1:]:
        key = frozenset(block.successors)
        if key in earlier:
            for pair in ((block.label, earlier[key]), (earlier[key], block.label)):
                yield pair, partial(planner.redirect, *pair)
        earlier[key] = block.label


def _edges(block: Block) -> Iterator[_Edge]:
    """Lists a block's edges in the order of its slots."""
    seen: Counter[str] = Counter()
    for target in block.successors:
        yield _Edge(block.label, target, seen[target])
        seen[target] += 1


def _without_edges(planner: Planner, edges: Collection[_Edge]) -> Reshape:
    sources = {edge.source for edge in edges}
    return planner.rewire(
        {
            block.label: tuple(None if edge in edges else edge.target for edge in _edges(block))
            for block in planner.function.blocks
            if block.label in sources
        }
    )


def _edge_drops(planner: Planner) -> Iterator[Move]:
    """Drops one edge of a fork, starting with the last so that a switch keeps its default."""
    for block in planner.function.blocks:
        if len(block.successors) > 1:
            for edge in reversed(list(_edges(block))):
                yield edge, partial(_without_edges, planner, {edge})


def parallels(search: Search[D]) -> None:
    """Drops the edges that repeat another, all at once where the test allows."""
    for function in search.best.outline():
        _drop_parallels(search, function.name)


def _drop_parallels(search: Search[D], name: str) -> None:
    def function() -> Function:
        return next(function for function in search.best.outline() if function.name == name)

    def repeats() -> list[_Edge]:
        edges = [edge for block in function().blocks for edge in _edges(block) if edge.repeat]
        return [edge for edge in edges if (_edge_drops, name, edge) not in search.refused]

    def without(edges: Sequence[_Edge]) -> D | None:
        return search.best.apply(_without_edges(Planner(function()), set(edges)))

    edges = repeats()[::-1]
    if len(edges) >= _FEWEST_PARALLELS:
        needed = bisect(search, [edges], without, lambda: set(repeats()))
        search.refused.update((_edge_drops, name, edge) for edge in needed)


def _unrolls(planner: Planner) -> Iterator[Move]:
    """Lets a loop run once: its back edges lead out, in place of the edge that did."""
    loops = planner.function.loops
    latches: dict[str, list[str]] = {}
    for latch, target in loops.back_edges:
        latches.setdefault(target, []).append(latch)
    for block in planner.function.blocks:
        header = loops.innermost.get(block.label)
        if header is None or latches[header] == [block.label]:  # a plain drop does as much
            continue
        for edge in _edges(block):
            if edge.target != header and loops.depth_around(edge.target) < loops.depth[header]:
                yield edge, partial(_unroll, planner, block, edge, header, latches[header])


def _unroll(
    planner: Planner, block: Block, exit_edge: _Edge, header: str, latches: list[str]
) -> Reshape | None:
    if exit_edge.target in planner.pinned or header in planner.pinned:
        return None
    slots: dict[str, tuple[str | None, ...]] = {latch: planner.graph[latch] for latch in latches}
    slots[block.label] = tuple(None if edge == exit_edge else edge.target for edge in _edges(block))
    for latch in latches:
        slots[latch] = tuple(
            exit_edge.target if target == header else target for target in slots[latch]
        )
    return planner.rewire(slots)


def _returns(planner: Planner) -> Iterator[Move]:
    """Makes a block return instead of jumping."""
    for block in planner.function.blocks[1:]:
        if len(block.successors) == 1:
            yield block.label, partial(planner.rewire, {block.label: (None,)})


def _contractions(planner: Planner) -> Iterator[Move]:
    """Folds a fork into the fork before it, which becomes a switch."""
    forks = {
        block.label: block
        for block in planner.function.blocks
        if block.ending in (Ending.BRANCH, Ending.SWITCH)
    }
    for label, block in forks.items():
        sources = planner.predecessors[label]
        if len(sources) == 1 and sources[0] in forks and sources[0] != label:
            yield label, partial(_contract, planner, forks[sources[0]], block)


def _contract(planner: Planner, above: Block, below: Block) -> Reshape | None:
    if below.label == planner.function.entry:
        return None
    first, *rest = below.successors
    slots = (*[first if target == below.label else target for target in above.successors], *rest)
    return planner.rewire({above.label: slots}, [below.label], {below.label: above.label})


def _unwraps(planner: Planner) -> Iterator[Move]:
    """Makes one terminator plainer, as `Unwrap` describes."""
    for block in planner.function.blocks:
        if block.merge is not None or block.ending not in (Ending.JUMP, Ending.RETURN):
            yield block.label, partial(Unwrap, planner.function.name, frozenset([block.label]))


def _joinable(function: Function) -> list[str]:
    """Returns the reachable blocks whose only predecessor has no other successor."""
    planner = Planner(function)
    labels = []
    for label in list(planner.depth)[1:]:
        sources = planner.predecessors[label]
        if len(sources) == 1 and len(planner.graph[sources[0]]) == 1:
            labels.append(label)
    return labels


def join(search: Search[D]) -> None:
    """Joins straight lines of blocks, all at once where the test allows."""

    def joinable() -> list[tuple[str, str]]:
        found = [(f.name, label) for f in search.best.outline() for label in _joinable(f)]
        return [place for place in found if (join, place) not in search.refused]

    def joined(places: Sequence[tuple[str, str]]) -> D | None:
        candidate = search.best
        for name in dict.fromkeys(name for name, _ in places):
            labels = frozenset(label for function, label in places if function == name)
            candidate = candidate.apply(Join(name, labels)) or candidate
        return candidate

    places = joinable()
    chunks = [[place] for place in places] if search.thorough else [places]
    needed = bisect(search, chunks, joined, lambda: set(joinable()))
    search.refused.update((join, place) for place in needed)


blocks = _pass(_deletions, _bypasses, _twins)
# `edges` has the moves of `blocks` too, since a dropped edge often lets a block go at once.
edges = _pass(_deletions, _bypasses, _twins, _unrolls, _edge_drops, _contractions)
unwrap = _pass(_unwraps)
hoist = _pass(_hoists, _shifts, _returns)
