"""The third pass, which writes a reducible graph as nested ifs, switches and loops, in one walk
over its layout.

An edge that cannot be written directly records its destination in a *selector*, the variable
`goal`, and falls out of its constructs. On the way it passes two kinds of generated conditional:

- a *guard*, `if goal == N { follower }`, lets it past a follower that is not its destination;
- a *dispatch*, `if goal > latch { break }`, stands at the merge of a switch or an inner loop, and
  leaves the current loop if the destination lies beyond it.

Only generated blocks run between an edge's source and its destination. So the input's blocks run in
the same order, and none is cloned or dropped. The cost is O(E log² V), with at most one guard for
each follower and one dispatch for each switch or loop.
"""

from functools import cached_property

from ...base.loop_forest import NO_LOOP
from ..analysis.recursion import Call, evaluate
from ..ir import (
    Block,
    Branch,
    Break,
    Compute,
    Continue,
    Instruction,
    Jump,
    Loop,
    Op,
    Operand,
    Switch,
    Terminator,
    Type,
    Unreachable,
    successors,
    u32,
    with_successors,
)
from .draft import Draft
from .flow import NOWHERE, Edge, Epoch, Flow, Piece, Place
from .layout import Layout


class Nest:
    def __init__(
        self, draft: Draft, limit: int | None = None, layout: type[Layout] = Layout
    ) -> None:
        self.draft, self.limit = draft, limit
        self.layout = layout(draft)
        self.pieces: list[Piece] = []
        self.tested: dict[str, list[Edge]] = {}
        """For each block, its edges that pass a guard or a dispatch, and so must set the
        selector."""

    def run(self) -> None:
        layout = self.layout
        function = Epoch(NO_LOOP, len(layout.position) + len(layout.latch))
        evaluate(self._node(0, Flow(), Place(function)), self.limit)
        for edges in self.tested.values():
            self._record_destinations(edges)
        dead = [block for at, block in enumerate(layout.blocks) if at not in layout.position]
        self.draft.blocks = [*map(_finished, self.pieces), *dead]

    # The rules. Each is one decision, which a fault may override.

    def is_continue(self, source: int, target: int, epoch: Epoch) -> bool:
        """Returns whether an edge continues the current loop. A back edge to an outer header does
        not, since it must break out of this loop first."""
        return target == epoch.header

    def can_break(self, place: Place) -> bool:
        """Returns whether a `break` here would leave the current loop."""
        return not place.in_switch

    def continues_by_stub(self, terminator: Terminator) -> bool:
        """Returns whether a continue needs a block of its own. Only a jump, or one edge of a
        branch, may lead straight back to the header."""
        return not isinstance(terminator, Jump | Branch)

    def needs_guard(self, flow: Flow, position: int) -> bool:
        """Returns whether some of the control that falls towards a follower is bound for a later
        place."""
        return flow.furthest > position or bool(flow.escapes)

    def last_local_destination(self, epoch: Epoch) -> int:
        """Returns the last destination that a dispatch lets through. That is the latch, where a
        continue is going."""
        return epoch.latch

    def takes_fresh_merge(self, header: Piece, epoch: Epoch) -> bool:
        """Returns whether a construct that nothing falls out of gets a new, unreachable block as
        its merge.

        It always does. Any block that its arms share is reached only in a later iteration, and will
        not do.
        """
        return True

    def out_of_loop(self, breaks: Flow) -> Flow:
        """Returns the control that arrives at a loop's merge. Its edges may yet be tested further
        on."""
        return breaks

    def selector_code(self, branch: Branch, edges: list[Edge]) -> Instruction:
        """Returns the instruction that sets the selector for a branch, both of whose edges are
        tested later."""
        then, otherwise = sorted(edges, key=lambda edge: edge.slots)
        choices = (branch.condition, u32(then.destination), u32(otherwise.destination))
        return Compute(self.selector, Op.SELECT, choices)

    def slots_to_reroute(self, edge: Edge) -> list[int]:
        """Returns the cases of a switch that go through the block which records their shared
        destination."""
        return edge.slots

    # The walk. Each step is given the control that falls into it, and returns what falls out.

    def _node(self, node: int, flow: Flow, place: Place) -> Call[Flow]:
        """Writes a block, or the loop that it heads, with all that is written inside and
        after it."""
        label = self.layout.blocks[node].label
        if node not in self.layout.latch:
            flow.land(label)
            return self._block(node, place)
        return self._loop(node, self._new(f"{label}.loop", Loop(label, ""), flow), place)

    def _loop(self, header: int, opener: Piece, place: Place) -> Call[Flow]:
        """Writes a loop's body and then its followers. `opener` is the block that ends in
        `loop`."""
        label = opener.targets[0]
        epoch = Epoch(header, self.layout.latch[header])
        body = yield self._block(header, Place(epoch))
        if body.loose:
            self._new(f"{label}.latch", Continue(label), body)
        flow = self.out_of_loop(epoch.breaks)
        flow.arrive(place.epoch.latch)
        self._end_construct(opener, flow, place.epoch)
        return (yield self._after(opener, self.layout.after_loop.get(header, []), flow, place))

    def _block(self, node: int, place: Place) -> Call[Flow]:
        """Writes a block, its arms and its followers."""
        layout, block = self.layout, self.layout.blocks[node]
        piece = self._add(block.label, block.instructions, block.terminator)
        piece.unroll = block.unroll
        edges = self._edges(node, piece)
        inside = Place(place.epoch, True) if isinstance(block.terminator, Switch) else place
        edges = [each for each in edges if not self._leaves_directly(node, *each, inside)]
        is_construct = isinstance(block.terminator, Switch) or len(edges) == 2
        flow = Flow()
        for target, edge in edges:
            if layout.is_arm(node, target):
                arm = yield self._node(target, Flow([edge]), inside)
            else:
                arm = self._falling(edge, layout.destination(node, target), place.epoch)
            if not is_construct:
                return arm
            flow.absorb(self._end_arm(arm))
        if is_construct:
            self._end_construct(piece, flow, place.epoch)
        return (yield self._after(piece, layout.after_block.get(node, []), flow, place))

    def _edges(self, node: int, piece: Piece) -> list[tuple[int, Edge]]:
        """Returns a block's edges with their targets. The cases that share a target are
        one edge."""
        targets = self.layout.graph[node]
        if not isinstance(piece.terminator, Switch):
            return [(target, Edge(piece, [slot])) for slot, target in enumerate(targets)]
        edges: dict[int, Edge] = {}
        for slot, target in enumerate(targets):
            edges.setdefault(target, Edge(piece, [])).slots.append(slot)
        return list(edges.items())

    def _leaves_directly(self, node: int, target: int, edge: Edge, place: Place) -> bool:
        """Writes the edge as a continue or a break, if it is one and can be. Returns whether it
        did."""
        layout, epoch, piece = self.layout, place.epoch, edge.source
        if layout.is_arm(node, target):
            return False
        if self.is_continue(node, target, epoch):
            header = layout.blocks[epoch.header].label
            edge.connect(header)
            if self.continues_by_stub(piece.terminator):
                self._new(f"{header}.again", Continue(header), Flow([edge]))
            elif isinstance(piece.terminator, Jump):
                piece.terminator = Continue(header)
            return True
        destination = layout.destination(node, target)
        if destination <= epoch.latch or not self.can_break(place):
            return False
        if isinstance(piece.terminator, Jump):
            piece.terminator = Break("")
        epoch.breaks.absorb(self._falling(edge, destination, epoch))
        return True

    def _falling(self, edge: Edge, destination: int, epoch: Epoch) -> Flow:
        """Returns the flow of one edge that falls out of its construct towards a destination."""
        edge.destination = destination
        if destination > epoch.latch:
            return Flow([edge], escapes=[destination], untested=[edge])
        return Flow([edge], furthest=destination, untested=[edge])

    def _after(self, head: Piece, followers: list[int], flow: Flow, place: Place) -> Call[Flow]:
        """Writes what comes after a construct: a dispatch if some control must leave the loop, and
        then the followers."""
        if not flow.escapes or place.in_switch:
            return (yield from self._followers(followers, flow, place))
        epoch = place.epoch
        leaving = Flow(escapes=flow.escapes)
        if flow.furthest == NOWHERE:  # all of it leaves, so there is nothing to test
            leaving.untested = flow.untested
            leaving.loose = [Edge(self._new(f"{head.label}.break", Break(""), flow), [0])]
            epoch.breaks.absorb(leaving)
            return Flow()
        bound = u32(self.last_local_destination(epoch))
        dispatch = self._test(f"{head.label}.exits", Op.LT, (bound, self.selector), flow)
        stub = self._new(f"{head.label}.break", Break(""), Flow([Edge(dispatch, [0])]))
        leaving.loose = [Edge(stub, [0])]
        epoch.breaks.absorb(leaving)
        staying = Flow([Edge(dispatch, [1])], furthest=flow.furthest)
        rest = self._end_arm((yield from self._followers(followers, staying, place)))
        self._end_construct(dispatch, rest, epoch)
        return rest

    def _followers(self, followers: list[int], flow: Flow, place: Place) -> Call[Flow]:
        """Writes the followers in order, each under a guard if some control must get past it."""
        for node in followers:
            position = self.layout.position[node]
            if not self.needs_guard(flow, position):
                flow = yield self._node(node, flow, place)
                continue
            name = f"{self.layout.blocks[node].label}.guard"
            guard = self._test(name, Op.EQ, (self.selector, u32(position)), flow)
            arm = yield self._node(node, Flow([Edge(guard, [0])]), place)
            furthest = flow.furthest if flow.furthest > position else NOWHERE
            flow = Flow([Edge(guard, [1])], guard, furthest, flow.escapes)
            flow.absorb(self._end_arm(arm))
        return flow

    def _end_arm(self, flow: Flow) -> Flow:
        """Ends an arm. A construct that ends where the one around it does gets a merge of
        its own."""
        if flow.owner is not None:
            merge = self._new(f"{flow.owner.label}.merge", Jump(""), flow)
            flow.loose = [Edge(merge, [0])]
        return flow

    def _end_construct(self, header: Piece, flow: Flow, epoch: Epoch) -> None:
        """Makes the next block a construct's merge, or gives it a new one if nothing falls out."""
        if flow.loose:
            flow.owner = header
        elif self.takes_fresh_merge(header, epoch):
            self._new(f"{header.label}.merge", Unreachable(), Flow(owner=header))

    # Generated blocks.

    @cached_property
    def selector(self) -> str:
        return self.draft.declare("goal", Type.U32)

    @cached_property
    def _condition(self) -> str:
        return self.draft.declare("taken", Type.BOOL)

    def _test(self, stem: str, op: Op, operands: tuple[Operand, ...], flow: Flow) -> Piece:
        """Adds a guard or a dispatch, and notes that the edges which reach it must set the
        selector."""
        for edge in flow.untested:
            self.tested.setdefault(edge.source.label, []).append(edge)
        piece = self._new(stem, Branch(self._condition, "", ""), flow)
        piece.instructions = (Compute(self._condition, op, operands),)
        return piece

    def _record_destinations(self, edges: list[Edge]) -> None:
        """Makes one block's tested edges set the selector. Its other edges never read
        what is set."""
        piece = edges[0].source
        if isinstance(piece.terminator, Branch) and len(edges) == 2:
            piece.instructions += (self.selector_code(piece.terminator, edges),)
            return
        for edge in edges:
            record = (Compute(self.selector, Op.COPY, (u32(edge.destination),)),)
            if len(edges) == 1:
                piece.instructions += record
            else:
                rerouted = Flow([Edge(piece, self.slots_to_reroute(edge))])
                onward = Jump(piece.targets[edge.slots[0]])
                self._new(f"{piece.label}.case", onward, rerouted).instructions = record

    def _new(self, stem: str, terminator: Terminator, arriving: Flow) -> Piece:
        """Adds a generated block, and connects the `arriving` control to it."""
        piece = self._add(self.draft.labels.fresh(stem), (), terminator)
        arriving.land(piece.label)
        return piece

    def _add(self, label: str, code: tuple[Instruction, ...], terminator: Terminator) -> Piece:
        self.pieces.append(Piece(label, code, terminator, list(successors(terminator))))
        return self.pieces[-1]


def _finished(piece: Piece) -> Block:
    """Makes a block of a piece whose targets and merge are all known."""
    terminator, targets = piece.terminator, piece.targets
    match terminator:
        case Branch(condition):
            terminator = Branch(condition, targets[0], targets[1], piece.merge)
        case Switch(selector, default, cases):
            terminator = with_successors(Switch(selector, default, cases, piece.merge), targets)
        case Loop(target):
            terminator = Loop(target, piece.merge or "")
        case _:
            terminator = with_successors(terminator, targets)
    return Block(piece.label, piece.instructions, terminator, piece.unroll)
