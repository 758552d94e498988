"""Decides where each block of a reducible graph is written.

A block with one forward edge into it is an *arm*, and is written inside the branch that leads to
it. Any other is a *follower*, and is written after the construct of its immediate dominator. If
that dominator is in a loop which the block is not in, the block follows the loop instead. So a
merge is never sought across a back edge: it lies in the same loop iteration, or *epoch*, as its
conditional. Ramsey, "Beyond Relooper" (2022), places blocks by the dominator tree in much the same
way.

The blocks get *positions* in the order of writing, and each loop gets one more after its body,
called its *latch*. Then every edge that does not lead to an arm runs forward, to a follower or to
the latch of a construct around its source. The cost is O(E log V).
"""

from collections import Counter

from ...base.graph import immediate_dominators, predecessors
from ...base.loop_forest import NO_LOOP, loop_forest
from ..analysis.ancestry import Ancestry
from ..analysis.edges import block_graph
from ..ir import Jump, Switch
from ..ir.groups import convergent_in
from .draft import Draft


class Layout:
    def __init__(self, draft: Draft) -> None:
        self.blocks = draft.blocks
        self.graph = block_graph(draft.blocks)
        self.forest = loop_forest(self.graph)
        self._rank = {node: k for k, node in enumerate(self.forest.order)}
        self._sources = self._forward_sources()
        self._arms: set[int] = set()
        self.after_block: dict[int, list[int]] = {}
        """For each block, the followers of its construct."""
        self.after_loop: dict[int, list[int]] = {}
        """For each loop, its followers."""
        self.position: dict[int, int] = {}
        self.latch: dict[int, int] = {}
        self._place()
        self._number()

    def is_back_edge(self, source: int, target: int) -> bool:
        return self._rank[target] <= self._rank[source]

    def is_arm(self, source: int, target: int) -> bool:
        """Returns whether the edge's target is written inside its source's branch."""
        return target in self._arms and not self.is_back_edge(source, target)

    def destination(self, source: int, target: int) -> int:
        """Returns the position that an edge must get to."""
        return self.latch[target] if self.is_back_edge(source, target) else self.position[target]

    def must_follow_loop(self, node: int) -> bool:
        """Returns whether a block on the way out of a loop must be written after the loop.

        One with a convergent operation must. Inside the loop, instances that leave in different
        iterations would run it apart.
        """
        return any(convergent_in(self.blocks[node]))

    def _forward_sources(self) -> dict[int, list[int]]:
        """Returns each block's predecessors, without back edges.

        The cases of a switch may share an arm, so their edges count as one. The two edges of a
        branch may not, so they count as two.
        """
        forward: dict[int, list[int]] = {}
        for node, rank in self._rank.items():
            targets = self.graph[node]
            if isinstance(self.blocks[node].terminator, Switch):
                targets = list(dict.fromkeys(targets))
            forward[node] = [target for target in targets if self._rank[target] > rank]
        return predecessors(forward)

    def _place(self) -> None:
        """Makes each block but the entry an arm, or a follower of a block or of a loop."""
        forest = self.forest
        dominator = immediate_dominators(self.graph)
        loops = Ancestry(NO_LOOP)
        for loop, parent in reversed(forest.parent.items()):
            loops.add(loop, parent)
        exit_arms = self._exit_arms()
        for node in forest.order[1:]:
            inside, level = forest.innermost[dominator[node]], forest.level(node)
            if inside != level and node not in exit_arms:
                outermost_left = loops.ancestor(inside, loops.depth[level] + 1)
                self.after_loop.setdefault(outermost_left, []).append(node)
            elif len(self._sources[node]) > 1:
                self.after_block.setdefault(dominator[node], []).append(node)
            else:
                self._arms.add(node)

    def _exit_arms(self) -> set[int]:
        """Returns the blocks of straight-line code out of a loop, as in `{ ...; break; }`.

        They are written where they branch off, which spares the loop a dispatch. A loop's only exit
        is not one of them, since it makes the loop's merge.
        """
        forest, graph = self.forest, self.graph
        straight: set[int] = set()
        exits: Counter[int] = Counter()
        for node in reversed(forest.order):
            loop = forest.innermost[node]
            exits[loop] += len({to for to in graph[node] if loop not in (to, forest.level(to))})
            if (
                len(self._sources[node]) != 1
                or node in forest.parent
                or self.must_follow_loop(node)
            ):
                continue
            if isinstance(self.blocks[node].terminator, Jump):
                (to,) = graph[node]
                if to in straight or self._sources[to] != [node]:
                    straight.add(node)
            elif not graph[node]:
                straight.add(node)
        return {node for node in straight if exits[forest.innermost[self._sources[node][0]]] > 1}

    def _number(self) -> None:
        """Gives the blocks and the latches their positions: a block, its arms, and then its
        followers."""
        work = [(0, False)]
        while work:
            node, is_latch = work.pop()
            numbers = self.latch if is_latch else self.position
            numbers[node] = len(self.position) + len(self.latch)
            if is_latch:
                later = self.after_loop.get(node, [])
            else:
                if node in self.forest.parent:
                    work.append((node, True))
                later = [to for to in dict.fromkeys(self.graph[node]) if self.is_arm(node, to)]
                later += self.after_block.get(node, [])
            work += [(child, False) for child in reversed(later)]
