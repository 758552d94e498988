"""Writes a graph's dominator tree out as nested statements, with a jump for every other edge.

A node with one predecessor is an *arm*, and is written inside its branch. Any other is a
*follower*, and is written under a label after its dominator's statement. Each loop has one *main
exit*, which follows the loop. Its other exits stay inside, as in `if (c) { ...; break; }`, until
they join code that is outside.

Invariant: every jump names a label that comes later in its own body, or in a body around it. Node
N has the label N. The end of an iteration of the loop that N heads has `_end_of_iteration(N)`.

A *shared case* is one that several values of the selector lead to, as the default always is:

    switch (x) {                        switch (x) {
    case 0: case 1:                     case 0: case 1: break;
      barrier(); ...                    default: return;
    default: return;                    }
    }                                   barrier(); ...

On the left, the thread with x = 0 and the thread with x = 1 have taken different edges. No language
promises that they reconverge inside the switch, so the barrier is undefined even if every thread
reaches it. They do reconverge after the switch. So with `avoids_shared_cases`, a shared case that
leads to a convergent operation is made a follower, as on the right.
"""

from collections import defaultdict
from collections.abc import Container
from functools import reduce

from ...analysis.ancestry import Ancestry
from ...analysis.loops import NO_LOOP
from ...analysis.recursion import Call, evaluate
from ...recipe import Idiom
from .flow import StatementGraph
from .syntax import (
    Body,
    Case,
    If,
    Jump,
    Label,
    Loop,
    Switch,
    early_escapes_of,
    escapes_of,
    negated,
)

_SMALL = 8
"""Code of up to this many nodes may be nested where it could also follow. It is a matter of looks:
any value gives a correct program."""
_SAMPLED_PREDECESSORS = 8
"""How many of an exit's predecessors are looked at to rank it. A limit keeps that linear where
many loops share one exit."""


def _end_of_iteration(header: int) -> int:
    """Returns the label at the end of a loop's body. It is negative, unlike a node's."""
    return -1 - header


def _header_of(end_of_iteration: int) -> int:
    return -1 - end_of_iteration


class Layout:
    """Decides where each node of a graph goes, and then writes the statements."""

    def __init__(
        self, graph: StatementGraph, idioms: Container[Idiom], avoids_shared_cases: bool = False
    ) -> None:
        self._nodes, self._goto_targets = graph.nodes, graph.goto_targets
        self._before_convergent = graph.before_convergent
        self._idioms, self._avoids_shared_cases = idioms, avoids_shared_cases
        self._forest = forest = graph.loops()
        self._rank = {node: k for k, node in enumerate(forest.order)}
        self._predecessors: dict[int, list[int]] = defaultdict(list)
        """By node, the sources of its forward edges."""
        self._dominators = Ancestry(0)
        self._find_dominators()
        self._size = dict.fromkeys(forest.order, 1)
        """How many nodes each node dominates."""
        for node in reversed(forest.order[1:]):
            self._size[self._dominators.parent[node]] += self._size[node]
        self._text_loops = Ancestry(NO_LOOP)
        """The loops as they nest in the text, where a loop may hold some of its exits."""
        self._home: dict[int, int] = {}
        """By node, the loop in whose text it stands. A header stands for its whole loop."""
        self._arms: set[int] = set()
        self._after_node: dict[int, list[int]] = defaultdict(list)
        self._after_loop: dict[int, list[int]] = defaultdict(list)
        self._last_tests: dict[int, int] = {}
        """By loop, the node that is written last, to be the condition of a `do ... while`."""
        self._find_homes()
        self._find_arms_and_followers()

    def body(self) -> Body:
        body: Body = []
        evaluate(self._write(0, body))
        return body

    def _is_back_edge(self, source: int, target: int) -> bool:
        return self._rank[target] <= self._rank[source]

    def _find_dominators(self) -> None:
        """Finds predecessors and dominators. The graph is reducible, so one pass is enough."""
        for node in self._forest.order:
            if node != 0:
                dominator, *others = self._predecessors[node]
                for source in others:
                    dominator = self._dominators.common(dominator, source)
                self._dominators.add(node, dominator)
            for target in self._counted_targets(node):
                if not self._is_back_edge(node, target):
                    self._predecessors[target].append(node)

    def _counted_targets(self, at: int) -> list[int]:
        """Lists a node's targets. One that is listed twice becomes a follower, and not an arm."""
        node = self._nodes[at]
        if node.is_branch:
            return node.targets
        targets = list(dict.fromkeys(node.targets))
        if self._avoids_shared_cases and node.case_values is not None:
            default = node.targets[0]
            shared = [to for to in targets if to == default or node.targets.count(to) > 1]
            targets += [to for to in shared if to in self._before_convergent]
        return targets

    def _main_exits(self) -> dict[int, list[int]]:
        """Chooses each loop's main exit. Returns, by node, the loops that have chosen it."""
        forest, loops = self._forest, Ancestry(NO_LOOP)
        for loop, parent in reversed(forest.parent.items()):
            loops.add(loop, parent)

        def contains(loop: int, node: int) -> bool:
            return loops.ancestor(forest.innermost[node], loops.depth[loop]) == loop

        exits: dict[int, set[int]] = defaultdict(set)
        for node in forest.order:
            loop, above = forest.innermost[node], forest.innermost[self._dominators.parent[node]]
            exits[loop].update(to for to in self._nodes[node].targets if not contains(loop, to))
            if len(self._predecessors[node]) > 1 and not contains(above, node):
                exits[above].add(node)

        def merit(loop: int, node: int) -> tuple[int, bool, int, bool, int]:
            """Ranks an exit, so that the others can end in a `break` to the best, or in a return.

            In order, the best stays in the most loops, is also reached from outside the loop, is
            large, is where the loop's own test leads, and comes last.
            """
            is_outer_header = node in forest.parent and contains(node, loop)
            level = node if is_outer_header else forest.level(node)
            sources = self._predecessors[node][-_SAMPLED_PREDECESSORS:]
            is_shared = not all(contains(loop, source) for source in sources)
            test = self._nodes[self._nodes[loop].last_test or loop]
            size = max(self._size[node], _SMALL)
            return loops.depth[level], is_shared, size, node in test.targets, self._rank[node]

        found: dict[int, list[int]] = defaultdict(list)
        for loop in forest.parent:
            if exits[loop]:
                _, main = max((merit(loop, node), node) for node in exits[loop])
                if self._rank[main] > self._rank[loop]:
                    found[main].append(loop)
        return found

    def _loop_around_statements(self, node: int) -> int:
        """Returns the loop in whose text a node's statements are. A header's are in its own."""
        return node if node in self._forest.parent else self._home[node]

    def _find_homes(self) -> None:
        """Puts each node in the innermost loop whose text holds all its predecessors.

        A main exit also goes outside the loops that it is the main exit of.
        """
        forest, main_exits = self._forest, self._main_exits()
        for node in forest.order:
            bounds = [self._loop_around_statements(source) for source in self._predecessors[node]]
            bounds += [self._home[loop] for loop in main_exits[node]]
            home = reduce(self._text_loops.common, bounds) if bounds else NO_LOOP
            if node in self._before_convergent:
                # Threads that leave a loop in different iterations reconverge only after it.
                home = forest.level(node)
            self._home[node] = home
            if node in forest.parent:
                self._text_loops.add(node, home)

    def _find_arms_and_followers(self) -> None:
        forest, loops = self._forest, self._text_loops
        loop_of_test = {self._nodes[loop].last_test: loop for loop in forest.parent}
        for node in forest.order[1:]:
            dominator, home = self._dominators.parent[node], self._home[node]
            around_dominator = self._loop_around_statements(dominator)
            if loop_of_test.get(node) == home and self._only_repeats_or_leaves(node):
                self._last_tests[home] = node
            elif around_dominator != home:
                outermost_left = loops.ancestor(around_dominator, loops.depth[home] + 1)
                self._after_loop[outermost_left].append(node)
            elif len(self._predecessors[node]) > 1:
                self._after_node[dominator].append(node)
            else:
                self._arms.add(node)
        for loop, node in self._last_tests.items():
            self._after_node[loop].append(node)

    def _only_repeats_or_leaves(self, node: int) -> bool:
        """Whether each of a node's edges is a back edge, or leaves the text of its loop."""
        depth, home = self._text_loops.depth, self._home
        return all(
            self._is_back_edge(node, to) or depth[home[to]] < depth[home[node]]
            for to in self._nodes[node].targets
        )

    def _write(self, at: int, out: Body) -> Call[None]:
        """Appends a node and all that it dominates, as a loop if the node heads one."""
        if at in self._goto_targets and at in self._arms:
            out.append(Label(at))
        if at not in self._forest.parent:
            yield self._write_node(at, out)
            return
        node, body = self._nodes[at], Body()
        yield self._write_node(at, body)
        body.append(Label(_end_of_iteration(at)))
        loop = Loop(body, step=node.step, unroll=node.unroll, escapes=escapes_of(body))
        out.append(loop)
        exit_ = self._take_test(at, loop)
        if exit_ is not None:
            out.append(exit_)
        elif not self._after_loop[at]:
            out += self._jump_to_nearest(loop.escapes)
        yield self._write_followers(self._after_loop[at], out)

    def _take_test(self, at: int, loop: Loop) -> Jump | None:
        """Makes a first or last `if` the loop's condition. Returns the jump by which it left."""
        node, body = self._nodes[at], loop.body
        if at in self._last_tests:
            position = len(body) - 2  # just before the label that ends the iteration
        elif node.last_test is None and (node.step or Idiom.WHILE in self._idioms):
            position = 0
        else:
            return None
        test = body[position]
        if not isinstance(test, If):
            return None
        for stay, leave in ((test.then, test.otherwise), (test.otherwise, test.then)):
            exit_ = leave[0]
            if isinstance(exit_, Jump) and exit_.label in loop.escapes:
                loop.condition = test.condition if stay is test.then else negated(test.condition)
                loop.tests_last = node.last_test is not None
                body[position : position + 1] = [] if loop.tests_last else stay
                return exit_
        return None

    def _jump_to_nearest(self, labels: frozenset[int]) -> Body:
        """Returns a jump to the nearest of these labels, if there are any.

        It follows a loop or a switch that has no follower, so that a jump to that label from
        inside can be a plain `break`.
        """

        def distance(label: int) -> tuple[int, bool, int]:
            ends_iteration = label < 0
            loop = _header_of(label) if ends_iteration else self._home[label]
            return -self._text_loops.depth[loop], ends_iteration, self._rank.get(label, 0)

        return [Jump(min(labels, key=distance))] if labels else []

    def _write_followers(self, followers: list[int], out: Body) -> Call[None]:
        for follower in followers:
            out.append(Label(follower))
            yield self._write(follower, out)

    def _write_node(self, at: int, out: Body) -> Call[None]:
        """Appends a node's statements, its branch with the arms, and then its followers."""
        node, followers = self._nodes[at], self._after_node[at]
        out += node.statements
        if node.condition is None:
            for to in node.targets:
                yield self._write_edge(at, to, out)
        elif node.case_values is None:
            then, otherwise = Body(), Body()
            yield self._write_edge(at, node.targets[0], then)
            yield self._write_edge(at, node.targets[1], otherwise)
            sizes = [self._size[to] if self._is_arm(at, to) else 0 for to in node.targets]
            escapes = escapes_of(then) | escapes_of(otherwise)
            early = early_escapes_of(then) | early_escapes_of(otherwise)
            out.append(If(node.condition, then, otherwise, escapes, early, sizes[0] <= sizes[1]))
        else:
            falls_into = self._fall_throughs(at)
            followers = [each for each in followers if each not in falls_into.values()]
            switch = Switch(node.condition, [])
            out.append(switch)
            yield self._write_cases(at, switch, falls_into)
            if not followers:
                out += self._jump_to_nearest(switch.escapes)
        yield self._write_followers(followers, out)

    def _is_arm(self, source: int, target: int) -> bool:
        return target in self._arms and not self._is_back_edge(source, target)

    def _write_edge(self, source: int, target: int, out: Body) -> Call[None]:
        if self._is_back_edge(source, target):
            out.append(Jump(_end_of_iteration(target)))
        elif target in self._arms:
            yield self._write(target, out)
        else:
            out.append(Jump(target))

    def _fall_throughs(self, at: int) -> dict[int, int]:
        """Finds the cases of a switch that can fall into another, and returns that other for each.

        A follower can be fallen into if it is a case too, and exactly one other case leads to it.
        """
        if Idiom.FALL_THROUGH not in self._idioms:
            return {}
        node, followers, dominators = self._nodes[at], self._after_node[at], self._dominators
        falls_into: dict[int, int] = {}
        chain_lengths = {to: 1 for to in node.targets if self._is_arm(at, to)}
        depth = dominators.depth[at] + 1
        for follower in followers:
            sources = {dominators.ancestor(each, depth) for each in self._predecessors[follower]}
            if at not in sources or len(sources) != 2 or follower == node.last_test:
                continue
            (case,) = sources - {at}
            if case not in chain_lengths or case in falls_into:
                continue
            length = chain_lengths[case] + 1
            # What every case leads to, or what is long, reads better after the switch.
            is_join = length == len(set(node.targets)) and Idiom.FALL_ALWAYS not in self._idioms
            if follower != followers[-1] or not (is_join or self._size[follower] > _SMALL):
                falls_into[case] = follower
                chain_lengths[follower] = length
        return falls_into

    def _write_cases(self, at: int, switch: Switch, falls_into: dict[int, int]) -> Call[None]:
        default, *targets = self._nodes[at].targets
        values: dict[int, list[int]] = defaultdict(list)
        for value, to in sorted(zip(self._nodes[at].case_values or (), targets, strict=True)):
            values[to].append(value)
        fallen_into = set(falls_into.values())
        for to in self._case_order([*values, default], falls_into):
            body = Body()
            if to in fallen_into:
                yield self._write(to, body)
            else:
                yield self._write_edge(at, to, body)
            if to in falls_into:
                body.append(Label(falls_into[to]))
            switch.cases.append(Case(tuple(values[to]), to == default, body))
        switch.escapes = frozenset().union(*(escapes_of(case.body) for case in switch.cases))

    def _case_order(self, targets: list[int], falls_into: dict[int, int]) -> list[int]:
        """Orders a switch's targets, of which the last is the default.

        Each case stands just before the one that it falls into. The chain that holds the default
        comes last, or in the middle if the recipe asks for that.
        """
        default, fallen_into = targets[-1], set(falls_into.values())
        chains = [[to] for to in dict.fromkeys(targets) if to not in fallen_into]
        for chain in chains:
            while chain[-1] in falls_into:
                chain.append(falls_into[chain[-1]])
        chains.sort(key=lambda chain: default in chain)
        if Idiom.DEFAULT_MIDDLE in self._idioms:
            chains.insert((len(chains) - 1) // 2, chains.pop())
        return [to for chain in chains for to in chain]
