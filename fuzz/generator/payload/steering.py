"""Writes the conditions, so that instances diverge and yet every one of them returns.

A fork decides by a *roll*: ten pseudo-random bits of the hash. A roll of 0 always takes the edge
that is nearest to a return. Where a fork could keep an instance in a cycle, its roll is masked by
the variable `dice`. The loops count their iterations in `trips`, and once that passes a budget the
mask drops to 0, so the instance heads for a return. No edge is added to the topology.

    trips = add trips, 1
    c = lt trips, 12
    dice = select c, dice, 0     # all ones until the budget is spent
    h = mul h, 0x9e3779b1
    t = shr h, 22                # the roll
    t = and t, dice
    c = lt t, 205                # true for a roll of 0
    branch c, exit, body

A counted loop's test and a *free* fork, which tests the payload's own values, are never masked.
`exits` allows for them. An edge that cannot reach a return is never taken while another can.
"""

from collections.abc import Sequence
from random import Random

from ....base.control_flow import Ending
from ....base.loop_forest import NO_LOOP, loop_forest
from ....compiler.ir import (
    FALSE,
    FULLY,
    NEVER,
    TRUE,
    Branch,
    Compute,
    Instruction,
    Op,
    Operand,
    Switch,
    Terminator,
    Type,
    Variable,
    u32,
)
from ....compiler.ir.features import Convergent, Feature
from ..topology import Topology, plain_terminator
from .counters import LoopCounters
from .exits import FAR, exit_distances, exit_routes
from .kernel import KernelPayload
from .values import CONDITION, HASH, TEMPORARY

_TRIPS = "trips"
_MASK = "dice"
_ROLL_BITS = 10
"""A roll is the top bits of a product, which are its best mixed. Ten are fine enough for
any odds."""
_SIDES = 1 << _ROLL_BITS
_MULTIPLIERS = (0x9E3779B1, 0x2C9277B5, 0x85EBCA6B, 0xC2B2AE35)
"""Odd numbers with well-mixed bits. Any such would do."""


_EVEN_ODDS = 0.35, 0.65
"""A branch whose odds should lie between these may test a flag, which is true about half
the time."""


class Steering:
    """Plans the conditions of one topology. `decide` then writes each fork's."""

    def __init__(self, topology: Topology, rng: Random, payload: KernelPayload) -> None:
        self._nodes, self._rng, self._payload = topology, rng, payload
        graph = [node.feasible for node in topology]
        self.forest = forest = loop_forest(graph)
        self._features = payload.mix.features
        self.counters = LoopCounters(topology, forest, rng, payload)
        self._distance = exit_distances(topology, graph, set())
        self._routes: Sequence[Sequence[int]] = graph
        """The edges by which an instance may be made to head for a return."""
        self._free: set[int] = set()
        """The forks that may go either way whatever the budget says."""
        self._uniform: set[int] = set()
        """The forks that should go the same way for all instances, if they can be left free."""
        if self._features & {Feature.COUNTED, Feature.UNIFORM, Feature.BOOLEANS}:
            self._plan_routes()
        self.counters.write()
        loops = [header for header in forest.parent if header not in self.counters.counted]
        self._budget = u32(payload.trip_budget(len(loops)))
        self._has_budget = bool(loops)
        self._conditions = self._fit_for_conditions() if Feature.IDIOMS in self._features else ()
        self._counting = {self._next_decision(h) for h in loops if not self._counts_in_body(h)}
        """The forks that count a loop's trips."""
        self._ahead = self._lengths_ahead(graph)

    def _lengths_ahead(self, graph: Sequence[Sequence[int]]) -> list[int]:
        """Estimates the longest path on from each block.

        A branch's odds follow these, or few instances would get past a run of early exits. A block
        in a loop may go round again, so it is given most of its header's length.
        """
        forest, ahead = self.forest, [1] * len(graph)
        for node in reversed(forest.order):
            ahead[node] = 1 + max([ahead[target] for target in graph[node]], default=0)
        for node in forest.order:
            loop = forest.level(node)
            if loop != NO_LOOP:
                ahead[node] = max(ahead[node], ahead[loop] * 3 // 4)
        return ahead

    def _is_pure_test(self, at: int) -> bool:
        """Returns whether a fork is to change nothing, so that it can be written as a `while` or
        after `&&`."""
        return at in self._conditions and not self._nodes[at].payload

    def _fit_for_conditions(self) -> set[int]:
        """Returns the loop headers, and the second tests of short circuits.

        Every other fork updates the hash, so that taking a wrong edge shows in the output.
        """
        nodes = self._nodes
        branches = (node.feasible for node in nodes if node.ending is Ending.BRANCH)
        seconds = (
            to for targets in branches for to in targets if set(targets) & set(nodes[to].feasible)
        )
        return {*self.forest.parent, *seconds}

    def _counts_in_body(self, loop: int) -> bool:
        """If a loop's header is a pure test, makes the one block that follows it in the loop count
        the trips. Returns whether it did."""
        node = self._nodes[loop]
        inside = [target for target in node.feasible if loop in (target, self.forest.level(target))]
        if (
            not self._is_pure_test(loop)
            or len(node.feasible) != 2
            or len(inside) != 1
            or loop in inside
        ):
            return False
        self.counters.before[inside[0]] += [*self._count_trip(), *self._update_hash()]
        return True

    def _plan_routes(self) -> None:
        """Settles which loops are counted, and which forks are free."""
        nodes, rng, counters, plain = self._nodes, self._rng, self.counters, self._distance
        live = [[target for target in node.feasible if plain[target] < FAR] for node in nodes]
        self._routes = exit_routes(nodes, live, counters.counted.values())
        if counters.counted:
            with_counting = exit_distances(nodes, self._routes, set())
            if with_counting.count(FAR) > plain.count(FAR):
                # Some block's only route to a return is a counted loop's other exit.
                counters.counted.clear()
                self._routes = live
        uniform = rng.choice((0.2, 0.5, 0.8)) if Feature.UNIFORM in self._features else 0.0
        if uniform and Convergent.BARRIERS in self._payload.mix.convergent:
            uniform = min(1.0, uniform + 0.5)
        by_flag = 0.6 if Feature.BOOLEANS in self._features else 0.0
        for at in self.forest.order:
            if len(live[at]) > 1 and len(self._routes[at]) == len(live[at]):
                if rng.random() < uniform:
                    self._uniform.add(at)
                if at in self._uniform or rng.random() < by_flag:
                    self._free.add(at)
        if self._free or counters.counted:
            self._distance = exit_distances(nodes, self._routes, self._free)

    def variables(self) -> list[Variable]:
        if not self._has_budget:
            return self.counters.variables
        return [Variable(_TRIPS, Type.U32), Variable(_MASK, Type.U32), *self.counters.variables]

    def prologue(self) -> list[Instruction]:
        if not self._has_budget:
            return self.counters.prologue()
        return [
            Compute(_TRIPS, Op.COPY, (u32(0),)),
            Compute(_MASK, Op.COPY, (u32(_SIDES - 1),)),
            *self.counters.prologue(),
        ]

    def unroll(self, at: int) -> int | None:
        """Draws a block's unrolling hint. Only a counted loop is asked to unroll fully."""
        if at not in self.forest.parent or Feature.UNROLL not in self._features:
            return None
        if at in self.counters.counted:
            return self._rng.choice((FULLY, FULLY, FULLY, FULLY, 2, NEVER, None))
        return self._rng.choice((2, NEVER, None, None))

    def decide(self, at: int, labels: list[str]) -> tuple[list[Instruction], Terminator]:
        """Returns the last instructions and the terminator of a fork with these successors."""
        node, distance = self._nodes[at], self._distance
        if node.constant is not None:
            if node.ending is Ending.BRANCH:
                literal = TRUE if node.constant == 0 else FALSE
            else:  # slot k is case k - 1, and the default takes a value that no case has
                literal = u32((node.constant - 1) % len(labels))
            return [], plain_terminator(node.ending, labels, literal)
        code = self._count_trip() if at in self._counting else []
        if at in self.counters.tests:
            return code + self.counters.tests[at], Branch(CONDITION, labels[0], labels[1])
        # The slots that may be taken, starting with the one that a roll of 0 takes.
        targets, routes = node.successors, set(self._routes[at])
        slots = sorted(
            range(len(targets)), key=lambda k: (targets[k] not in routes, distance[targets[k]])
        )
        if distance[at] < FAR:
            slots = [slot for slot in slots if distance[targets[slot]] < FAR]
        farthest = targets[slots[-1]]
        may_stray = distance[farthest] >= distance[at] or farthest not in routes
        masked = may_stray and not self.counters.is_bounded(self.forest.innermost[at])
        if node.ending is Ending.SWITCH:
            return self._switch(code + self._roll(at, masked), slots, labels)
        test, condition = self._condition(at, slots, masked)
        return code + test, Branch(condition, labels[0], labels[1])

    def _condition(
        self, at: int, slots: list[int], masked: bool
    ) -> tuple[list[Instruction], Operand]:
        """Returns the code and the condition of a branch that may take these slots."""
        if len(slots) == 1 and Feature.ENDLESS in self._features:
            return self._never_taken(1 - slots[0]), CONDITION
        weights = [self._ahead[self._nodes[at].successors[slot]] for slot in slots]
        share = weights[0] / sum(weights)
        is_even = not masked and at not in self._uniform and _EVEN_ODDS[0] < share < _EVEN_ODDS[1]
        if is_even and (at in self._free or self._rng.random() < 0.4):
            return self._payload.free_condition()
        threshold = u32(max(1, round(_SIDES * share)))
        if slots[0] == 0:
            test = Compute(CONDITION, Op.LT, (TEMPORARY, threshold))
        else:
            test = Compute(CONDITION, Op.LE, (threshold, TEMPORARY))
        return [*self._roll(at, masked), test], CONDITION

    def _switch(
        self, code: list[Instruction], slots: list[int], labels: list[str]
    ) -> tuple[list[Instruction], Terminator]:
        """Makes the roll pick among `slots`. The other cases get values that it never has."""
        code.append(Compute(TEMPORARY, Op.REM, (TEMPORARY, u32(len(slots)))))
        stride = self._rng.choice((1, 1, 1, 3, 1000))
        if stride > 1:
            code.append(Compute(TEMPORARY, Op.MUL, (TEMPORARY, u32(stride))))
        rank = {slot: k for k, slot in enumerate(slots)}
        cases = [
            (rank.get(slot, len(slots) + slot) * stride, labels[slot])
            for slot in range(1, len(labels))
        ]
        return code, Switch(TEMPORARY, labels[0], tuple(cases))

    def _never_taken(self, slot: int) -> list[Instruction]:
        """Returns a test by which a branch never takes this slot, since no square is 5 modulo 8.

        An optimiser can see that a plain roll is out of range, and would delete what lies behind
        it.
        """
        value = self._rng.choice((HASH, *self._payload.values.uniforms))
        return [
            Compute(TEMPORARY, Op.MUL, (value, value)),
            Compute(TEMPORARY, Op.AND, (TEMPORARY, u32(7))),
            Compute(CONDITION, Op.NE if slot else Op.EQ, (TEMPORARY, u32(5))),
        ]

    def _roll(self, at: int, masked: bool) -> list[Instruction]:
        """Returns code that leaves a roll in the temporary."""
        rng = self._rng
        if at in self._uniform and not masked:
            value = rng.choice(self._payload.values.uniforms)
            step = self.counters.names.get(self.forest.innermost[at]) or u32(rng.getrandbits(10))
            return [
                Compute(TEMPORARY, Op.ADD, (value, step)),
                Compute(TEMPORARY, Op.MUL, (TEMPORARY, u32(rng.getrandbits(32) | 1))),
                _TEMPORARY_TOP_BITS,
            ]
        code: list[Instruction]
        if self._is_pure_test(at) and at not in self._counting:
            code = [
                Compute(TEMPORARY, Op.MUL, (HASH, u32(rng.getrandbits(32) | 1))),
                _TEMPORARY_TOP_BITS,
            ]
        else:
            code = [*self._update_hash(), _HASH_TOP_BITS]
        return [*code, _MASKED] if masked else code

    def _update_hash(self) -> list[Instruction]:
        return [
            Compute(HASH, Op.ADD, (HASH, u32(1 + self._rng.getrandbits(10)))),
            self._rng.choice(_MULTIPLICATIONS),
        ]

    def _count_trip(self) -> list[Instruction]:
        return [
            _ANOTHER_TRIP,
            Compute(CONDITION, Op.LT, (_TRIPS, self._budget)),
            _CLEAR_MASK_IF_SPENT,
        ]

    def _next_decision(self, node: int) -> int:
        """Returns the first fork from a block on. Trips are counted there, which lets a loop's
        header stay empty."""
        while self._distance[node] < FAR and len(self._nodes[node].feasible) == 1:
            node = self._nodes[node].feasible[0]
        return node


# These instructions are the same in every case, so they are made once.
_ROLL_SHIFT = u32(32 - _ROLL_BITS)

_HASH_TOP_BITS = Compute(TEMPORARY, Op.SHR, (HASH, _ROLL_SHIFT))
_TEMPORARY_TOP_BITS = Compute(TEMPORARY, Op.SHR, (TEMPORARY, _ROLL_SHIFT))
_MULTIPLICATIONS = [Compute(HASH, Op.MUL, (HASH, u32(each))) for each in _MULTIPLIERS]
_ANOTHER_TRIP = Compute(_TRIPS, Op.ADD, (_TRIPS, u32(1)))
_CLEAR_MASK_IF_SPENT = Compute(_MASK, Op.SELECT, (CONDITION, _MASK, u32(0)))
_MASKED = Compute(TEMPORARY, Op.AND, (TEMPORARY, _MASK))
