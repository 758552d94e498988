"""Conditions that make instances diverge, and yet make every one of them return.

Idea: a branch rolls a die from the hash. Where it could keep an instance in a cycle, the roll is
masked by `dice`, which drops to 0 once the instance has been round its loops often enough; a roll
of 0 always takes the way that is nearest to a return. So no edge is added to the topology.
A counted loop's test and a free fork roll no such die, and `routes` allows for them.

Invariant: a way that cannot reach a return is never taken while another can.
"""

from collections.abc import Sequence
from random import Random

from ....base.control_flow import Ending
from ....base.loop_forest import NO_LOOP, loop_forest
from ....compiler.ir import (
    FULLY,
    NEVER,
    Branch,
    Compute,
    Const,
    Instruction,
    Op,
    Switch,
    Terminator,
    Type,
    Variable,
    u32,
)
from ....compiler.ir.features import Convergent, Feature
from ..topology import Topology, plain_terminator
from .counters import Counters
from .kernel import Payload
from .routes import FAR, distances, ways_out
from .values import CONDITION, HASH, TEMPORARY

_TRIPS = "trips"
_DICE = "dice"
_SIDES = 1024
_MULTIPLIERS = (0x9E3779B1, 0x2C9277B5, 0x85EBCA6B, 0xC2B2AE35)


class Steering:
    def __init__(self, topology: Topology, rng: Random, payload: Payload) -> None:
        self._nodes, self._rng, self._payload = topology, rng, payload
        graph = [node.feasible for node in topology]
        self.forest = forest = loop_forest(graph)
        self._features = payload.mix.features
        self.counters = Counters(topology, forest, rng, payload)
        self._distance = distances(topology, graph, set())
        self._ways_out: Sequence[Sequence[int]] = graph
        self._free: set[int] = set()
        self._uniform: set[int] = set()
        if self._features & {Feature.COUNTED, Feature.UNIFORM, Feature.BOOLEANS}:
            self._plan_routes()
        self.counters.write()
        loops = [header for header in forest.parent if header not in self.counters.counted]
        self._budget = u32(payload.trip_budget(len(loops)))
        self._has_budget = bool(loops)
        self._conditions = self._fit_for_conditions() if Feature.IDIOMS in self._features else ()
        self._counting = {self._next_decision(h) for h in loops if not self._counts_in_body(h)}
        # The longest way on from each block. Odds follow it, or few would get past early exits.
        self._ahead = ahead = [1] * len(topology)
        for node in reversed(forest.order):
            ahead[node] = 1 + max([ahead[way] for way in graph[node]], default=0)
        for node in forest.order:
            if (loop := forest.level(node)) != NO_LOOP:
                ahead[node] = max(ahead[node], ahead[loop] * 3 // 4)

    def _is_bare(self, at: int) -> bool:
        """A fork that changes nothing, and so can be written as a `while` or after `&&`."""
        return at in self._conditions and not self._nodes[at].payload

    def _fit_for_conditions(self) -> set[int]:
        """Loop headers and second tests. Other forks stir the hash, so that a wrong way shows."""
        nodes = self._nodes
        branches = (node.feasible for node in nodes if node.ending is Ending.BRANCH)
        seconds = (to for ways in branches for to in ways if set(ways) & set(nodes[to].feasible))
        return {*self.forest.parent, *seconds}

    def _counts_in_body(self, loop: int) -> bool:
        """If its header is a bare test, the one block that follows it in the loop counts trips."""
        node = self._nodes[loop]
        inside = [way for way in node.feasible if loop in (way, self.forest.level(way))]
        if not self._is_bare(loop) or len(node.feasible) != 2 or len(inside) != 1 or loop in inside:
            return False
        self.counters.before[inside[0]] += [*self._count_trip(), *self._stir()]
        return True

    def _plan_routes(self) -> None:
        """Settles which loops are counted, and which forks are free."""
        nodes, rng, counters, plain = self._nodes, self._rng, self.counters, self._distance
        live = [[way for way in node.feasible if plain[way] < FAR] for node in nodes]
        self._ways_out = ways_out(nodes, live, counters.counted.values())
        if counters.counted and distances(nodes, self._ways_out, set()).count(FAR) > plain.count(
            FAR
        ):
            counters.counted.clear()  # some block's only way out is a counted loop's other exit
            self._ways_out = live
        uniform = rng.choice((0.2, 0.5, 0.8)) if Feature.UNIFORM in self._features else 0.0
        if uniform and Convergent.BARRIERS in self._payload.mix.convergent:
            uniform = min(1.0, uniform + 0.5)
        by_flag = 0.6 if Feature.BOOLEANS in self._features else 0.0
        for at in self.forest.order:
            if len(live[at]) > 1 and len(self._ways_out[at]) == len(live[at]):
                if rng.random() < uniform:
                    self._uniform.add(at)
                if at in self._uniform or rng.random() < by_flag:
                    self._free.add(at)
        if self._free or counters.counted:
            self._distance = distances(nodes, self._ways_out, self._free)

    def variables(self) -> list[Variable]:
        own = [Variable(_TRIPS, Type.U32), Variable(_DICE, Type.U32)] * self._has_budget
        return own + self.counters.variables

    def prologue(self) -> list[Instruction]:
        own = [Compute(_TRIPS, Op.COPY, (u32(0),)), Compute(_DICE, Op.COPY, (u32(_SIDES - 1),))]
        return [*own * self._has_budget, *self.counters.prologue()]

    def unroll(self, at: int) -> int | None:
        """A block's hint."""
        if at not in self.forest.parent or Feature.UNROLL not in self._features:
            return None
        if at in self.counters.counted:
            return self._rng.choice((FULLY, FULLY, FULLY, FULLY, 2, NEVER, None))
        return self._rng.choice((2, NEVER, None, None))

    def decide(self, at: int, labels: list[str]) -> tuple[list[Instruction], Terminator]:
        """The end of a block that branches or switches."""
        node, distance = self._nodes[at], self._distance
        if node.constant is not None:
            if node.ending is Ending.BRANCH:
                literal = Const(Type.BOOL, 1 - node.constant)
            else:
                literal = u32((node.constant - 1) % len(labels))
            return [], plain_terminator(node.ending, labels, literal)
        code = self._count_trip() if at in self._counting else []
        if at in self.counters.tests:
            return code + self.counters.tests[at], Branch(CONDITION, labels[0], labels[1])
        ways, out = node.successors, set(self._ways_out[at])
        slots = sorted(range(len(ways)), key=lambda k: (ways[k] not in out, distance[ways[k]]))
        if distance[at] < FAR:
            slots = [slot for slot in slots if distance[ways[slot]] < FAR]
        farthest = ways[slots[-1]]
        may_stay = not self.counters.is_bounded(self.forest.innermost[at])
        may_stay = may_stay and (distance[farthest] >= distance[at] or farthest not in out)
        if node.ending is Ending.SWITCH:
            return self._switch(code + self._roll(at, may_stay), slots, labels)
        if len(slots) == 1 and Feature.ENDLESS in self._features:
            return code + self._never(1 - slots[0]), Branch(CONDITION, labels[0], labels[1])
        weights = [self._ahead[ways[slot]] for slot in slots]
        share = weights[0] / sum(weights)
        is_even = not may_stay and at not in self._uniform and 0.35 < share < 0.65
        if is_even and (at in self._free or self._rng.random() < 0.4):
            test, condition = self._payload.free_condition()
            return code + test, Branch(condition, labels[0], labels[1])
        threshold = u32(max(1, round(_SIDES * share)))
        code += self._roll(at, may_stay)
        if slots[0] == 0:
            code.append(Compute(CONDITION, Op.LT, (TEMPORARY, threshold)))
        else:
            code.append(Compute(CONDITION, Op.LE, (threshold, TEMPORARY)))
        return code, Branch(CONDITION, labels[0], labels[1])

    def _switch(
        self, code: list[Instruction], slots: list[int], labels: list[str]
    ) -> tuple[list[Instruction], Terminator]:
        """The roll picks among `slots`. Other cases get values that it never has."""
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

    def _never(self, slot: int) -> list[Instruction]:
        """No square is 5 modulo 8, so the branch never takes this slot. A plain roll is out of
        range for it, which an optimiser sees, and then deletes what lies behind."""
        value = self._rng.choice((HASH, *self._payload.values.uniforms))
        return [
            Compute(TEMPORARY, Op.MUL, (value, value)),
            Compute(TEMPORARY, Op.AND, (TEMPORARY, u32(7))),
            Compute(CONDITION, Op.NE if slot else Op.EQ, (TEMPORARY, u32(5))),
        ]

    def _roll(self, at: int, masked: bool) -> list[Instruction]:
        rng = self._rng
        if at in self._uniform and not masked:
            value = rng.choice(self._payload.values.uniforms)
            step = self.counters.names.get(self.forest.innermost[at]) or u32(rng.getrandbits(10))
            return [
                Compute(TEMPORARY, Op.ADD, (value, step)),
                Compute(TEMPORARY, Op.MUL, (TEMPORARY, u32(rng.getrandbits(32) | 1))),
                _OWN_TOP_BITS,
            ]
        code: list[Instruction]
        if self._is_bare(at) and at not in self._counting:
            code = [
                Compute(TEMPORARY, Op.MUL, (HASH, u32(rng.getrandbits(32) | 1))),
                _OWN_TOP_BITS,
            ]
        else:
            code = [*self._stir(), _TOP_BITS]
        return [*code, _MASKED] if masked else code

    def _stir(self) -> list[Instruction]:
        return [
            Compute(HASH, Op.ADD, (HASH, u32(1 + self._rng.getrandbits(10)))),
            self._rng.choice(_MULTIPLICATIONS),
        ]

    def _count_trip(self) -> list[Instruction]:
        return [_ANOTHER_TRIP, Compute(CONDITION, Op.LT, (_TRIPS, self._budget)), _DICE_IF_SO]

    def _next_decision(self, node: int) -> int:
        """Trips are counted there, which lets a loop's header stay an empty forwarder."""
        while self._distance[node] < FAR and len(self._nodes[node].feasible) == 1:
            node = self._nodes[node].feasible[0]
        return node


_TOP_BITS = Compute(TEMPORARY, Op.SHR, (HASH, u32(22)))
_OWN_TOP_BITS = Compute(TEMPORARY, Op.SHR, (TEMPORARY, u32(22)))
_MULTIPLICATIONS = [Compute(HASH, Op.MUL, (HASH, u32(each))) for each in _MULTIPLIERS]
_ANOTHER_TRIP = Compute(_TRIPS, Op.ADD, (_TRIPS, u32(1)))
_DICE_IF_SO = Compute(_DICE, Op.SELECT, (CONDITION, _DICE, u32(0)))
_MASKED = Compute(TEMPORARY, Op.AND, (TEMPORARY, _DICE))
