"""Rewrites that keep what a module computes, and take one thing out of it.

Those after which a reduced case passes are its cures. A rewrite that has nothing to do returns an
equal module. The rewrites of the graph are here, and those of operations in `expansions`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...compiler.analysis.edges import block_graph, reachable
from ...compiler.analysis.loops import find_loops
from ...compiler.ir import (
    TRUE,
    Block,
    Branch,
    Compute,
    Jump,
    Module,
    Names,
    Op,
    Return,
    Switch,
    Type,
    Variable,
    successors,
    u32,
    with_successors,
)
from .expansions import EXPANDABLE, expanded


def _with_condition(body: Module) -> tuple[Module, str]:
    """Adds a Boolean variable, and returns the body with the variable's name."""
    name = Names(body.storage()).fresh("test")
    return replace(body, variables=(*body.variables, Variable(name, Type.BOOL))), name


def _negated(body: Module) -> Module:
    """Makes each branch test the opposite condition, with its targets swapped."""
    extended, test = _with_condition(body)
    blocks = []
    for block in body.blocks:
        end = block.terminator
        if isinstance(end, Branch):
            code = (*block.instructions, Compute(test, Op.NE, (end.condition, TRUE)))
            swapped = Branch(test, end.otherwise, end.then)
            block = replace(block, instructions=code, terminator=swapped)
        blocks.append(block)
    return body if tuple(blocks) == body.blocks else replace(extended, blocks=tuple(blocks))


def _switches_lowered(body: Module) -> Module:
    """Turns each switch into a chain of comparisons and branches."""
    extended, test = _with_condition(body)
    labels, blocks = Names(body.by_label()), []
    for block in body.blocks:
        if isinstance(end := block.terminator, Switch):
            for value, target in end.cases:
                code = (*block.instructions, Compute(test, Op.EQ, (end.selector, u32(value))))
                onward = labels.fresh("next")
                branch = Branch(test, target, onward)
                blocks.append(replace(block, instructions=code, terminator=branch))
                block = Block(onward, (), end)
        blocks.append(
            replace(block, terminator=Jump(end.default)) if isinstance(end, Switch) else block
        )
    return body if tuple(blocks) == body.blocks else replace(extended, blocks=tuple(blocks))


def _split(body: Module, wanted: Callable[[Block, str], bool], shared: bool = False) -> Module:
    """Puts an empty block on each edge that is wanted. If `shared`, the edges to one target share
    one block."""
    labels, blocks, stubs = Names(body.by_label()), [], dict[object, Block]()
    for block in body.blocks:
        targets = list(successors(block.terminator))
        for slot, target in enumerate(targets):
            if wanted(block, target):
                key = target if shared else (block.label, slot)
                if key not in stubs:
                    stubs[key] = Block(labels.fresh("edge"), (), Jump(target))
                targets[slot] = stubs[key].label
        blocks.append(replace(block, terminator=with_successors(block.terminator, targets)))
    return replace(body, blocks=(*blocks, *stubs.values()))


def _parallel_edges_split(body: Module) -> Module:
    return _split(body, lambda block, target: successors(block.terminator).count(target) > 1)


def _branching_edges_split(body: Module) -> Module:
    return _split(body, lambda block, _: len(successors(block.terminator)) > 1)


def _one_latch(body: Module) -> Module:
    """Leads all the back edges of each loop through one new block."""
    order = find_loops(block_graph(body.blocks)).order
    rank = {body.blocks[node].label: k for k, node in enumerate(order)}

    def is_back_edge(block: Block, target: str) -> bool:
        return block.label in rank and target in rank and rank[target] <= rank[block.label]

    return _split(body, is_back_edge, shared=True)


def _one_return(body: Module) -> Module:
    """Makes the blocks that return jump to one new block that does."""
    returning = [block.label for block in body.blocks if block.terminator == Return()]
    if len(returning) < 2:
        return body
    exit_ = Block(Names(body.by_label()).fresh("exit"), (), Return())
    jump = Jump(exit_.label)
    blocks = (replace(b, terminator=jump) if b.label in returning else b for b in body.blocks)
    return replace(body, blocks=(*blocks, exit_))


def _without_dead_blocks(body: Module) -> Module:
    live = reachable(body.blocks)
    return replace(body, blocks=tuple(block for block in body.blocks if block.label in live))


NEGATING = "negating the branches"
OF_OPERATIONS = {f"avoiding {op}": partial(expanded, op) for op in EXPANDABLE}
"""The rewrites that each take out one operation."""
REWRITES: dict[str, Callable[[Module], Module]] = {
    NEGATING: _negated,
    "lowering the switches": _switches_lowered,
    "splitting parallel edges": _parallel_edges_split,
    "splitting the edges of forks": _branching_edges_split,
    "giving each loop one latch": _one_latch,
    "merging the returns": _one_return,
    "deleting dead blocks": _without_dead_blocks,
    **OF_OPERATIONS,
}
"""Every rewrite, by the name that reports show and stores keep."""
