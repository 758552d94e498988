"""New topologies from kept ones: a few small edits, and perhaps a region of a second parent.

Edits are tried blindly. One is kept only if the entry still reaches a return, and the graph is
still one that the profile allows, so that a mutant meets the same preconditions as a fresh case.
Each edit costs one pass over the graph.
"""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from ...base.graph import distances, is_reducible
from ..generator import MIXED, PROFILES, Ending, Node, Topology

_LARGEST = 150
"""Only a region of this many blocks is taken from a larger parent, since each edit costs a pass
over the graph. The exact value matters little."""
_LARGEST_GRAFT = 20
"""The most blocks that come from the second parent: a few constructs' worth."""
_TRIES = 12
"""How many edits are tried in all, for the one to four that a mutant is to have."""


def fit(topology: Topology, profile: str) -> Topology | None:
    """Fits a topology to a profile, by making jumps of suspends that the profile lacks.

    Returns None if it reaches no return, or is irreducible and the profile is not.
    """
    mix = None if profile == MIXED else PROFILES[profile]
    if mix and not mix.suspend:
        topology = tuple(
            replace(n, ending=Ending.JUMP) if n.ending is Ending.SUSPEND else n for n in topology
        )
    topology = tuple(replace(node, label=f"b{k}") for k, node in enumerate(topology))
    if not any(topology[k].ending is Ending.RETURN for k in _nearest_first(topology, 0)):
        return None
    if mix and not mix.goto and not is_reducible([node.successors for node in topology]):
        return None
    return topology


def mutate(parent: Topology, other: Topology, rng: Random, profile: str) -> Topology | None:
    """Returns the parent after a few edits, which may graft from `other`, or None if none fits."""
    nodes = list(parent)
    if len(nodes) > _LARGEST:
        nodes = _region(parent, rng, _LARGEST, 0)
        nodes.append(Node("", Ending.RETURN))
    wanted, mutant = rng.choice((1, 2, 4)), None
    for _ in range(_TRIES):
        edited = list(mutant or nodes)
        at = rng.randrange(len(edited))
        if not edited[at].successors:
            continue
        if rng.random() < 0.25:
            _graft(edited, at, rng, other)
        else:
            rng.choice(_EDITS)(edited, at, rng)
        if fitted := fit(tuple(edited), profile):
            mutant, wanted = fitted, wanted - 1
        if not wanted:
            break
    return mutant


def _redirect(nodes: list[Node[int]], at: int, rng: Random) -> None:
    """Sends one of the block's edges to a random block."""
    _set_slot(nodes, at, rng, _anywhere_but_the_entry(nodes, rng))


def _add_edge(nodes: list[Node[int]], at: int, rng: Random) -> None:
    """Gives a switch one more case, or puts a new conditional on an edge of any other block."""
    target = _anywhere_but_the_entry(nodes, rng)
    if nodes[at].ending is Ending.SWITCH:
        nodes[at] = replace(nodes[at], successors=(*nodes[at].successors, target))
    else:
        targets = [_set_slot(nodes, at, rng, len(nodes)), target]
        rng.shuffle(targets)
        nodes.append(Node("", Ending.BRANCH, tuple(targets)))


def _split_edge(nodes: list[Node[int]], at: int, rng: Random) -> None:
    onward = _set_slot(nodes, at, rng, len(nodes))
    nodes.append(Node("", Ending.JUMP, (onward,), payload=rng.random() < 0.5))


def _bypass(nodes: list[Node[int]], at: int, rng: Random) -> None:
    """Makes one of the block's edges skip its target, for a successor of that."""
    slots = list(nodes[at].successors)
    slot = rng.randrange(len(slots))
    slots[slot] = rng.choice(nodes[slots[slot]].successors or slots)
    nodes[at] = replace(nodes[at], successors=tuple(slots))


def _toggle_payload(nodes: list[Node[int]], at: int, rng: Random) -> None:
    nodes[at] = replace(nodes[at], payload=not nodes[at].payload)


_EDITS: tuple[Callable[[list[Node[int]], int, Random], None], ...] = (
    _redirect,
    _add_edge,
    _split_edge,
    _bypass,
    _toggle_payload,
)


def _graft(nodes: list[Node[int]], at: int, rng: Random, other: Topology) -> None:
    """Puts a region of `other` on one of a block's edges."""
    onward = _set_slot(nodes, at, rng, len(nodes))
    nodes += _region(other, rng, rng.randint(2, _LARGEST_GRAFT), len(nodes))
    nodes.append(Node("", Ending.JUMP, (onward,), payload=False))


def _region(topology: Topology, rng: Random, size: int, first: int) -> list[Node[int]]:
    """Returns the blocks near a random one, numbered from `first`. Edges that leave them go to the
    next number."""
    members = _nearest_first(topology, rng.randrange(len(topology)))[:size]
    number = {old: first + k for k, old in enumerate(members)}
    outside = first + len(members)
    return [
        replace(node, successors=tuple(number.get(k, outside) for k in node.successors))
        for node in map(topology.__getitem__, members)
    ]


def _nearest_first(topology: Topology, start: int) -> list[int]:
    """Returns the blocks that can run after `start`, in breadth-first order."""
    return list(distances([node.feasible for node in topology], [start]))


def _set_slot(nodes: list[Node[int]], at: int, rng: Random, target: int) -> int:
    """Sends a random slot to `target`, and returns where it led before."""
    slots = list(nodes[at].successors)
    slot = rng.randrange(len(slots))
    before, slots[slot] = slots[slot], target
    nodes[at] = replace(nodes[at], successors=tuple(slots))
    return before


def _anywhere_but_the_entry(nodes: list[Node[int]], rng: Random) -> int:
    first = 1 if len(nodes) > 1 else 0
    return rng.randrange(first, len(nodes))
