"""Where a module's variables need phis: minimal, pruned SSA form.

A variable gets a phi in the iterated dominance frontier of its assignments, where it is live. Sets
of variables are bits of one integer, so all variables are placed together. The cost is a few sweeps
over the edges and the frontiers, each step a word for every 30 variables that cross a block.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import repeat

from ..analysis.edges import block_graph
from ..analysis.loops import LoopForest, find_loops
from ..ir import Block, Compute, Module, operands, reads, results


@dataclass(frozen=True, slots=True)
class Plan:
    """Blocks are numbered as the module lists them."""

    successors: list[list[int]]
    forest: LoopForest
    entry_has_predecessors: bool
    order: list[tuple[int, int]]
    """Each block and its depth, in preorder of the dominator tree. An unreachable block, in which
    any value will do, counts as a child of the entry."""
    phis: list[list[str]]
    assigned: list[list[str]]
    """The variables that a block gives a new value, by a phi or an instruction."""


def plan_ssa(module: Module, variables: Container[str]) -> Plan:
    graph = block_graph(module.blocks)
    forest = find_loops(graph)
    order = forest.order
    predecessors: list[list[int]] = [[] for _ in graph]
    for node in reversed(order):
        for target in graph[node]:
            predecessors[target].append(node)
    above = _immediate_dominators(order, predecessors)

    bits: dict[str, int] = {}
    effects = [_reads_and_writes(block, variables, bits) for block in module.blocks]
    names, read = list(bits), [mask for mask, _ in effects]
    writes = [sum(map(bits.get, each, repeat(0))) if each else 0 for _, each in effects]
    live = _live_in(graph, order, read, writes)
    placed = _place(order, _frontiers(order, predecessors, above), writes, live)

    phis = [[names[k] for k in _bits(mask)] if mask else [] for mask in placed]
    assigned = [[*own, *written] for own, (_, written) in zip(phis, effects, strict=True)]
    reentered = any(0 in targets for targets in graph)
    return Plan(graph, forest, reentered, _preorder(above), phis, assigned)


def _reads_and_writes(
    block: Block, variables: Container[str], bits: dict[str, int]
) -> tuple[int, dict[str, None]]:
    """What the block reads before it writes it, and what it writes, in order.

    A variable gets its bit when some block first reads it so.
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


def _immediate_dominators(order: list[int], predecessors: list[list[int]]) -> list[int]:
    """Cooper, Harvey and Kennedy's iteration. The entry's is -1, and an unreachable node's is 0.

    Predecessors come latest first, so that a join of many edges climbs the tree only once.
    """
    rank = [0] * len(predecessors)
    for k, node in enumerate(order):
        rank[node] = k
    above, known = [0] * len(predecessors), [False] * len(predecessors)
    above[0], known[0] = -1, True
    changed = True
    while changed:
        changed = False
        for node in order[1:]:
            common = -1
            for other in predecessors[node]:
                if not known[other]:
                    continue
                while common >= 0 and other != common:
                    if rank[other] > rank[common]:
                        other = above[other]
                    else:
                        common = above[common]
                common = other
            if not known[node] or above[node] != common:
                above[node], known[node], changed = common, True, True
    return above


def _frontiers(
    order: list[int], predecessors: list[list[int]], above: list[int]
) -> list[list[int]]:
    frontiers: list[list[int]] = [[] for _ in above]
    for join in order:
        for node in predecessors[join]:
            while node != above[join] and (not frontiers[node] or frontiers[node][-1] != join):
                frontiers[node].append(join)
                node = above[node]
    return frontiers


def _live_in(
    graph: list[list[int]], order: list[int], read: list[int], writes: list[int]
) -> list[int]:
    live = read.copy()
    changed = True
    while changed:
        changed = False
        for node in reversed(order):
            after = 0
            for target in graph[node]:
                after |= live[target]
            before = read[node] | after & ~writes[node]
            if before != live[node]:
                live[node], changed = before, True
    return live


def _place(
    order: list[int], frontiers: list[list[int]], writes: list[int], live: list[int]
) -> list[int]:
    placed = [0] * len(frontiers)
    changed = True
    while changed:
        changed = False
        for node in order:
            defined = writes[node] | placed[node]
            for join in frontiers[node]:
                new = defined & live[join] & ~placed[join]
                if new:
                    placed[join] |= new
                    changed = True
    return placed


def _preorder(above: list[int]) -> list[tuple[int, int]]:
    children: list[list[int]] = [[] for _ in above]
    for node in range(len(above) - 1, 0, -1):
        children[above[node]].append(node)
    order, stack = [], [(0, 0)]
    while stack:
        node, depth = stack.pop()
        order.append((node, depth))
        stack += [(child, depth + 1) for child in children[node]]
    return order


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
