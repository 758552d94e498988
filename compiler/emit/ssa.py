"""Finds where a module's variables need phis, for minimal, pruned SSA form.

A variable gets a phi in the iterated dominance frontier of its assignments, wherever it is live
(Cytron and others, "Efficiently Computing Static Single Assignment Form and the Control Dependence
Graph", 1991). A set of variables is the bits of one integer, so all variables are placed together,
in a few sweeps over the edges and the frontiers.
"""

from collections.abc import Container
from dataclasses import dataclass
from itertools import repeat

from ...base.graph import immediate_dominators, predecessors
from ...base.loop_forest import LoopForest, loop_forest
from ..analysis.bits import members
from ..analysis.edges import block_graph
from ..ir import Block, Compute, Module, operands, reads, results


@dataclass(frozen=True, slots=True)
class Plan:
    """What an emitter needs to write a body in SSA form. A block is named by its position."""

    successors: list[list[int]]
    forest: LoopForest
    entry_has_predecessors: bool
    order: list[tuple[int, int]]
    """Each block and its depth, in preorder of the dominator tree. An unreachable block, in which
    any value will do, counts as a child of the entry."""
    phis: list[list[str]]
    """For each block, the variables that need a phi there."""
    assigned: list[list[str]]
    """For each block, the variables that it gives a new value, by a phi or an instruction."""


def plan_ssa(module: Module, variables: Container[str]) -> Plan:
    """Places the phis for these variables. The module's others are taken to live in memory."""
    graph = block_graph(module.blocks)
    forest = loop_forest(graph)
    order = forest.order
    reachable = {node: graph[node] for node in order}
    dominator = immediate_dominators(reachable)

    bits: dict[str, int] = {}
    effects = [_reads_and_writes(block, variables, bits) for block in module.blocks]
    names, read = list(bits), [mask for mask, _ in effects]
    writes = [sum(map(bits.get, each, repeat(0))) if each else 0 for _, each in effects]
    live = _live_in(graph, order, read, writes)
    placed = _place(_frontiers(reachable, dominator), writes, live)

    phis = [[names[k] for k in members(mask)] if mask else [] for mask in placed]
    assigned = [[*merged, *written] for merged, (_, written) in zip(phis, effects, strict=True)]
    reentered = any(0 in targets for targets in graph)
    return Plan(graph, forest, reentered, _preorder(len(graph), dominator), phis, assigned)


def _reads_and_writes(
    block: Block, variables: Container[str], bits: dict[str, int]
) -> tuple[int, dict[str, None]]:
    """Returns the set that a block reads before writing it, and the names that it writes, in order.

    A variable gets its entry in `bits` when some block first reads it so. The others never need a
    phi.
    """
    first: list[str] = []
    writes: dict[str, None] = {}
    for step in block.instructions:
        if type(step) is Compute:  # nearly all, so kept short
            for operand in step.operands:
                if type(operand) is str and operand not in writes:
                    first.append(operand)
            if step.result in variables:
                writes[step.result] = None
        else:
            first += [each for each in operands(step) if type(each) is str and each not in writes]
            writes |= {name: None for name in results(step) if name in variables}
    for operand in reads(block.terminator):
        if type(operand) is str and operand not in writes:
            first.append(operand)
    mask = 0
    for name in first:
        if name in variables:
            mask |= bits.get(name) or bits.setdefault(name, 1 << len(bits))
    return mask, writes


def _frontiers(graph: dict[int, list[int]], dominator: dict[int, int]) -> dict[int, list[int]]:
    """Returns the dominance frontiers that are not empty, in the order of the graph's nodes.

    It climbs the dominator tree from each predecessor of a join, as in Cooper, Harvey and Kennedy,
    "A Simple, Fast Dominance Algorithm" (2001).
    """
    frontiers: dict[int, list[int]] = {}
    for join, sources in predecessors(graph).items():
        stop = dominator.get(join)
        for source in sources:
            node: int | None = source
            while node is not None and node != stop:
                frontier = frontiers.setdefault(node, [])
                if frontier and frontier[-1] == join:
                    break
                frontier.append(join)
                node = dominator.get(node)
    return {node: frontiers[node] for node in graph if node in frontiers}


def _live_in(
    graph: list[list[int]], order: list[int], read: list[int], writes: list[int]
) -> list[int]:
    """Returns the set that is live at the start of each block."""
    live = read.copy()
    changed = True
    while changed:
        changed = False
        for node in reversed(order):
            after = 0
            for target in graph[node]:
                after |= live[target]
            before = read[node] | (after & ~writes[node])
            if before != live[node]:
                live[node], changed = before, True
    return live


def _place(frontiers: dict[int, list[int]], writes: list[int], live: list[int]) -> list[int]:
    """Returns the set that needs a phi in each block. A phi is itself an assignment."""
    placed = [0] * len(writes)
    changed = True
    while changed:
        changed = False
        for node, frontier in frontiers.items():
            defined = writes[node] | placed[node]
            for join in frontier:
                new = defined & live[join] & ~placed[join]
                if new:
                    placed[join] |= new
                    changed = True
    return placed


def _preorder(count: int, dominator: dict[int, int]) -> list[tuple[int, int]]:
    """Returns `Plan.order`. Siblings keep the order in which the module lists them."""
    children: list[list[int]] = [[] for _ in range(count)]
    for node in range(count - 1, 0, -1):
        children[dominator.get(node, 0)].append(node)
    order, stack = [], [(0, 0)]
    while stack:
        node, depth = stack.pop()
        order.append((node, depth))
        for child in children[node]:
            stack.append((child, depth + 1))
    return order
