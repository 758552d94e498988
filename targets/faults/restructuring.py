"""Faults in restructuring, most of them after mistakes that LuisaCompute has made."""

from functools import partial

from ...compiler.analysis.loops import NO_LOOP
from ...compiler.ir import (
    Block,
    Branch,
    Compute,
    Instruction,
    Jump,
    Module,
    Op,
    Switch,
    Terminator,
    u32,
)
from ...compiler.structure import verify
from ...compiler.structure.erase import Erase
from ...compiler.structure.flow import Edge, Epoch, Flow, Piece, Place
from ...compiler.structure.irreducible import DispatchEntries
from ...compiler.structure.nest import Nest
from .fault import Fault, listing

RESTRUCTURING_FAULTS: list[Fault] = []
_fault = partial(listing, RESTRUCTURING_FAULTS, "restructuring")


@_fault(
    "epoch-merge",
    "leaves a conditional raw when its post-dominator lies across a continue",
    silent=False,
)
class _EpochMerge(Nest):
    def takes_fresh_merge(self, header: Piece, epoch: Epoch) -> bool:
        """Gives no merge to a conditional of which just one arm continues, since the two reconverge
        only in a later iteration."""
        if not isinstance(header.terminator, Branch) or epoch.header == NO_LOOP:
            return True
        # The two arms are the last pieces written.
        start, latest = self.layout.blocks[epoch.header].label, reversed(self.pieces)
        continuing = []
        for first in reversed(header.targets):
            continuing.append(False)
            for piece in latest:
                continuing[-1] |= start in piece.targets
                if piece.label == first:
                    break
        return continuing[0] == continuing[1]


@_fault("dead-conditional", "structures only the conditionals that can be reached", silent=False)
class _DeadConditional(Erase):
    def cuts_loose(self, dead: Block) -> bool:
        return not isinstance(dead.terminator, Branch) and super().cuts_loose(dead)


@_fault(
    "never-settles",
    "takes a legal loop-boundary conditional for work to do, on every pass",
    silent=False,
)
class _NeverSettles(Erase):
    @staticmethod
    def leaves_alone(module: Module) -> bool:
        return Erase.leaves_alone(module) and not verify(module).boundary_conditionals


@_fault(
    "break-in-switch",
    "breaks out of a loop from inside a switch, which captures the break",
    silent=False,
)
class _BreakInSwitch(Nest):
    def can_break(self, place: Place) -> bool:
        return True


@_fault("switch-back-edge", "lets a case lead straight back to its loop's header", silent=False)
class _SwitchBackEdge(Nest):
    def continues_by_stub(self, terminator: Terminator) -> bool:
        return not isinstance(terminator, Jump | Branch | Switch)


@_fault("outer-continue", "takes a back edge to an outer header for a continue of the nearest loop")
class _OuterContinue(Nest):
    def is_continue(self, source: int, target: int, epoch: Epoch) -> bool:
        return self.layout.is_back_edge(source, target)


@_fault("continue-breaks", "a dispatch counts the loop's latch as outside it, so a continue breaks")
class _ContinueBreaks(Nest):
    def last_local_destination(self, epoch: Epoch) -> int:
        return epoch.latch - 1


@_fault(
    "unguarded-follower",
    "forgets the edges that leave the loop when it decides whether a join needs a guard",
)
class _UnguardedFollower(Nest):
    def needs_guard(self, flow: Flow, position: int) -> bool:
        return flow.furthest > position


@_fault(
    "selector-lost-in-loop",
    "a loop with one exit target does not record it, although a later dispatch asks",
)
class _SelectorLostInLoop(Nest):
    def out_of_loop(self, breaks: Flow) -> Flow:
        if len(set(breaks.escapes)) == 1:
            breaks.untested = []
        return breaks


@_fault(
    "wrong-arm-selected",
    "pairs a branch's two destinations with its ways in the order that it met them",
)
class _WrongArmSelected(Nest):
    def selector_code(self, branch: Branch, edges: list[Edge]) -> Instruction:
        first, second = (u32(edge.destination) for edge in edges)
        return Compute(self.selector, Op.SELECT, (branch.condition, first, second))


@_fault("shared-case-missed", "reroutes only the first of several cases that share an exit")
class _SharedCaseMissed(Nest):
    def slots_to_reroute(self, edge: Edge) -> list[int]:
        return edge.slots[:1]


@_fault(
    "stale-entry",
    "a back edge to an irreducible loop's old header keeps the entry that was chosen last",
)
class _StaleEntry(DispatchEntries):
    def names_entry(self, source: int, target: int) -> bool:
        return self.forest.innermost[source] != target
