"""Fills a topology with instructions. The program is defined, and ends wherever the graph
lets it."""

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
from .payload.kernel import KernelPayload
from .payload.steering import Steering
from .topology import Topology

# An enum's members are slow to look up, and these are needed for every block.
_JUMP, _RETURN, _FORKS = Ending.JUMP, Ending.RETURN, (Ending.BRANCH, Ending.SWITCH)


def fill(
    topology: Topology,
    rng: Random,
    mix: Mix | None = None,
    payload: KernelPayload | None = None,
    functions: tuple[Function, ...] = (),
) -> Module:
    """Makes a module with the topology's blocks, order and edges, which calls each of the
    functions.

    Variables are set up in the entry, so an entry that has predecessors gets a block before it.
    """
    suspends = Ending.SUSPEND in [node.ending for node in topology]
    if payload is None:
        payload_class = CoroutinePayload if suspends else KernelPayload
        payload = payload_class(rng, mix or Mix())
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
        ending = node.ending
        if node.payload:
            code += payload.epilogue() if ending is _RETURN else payload.body()
        code += after.get(at, ())
        terminator: Terminator
        if ending is _JUMP:
            terminator = Jump(labels[node.successors[0]])
        elif ending in _FORKS:
            decision, terminator = steering.decide(at, [labels[to] for to in node.successors])
            code += decision
        elif ending is Ending.SUSPEND:
            terminator = Suspend(labels[node.successors[0]], payload.hint())
        else:
            terminator = Return(payload.returned()) if ending is _RETURN else Unreachable()
        blocks.append(Block(node.label, tuple(code), terminator, steering.unroll(at)))
    variables = payload.variables() + steering.variables()
    buffers, settings = tuple(payload.buffers()), tuple(payload.settings())
    module = Module(tuple(blocks), tuple(variables), buffers, settings, functions)
    return add_convergent(payload.finish(module), rng, payload)
