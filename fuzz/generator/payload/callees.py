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
from .kernel import KernelPayload
from .values import HASH


class CalleePayload(KernelPayload):
    """The payload of a function. It takes the hash, a word and perhaps a flag, and returns the hash
    and perhaps a flag."""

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
        """Makes a function of a body that was filled with this payload."""
        variables = {variable.name: variable for variable in body.variables}
        first = [variables.pop(parameter) for parameter in self._parameters]
        body = replace(body, variables=(*first, *variables.values()))
        return Function(name, body, len(first), self._results, self.rng.choice((None, *Inlining)))

    def buffers(self) -> list[Buffer]:
        return []

    def settings(self) -> list[tuple[str, str]]:
        return []

    def trip_budget(self, loops: int) -> int:
        """Allows fewer iterations than the kernel, which may call it in each of its own."""
        return 2 + 2 * loops

    def prologue(self) -> list[Instruction]:
        code = [] if self.flags[0] in self._parameters else self._random_flag(self.flags[0])
        return code + self.values.prologue()

    def returned(self) -> tuple[Operand, ...]:
        return (HASH, *self.flags)[: len(self._results)]

    def _store_result(self) -> list[Instruction]:
        return []

    def _store_word(self) -> list[Instruction]:
        """Changes the hash instead, since a function has no buffers."""
        return [Compute(HASH, Op.XOR, (HASH, self._small()))]


_LOOP_BONUS, _CASE_BONUS = 2, 3
"""What is added to a block's weight of 1 as a place for a call, so that inlined code often lands
inside a construct. The exact values matter little."""


def call_sites(
    nodes: Topology, forest: LoopForest, functions: tuple[Function, ...], rng: Random
) -> dict[int, list[Function]]:
    """Draws one to three calls of each function, and returns the calls that each block makes."""
    sites: dict[int, list[Function]] = defaultdict(list)
    if not functions:
        return sites
    cases = {to for node in nodes if node.ending is Ending.SWITCH for to in node.successors}
    blocks = [at for at in forest.order if nodes[at].payload] or [0]
    weights = []
    for at in blocks:
        weight = 1
        if forest.innermost[at] != NO_LOOP:
            weight += _LOOP_BONUS
        if at in cases:
            weight += _CASE_BONUS
        weights.append(weight)
    for function in functions:
        for at in rng.choices(blocks, weights, k=rng.choice((1, 2, 2, 3))):
            sites[at].append(function)
    return sites
