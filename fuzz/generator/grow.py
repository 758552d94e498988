"""Grows a topology of exactly the size asked for.

It starts from `entry -> return`, and keeps applying a rule to a *site*, which is a block that ends
in a jump. The rule puts a construct on that jump, and the construct's arms are new sites:

    site: jump after      becomes      site: branch then, else
                                       then: jump join
                                       else: jump join
                                       join: jump after

A site knows the loops and conditionals around it, so a rule can also add a jump out of any of them.

Every reachable block but a trap can reach a return, and a cycle gets a second entry only in a mix
with `goto`, `tangle` or `knot`. The cost is linear.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import NamedTuple

from ...base.control_flow import Ending, Node
from ...compiler.ir.features import Feature
from .mix import Mix
from .topology import Topology


@dataclass(frozen=True, slots=True)
class _Enclosing:
    """One link in the chain of constructs around a site, innermost first."""

    targets: tuple[int, ...]
    """Where a jump out of it may go. A block that is listed twice is twice as likely."""
    outer: "_Enclosing | None"


@dataclass(slots=True)
class _Sketch:
    """A block while the graph grows."""

    ending: Ending
    successors: list[int]
    loops: _Enclosing | None
    """The loops around it, whose targets are those of a break and of a continue."""
    joins: _Enclosing | None
    """The conditionals and switches around it, whose targets are their joins."""
    constant: int | None = None
    followers: list[int] = field(default_factory=list)
    """The blocks that are written after this one, the last first."""


class _Rule(NamedTuple):
    weight: float
    room: int
    """How many blocks must be left for it. A switch or a nest takes more if there are more."""
    apply: Callable[[int], None]
    """Puts the construct on the current site's jump, given that jump's target."""


_LEAST_WEIGHT = 0.01
"""Keeps the plain block possible in any mix, since only it fits whatever room is left."""
_ENDLESS_WEIGHT, _NEST_WEIGHT = 0.5, 3.0
"""The weights of the two rules that a feature turns on, on the scale of those in `Mix`."""
_NEWEST_SITES = 3
"""To nest in the last construct is to pick among this many sites, about as many as one adds."""
_OUTWARD_SHARE = 0.35
"""How often a jump passes over a construct to leave the next one out, so most leave just one."""
_LARGE_GRAPH = 100
"""From this size on, nearly every goto is a short one. A few long ones are enough to make one cycle
of most of the graph."""


def grow(rng: Random, blocks: int, mix: Mix) -> Topology:
    """Grows a topology of exactly `blocks` blocks from the mix's constructs."""
    return _Grower(rng, blocks, mix).topology()


class _Grower:
    def __init__(self, rng: Random, size: int, mix: Mix) -> None:
        self.rng, self.size, self.mix = rng, size, mix
        self.nodes = [_Sketch(Ending.RETURN, [], None, None)]
        self.sites: list[int] = []
        self.dead: set[int] = set()
        self.pure_tests: set[int] = set()
        """Branches that get no payload, so that source text can write them as a condition."""
        self.site = 0
        """The site that the current rule is applied to."""
        self.suspends: list[_Sketch] = []

    def topology(self) -> Topology:
        mix = self.mix
        if self.size > 1:
            self.nodes[0] = _Sketch(Ending.JUMP, [1], None, None)
            self.sites.append(0)
            self._add(Ending.RETURN, [])
        block = _Rule(mix.block or _LEAST_WEIGHT, 1, self._block)
        tangle = _Rule(mix.tangle, 3, self._tangle)
        suspend = _Rule(mix.suspend, 1, self._suspend)
        rules = [
            block,
            _Rule(mix.conditional, 3, self._conditional),
            _Rule(mix.short_circuit, 4, self._short_circuit),
            _Rule(mix.loop, 4, self._loop),
            _Rule(mix.switch, 3, self._switch),
            _Rule(mix.leave, 2, self._leave),
            _Rule(mix.skip, 2, self._skip),
            _Rule(mix.early_return, 2, self._early_return),
            _Rule(mix.trap, 2, self._trap),
            _Rule(mix.parallel, 1, self._parallel),
            _Rule(mix.dead, 2, self._dead),
            _Rule(mix.goto, 2, self._goto),
            _Rule(mix.knot, 4, self._knot),
            _Rule(_ENDLESS_WEIGHT if Feature.ENDLESS in mix.features else 0.0, 6, self._endless),
            _Rule(_NEST_WEIGHT if Feature.NESTS in mix.features else 0.0, 12, self._nest),
            tangle,
            suspend,
        ]
        # Room is kept for one each of these two, since they decide what kind of module it is.
        reserved: list[_Rule] = []
        for rule in (suspend, tangle):
            if rule.weight and rule.room <= self.room:
                reserved.append(rule)
                self.size -= rule.room
        self._grow_with(rules)
        for rule in reserved:
            self.size += rule.room
            self._apply(rule.apply)
        self._grow_with([block])
        # Surplus suspends go afterwards, or all would be the first grown, outside every loop.
        for extra in self.rng.sample(self.suspends, max(0, len(self.suspends) - mix.suspends)):
            extra.ending = Ending.JUMP
        return self._finish()

    def _grow_with(self, rules: list[_Rule]) -> None:
        """Applies rules, drawn by their weights, until there is no room left."""
        rng = self.rng
        bounds = list(accumulate(rule.weight for rule in rules))
        while self.room > 0:
            rule = rules[bisect(bounds, rng.random() * bounds[-1], hi=len(rules) - 1)]
            if rule.room <= self.room:
                self._apply(rule.apply)
            elif rng.random() < 0.2:
                self._apply(self._block)

    def _apply(self, rule: Callable[[int], None]) -> None:
        """Applies a rule to a random site, which stays a site if it still ends in a jump."""
        rng, sites = self.rng, self.sites
        fraction = rng.random()
        candidates = _NEWEST_SITES if rng.random() < self.mix.nest else len(sites)
        back = int(fraction * candidates)
        at = max(len(sites) - 1 - back, 0)
        self.site = sites[at]
        rule(self._here.successors[0])
        if self._here.ending is not Ending.JUMP:
            sites[at] = sites[-1]
            sites.pop()

    @property
    def room(self) -> int:
        """How many blocks are still to be added."""
        return self.size - len(self.nodes)

    # The rules. `Mix` describes each beside its weight.

    def _block(self, after: int) -> None:
        self._terminate(Ending.JUMP, [self._arm(after)])

    def _suspend(self, after: int) -> None:
        self.suspends.append(self._here)
        # A resume point that other edges reach as well makes transitions of ordinary branches.
        self._terminate(
            Ending.SUSPEND, [self._join(after) if len(self.sites) > 1 else self._arm(after)]
        )

    def _parallel(self, after: int) -> None:
        self._terminate(Ending.BRANCH, [self._arm(after)] * 2)

    def _conditional(self, after: int) -> None:
        join = self._join(after)
        otherwise = self._arm(join, join) if self.rng.random() < 0.6 else join
        self._branch(self._arm(join, join), otherwise, may_be_constant=True)

    def _short_circuit(self, after: int) -> None:
        join = self._join(after)
        shared = self._arm(join, join) if self.rng.random() < 0.7 else join
        second = self._add(Ending.BRANCH, self._either_order(self._arm(join, join), shared))
        self._keep_pure(second)
        self._branch(second, shared)

    def _keep_pure(self, test: int) -> None:
        if Feature.IDIOMS in self.mix.features and self.rng.random() < 0.8:
            self.pure_tests.add(test)

    def _loop(self, after: int) -> None:
        """Adds a loop that is tested at the top, the bottom or both, or one block that repeats."""
        if Feature.COUNTED in self.mix.features and self.rng.random() < 0.4:
            self._for_loop(after)
            return
        exit_ = self._join(after)
        form = self.rng.choice(("top", "top", "top", "bottom", "bottom", "both", "self"))
        header = self._add(Ending.JUMP, [])
        latch = body = header
        if form != "self":
            if form != "top" or self.rng.random() < 0.5:
                latch = self._add(Ending.JUMP, [header])
            if form in ("bottom", "both"):
                self._test_at(latch, header, exit_)
            body = self._arm(latch, None if latch == header else latch)
            self.nodes[body].loops = _Enclosing((exit_, exit_, latch, header), self._here.loops)
            self._here.followers.remove(header)
            self._here.followers.append(header)
        if form == "bottom":
            self.nodes[header].successors = [body]
        else:
            self._test_at(header, body, exit_)
            self._keep_pure(header)
        self._terminate(Ending.JUMP, [header])

    def _for_loop(self, after: int) -> None:
        """Adds a loop as unrollers like it: tested at the top, with no break or continue."""
        exit_ = self._arm(after)
        latch = self._add(Ending.JUMP, [])
        body = self._arm(latch)
        self.nodes[body].loops = self.nodes[body].joins = None
        self.nodes[latch].successors = [self._add(Ending.BRANCH, [body, exit_])]
        self._keep_pure(self.nodes[latch].successors[0])
        self._terminate(Ending.JUMP, self.nodes[latch].successors.copy())

    def _test_at(self, node: int, stay: int, exit_: int) -> None:
        """Makes a block a loop's test, which branches to `stay` or to `exit_`."""
        self.nodes[node].ending = Ending.BRANCH
        self.nodes[node].successors = self._either_order(stay, exit_)

    def _switch(self, after: int) -> None:
        """Adds a switch whose cases may share an arm, fall through, return or leave a loop.

        The arms are made last first, so that each can fall through to the one that was made before
        it.
        """
        rng = self.rng
        join = self._join(after)
        arms = [self._arm(join, join)]
        lacks_default = Feature.IDIOMS in self.mix.features and rng.random() < 0.6
        further_arms = rng.choice((1, 1, 2, 2, 3, 4, 7))
        if lacks_default:
            further_arms -= 1
        for _ in range(further_arms):
            roll = rng.random()
            leaves = self._outward(self._here.loops) if rng.random() < self._leave_share else None
            if roll < 0.2 or not self.room:
                arms.append(leaves if leaves is not None else rng.choice((*arms, join)))
            elif roll < 0.27 and self.mix.early_return:
                arms.append(self._add(Ending.RETURN, []))
            elif leaves is not None:
                arms.append(self._arm(leaves))
            else:
                arms.append(self._arm(arms[-1] if roll < 0.5 else join, join))
        rng.shuffle(arms)
        if lacks_default:
            arms.insert(0, join)
        self._terminate(Ending.SWITCH, arms)
        if rng.random() < self.mix.constant:
            self._here.constant = next((k for k, a in enumerate(arms) if a == join), None)

    def _nest(self, _: int) -> None:
        """Adds a loop, then constructs of one kind, each in an arm of the last, and then a jump
        out.

        The other rules seldom go this deep in a small graph. What the mix leaves out stays out.
        """
        rng, mix, outermost, start = self.rng, self.mix, self.site, len(self.sites)
        kinds = (self._block, self._conditional, self._loop, self._switch)
        (kind,) = rng.choices(kinds, (_LEAST_WEIGHT, mix.conditional, mix.loop, mix.switch))
        exits = (self._block, self._leave, self._skip, self._early_return)
        (exit_,) = rng.choices(exits, (_LEAST_WEIGHT, mix.leave, mix.skip, mix.early_return))
        rules = [kind] * rng.randint(2, 4) + [exit_]
        if mix.loop:
            rules.insert(0, self._loop)
        for rule in rules:
            here, known = self._here, len(self.sites)
            rule(here.successors[0])
            arms = [at for at in self.sites[known:] if not self._is_beside(at, here)]
            if not arms or self.room < 4:
                break
            self.site = rng.choice(arms)
        self.sites[start:] = [
            at for at in self.sites[start:] if self.nodes[at].ending is Ending.JUMP
        ]
        self.site = outermost

    def _is_beside(self, site: int, other: _Sketch) -> bool:
        """Returns whether the same constructs are around both blocks."""
        return self.nodes[site].loops is other.loops and self.nodes[site].joins is other.joins

    @property
    def _leave_share(self) -> float:
        """The share of a switch's cases that leave a loop: a third in the default mix."""
        return min(0.5, self.mix.leave / 6)

    def _leave(self, after: int) -> None:
        self._exit_to(self._outward(self._here.loops), after)

    def _skip(self, after: int) -> None:
        self._exit_to(self._outward(self._here.joins), after)

    def _goto(self, after: int) -> None:
        """Adds a jump, mostly to a block a few steps on, which may lie inside a loop."""
        rng, count = self.rng, len(self.nodes)
        target = rng.randrange(1, count)
        if rng.random() < (0.6 if count < _LARGE_GRAPH else 0.98):
            target = self.site
            for _ in range(rng.randint(1, 4)):
                target = rng.choice(self.nodes[target].successors or [target])
        if target != 0:  # an entry with a predecessor would need a block before it
            self._exit_to(target, after)

    def _tangle(self, after: int) -> None:
        """Adds a cycle with two entries."""
        test = self._add(Ending.BRANCH, [])
        second = self._arm(test)
        first = self._arm(second)
        for node in (first, second):
            self.nodes[node].loops = _Enclosing((after, first, second, test), self._here.loops)
        self._test_at(test, first, after)
        self._branch(first, self.rng.choice((second, test)))

    def _knot(self, after: int) -> None:
        """Adds a ring of branches with two entries. Each one's other edge leads to any of them, or
        out."""
        rng = self.rng
        ring = [self._add(Ending.BRANCH, []) for _ in range(rng.choice((2, 2, 3)))]
        out = self._arm(after)
        others = [out, *rng.choices([*ring, out], k=len(ring) - 1)]
        for k, (node, other) in enumerate(zip(ring, others, strict=True)):
            self._test_at(node, ring[k - 1], other)
        first, second = rng.sample(ring, 2)
        self._branch(first, second)

    def _early_return(self, after: int) -> None:
        rest = self._arm(after)
        self._branch(self._add(Ending.RETURN, []), rest)

    def _trap(self, after: int) -> None:
        rest = self._arm(after)
        endless = self.rng.random() < 0.3
        trap = (
            self._add(Ending.JUMP, [len(self.nodes)])
            if endless
            else self._add(Ending.UNREACHABLE, [])
        )
        self._branch(trap, rest)

    def _endless(self, after: int) -> None:
        """Adds a trap: a ring of a few blocks, some of which fork. The first may stand before the
        ring."""
        rng, mix = self.rng, self.mix
        rest = self._arm(after)
        ring = [self._add(Ending.JUMP, []) for _ in range(rng.randint(2, 5))]
        first = rng.randrange(2)
        for k, node in enumerate(ring):
            onward = ring[k + 1] if node != ring[-1] else ring[first]
            others = ring[first:] if mix.goto or mix.tangle else [*ring[first : k + 1], onward]
            forks = rng.choice((0, 1, 1, 3 if mix.switch else 0))
            self.nodes[node].ending = {0: Ending.JUMP, 1: Ending.BRANCH}.get(forks, Ending.SWITCH)
            self.nodes[node].successors = [onward, *rng.choices(others, k=forks)]
        if rng.random() < 0.4:  # `while (true)` before any folding: an exit that is never taken
            last = self.nodes[ring[-1]]
            last.ending, last.successors, last.constant = Ending.BRANCH, [ring[first], rest], 0
        self._branch(ring[0], rest)

    def _dead(self, after: int) -> None:
        suspends = self.mix.suspend and self.rng.random() < 0.5
        first = self._add(Ending.SUSPEND if suspends else Ending.JUMP, [after])
        self.dead.add(first)
        if self.rng.random() < 0.6:
            self.dead.add(self._add(Ending.BRANCH, [first, self.rng.choice((after, first + 1))]))

    # What the rules build with.

    def _exit_to(self, target: int | None, after: int) -> None:
        """Makes the site a conditional jump to `target`, if there is one and it is not dead."""
        if target is None or target in self.dead:
            return
        rest = self._arm(after)
        self._branch(self._arm(target) if self.rng.random() < 0.5 else target, rest)

    def _outward(self, construct: _Enclosing | None) -> int | None:
        """Draws the target of a jump out of this construct or one around it, if there is any."""
        while construct and construct.outer and self.rng.random() < _OUTWARD_SHARE:
            construct = construct.outer
        return self.rng.choice(construct.targets) if construct else None

    def _join(self, after: int) -> int:
        """Returns the block at which a new construct ends: `after` itself, or a new site
        before it."""
        return after if self.rng.random() < self.mix.shared_join else self._arm(after)

    def _arm(self, after: int, join: int | None = None) -> int:
        """Adds a site that jumps to `after`. With `join`, it is inside a construct that
        ends there."""
        arm = self._add(Ending.JUMP, [after])
        if join is not None:
            self.nodes[arm].joins = _Enclosing((join,), self._here.joins)
        self.sites.append(arm)
        return arm

    def _add(self, ending: Ending, successors: list[int]) -> int:
        """Adds a block inside the same constructs as the current site, and returns its number."""
        self._here.followers.append(len(self.nodes))
        self.nodes.append(_Sketch(ending, successors, self._here.loops, self._here.joins))
        return len(self.nodes) - 1

    def _branch(self, one: int, other: int, may_be_constant: bool = False) -> None:
        """Ends the current site with a branch to these two blocks, in either order."""
        self._terminate(Ending.BRANCH, self._either_order(one, other))
        if may_be_constant and self.rng.random() < self.mix.constant:
            self._here.constant = self.rng.randrange(2)

    def _terminate(self, ending: Ending, successors: list[int]) -> None:
        self._here.ending, self._here.successors = ending, successors

    def _either_order(self, one: int, other: int) -> list[int]:
        return [one, other] if self.rng.random() < 0.5 else [other, one]

    @property
    def _here(self) -> _Sketch:
        return self.nodes[self.site]

    def _has_payload(self, node: int) -> bool:
        return node not in self.pure_tests and self.rng.random() >= self.mix.forward

    def _finish(self) -> Topology:
        """Labels the blocks in the order of source text, and may then shuffle them."""
        rng = self.rng
        order: list[int] = []
        stack = [0]
        while stack:
            order.append(stack.pop())
            stack += self.nodes[order[-1]].followers
        labels = {node: f"b{k}" for k, node in enumerate(order)}
        if rng.random() < self.mix.shuffle:
            order[1:] = rng.sample(order[1:], len(order) - 1)
        position = {node: k for k, node in enumerate(order)}
        nodes = []
        for node in order:
            sketch = self.nodes[node]
            successors = tuple([position[successor] for successor in sketch.successors])
            payload = node == 0 or sketch.ending is Ending.RETURN or self._has_payload(node)
            nodes.append(Node(labels[node], sketch.ending, successors, payload, sketch.constant))
        return tuple(nodes)
