"""What generated functions compute, and where they are called from."""

from collections import defaultdict
from dataclasses import replace
from random import Random

from ....base.control_flow import Ending
from ....base.loop_forest import NO_LOOP, LoopForest
from ....compiler.ir import (
    Buffer,
    Compute,
    Function,
    Inlining,
    Instruction,
    Module,
    Op,
    Operand,
    Type,
)
from ....compiler.ir.features import Feature
from ..mix import Mix
from ..topology import Topology
from .kernel import Payload
from .values import HASH


class CalleePayload(Payload):
    """It takes the hash, a word and perhaps a flag, and returns a word and perhaps a flag."""

    def __init__(self, rng: Random, mix: Mix) -> None:
        features = mix.features - {Feature.UNIFORM, Feature.BOOLEANS}
        super().__init__(
            rng,
            replace(
                mix, words=1, flags=1, wides=0, arrays=0, features=features, convergent=frozenset()
            ),
        )
        self._parameters = (HASH, *self.words, *self.flags)[: rng.choice((2, 3))]
        self._results = (Type.U32, Type.BOOL)[: rng.choice((1, 1, 2))]

    def function(self, name: str, body: Module) -> Function:
        variables = {variable.name: variable for variable in body.variables}
        first = [variables.pop(parameter) for parameter in self._parameters]
        body = replace(body, variables=(*first, *variables.values()))
        return Function(name, body, len(first), self._results, self.rng.choice((None, *Inlining)))

    def buffers(self) -> list[Buffer]:
        return []

    def settings(self) -> list[tuple[str, str]]:
        return []

    def trip_budget(self, loops: int) -> int:
        return 2 + 2 * loops

    def prologue(self) -> list[Instruction]:
        coin = [] if self.flags[0] in self._parameters else self._coin(self.flags[0])
        return coin + self.values.prologue()

    def returned(self) -> tuple[Operand, ...]:
        return (HASH, *self.flags)[: len(self._results)]

    def _deliver(self) -> list[Instruction]:
        return []

    def _log(self) -> list[Instruction]:
        return [Compute(HASH, Op.XOR, (HASH, self._small()))]


def call_sites(
    nodes: Topology, forest: LoopForest, functions: tuple[Function, ...], rng: Random
) -> dict[int, list[Function]]:
    """By block. Those in loops, and the arms of switches, are likelier."""
    sites: dict[int, list[Function]] = defaultdict(list)
    if functions:
        arms = {way for node in nodes if node.ending is Ending.SWITCH for way in node.successors}
        blocks = [at for at in forest.order if nodes[at].payload] or [0]
        odds = [1 + 2 * (forest.innermost[at] != NO_LOOP) + 3 * (at in arms) for at in blocks]
        for function in functions:
            for at in rng.choices(blocks, odds, k=rng.choice((1, 2, 2, 3))):
                sites[at].append(function)
    return sites
