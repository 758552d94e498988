"""Grows a topology of exactly the size asked for.

Idea: start from `entry -> return`, and keep replacing a site, a block with one way on, by a
construct whose arms are new sites. A site knows the constructs around it, so exits can name any.

Invariant: every live block but a trap can reach a return, and a cycle gets a second entry only in a
mix with `goto`, `tangle` or `knot`. Cost: linear.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import TypeAlias

from ...base.control_flow import Ending, Node
from ...compiler.ir.features import Feature
from .mix import Mix
from .topology import Topology


@dataclass(frozen=True, slots=True)
class _Scope:
    """One link in the chain of constructs around a site."""

    targets: tuple[int, ...]
    outer: "_Scope | None"


@dataclass(slots=True)
class _Sketch:
    ending: Ending
    successors: list[int]
    loops: _Scope | None
    """Targets: where a break goes, and where a continue may."""
    joins: _Scope | None
    constant: int | None = None
    followers: list[int] = field(default_factory=list)
    """The blocks that are written after this one, the last first."""


_Row: TypeAlias = tuple[float, int, Callable[[int], None]]


def grow(rng: Random, blocks: int, mix: Mix) -> Topology:
    return _Grower(rng, blocks, mix).topology()


class _Grower:
    def __init__(self, rng: Random, size: int, mix: Mix) -> None:
        self.rng, self.size, self.mix = rng, size, mix
        self.nodes = [_Sketch(Ending.RETURN, [], None, None)]
        self.sites: list[int] = []
        self.dead: set[int] = set()
        self.bare: set[int] = set()
        """Tests that source text writes as a condition, where no payload fits."""
        self.site = 0
        self.suspends: list[_Sketch] = []

    def topology(self) -> Topology:
        mix = self.mix
        if self.size > 1:
            self.nodes[0] = _Sketch(Ending.JUMP, [1], None, None)
            self.sites.append(0)
            self._add(Ending.RETURN, [])
        # Each row: the weight, the room that it needs (a switch or a nest adapts), and the rule.
        tangle: _Row = (mix.tangle, 3, self._tangle)
        suspend: _Row = (mix.suspend, 1, self._suspend)
        rows: list[_Row] = [
            (mix.block or 0.01, 1, self._block),
            (mix.conditional, 3, self._conditional),
            (mix.short_circuit, 4, self._short_circuit),
            (mix.loop, 4, self._loop),
            (mix.switch, 3, self._switch),
            (mix.leave, 2, self._leave),
            (mix.skip, 2, self._skip),
            (mix.early_return, 2, self._early_return),
            (mix.trap, 2, self._trap),
            (mix.parallel, 1, self._parallel),
            (mix.dead, 2, self._dead),
            (mix.goto, 2, self._goto),
            (mix.knot, 4, self._knot),
            (0.5 * (Feature.ENDLESS in mix.features), 6, self._endless),
            (3.0 * (Feature.NESTS in mix.features), 12, self._nest),
            tangle,
            suspend,
        ]
        # Room is kept for one each of these two, since they decide what kind of module it is.
        owed: list[_Row] = []
        for row in (suspend, tangle):
            if row[0] and row[1] <= self.room:
                owed.append(row)
                self.size -= row[1]
        self._fill(rows)
        for _, cost, rule in owed:
            self.size += cost
            self._apply(rule)
        self._fill(rows[:1])
        # Thinned afterwards, or the suspends would all be the first grown, outside every loop.
        for extra in self.rng.sample(self.suspends, max(0, len(self.suspends) - mix.suspends)):
            extra.ending = Ending.JUMP
        return self._finish()

    def _fill(self, rows: list[_Row]) -> None:
        rng = self.rng
        bounds = list(accumulate(weight for weight, _, _ in rows))
        while self.room > 0:
            _, cost, rule = rows[bisect(bounds, rng.random() * bounds[-1], hi=len(rows) - 1)]
            if cost <= self.room:
                self._apply(rule)
            elif rng.random() < 0.2:
                self._apply(self._block)

    def _apply(self, rule: Callable[[int], None]) -> None:
        rng, sites = self.rng, self.sites
        back = int(rng.random() * (3 if rng.random() < self.mix.nest else len(sites)))
        at = max(len(sites) - 1 - back, 0)
        self.site = sites[at]
        rule(self._here.successors[0])
        if self._here.ending is not Ending.JUMP:
            sites[at] = sites[-1]
            sites.pop()

    @property
    def room(self) -> int:
        return self.size - len(self.nodes)

    def _block(self, after: int) -> None:
        self._end(Ending.JUMP, [self._arm(after)])

    def _suspend(self, after: int) -> None:
        self.suspends.append(self._here)
        # A resume point that other ways reach as well makes transitions of ordinary branches.
        self._end(Ending.SUSPEND, [self._join(after) if len(self.sites) > 1 else self._arm(after)])

    def _parallel(self, after: int) -> None:
        self._end(Ending.BRANCH, [self._arm(after)] * 2)

    def _conditional(self, after: int) -> None:
        join = self._join(after)
        otherwise = self._arm(join, join) if self.rng.random() < 0.6 else join
        self._branch(self._arm(join, join), otherwise, may_be_constant=True)

    def _short_circuit(self, after: int) -> None:
        join = self._join(after)
        shared = self._arm(join, join) if self.rng.random() < 0.7 else join
        second = self._add(Ending.BRANCH, self._either_order(self._arm(join, join), shared))
        self._keep_bare(second)
        self._branch(second, shared)

    def _keep_bare(self, test: int) -> None:
        if Feature.IDIOMS in self.mix.features and self.rng.random() < 0.8:
            self.bare.add(test)

    def _loop(self, after: int) -> None:
        """Tested at the top, at the bottom, at both ends, or one block that repeats itself."""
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
            self.nodes[body].loops = _Scope((exit_, exit_, latch, header), self._here.loops)
            self._here.followers.remove(header)
            self._here.followers.append(header)
        if form == "bottom":
            self.nodes[header].successors = [body]
        else:
            self._test_at(header, body, exit_)
            self._keep_bare(header)
        self._end(Ending.JUMP, [header])

    def _for_loop(self, after: int) -> None:
        """As unrollers like it: tested at the top, with no break or continue in its body."""
        exit_ = self._arm(after)
        latch = self._add(Ending.JUMP, [])
        body = self._arm(latch)
        self.nodes[body].loops = self.nodes[body].joins = None
        self.nodes[latch].successors = [self._add(Ending.BRANCH, [body, exit_])]
        self._keep_bare(self.nodes[latch].successors[0])
        self._end(Ending.JUMP, self.nodes[latch].successors.copy())

    def _test_at(self, node: int, stay: int, exit_: int) -> None:
        self.nodes[node].ending = Ending.BRANCH
        self.nodes[node].successors = self._either_order(stay, exit_)

    def _switch(self, after: int) -> None:
        """Arms are written last first, so that each can fall through to the one before."""
        rng = self.rng
        join = self._join(after)
        arms = [self._arm(join, join)]
        lacks_default = Feature.IDIOMS in self.mix.features and rng.random() < 0.6
        for _ in range(rng.choice((1, 1, 2, 2, 3, 4, 7)) - lacks_default):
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
        arms[:0] = [join] * lacks_default
        self._end(Ending.SWITCH, arms)
        if rng.random() < self.mix.constant:
            self._here.constant = next((k for k, a in enumerate(arms) if a == join), None)

    def _nest(self, _: int) -> None:
        """A loop, then constructs of one kind, each in an arm of the last, then a jump out.

        Other rules seldom go this deep in a small graph. What the mix leaves out stays out.
        """
        rng, mix, outermost, start = self.rng, self.mix, self.site, len(self.sites)
        kinds = (self._block, self._conditional, self._loop, self._switch)
        (kind,) = rng.choices(kinds, (0.01, mix.conditional, mix.loop, mix.switch))
        exits = (self._block, self._leave, self._skip, self._early_return)
        (exit_,) = rng.choices(exits, (0.01, mix.leave, mix.skip, mix.early_return))
        for rule in (*[self._loop] * bool(mix.loop), *[kind] * rng.randint(2, 4), exit_):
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
        """Whether the same constructs are around both."""
        return self.nodes[site].loops is other.loops and self.nodes[site].joins is other.joins

    @property
    def _leave_share(self) -> float:
        return min(0.5, self.mix.leave / 6)

    def _leave(self, after: int) -> None:
        self._exit_to(self._outward(self._here.loops), after)

    def _skip(self, after: int) -> None:
        self._exit_to(self._outward(self._here.joins), after)

    def _goto(self, after: int) -> None:
        """Mostly to a block a few steps on, which may lie inside a loop; else to any block."""
        rng, count = self.rng, len(self.nodes)
        target = rng.randrange(1, count)
        if rng.random() < (0.6 if count < 100 else 0.98):
            target = self.site
            for _ in range(rng.randint(1, 4)):
                target = rng.choice(self.nodes[target].successors or [target])
        if target:
            self._exit_to(target, after)

    def _tangle(self, after: int) -> None:
        """A cycle with two entries."""
        test = self._add(Ending.BRANCH, [])
        second = self._arm(test)
        first = self._arm(second)
        for node in (first, second):
            self.nodes[node].loops = _Scope((after, first, second, test), self._here.loops)
        self._test_at(test, first, after)
        self._branch(first, self.rng.choice((second, test)))

    def _knot(self, after: int) -> None:
        """A ring of branches with two entries. Each one's other way is any of them, or out."""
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
        """A trap of a few blocks in a ring, some of which fork. The first may stand before it."""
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

    def _exit_to(self, target: int | None, after: int) -> None:
        if target is None or target in self.dead:
            return
        rest = self._arm(after)
        self._branch(self._arm(target) if self.rng.random() < 0.5 else target, rest)

    def _outward(self, scope: _Scope | None) -> int | None:
        while scope and scope.outer and self.rng.random() < 0.35:
            scope = scope.outer
        return self.rng.choice(scope.targets) if scope else None

    def _join(self, after: int) -> int:
        return after if self.rng.random() < self.mix.shared_join else self._arm(after)

    def _arm(self, after: int, join: int | None = None) -> int:
        """A new site."""
        arm = self._add(Ending.JUMP, [after])
        if join is not None:
            self.nodes[arm].joins = _Scope((join,), self._here.joins)
        self.sites.append(arm)
        return arm

    def _add(self, end: Ending, successors: list[int]) -> int:
        self._here.followers.append(len(self.nodes))
        self.nodes.append(_Sketch(end, successors, self._here.loops, self._here.joins))
        return len(self.nodes) - 1

    def _branch(self, one: int, other: int, may_be_constant: bool = False) -> None:
        self._end(Ending.BRANCH, self._either_order(one, other))
        if may_be_constant and self.rng.random() < self.mix.constant:
            self._here.constant = self.rng.randrange(2)

    def _end(self, end: Ending, successors: list[int]) -> None:
        self._here.ending, self._here.successors = end, successors

    def _either_order(self, one: int, other: int) -> list[int]:
        return [one, other] if self.rng.random() < 0.5 else [other, one]

    @property
    def _here(self) -> _Sketch:
        return self.nodes[self.site]

    def _has_payload(self, node: int) -> bool:
        return node not in self.bare and self.rng.random() >= self.mix.forward

    def _finish(self) -> Topology:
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
        return tuple(
            Node(
                labels[node],
                sketch.ending,
                tuple([position[successor] for successor in sketch.successors]),
                node == 0 or sketch.ending is Ending.RETURN or self._has_payload(node),
                sketch.constant,
            )
            for node in order
            for sketch in [self.nodes[node]]
        )
