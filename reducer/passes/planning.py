"""Works out the `Reshape` that deletes a set of blocks, or that changes a few edges.

An edge into a deleted block must lead somewhere else. Each deleted block therefore picks one of its
successors, and its edges follow those picks to a surviving block. So every new edge stands for an
old path. The picks aim at the survivor that comes soonest in dominator order, which keeps the
nesting of loops and branches, and with it most failures.

Two invariants hold. A survivor that was reachable stays reachable, and one that could reach an exit
still can. A block that must branch for either to hold is not deleted. The cost is linear in the
size of the function.
"""

from collections.abc import Collection, Mapping
from functools import cached_property

from ...base.graph import distances, predecessors, reachable, representative
from ..edits import Reshape
from ..outline import Ending, Function

# How many times only the forks nearest to an exit are kept, before all doubtful ones are. More
# rounds would delete a few more blocks, but each round walks the whole graph.
_RESCUE_ROUNDS = 3


def straighten(function: Function) -> Reshape | None:
    """Plans to move all statements to the entry, which then leads straight to the last return."""
    entry, *others = function.blocks
    last = next((block for block in reversed(others) if block.ending is Ending.RETURN), None)
    gone = [block.label for block in others if block is not last]
    if not (gone and entry.successors):
        return None
    slots: list[str | None] = [None] * len(entry.successors)
    if last:
        slots[0] = last.label
    forward = dict.fromkeys(gone, entry.label)
    successors = {entry.label: tuple(slots)}
    return Reshape(function.name, successors, frozenset(gone), forward, keep_payload=True)


class Planner:
    """Plans edits of one function's graph.

    `depth` has each reachable block's distance from the entry, and `to_exit` the distance to an
    exit of each block that can reach one. The exits are the returns, or if there are none, the
    other blocks with no successor.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.graph = function.graph()
        self.predecessors = predecessors(self.graph)
        self.depth = distances(self.graph, [function.entry])
        self.pinned = {block.label for block in function.blocks if block.pinned}
        live = [block for block in function.blocks if block.label in self.depth]
        self._returns = [block.label for block in live if block.ending is Ending.RETURN]
        self._exits = self._returns or [block.label for block in live if not block.successors]
        self.to_exit = distances(self.predecessors, self._exits)

    def delete(self, labels: Collection[str]) -> Reshape | None:
        """Plans to delete those of the blocks that can go without cutting a survivor off.

        Returns None if none can.
        """
        deleted = {label for label in labels if label in self.graph} - {self.function.entry}
        kept_exits = [label for label in self._exits if label not in deleted] or self._exits[-1:]
        deleted.difference_update(kept_exits)
        picks = self._pick_paths_to_survivors(deleted)
        self._pick_soonest(deleted, picks)
        for label in deleted - picks.keys():
            if label in self._exits:
                picks[label] = kept_exits[-1]
            elif label in self.to_exit and self._towards_exit(label) not in self.pinned:
                picks[label] = self._towards_exit(label)
        self._keep_paths_to_exits(deleted, picks)
        if not deleted:
            return None

        forward = {label: representative(picks, label) for label in deleted}
        forward = {
            label: target
            for label, target in forward.items()
            if target not in deleted and label not in self.pinned
        }
        successors = {
            label: tuple(forward.get(target) if target in deleted else target for target in targets)
            for label, targets in self.graph.items()
            if label not in deleted and not deleted.isdisjoint(targets)
        }
        return self.rewire(successors, deleted, forward)

    def redirect(self, label: str, target: str, keep_payload: bool = False) -> Reshape | None:
        """Plans to delete one block, and to lead the edges that entered it to `target`."""
        if target in self.pinned and label not in self.pinned:
            return None
        entry = target if label == self.function.entry else None
        successors = self.diverted(label, target)
        return self.rewire(successors, {label}, {label: target}, entry, keep_payload)

    def diverted(self, label: str, target: str) -> dict[str, tuple[str, ...]]:
        """Returns the successors of a block's predecessors, with `target` in the block's place."""
        return {
            source: tuple(target if old == label else old for old in self.graph[source])
            for source in self.predecessors[label]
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
        """Plans to give blocks new successors, and to delete those that then become unreachable.

        Blocks that were unreachable before stay, but lose their edges to deleted blocks. The
        arguments are the fields of `Reshape`.
        """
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
        forwarded = {old: new for old, new in (forward or {}).items() if new not in gone}
        return Reshape(self.function.name, changed, gone, forwarded, entry, keep_payload)

    @cached_property
    def position(self) -> dict[str, int]:
        """Numbers the reachable blocks in dominator-tree order, each loop before what follows."""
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

    def _pick_soonest(self, deleted: set[str], picks: dict[str, str]) -> None:
        """Picks, for each deleted block, the successor that leads to the soonest survivor.

        A block that has a pick already keeps it.
        """
        position = self.position
        soonest: dict[str, int] = {}  # the position of the survivor to which each pick leads
        for label in reversed(position):
            if label not in deleted:
                continue
            options = {}
            for target in [picks[label]] if label in picks else self.graph[label]:
                if target in self.pinned:
                    continue
                if target not in deleted:
                    # A loop's header counts as coming straight after its latch.
                    options[target] = max(position[target], position[label])
                elif target in soonest:
                    options[target] = soonest[target]
            if options:
                picks[label] = min(options, key=options.__getitem__)
                soonest[label] = options[picks[label]]

    def _towards_exit(self, label: str) -> str:
        """Returns the successor that is nearest to an exit."""
        targets = [target for target in self.graph[label] if target in self.to_exit]
        return min(targets, key=self.to_exit.__getitem__)

    def _pick_paths_to_survivors(self, deleted: set[str]) -> dict[str, str]:
        """Picks successors that keep a shortest path from the entry to each survivor.

        A deleted block can pick only one successor, so a block at which two such paths part is
        taken out of `deleted`.
        """
        picks: dict[str, str] = {}
        joined = {self.function.entry}
        for label in self.depth:
            if label in deleted:
                continue
            while label not in joined:
                joined.add(label)
                parent = self._parent(label, deleted, joined)
                if parent in deleted and (parent in picks or label in self.pinned):
                    deleted.remove(parent)
                    picks.pop(parent, None)
                elif parent in deleted:
                    picks[parent] = label
                label = parent
        return picks

    def _parent(self, label: str, deleted: set[str], joined: set[str]) -> str:
        """Returns a predecessor on a shortest path from the entry.

        A survivor is best, and next a deleted block that no other path uses yet.
        """
        depth = self.depth[label] - 1
        earlier = [source for source in self.predecessors[label] if self.depth.get(source) == depth]
        return min(earlier, key=lambda source: (source in deleted, source in joined))

    def _keep_paths_to_exits(self, deleted: set[str], picks: dict[str, str]) -> None:
        """Takes out of `deleted` the forks without which some block could not reach an exit."""
        for attempt in range(_RESCUE_ROUNDS + 1):
            graph = dict(self.graph)
            for label in deleted:
                graph[label] = (picks[label],) if label in picks else ()
            reach_exit = distances(predecessors(graph), self._exits)
            stuck = [
                label
                for label in reachable(graph)
                if label in deleted and label in self.to_exit and label not in reach_exit
            ]
            forks = [label for label in stuck if picks.get(label) != self._towards_exit(label)]
            nearest = [label for label in forks if self._towards_exit(label) in reach_exit]
            for label in nearest if nearest and attempt < _RESCUE_ROUNDS else forks:
                deleted.remove(label)
                picks.pop(label, None)
            if not forks:
                return
