"""The second pass, which gives every cycle one entry, with no cloning.

A loop that is entered from the side gets a *dispatcher* as its new header. Each edge to one of the
loop's entries records in the variable `entry` which one it wants, and goes to the dispatcher.
Entries are numbered so that those of an inner loop form a range. So a dispatcher either picks a
block of its own loop, or hands on to the dispatcher of an inner one.

An edge passes only dispatchers on its way, so one variable serves them all. The cost is O(E log V),
with one new block for each rerouted edge and each edge out of a dispatcher.
"""

from dataclasses import replace

from ...base.loop_forest import loop_forest
from ..analysis.edges import block_graph
from ..ir import (
    Block,
    Branch,
    Compute,
    Jump,
    Op,
    Type,
    u32,
    with_successors,
)
from .draft import Draft


class DispatchEntries:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.graph = block_graph(draft.blocks)
        self.forest = loop_forest(self.graph)
        self.numbers: dict[int, int] = {}
        """For each entry, the value of the variable that asks for it."""
        self.dispatchers: dict[int, str] = {}
        """For each loop that needs a dispatcher, the label of that."""

    def run(self) -> None:
        if not self.forest.side_entries:
            return
        draft = self.draft
        self.entry, self.below = draft.declare("entry", Type.U32), draft.declare("below", Type.BOOL)
        entries = self._entries()
        self._number(entries)
        for loop in entries:
            self.dispatchers[loop] = draft.labels.fresh(f"{draft.blocks[loop].label}.enter")
        for loop, members in entries.items():
            self._build_dispatcher(loop, members)
        for source in self.forest.order:
            self._reroute(source)

    def dispatcher_for(self, source: int, target: int) -> str | None:
        """Returns the dispatcher that an edge must go to, if any. Edges to the old header go there
        too, back edges among them."""
        return self.dispatchers.get(self.forest.side_entries.get((source, target), target))

    def names_entry(self, source: int, target: int) -> bool:
        """Returns whether a rerouted edge must record where it is going. It always must, since what
        was recorded last is stale."""
        return True

    def _entries(self) -> dict[int, list[int]]:
        """Returns the blocks and inner loops through which each loop is entered, apart from its
        header."""
        forest = self.forest
        rank = {node: k for k, node in enumerate(forest.order)}
        entries: dict[int, list[int]] = {}
        listed: set[int] = set()
        # Outermost loops first, so a climb that joins an earlier one has nothing left to add.
        for (_, member), outermost in sorted(forest.side_entries.items(), key=lambda e: rank[e[1]]):
            while member != outermost and member not in listed:
                listed.add(member)
                loop = forest.level(member)
                entries.setdefault(loop, []).append(member)
                member = loop
        return entries

    def _number(self, entries: dict[int, list[int]]) -> None:
        """Numbers the entries in preorder, so that each loop's form a range that starts at its
        header."""
        inner = {member for members in entries.values() for member in members}
        work = [loop for loop in entries if loop not in inner]
        while work:
            member = work.pop()
            self.numbers[member] = len(self.numbers)
            work += reversed(entries.get(member, ()))

    def _build_dispatcher(self, loop: int, members: list[int]) -> None:
        """Writes a loop's dispatcher as a binary search, which keeps the nesting shallow."""
        draft = self.draft
        lowest = [self.numbers[member] for member in (loop, *members)]
        labels = [draft.blocks[loop].label]
        labels += [self.dispatchers.get(member, draft.blocks[member].label) for member in members]
        work = [(self.dispatchers[loop], 0, len(labels))]
        while work:
            label, start, stop = work.pop()
            middle = (start + stop) // 2
            halves = []
            for low, high in ((start, middle), (middle, stop)):
                if high - low == 1:
                    halves.append(labels[low])
                else:
                    halves.append(draft.labels.fresh(self.dispatchers[loop]))
                    work.append((halves[-1], low, high))
            test = Compute(self.below, Op.LT, (self.entry, u32(lowest[middle])))
            draft.blocks.append(Block(label, (test,), Branch(self.below, halves[0], halves[1])))

    def _reroute(self, source: int) -> None:
        """Sends each edge of a block that needs a dispatcher there, through a block that records
        its target."""
        draft, block = self.draft, self.draft.blocks[source]
        routes: dict[int, str] = {}
        for target in dict.fromkeys(self.graph[source]):
            if dispatcher := self.dispatcher_for(source, target):
                routes[target] = draft.labels.fresh(f"to.{draft.blocks[target].label}")
                choice = (Compute(self.entry, Op.COPY, (u32(self.numbers[target]),)),)
                code = choice if self.names_entry(source, target) else ()
                draft.blocks.append(Block(routes[target], code, Jump(dispatcher)))
        if routes:
            labels = [routes.get(to, draft.blocks[to].label) for to in self.graph[source]]
            terminator = with_successors(block.terminator, labels)
            draft.blocks[source] = replace(block, terminator=terminator)
