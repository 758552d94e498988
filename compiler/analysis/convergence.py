"""Uniformity analysis: which instances run a block together, as far as the code alone can show.

Barriers and subgroup operations are *convergent*: what they do depends on which instances run them
together. In the IR, two instances run a block together if they reach it in the same iteration of
every loop around it. `oracle.lockstep` applies that rule by running the module, and gives the
verdict. This module runs nothing, and proves what it can for all inputs. The generator asks it
where an operation may be put, and the emitters whether a language would define one.

A value is *uniform* if the instances that compute it together all get the same. Literals and loads
from a `uniform` buffer are uniform, and so is what is computed from uniform values alone. A branch
on any other value is *divergent*, and so is each block between that branch and its immediate
post-dominator, since only some instances may get there:

    entry:  c = cast i             # i differs between instances, so the branch is divergent
            branch c, odd, join
    odd:    x = ballot true        # a divergent block: a barrier here would be undefined
            jump join
    join:   barrier                # it post-dominates the branch, so all are together again

`Uniformity` gives three sets of blocks, each within the one before:

- `blocks` may hold a subgroup operation, on a device that reconverges as the IR does. They are
  outside every cycle with several entries, where "the same iteration" has no meaning.
- `origins` may hold one even if the kernel must name the lanes that take part, as in CUDA. Their
  lanes can be worked out by a ballot at each branch on the way. `odd` has those that took its edge.
- `whole` may hold a barrier, since a workgroup reaches them all together or not at all.

The analysis errs towards "divergent". It ignores edges from which no return can be reached, since a
run that takes one is no test of a compiler.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ...base.graph import immediate_dominators, predecessors, reaching, reversed_graph
from ...base.loop_forest import NO_LOOP, loop_forest
from ..ir import Compute, Load, Module, Op, Return, Role, operand_of, results
from ..ir.groups import CONVERGENT, convergent_in
from .edges import block_graph

__all__ = ["Order", "Origin", "Uniformity", "reaching"]

_EXIT = -1
"""The node to which every return leads, for the sake of post-dominators."""


class Order:
    """Numbers the blocks so that every edge runs forward, and each loop's blocks are together.

    A back edge counts as leading to its loop's *latch*, a position just after the loop's blocks. So
    instances that always run the least-numbered block first finish one iteration together before
    any starts the next.
    """

    def __init__(self, module: Module) -> None:
        self.graph = block_graph(module.blocks)
        self.forest = forest = loop_forest(self.graph)
        self._rank = {node: k for k, node in enumerate(forest.order)}
        self.position: dict[int, int] = {}
        self.latch: dict[int, int] = {}
        self.tangled: set[int] = set()
        """The blocks in a cycle with several entries, whose iterations are not defined."""
        members: dict[int, list[int]] = defaultdict(list)
        irreducible = set(forest.side_entries.values())
        for node in forest.order:
            members[forest.level(node)].append(node)
            if node in irreducible or forest.level(node) in self.tangled:
                self.tangled.add(node)
        work = [(node, False) for node in reversed(members[NO_LOOP])]
        while work:
            node, is_latch = work.pop()
            number = len(self.position) + len(self.latch)
            if is_latch:
                self.latch[node] = number
                continue
            self.position[node] = number
            if node in forest.parent:
                work.append((node, True))
                work += [(member, False) for member in reversed(members[node])]

    def is_back_edge(self, source: int, target: int) -> bool:
        return self._rank[target] <= self._rank[source]

    def destination(self, source: int, target: int) -> int:
        """Returns the position that an edge leads to."""
        return self.latch[target] if self.is_back_edge(source, target) else self.position[target]


class Origin(NamedTuple):
    """Says that a block's instances come from another block."""

    block: int
    is_split: bool
    """Whether they are only those that take the edge from `block`, and not all that ran it."""


class Uniformity:
    """The analysis of one kernel. A block is named by its position in the module."""

    def __init__(self, module: Module) -> None:
        self._module, self.order = module, Order(module)
        self._forest = self.order.forest
        self._uniform_buffers = {each.name for each in module.buffers if each.role is Role.UNIFORM}
        self._returns = [k for k, b in enumerate(module.blocks) if isinstance(b.terminator, Return)]
        live = reaching(self.order.graph, self._returns) & set(self._forest.order)
        self._successors = [
            [target for target in dict.fromkeys(targets) if target in live] if node in live else []
            for node, targets in enumerate(self.order.graph)
        ]
        """The graph without parallel edges, and with only the paths from the entry to a return."""
        self.blocks = [k for k in self._forest.order if k in live and k not in self.order.tangled]
        """The blocks at which it is defined which instances are together."""

    @cached_property
    def whole(self) -> set[int]:
        """The blocks that a workgroup reaches all together or not at all.

        Every block and variable starts as uniform, and these rules are applied until nothing
        changes. A divergent branch makes divergent the blocks that are control dependent on it. A
        divergent header makes its whole loop divergent. What a divergent block assigns is not
        uniform, and its own branch is divergent.
        """
        blocks, forest = self._module.blocks, self._forest
        backwards = reversed_graph(self._successors, self._returns, _EXIT)
        post_dominator = immediate_dominators(backwards)
        uniform = {each.name for each in self._module.variables if each.length is None}
        divergent, finished = set(self.order.tangled), set[int]()
        while True:
            sizes = len(divergent), len(uniform)
            for node in forest.order:
                if forest.level(node) in divergent:
                    divergent.add(node)
                if node in finished or node not in post_dominator:
                    continue
                if node in divergent:
                    uniform -= {name for s in blocks[node].instructions for name in results(s)}
                    finished.add(node)
                else:
                    at_end = self._uniform_at_end(node, uniform)
                    uniform &= at_end
                    condition = operand_of(blocks[node].terminator)
                    if not isinstance(condition, str) or condition in at_end:
                        continue
                for dependent in self._successors[node]:
                    while dependent != post_dominator[node]:
                        divergent.add(dependent)
                        dependent = post_dominator[dependent]
            if sizes == (len(divergent), len(uniform)):
                return set(self.blocks) - divergent

    def unproven_convergence(self) -> str | None:
        """Describes the first convergent operation that may be undefined, or returns None."""
        for node in self._forest.order:
            block = self._module.blocks[node]
            ops = set(convergent_in(block))
            if ops and node in self.order.tangled:
                return f"instances meet in a cycle with several entries, at {block.label}"
            if Op.BARRIER in ops and node not in self.whole:
                return f"a workgroup may not reach the barrier together, at {block.label}"
        return None

    def _uniform_at_end(self, node: int, at_start: set[str]) -> set[str]:
        """Returns the variables that are uniform after a block that the whole workgroup runs."""
        uniform = set(at_start)
        for step in self._module.blocks[node].instructions:
            if isinstance(step, Compute):  # `id` has no operands
                follows_inputs = bool(step.operands) and step.op not in CONVERGENT
                inputs = step.operands
            elif isinstance(step, Load):
                follows_inputs, inputs = step.source in self._uniform_buffers, (step.index,)
            else:
                follows_inputs, inputs = False, ()
            if follows_inputs and all(each in uniform for each in inputs if isinstance(each, str)):
                uniform.update(results(step))
            else:
                uniform.difference_update(results(step))
        return uniform

    @cached_property
    def origins(self) -> dict[int, tuple[Origin, ...]]:
        """Says where each block's instances come from, if that leads back to a `whole` block.

        A whole block has no origin. A loop's header has two: one for its first iteration, and one
        for the others. Any other block has one. A block is left out if its instances are gathered
        from several places, as at a join that some instances may bypass.
        """
        forest = self._forest
        dominator = immediate_dominators(self._successors)
        sources = predecessors(self._successors)
        found: dict[int, tuple[Origin, ...]] = dict.fromkeys(self.whole, ())
        for node in self.blocks:
            if node == 0 or node in found:
                continue
            latches = [each for each in sources[node] if self.order.is_back_edge(each, node)]
            if latches and [forest.innermost[each] for each in latches] != [node]:
                continue  # there must be just one latch, and it may not be in an inner loop
            later = tuple(Origin(each, len(self._successors[each]) > 1) for each in latches)
            # Find the nearest dominator that runs in the same iteration of the same loop.
            level, first = forest.level(node), dominator[node]
            while first != 0 and forest.innermost[first] != level:
                first = dominator[first]
            if forest.innermost[first] != level:
                continue
            if self._all_arrive(first, node):
                found[node] = (Origin(first, is_split=False), *later)
            elif set(sources[node]) == {first, *latches}:
                found[node] = (Origin(first, is_split=True), *later)
        nodes = range(len(self._successors))
        depends_on = [[origin.block for origin in found.get(node, ())] for node in nodes]
        unknown = reaching(depends_on, (node for node in nodes if node not in found))
        return {node: origins for node, origins in found.items() if node not in unknown}

    def _all_arrive(self, start: int, goal: int) -> bool:
        """Returns whether every instance at `start` gets to `goal` within the same iteration."""
        order, seen, work = self.order, {start, goal}, [start]
        while work:
            node = work.pop()
            targets = self._successors[node]
            if not targets:
                return False
            if any(order.destination(node, to) > order.position[goal] for to in targets):
                return False
            work += set(targets) - seen
            seen.update(targets)
        return True
