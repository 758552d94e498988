"""Gives counters to a topology's small loops, for the features `counted` and `uniform`.

A counter is set to 0 on each edge into its loop, and stepped once an iteration. In a *counted* loop
it alone decides one exit, with nothing else in the test, so a compiler can work out the trip count.
In any other it is a value that is uniform inside the loop, and is read after it.
"""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from ....base.control_flow import Ending
from ....base.graph import predecessors
from ....base.loop_forest import NO_LOOP, LoopForest
from ....compiler.ir import Compute, Instruction, Op, Operand, Type, Variable, u32
from ....compiler.ir.features import Feature
from ..topology import Topology
from .kernel import KernelPayload
from .values import CONDITION, HASH

_MOST_COUNTERS = 16
"""The most loops of one body that get a counter, each of which is one more variable."""
_MOST_BLOCKS = 20
"""A larger loop gets no counter. Unrollers take only small loops, and the exact value matters
little."""
_MOST_TRIPS = 16
"""The most iterations of a nest of counted loops in all. They come on top of the trip budget, and
unrolling multiplies the code by them."""


@dataclass(frozen=True, slots=True)
class CountedLoop:
    members: set[int]
    test: int
    """The block whose branch tests the counter."""
    exit: int
    """The slot by which the test leaves."""
    trips: int
    """The iterations that it makes, times those of the longest counted nest inside it."""


def small_loops(forest: LoopForest) -> dict[int, set[int]]:
    """Returns the blocks of each small loop that has one entry, innermost loops first."""
    members: dict[int, set[int]] = defaultdict(set)
    for node in forest.order:
        members[forest.innermost[node]].add(node)
    unfit = {forest.innermost[target] for _, target in forest.side_entries} | {0}
    found: dict[int, set[int]] = {}
    for loop, outer in forest.parent.items():
        if loop in unfit or len(members[loop]) > _MOST_BLOCKS or len(found) == _MOST_COUNTERS:
            unfit.add(outer)
        else:
            found[loop] = members[loop]
            members[outer] |= members[loop]
    return found


class LoopCounters:
    """Chooses the counted loops, and then writes the code of all the counters."""

    def __init__(
        self, nodes: Topology, forest: LoopForest, rng: Random, payload: KernelPayload
    ) -> None:
        self._nodes, self._forest, self._rng, self._payload = nodes, forest, rng, payload
        features = payload.mix.features
        self._loops = small_loops(forest) if features & {Feature.COUNTED, Feature.UNIFORM} else {}
        self.counted: dict[int, CountedLoop] = {}
        self.variables: list[Variable] = []
        self.names: dict[int, str] = {}
        """The counter of each loop that has one."""
        self.before: dict[int, list[Instruction]] = defaultdict(list)
        """For each block, the code that comes before its payload."""
        self.after: dict[int, list[Instruction]] = defaultdict(list)
        """For each block, the code that comes after its payload."""
        self.tests: dict[int, list[Instruction]] = {}
        """For each block that tests a counter, the code that sets its condition."""
        if Feature.COUNTED in features:
            for loop, members in self._loops.items():
                self._try_to_count(loop, members)

    def _try_to_count(self, loop: int, members: set[int]) -> None:
        """Makes a loop counted, most of the time, if it has an exit that every iteration passes.

        That exit is in the header, or in the only latch.
        """
        nodes, rng = self._nodes, self._rng
        inner = [each for header, each in self.counted.items() if header in members]
        if any(nodes[each.test].successors[each.exit] not in members for each in inner):
            return
        latches = self._latches(loop)
        candidates = [loop, *latches] if len(latches) == 1 else [loop]
        for test in candidates:
            outside = [slot for slot, to in enumerate(nodes[test].feasible) if to not in members]
            is_fork = nodes[test].ending is Ending.BRANCH and nodes[test].constant is None
            if is_fork and outside and self._forest.innermost[test] == loop and rng.random() < 0.8:
                trips = rng.choice((1, 2, 2, 3, 3, 3, 4, 7))
                trips *= max((each.trips for each in inner), default=1)
                if trips <= _MOST_TRIPS:
                    self.counted[loop] = CountedLoop(members, test, outside[0], trips)
                return

    def write(self) -> None:
        """Writes the counters' code, once the steering has settled which loops stay counted."""
        nodes, rng, uniforms = self._nodes, self._rng, self._payload.values.uniforms
        if not self._loops:
            return
        sources, reached = predecessors([n.successors for n in nodes]), set(self._forest.order)
        for loop, members in self._loops.items():
            if loop not in self.counted and not (uniforms and rng.random() < 0.6):
                continue
            counter = self.names[loop] = self._declare("i")
            start: list[Instruction] = [Compute(counter, Op.COPY, (u32(0),))]
            step = Compute(counter, Op.ADD, (counter, u32(1)))
            if loop in self.counted:
                start += self._write_test(loop, step)
            else:
                self.after[loop].append(step)
            for at in reached.intersection(sources[loop]) - members:
                self.after[at] += start
            word = rng.choice(self._payload.words)
            use = Compute(word, Op.ADD, (word, counter))
            keeps_header_pure = Feature.IDIOMS in self._payload.mix.features and len(members) > 1
            self.before[
                rng.choice(sorted(members - {loop} if keeps_header_pure else members))
            ].append(use)
            exits = sorted({target for at in members for target in nodes[at].feasible} - members)
            if uniforms and exits:
                self.before[rng.choice(exits)].append(use)

    def prologue(self) -> list[Instruction]:
        """Defines the counters that are read at a loop's exit, which other paths may also reach."""
        names = self.names.values() if self._payload.values.uniforms else ()
        return [Compute(name, Op.COPY, (u32(0),)) for name in names]

    def _write_test(self, loop: int, step: Compute) -> list[Instruction]:
        """Writes a counted loop's test and step, and returns the code that sets its bound."""
        rng, counted, counter = self._rng, self.counted[loop], step.result
        inner = [
            e.trips for header, e in self.counted.items() if header in counted.members - {loop}
        ]
        trips, code = counted.trips // max(inner, default=1), list[Instruction]()
        bound: Operand = u32(trips)
        if trips in (3, 7) and rng.random() < 0.7:  # as masks, these bound a variable trip count
            source = rng.choice((HASH, *self._payload.values.uniforms))
            bound = self._declare("n")
            code.append(Compute(bound, Op.AND, (source, u32(trips))))
        signed = Feature.SIGNED in self._payload.mix.features and rng.random() < 0.5
        if counted.exit == 1:  # it leaves when the test is false
            test = Compute(CONDITION, Op.SLT if signed else Op.LT, (counter, bound))
        else:
            test = Compute(CONDITION, Op.SLE if signed else Op.LE, (bound, counter))
        latch, *others = self._latches(loop)
        if latch == counted.test and not others:
            self.tests[counted.test] = [step, test]
        elif others or self._forest.innermost[latch] != loop:
            self.tests[counted.test] = [test, step]
        else:
            self.tests[counted.test] = [test]
            self.after[latch].append(step)
        return code

    def is_bounded(self, loop: int) -> bool:
        """Returns whether the loop, and every loop around it, is counted."""
        while loop in self.counted:
            loop = self._forest.parent[loop]
        return loop == NO_LOOP

    def _latches(self, loop: int) -> list[int]:
        return [at for at in sorted(self._loops[loop]) if loop in self._nodes[at].feasible]

    def _declare(self, stem: str) -> str:
        self.variables.append(Variable(f"{stem}{len(self.variables)}", Type.U32))
        return self.variables[-1].name
