"""Turns a topology into a program that is defined, and ends wherever the topology lets it."""

from random import Random

from ..ir import Block, Function, Instruction, Jump, Module, Names, Return, Suspend, Terminator
from .callees import call_sites
from .coroutines import CoroutinePayload
from .meetings import add_meetings
from .mix import Mix
from .payload import Payload
from .steering import Steering
from .topology import End, Topology, plain_terminator
from .values import CONDITION


def dress(
    topology: Topology,
    rng: Random,
    mix: Mix | None = None,
    payload: Payload | None = None,
    functions: tuple[Function, ...] = (),
) -> Module:
    """Keeps the blocks, their order and their edges, and calls each of the functions.

    Variables are set up in the entry, so an entry that has predecessors gets a block before it.
    """
    suspends = any(node.end is End.SUSPEND for node in topology)
    payload = payload or (CoroutinePayload if suspends else Payload)(rng, mix or Mix())
    steering = Steering(topology, rng, payload)
    prologue = payload.prologue() + steering.prologue()
    counters, calls = steering.counters, call_sites(topology, steering.forest, functions, rng)
    blocks: list[Block] = []
    if any(0 in node.successors for node in topology):
        label = Names(node.label for node in topology).fresh("start")
        blocks.append(Block(label, tuple(prologue), Jump(topology[0].label)))
    for at, node in enumerate(topology):
        code: list[Instruction] = [] if blocks else prologue
        code += counters.before.get(at, ())
        for function in calls.get(at, ()):
            code += payload.call(function)
        if node.payload:
            code += payload.epilogue() if node.end is End.RETURN else payload.body()
        code += counters.after.get(at, ())
        labels = [topology[successor].label for successor in node.successors]
        terminator: Terminator
        if node.end in (End.BRANCH, End.SWITCH):
            decision, terminator = steering.decide(at, labels)
            code += decision
        elif node.end is End.SUSPEND:
            terminator = Suspend(labels[0], payload.hint())
        elif node.end is End.RETURN:
            terminator = Return(payload.returned())
        else:
            terminator = plain_terminator(node.end, labels, CONDITION)
        blocks.append(Block(node.label, tuple(code), terminator, steering.unroll(at)))
    variables = payload.variables() + steering.variables()
    buffers, settings = tuple(payload.buffers()), tuple(payload.settings())
    module = Module(tuple(blocks), tuple(variables), buffers, settings, functions)
    return add_meetings(payload.finish(module), rng, payload)
