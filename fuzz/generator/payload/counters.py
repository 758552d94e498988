"""Counters for a topology's small loops, which only some features have.

A counter is set to 0 on each edge into its loop, and stepped once an iteration. In a *counted* loop
it alone decides one exit, with nothing else in the test, so a compiler can work out the trip count.
In any other it is a value that is uniform inside the loop, and is read after it.
"""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from ....base.control_flow import Ending
from ....base.loop_forest import NO_LOOP, LoopForest
from ....compiler.ir import Compute, Instruction, Op, Operand, Type, Variable, u32
from ....compiler.ir.features import Feature
from ..topology import Topology
from .kernel import Payload
from .values import CONDITION, HASH

_MOST_COUNTERS = 16
_MOST_BLOCKS = 20
_MOST_TRIPS = 16  # of a nest of counted loops, all together


@dataclass(frozen=True, slots=True)
class Counted:
    members: set[int]
    test: int
    exit: int
    """The slot by which the test leaves."""
    trips: int


def small_loops(forest: LoopForest) -> dict[int, set[int]]:
    """The members of each that has one entry, innermost first."""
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


class Counters:
    def __init__(self, nodes: Topology, forest: LoopForest, rng: Random, payload: Payload) -> None:
        self._nodes, self._forest, self._rng, self._payload = nodes, forest, rng, payload
        features = payload.mix.features
        self._loops = small_loops(forest) if features & {Feature.COUNTED, Feature.UNIFORM} else {}
        self.counted: dict[int, Counted] = {}
        self.variables: list[Variable] = []
        self.names: dict[int, str] = {}
        """By loop."""
        self.before: dict[int, list[Instruction]] = defaultdict(list)
        """By block: what comes before its payload, and what after."""
        self.after: dict[int, list[Instruction]] = defaultdict(list)
        self.tests: dict[int, list[Instruction]] = {}
        """By block: the code that sets its condition."""
        if Feature.COUNTED in features:
            for loop, members in self._loops.items():
                self._consider(loop, members)

    def _consider(self, loop: int, members: set[int]) -> None:
        """Its test must be passed in every iteration: so it comes first, or is the only latch."""
        nodes, rng = self._nodes, self._rng
        inner = [each for header, each in self.counted.items() if header in members]
        if any(nodes[each.test].successors[each.exit] not in members for each in inner):
            return
        latches = self._latches(loop)
        for test in (loop, *latches[: len(latches) == 1]):
            outside = [slot for slot, way in enumerate(nodes[test].feasible) if way not in members]
            is_fork = nodes[test].ending is Ending.BRANCH and nodes[test].constant is None
            if is_fork and outside and self._forest.innermost[test] == loop and rng.random() < 0.8:
                trips = rng.choice((1, 2, 2, 3, 3, 3, 4, 7))
                if (nest := trips * max((each.trips for each in inner), default=1)) <= _MOST_TRIPS:
                    self.counted[loop] = Counted(members, test, outside[0], nest)
                return

    def write(self) -> None:
        """Once it is settled which loops stay counted."""
        nodes, rng, uniforms = self._nodes, self._rng, self._payload.values.uniforms
        entering: dict[int, list[int]] = defaultdict(list)
        for at in self._forest.order if self._loops else ():
            for way in dict.fromkeys(nodes[at].successors):
                entering[way].append(at)
        for loop, members in self._loops.items():
            if loop not in self.counted and not (uniforms and rng.random() < 0.6):
                continue
            counter = self.names[loop] = self._declare("i")
            start: list[Instruction] = [Compute(counter, Op.COPY, (u32(0),))]
            step = Compute(counter, Op.ADD, (counter, u32(1)))
            if loop in self.counted:
                start += self._count(loop, step)
            else:
                self.after[loop].append(step)
            for at in entering[loop]:
                if at not in members:
                    self.after[at] += start
            word = rng.choice(self._payload.words)
            use = Compute(word, Op.ADD, (word, counter))
            is_bare = Feature.IDIOMS in self._payload.mix.features and len(members) > 1
            self.before[rng.choice(sorted(members - {loop} if is_bare else members))].append(use)
            exits = sorted({way for at in members for way in nodes[at].feasible} - members)
            if uniforms and exits:
                self.before[rng.choice(exits)].append(use)

    def prologue(self) -> list[Instruction]:
        """A loop's exit may also be reached from elsewhere."""
        names = self.names.values() if self._payload.values.uniforms else ()
        return [Compute(name, Op.COPY, (u32(0),)) for name in names]

    def _count(self, loop: int, step: Compute) -> list[Instruction]:
        """Writes the test and the step. Returns what sets the bound."""
        rng, counted, counter = self._rng, self.counted[loop], step.result
        inner = [
            e.trips for header, e in self.counted.items() if header in counted.members - {loop}
        ]
        trips, code = counted.trips // max(inner, default=1), list[Instruction]()
        bound: Operand = u32(trips)
        if trips in (3, 7) and rng.random() < 0.7:
            source = rng.choice((HASH, *self._payload.values.uniforms))
            code.append(Compute(bound := self._declare("n"), Op.AND, (source, u32(trips))))
        signed = Feature.SIGNED in self._payload.mix.features and rng.random() < 0.5
        if counted.exit:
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
        """Whether the loop, and every loop around it, is counted."""
        while loop in self.counted:
            loop = self._forest.parent[loop]
        return loop == NO_LOOP

    def _latches(self, loop: int) -> list[int]:
        return [at for at in sorted(self._loops[loop]) if loop in self._nodes[at].feasible]

    def _declare(self, stem: str) -> str:
        self.variables.append(Variable(f"{stem}{len(self.variables)}", Type.U32))
        return self.variables[-1].name
