"""Works out the `Reshape` that deletes a set of blocks, or that changes a few edges.

Each deleted block is forwarded along its own edges to the survivor that comes soonest, so every
new edge stands for an old path, and the nesting stays. Survivors stay reachable and keep a way
out: a block that is needed as a fork for either is spared. The cost is linear in the function.
"""

from collections.abc import Collection, Mapping
from functools import cached_property

from ...base.graph import distances, predecessors, reachable, representative
from ..edits import Reshape
from ..outline import Ending, Function

_RESCUE_ROUNDS = 3


def straighten(function: Function) -> Reshape | None:
    """Moves all statements to the entry, which leads straight to the last return."""
    entry, *others = function.blocks
    last = next((block for block in reversed(others) if block.ending is Ending.RETURN), None)
    gone = frozenset(block.label for block in others if block is not last)
    if not (gone and entry.successors):
        return None
    slots = (last.label if last else None, *[None] * (len(entry.successors) - 1))
    forward = dict.fromkeys((block.label for block in others if block is not last), entry.label)
    return Reshape(function.name, {entry.label: slots}, gone, forward, keep_payload=True)


class Planner:
    """Plans edits of one function's graph."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.graph = function.graph()
        self.sources = predecessors(self.graph)
        self.depth = distances(self.graph, [function.entry])
        self.pinned = {block.label for block in function.blocks if block.pinned}
        live = [block for block in function.blocks if block.label in self.depth]
        self._returns = [block.label for block in live if block.ending is Ending.RETURN]
        self._exits = self._returns or [block.label for block in live if not block.successors]
        self.to_exit = distances(self.sources, self._exits)

    def delete(self, labels: Collection[str]) -> Reshape | None:
        """Deletes those of the blocks that can go without cutting a survivor off."""
        doomed = {label for label in labels if label in self.graph} - {self.function.entry}
        kept_exits = [label for label in self._exits if label not in doomed] or self._exits[-1:]
        doomed.difference_update(kept_exits)
        way = self._ways_to_survivors(doomed)
        self._ways_onward(doomed, way)
        for label in doomed - way.keys():
            if label in self._exits:
                way[label] = kept_exits[-1]
            elif label in self.to_exit and self._way_out(label) not in self.pinned:
                way[label] = self._way_out(label)
        self._spare_ways_out(doomed, way)
        if not doomed:
            return None

        forward = {label: representative(way, label) for label in doomed}
        forward = {
            label: target
            for label, target in forward.items()
            if target not in doomed and label not in self.pinned
        }
        successors = {
            label: tuple(forward.get(target) if target in doomed else target for target in targets)
            for label, targets in self.graph.items()
            if label not in doomed and not doomed.isdisjoint(targets)
        }
        return self.rewire(successors, doomed, forward)

    def redirect(self, label: str, target: str, keep_payload: bool = False) -> Reshape | None:
        """Deletes one block, and leads its edges to another."""
        if target in self.pinned and label not in self.pinned:
            return None
        entry = target if label == self.function.entry else None
        successors = self.diverted(label, target)
        return self.rewire(successors, {label}, {label: target}, entry, keep_payload)

    def diverted(self, label: str, target: str) -> dict[str, tuple[str, ...]]:
        """The slots of a block's predecessors, with another block in its place."""
        return {
            source: tuple(target if old == label else old for old in self.graph[source])
            for source in self.sources[label]
            if source != label
        }

    def rewire(
        self,
        successors: Mapping[str, tuple[str | None, ...]],
        dropped: Collection[str] = (),
        forward: Mapping[str, str] | None = None,
        entry: str | None = None,
        keep_payload: bool = False,
    ) -> Reshape:
        """Adds the blocks that become unreachable to those dropped, and the edges to them."""
        graph = {
            label: [target for target in successors.get(label, targets) if target is not None]
            for label, targets in self.graph.items()
        }
        live = distances(graph, [entry or self.function.entry])
        gone = frozenset(dropped).union(label for label in self.depth if label not in live)
        changed = {label: slots for label, slots in successors.items() if label not in gone}
        for label in self.graph.keys() - self.depth.keys() - gone:
            if not gone.isdisjoint(graph[label]):
                slots = successors.get(label, self.graph[label])
                changed[label] = tuple(None if target in gone else target for target in slots)
        stand_ins = {old: new for old, new in (forward or {}).items() if new not in gone}
        return Reshape(self.function.name, changed, gone, stand_ins, entry, keep_payload)

    @cached_property
    def position(self) -> dict[str, int]:
        """The reachable blocks in dominator-tree order, with a loop's body before what follows."""
        dominators, loops = self.function.dominators, self.function.loops
        order: dict[str, int] = {}
        stack = [self.function.entry]
        while stack:
            label = stack.pop()
            order[label] = len(order)
            children = dominators.children[label]
            if len(children) > 1:
                children = sorted(children, key=loops.depth_around, reverse=True)[::-1]
            stack += children
        return order

    def _ways_onward(self, doomed: set[str], way: dict[str, str]) -> None:
        """Adds to `way` a successor for each doomed block: the one towards the survivor that comes
        soonest, which keeps the nesting as it is."""
        position = self.position
        soonest: dict[str, int] = {}  # a loop's header counts as coming straight after its latch
        for label in reversed(position):
            if label not in doomed:
                continue
            options = {
                target: soonest[target]
                if target in doomed
                else max(position[target], position[label])
                for target in ([way[label]] if label in way else self.graph[label])
                if (target in soonest or target not in doomed) and target not in self.pinned
            }
            if options:
                way[label] = min(options, key=options.__getitem__)
                soonest[label] = options[way[label]]

    def _way_out(self, label: str) -> str:
        """The successor that is nearest to an exit."""
        targets = [target for target in self.graph[label] if target in self.to_exit]
        return min(targets, key=self.to_exit.__getitem__)

    def _ways_to_survivors(self, doomed: set[str]) -> dict[str, str]:
        """For each doomed block on a path from the entry to a survivor, the next block on that
        path.

        A deleted block can forward to only one place, so one at which such paths part is taken out
        of `doomed`.
        """
        way: dict[str, str] = {}
        joined = {self.function.entry}
        for label in self.depth:
            if label in doomed:
                continue
            while label not in joined:
                joined.add(label)
                parent = self._parent(label, doomed, joined)
                if parent in doomed and (parent in way or label in self.pinned):
                    doomed.remove(parent)
                    way.pop(parent, None)
                elif parent in doomed:
                    way[parent] = label
                label = parent
        return way

    def _parent(self, label: str, doomed: set[str], joined: set[str]) -> str:
        earlier = [s for s in self.sources[label] if self.depth.get(s, -2) == self.depth[label] - 1]
        return min(earlier, key=lambda source: (source in doomed, source in joined))

    def _spare_ways_out(self, doomed: set[str], way: dict[str, str]) -> None:
        """Takes out of `doomed` the forks without which some block could no longer reach an
        exit."""
        for attempt in range(_RESCUE_ROUNDS + 1):
            graph = {
                label: targets if label not in doomed else [way[label]] if label in way else []
                for label, targets in self.graph.items()
            }
            free = distances(predecessors(graph), self._exits)
            stuck = [
                label
                for label in reachable(graph)
                if label in doomed and label in self.to_exit and label not in free
            ]
            forks = [label for label in stuck if way.get(label) != self._way_out(label)]
            nearest = [label for label in forks if self._way_out(label) in free]
            for label in nearest if nearest and attempt < _RESCUE_ROUNDS else forks:
                doomed.remove(label)
                way.pop(label, None)
            if not forks:
                return
