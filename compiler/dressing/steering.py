"""Conditions that make instances diverge, and yet make every one of them return.

Idea: a branch rolls a die from the hash. Where it could keep an instance in a cycle, the roll is
masked by `dice`, which drops to 0 once the instance has been round its loops often enough; a roll
of 0 always takes the way that is nearest to a return. So no edge is added to the topology.

Invariant: a way that cannot reach a return is never taken while another can.
"""

from collections import deque
from random import Random

from ..analysis.loops import NO_LOOP, find_loops
from ..ir import (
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
from .payload import CONDITION, HASH, TEMPORARY, Payload
from .topology import End, Topology, plain_terminator

_TRIPS = "trips"
_DICE = "dice"
_SIDES = 1024
_FAR = 1 << 30
_MULTIPLIERS = (0x9E3779B1, 0x2C9277B5, 0x85EBCA6B, 0xC2B2AE35)


class Steering:
    def __init__(self, topology: Topology, rng: Random, payload: Payload) -> None:
        self._nodes, self._rng, self._payload = topology, rng, payload
        graph = [node.ways for node in topology]
        self._forest = forest = find_loops(graph)
        self._distance = self._distances_to_an_end()
        self._counting = {self._next_decision(header) for header in forest.parent}
        self._budget = u32(8 + 4 * len(forest.parent))
        # The longest way on from each block. Odds follow it, or few would get past early exits.
        self._ahead = ahead = [1] * len(topology)
        for node in reversed(forest.order):
            ahead[node] = 1 + max([ahead[way] for way in graph[node]], default=0)
        for node in forest.order:
            if (loop := forest.level(node)) != NO_LOOP:
                ahead[node] = max(ahead[node], ahead[loop] * 3 // 4)

    def variables(self) -> list[Variable]:
        return [Variable(_TRIPS, Type.U32), Variable(_DICE, Type.U32)] if self._counting else []

    def prologue(self) -> list[Instruction]:
        if not self._counting:
            return []
        return [Compute(_TRIPS, Op.COPY, (u32(0),)), Compute(_DICE, Op.COPY, (u32(_SIDES - 1),))]

    def decide(self, at: int, labels: list[str]) -> tuple[list[Instruction], Terminator]:
        """The end of a block that branches or switches."""
        node, distance = self._nodes[at], self._distance
        if node.constant is not None:
            if node.end is End.BRANCH:
                literal = Const(Type.BOOL, 1 - node.constant)
            else:
                literal = u32((node.constant - 1) % len(labels))
            return [], plain_terminator(node.end, labels, literal)
        ways = node.successors
        slots = sorted(range(len(ways)), key=lambda slot: distance[ways[slot]])
        if distance[at] < _FAR:
            slots = [slot for slot in slots if distance[ways[slot]] < _FAR]
        may_stay = self._forest.innermost[at] != NO_LOOP
        may_stay = may_stay and distance[ways[slots[-1]]] >= distance[at]
        code = self._count_trip() if at in self._counting else []
        if node.end is End.SWITCH:
            return self._switch(code + self._roll(may_stay), slots, labels)
        weights = [self._ahead[ways[slot]] for slot in slots]
        share = weights[0] / sum(weights)
        if not may_stay and 0.35 < share < 0.65 and self._rng.random() < 0.4:
            test, condition = self._payload.free_condition()
            return code + test, Branch(condition, labels[0], labels[1])
        threshold = u32(max(1, round(_SIDES * share)))
        code += self._roll(may_stay)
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

    def _roll(self, masked: bool) -> list[Instruction]:
        rng = self._rng
        code: list[Instruction] = [
            Compute(HASH, Op.ADD, (HASH, u32(1 + rng.getrandbits(10)))),
            Compute(HASH, Op.MUL, (HASH, u32(rng.choice(_MULTIPLIERS)))),
            _TOP_BITS,
        ]
        return [*code, _MASKED] if masked else code

    def _count_trip(self) -> list[Instruction]:
        return [
            Compute(_TRIPS, Op.ADD, (_TRIPS, u32(1))),
            Compute(CONDITION, Op.LT, (_TRIPS, self._budget)),
            Compute(_DICE, Op.SELECT, (CONDITION, _DICE, u32(0))),
        ]

    def _next_decision(self, node: int) -> int:
        """Trips are counted there, which lets a loop's header stay an empty forwarder."""
        while self._distance[node] < _FAR and len(self._nodes[node].ways) == 1:
            node = self._nodes[node].ways[0]
        return node

    def _distances_to_an_end(self) -> list[int]:
        """To a return, or, in a topology with no return in reach, to an `unreachable`."""
        nodes = self._nodes
        sources: list[list[int]] = [[] for _ in nodes]
        for at, node in enumerate(nodes):
            for way in node.ways:
                sources[way].append(at)
        for end in (End.RETURN, End.UNREACHABLE):
            distance = [0 if node.end is end else _FAR for node in nodes]
            queue = deque(at for at, node in enumerate(nodes) if node.end is end)
            while queue:
                at = queue.popleft()
                for source in sources[at]:
                    if distance[source] == _FAR:
                        distance[source] = distance[at] + 1
                        queue.append(source)
            if distance[0] < _FAR:
                break
        return distance


_TOP_BITS = Compute(TEMPORARY, Op.SHR, (HASH, u32(22)))
_MASKED = Compute(TEMPORARY, Op.AND, (TEMPORARY, _DICE))
