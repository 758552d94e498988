"""Turns a topology into a program that is defined, and ends wherever the topology lets it."""

from random import Random

from ...base.control_flow import Ending
from ...compiler.ir import (
    Block,
    Function,
    Instruction,
    Jump,
    Module,
    Names,
    Return,
    Suspend,
    Terminator,
    Unreachable,
)
from .mix import Mix
from .payload.callees import call_sites
from .payload.convergent import add_convergent
from .payload.coroutines import CoroutinePayload
from .payload.kernel import Payload
from .payload.steering import Steering
from .topology import Topology

_JUMP, _RETURN, _FORKS = (
    Ending.JUMP,
    Ending.RETURN,
    (Ending.BRANCH, Ending.SWITCH),
)  # slow to look up


def fill(
    topology: Topology,
    rng: Random,
    mix: Mix | None = None,
    payload: Payload | None = None,
    functions: tuple[Function, ...] = (),
) -> Module:
    """Keeps the blocks, their order and their edges, and calls each of the functions.

    Variables are set up in the entry, so an entry that has predecessors gets a block before it.
    """
    suspends = Ending.SUSPEND in [node.ending for node in topology]
    payload = payload or (CoroutinePayload if suspends else Payload)(rng, mix or Mix())
    steering = Steering(topology, rng, payload)
    prologue = payload.prologue() + steering.prologue()
    before, after = steering.counters.before, steering.counters.after
    labels = [node.label for node in topology]
    calls = call_sites(topology, steering.forest, functions, rng)
    blocks: list[Block] = []
    if any(0 in node.successors for node in topology):
        label = Names(labels).fresh("start")
        blocks.append(Block(label, tuple(prologue), Jump(topology[0].label)))
    for at, node in enumerate(topology):
        code: list[Instruction] = [] if blocks else prologue
        code += before.get(at, ())
        for function in calls.get(at, ()):
            code += payload.call(function)
        end = node.ending
        if node.payload:
            code += payload.epilogue() if end is _RETURN else payload.body()
        code += after.get(at, ())
        terminator: Terminator
        if end is _JUMP:
            terminator = Jump(labels[node.successors[0]])
        elif end in _FORKS:
            decision, terminator = steering.decide(at, [labels[to] for to in node.successors])
            code += decision
        elif end is Ending.SUSPEND:
            terminator = Suspend(labels[node.successors[0]], payload.hint())
        else:
            terminator = Return(payload.returned()) if end is _RETURN else Unreachable()
        blocks.append(Block(node.label, tuple(code), terminator, steering.unroll(at)))
    variables = payload.variables() + steering.variables()
    buffers, settings = tuple(payload.buffers()), tuple(payload.settings())
    module = Module(tuple(blocks), tuple(variables), buffers, settings, functions)
    return add_convergent(payload.finish(module), rng, payload)
