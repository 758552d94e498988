"""Writes a flow's dominator tree out as nested statements, with a jump for every other edge.

A node with one way in is an *arm*, written inside its branch. Any other is a *follower*, written
under a label after its dominator's statement. Each loop has one main exit, which follows the loop.
Its other exits stay inside, as in `if (c) { ...; break; }`, until they meet code that is outside.

Invariant: every jump names a label later in its own body or in one around it. Node N has the label
N, and the end of an iteration of the loop that it heads has ~N.
"""

from collections import defaultdict
from collections.abc import Container

from ...analysis.ancestry import Ancestry
from ...analysis.loops import NO_LOOP
from ...analysis.recursion import Call, evaluate
from ...recipe import Idiom
from .flow import Flow
from .syntax import (
    Body,
    Case,
    If,
    Jump,
    Label,
    Loop,
    Switch,
    escapes_of,
    negated,
    stranded_in,
)

_SMALL = 8
"""Nodes. More than this are not nested where they could follow."""


class Layout:
    def __init__(self, flow: Flow, idioms: Container[Idiom], splits_cases: bool = False) -> None:
        """With `splits_cases`, instances with different selectors need not meet in one case."""
        self._before_meetings = flow.before_meetings
        self._nodes, self._entered, self._idioms = flow.nodes, flow.entered, idioms
        self._forest = forest = flow.loops()
        self._rank = {node: k for k, node in enumerate(forest.order)}
        self._sources: dict[int, list[int]] = defaultdict(list)
        self._dominators = Ancestry(0)
        for node in forest.order:
            if node:
                dominator, *others = self._sources[node]
                for source in others:
                    dominator = self._dominators.common(dominator, source)
                self._dominators.add(node, dominator)
            targets = self._nodes[node].targets
            ways = targets if self._nodes[node].is_branch else list(dict.fromkeys(targets))
            if splits_cases and self._nodes[node].values is not None:  # listed twice, it follows
                shared = [to for to in ways if to == targets[0] or targets.count(to) > 1]
                ways += filter(self._before_meetings.__contains__, shared)
            for to in ways:
                if not self._is_back(node, to):
                    self._sources[to].append(node)
        self._size = dict.fromkeys(forest.order, 1)
        for node in reversed(forest.order[1:]):
            self._size[self._dominators.parent[node]] += self._size[node]
        self._written = Ancestry(NO_LOOP)
        """The loops as they nest in the text."""
        self._home: dict[int, int] = {}
        """By node, the loop in whose text it stands. A header stands for its whole loop."""
        self._arms: set[int] = set()
        self._after_node: dict[int, list[int]] = defaultdict(list)
        self._after_loop: dict[int, list[int]] = defaultdict(list)
        self._last_tests: dict[int, int] = {}
        """By loop, the node that is written last, to be the condition of a `do`."""
        self._place()

    def body(self) -> Body:
        body: Body = []
        evaluate(self._write(0, body))
        return body

    def _is_back(self, source: int, target: int) -> bool:
        return self._rank[target] <= self._rank[source]

    def _main_exits(self) -> dict[int, list[int]]:
        """By node, the loops that it is the main exit of."""
        forest, loops = self._forest, Ancestry(NO_LOOP)
        for loop, parent in reversed(forest.parent.items()):
            loops.add(loop, parent)

        def holds(loop: int, node: int) -> bool:
            return loops.ancestor(forest.innermost[node], loops.depth[loop]) == loop

        exits: dict[int, set[int]] = defaultdict(set)
        for node in forest.order:
            loop, above = forest.innermost[node], forest.innermost[self._dominators.parent[node]]
            exits[loop].update(to for to in self._nodes[node].targets if not holds(loop, to))
            if len(self._sources[node]) > 1 and not holds(above, node):
                exits[above].add(node)

        def merit(loop: int, node: int) -> tuple[int, ...]:
            """The others should be able to end in a `break` to it, or in a return."""
            is_outer_header = node in forest.parent and holds(node, loop)
            level = node if is_outer_header else forest.level(node)
            is_shared = not all(holds(loop, source) for source in self._sources[node][-_SMALL:])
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

    def _inside(self, node: int) -> int:
        """The loop in whose text its statements are."""
        return node if node in self._forest.parent else self._home[node]

    def _place(self) -> None:
        forest, written, main_exits = self._forest, self._written, self._main_exits()
        for node in forest.order:
            around = [self._inside(source) for source in self._sources[node]]
            home, *others = around + [self._home[loop] for loop in main_exits[node]] or [NO_LOOP]
            for other in others:
                home = written.common(home, other)
            if node in self._before_meetings:  # those that left in any iteration go on together
                home = forest.level(node)
            self._home[node] = home
            if node in forest.parent:
                written.add(node, home)
        tests = {self._nodes[loop].last_test: loop for loop in forest.parent}
        for node in forest.order[1:]:
            dominator, home = self._dominators.parent[node], self._home[node]
            if tests.get(node) == home and all(self._is_out(node, to) for to in self._ways(node)):
                self._last_tests[home] = node
            elif (inside := self._inside(dominator)) != home:
                self._after_loop[written.ancestor(inside, written.depth[home] + 1)].append(node)
            elif len(self._sources[node]) > 1:
                self._after_node[dominator].append(node)
            else:
                self._arms.add(node)
        for loop, node in self._last_tests.items():
            self._after_node[loop].append(node)

    def _ways(self, node: int) -> list[int]:
        return [to for to in self._nodes[node].targets if not self._is_back(node, to)]

    def _is_out(self, source: int, target: int) -> bool:
        depth = self._written.depth
        return depth[self._home[target]] < depth[self._home[source]]

    def _write(self, at: int, out: Body) -> Call[None]:
        if at in self._entered and at in self._arms:
            out.append(Label(at))
        if at not in self._forest.parent:
            yield self._write_node(at, out)
            return
        node, body = self._nodes[at], Body()
        yield self._write_node(at, body)
        body.append(Label(~at))
        out.append(loop := Loop(body, step=node.step, unroll=node.unroll, escapes=escapes_of(body)))
        if (exit_ := self._take_test(at, loop)) is not None:
            out.append(exit_)
        elif not self._after_loop[at]:
            out += self._onward(loop.escapes)
        yield self._write_followers(self._after_loop[at], out)

    def _take_test(self, at: int, loop: Loop) -> Jump | None:
        """Makes a first or last `if` the loop's condition. Returns the jump by which it left."""
        node, body = self._nodes[at], loop.body
        if node.last_test is not None:
            position = len(body) - 2 if at in self._last_tests else None
        else:
            position = 0 if node.step or Idiom.WHILE in self._idioms else None
        if position is None or not isinstance(test := body[position], If):
            return None
        for stay, leave in ((test.then, test.otherwise), (test.otherwise, test.then)):
            if isinstance(exit_ := leave[0], Jump) and exit_.label in loop.escapes:
                loop.condition = test.condition if stay is test.then else negated(test.condition)
                loop.tests_last = node.last_test is not None
                body[position : position + 1] = [] if loop.tests_last else stay
                return exit_
        return None

    def _onward(self, labels: frozenset[int]) -> Body:
        """After a loop or a switch with no follower: a jump that makes its nearest exit a break."""

        def distance(label: int) -> tuple[int, ...]:
            loop = ~label if label < 0 else self._home[label]
            return -self._written.depth[loop], label < 0, self._rank.get(label, 0)

        return [Jump(min(labels, key=distance))] if labels else []

    def _write_followers(self, followers: list[int], out: Body) -> Call[None]:
        for follower in followers:
            out.append(Label(follower))
            yield self._write(follower, out)

    def _write_node(self, at: int, out: Body) -> Call[None]:
        node, followers = self._nodes[at], self._after_node[at]
        out += node.statements
        if node.choice is None:
            for to in node.targets:
                yield self._write_edge(at, to, out)
        elif node.values is None:
            then, otherwise = arms = Body(), Body()
            for to, arm in zip(node.targets, arms, strict=True):
                yield self._write_edge(at, to, arm)
            first, second = (self._size[to] * self._is_arm(at, to) for to in node.targets)
            escapes = escapes_of(then) | escapes_of(otherwise)
            stranded = stranded_in(then) | stranded_in(otherwise)
            out.append(If(node.choice, then, otherwise, escapes, stranded, first <= second))
        else:
            falls_into = self._fall_throughs(at)
            followers = [each for each in followers if each not in falls_into.values()]
            out.append(switch := Switch(node.choice, []))
            yield self._write_cases(at, switch, falls_into)
            out += [] if followers else self._onward(switch.escapes)
        yield self._write_followers(followers, out)

    def _is_arm(self, source: int, target: int) -> bool:
        return target in self._arms and not self._is_back(source, target)

    def _write_edge(self, source: int, target: int, out: Body) -> Call[None]:
        if self._is_arm(source, target):
            yield self._write(target, out)
        else:
            out.append(Jump(~target if self._is_back(source, target) else target))

    def _fall_throughs(self, at: int) -> dict[int, int]:
        """By case, the follower that is a case too, and that no other case leads to."""
        node, followers, dominators = self._nodes[at], self._after_node[at], self._dominators
        found: dict[int, int] = {}
        chain_lengths = {to: 1 for to in node.targets if self._is_arm(at, to)}
        for follower in followers if Idiom.FALL_THROUGH in self._idioms else ():
            depth = dominators.depth[at] + 1
            sources = {dominators.ancestor(source, depth) for source in self._sources[follower]}
            if at not in sources or len(sources) != 2 or follower == node.last_test:
                continue
            (case,) = sources - {at}
            if case not in chain_lengths or case in found:
                continue
            length = chain_lengths[case] + 1
            # What every case leads to, or what is long, reads better after the switch.
            is_join = length == len(set(node.targets)) and Idiom.FALL_ALWAYS not in self._idioms
            if follower != followers[-1] or not (is_join or self._size[follower] > _SMALL):
                found[case], chain_lengths[follower] = follower, length
        return found

    def _write_cases(self, at: int, switch: Switch, falls_into: dict[int, int]) -> Call[None]:
        default, *targets = self._nodes[at].targets
        values: dict[int, list[int]] = defaultdict(list)
        for value, to in sorted(zip(self._nodes[at].values or (), targets, strict=True)):
            values[to].append(value)
        entered_above = set(falls_into.values())
        chains = [[to] for to in dict.fromkeys([*values, default]) if to not in entered_above]
        for chain in chains:
            while chain[-1] in falls_into:
                chain.append(falls_into[chain[-1]])
        chains.sort(key=lambda chain: default in chain)
        if Idiom.DEFAULT_MIDDLE in self._idioms:
            chains.insert((len(chains) - 1) // 2, chains.pop())
        for to in (to for chain in chains for to in chain):
            body = Body()
            yield self._write(to, body) if to in entered_above else self._write_edge(at, to, body)
            body += [Label(falls_into[to])] if to in falls_into else []
            switch.cases.append(Case(tuple(values[to]), to == default, body))
        switch.escapes = frozenset().union(*(escapes_of(case.body) for case in switch.cases))
