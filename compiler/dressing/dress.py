"""Turns a topology into a program that is defined, and ends wherever the topology lets it."""

from random import Random

from ..ir import Block, Instruction, Jump, Module, Names, Suspend, Terminator
from .coroutines import CoroutinePayload
from .mix import Mix
from .payload import CONDITION, Payload
from .steering import Steering
from .topology import End, Topology, plain_terminator


def dress(
    topology: Topology, rng: Random, mix: Mix | None = None, payload: Payload | None = None
) -> Module:
    """Keeps the blocks, their order and their edges.

    Variables are set up in the entry, so an entry that has predecessors gets a block before it.
    """
    suspends = any(node.end is End.SUSPEND for node in topology)
    payload = payload or (CoroutinePayload if suspends else Payload)(rng, mix or Mix())
    steering = Steering(topology, rng, payload)
    prologue = payload.prologue() + steering.prologue()
    blocks: list[Block] = []
    if any(0 in node.successors for node in topology):
        label = Names(node.label for node in topology).fresh("start")
        blocks.append(Block(label, tuple(prologue), Jump(topology[0].label)))
    for at, node in enumerate(topology):
        code: list[Instruction] = [] if blocks else prologue
        if node.payload:
            code += payload.epilogue() if node.end is End.RETURN else payload.body()
        labels = [topology[successor].label for successor in node.successors]
        terminator: Terminator
        if node.end in (End.BRANCH, End.SWITCH):
            decision, terminator = steering.decide(at, labels)
            code += decision
        elif node.end is End.SUSPEND:
            terminator = Suspend(labels[0], payload.hint())
        else:
            terminator = plain_terminator(node.end, labels, CONDITION)
        blocks.append(Block(node.label, tuple(code), terminator))
    variables = payload.variables() + steering.variables()
    module = Module(
        tuple(blocks), tuple(variables), tuple(payload.buffers()), tuple(payload.settings())
    )
    return payload.finish(module)
