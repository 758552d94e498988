"""Faults in coroutine lowering."""

from functools import partial

from ...compiler.coroutine.certificate import AtomSet, Scope, Transition
from ...compiler.coroutine.distill import Distiller
from ...compiler.coroutine.layout import LANES, FramePlanner
from ...compiler.coroutine.materialize import Materializer
from ...compiler.coroutine.projection import Projection
from ...compiler.coroutine.split import Splitter
from ...compiler.ir import Compute, Instruction, Op, Store, Suspend
from .fault import Fault, listing

_WORD = (1 << LANES) - 1

COROUTINE_FAULTS: list[Fault] = []
_fault = partial(listing, COROUTINE_FAULTS, "coroutines")


@_fault("packed-seed", "always loads the old packed word, then clears and sets each stored bit")
class _PackedSeed(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return _WORD & ~stored


@_fault("packed-clobber", "builds each packed word from zero, dormant lanes too")
class _PackedClobber(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return None


@_fault("packed-sticky", "keeps every live lane of the old word, so none can clear")
class _PackedSticky(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return live if live & ~stored else None


@_fault("packed-input", "does not load a word whose lanes only pass through")
class _PackedInput(Materializer):
    def inputs(self, scope: Scope) -> list[int]:
        return self.layout.fields_holding(scope.loaded)


@_fault("unfrozen-lane", "packs a Boolean that may be poison without freezing it")
class _UnfrozenLane(Splitter):
    def defined(self, flag: str, scratch: str) -> Instruction:
        return Compute(scratch, Op.COPY, (flag,))


@_fault("lane-wraps", "puts the 33rd Boolean lane back in the first word")
class _LaneWraps(FramePlanner):
    def position(self, colour: int) -> tuple[int, int]:
        return 0, colour % LANES


@_fault("colour-by-stored", "lets a dormant value share its slot")
class _ColourByStored(FramePlanner):
    def cliques(self) -> list[AtomSet]:
        scopes = self.certificate.scopes
        stored = [edge.stored for scope in scopes for edge in scope.transitions]
        return [*stored, *(scope.loaded for scope in scopes)]


@_fault("no-reload", "does not reload a value that only some paths write")
class _NoReload(Projection):
    def loaded(self, scope: Scope) -> AtomSet:
        return scope.read & scope.loaded


@_fault("branch-stores-nothing", "saves no state when an ordinary branch enters another scope")
class _BranchStoresNothing(Projection):
    def stored(self, edge: Transition) -> AtomSet:
        return edge.stored if edge.suspends else 0


@_fault(
    "dead-suspend-token",
    "numbers tokens over all suspends, and stages over the reachable ones",
    silent=False,
)
class _DeadSuspendToken(Splitter):
    def token(self, edge: Transition) -> int:
        ends = (block.terminator for block in self.module.blocks)
        resumes = list(dict.fromkeys(end.target for end in ends if isinstance(end, Suspend)))
        return 1 + resumes.index(self.certificate.scopes[edge.target].root)


@_fault(
    "indexed-store-kills",
    "takes a store at a computed index to overwrite the whole array",
    silent=False,
)
class _IndexedStoreKills(Distiller):
    def overwritten(self, store: Store) -> AtomSet:
        return self.elements(store.target, store.index)
