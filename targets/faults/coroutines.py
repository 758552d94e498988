"""Faults in coroutine lowering."""

from ...compiler.coroutine.certificate import AtomSet, Scope, Transition
from ...compiler.coroutine.distill import Distiller
from ...compiler.coroutine.layout import LANES, FramePlanner
from ...compiler.coroutine.materialize import Materializer
from ...compiler.coroutine.projection import Projection
from ...compiler.coroutine.split import Splitter
from ...compiler.ir import Compute, Instruction, Op, Store, Suspend
from .fault import Fault

_WORD = (1 << LANES) - 1


class _PackedSeed(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return _WORD & ~stored


class _PackedClobber(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return None


class _PackedSticky(Projection):
    def kept(self, live: int, stored: int) -> int | None:
        return live if live & ~stored else None


class _NoReload(Projection):
    def loaded(self, scope: Scope) -> AtomSet:
        return scope.read & scope.loaded


class _BranchStoresNothing(Projection):
    def stored(self, edge: Transition) -> AtomSet:
        return edge.stored if edge.suspends else 0


class _PackedInput(Materializer):
    def inputs(self, scope: Scope) -> list[int]:
        return self.layout.fields_holding(scope.loaded)


class _UnfrozenLane(Splitter):
    def defined(self, flag: str, scratch: str) -> Instruction:
        return Compute(scratch, Op.COPY, (flag,))


class _DeadSuspendToken(Splitter):
    def token(self, edge: Transition) -> int:
        ends = (block.terminator for block in self.module.blocks)
        resumes = list(dict.fromkeys(end.target for end in ends if isinstance(end, Suspend)))
        return 1 + resumes.index(self.certificate.scopes[edge.target].root)


class _ColourByStored(FramePlanner):
    def cliques(self) -> list[AtomSet]:
        scopes = self.certificate.scopes
        stored = [edge.stored for scope in scopes for edge in scope.transitions]
        return [*stored, *(scope.loaded for scope in scopes)]


class _LaneWraps(FramePlanner):
    def position(self, colour: int) -> tuple[int, int]:
        return 0, colour % LANES


class _IndexedStoreKills(Distiller):
    def overwritten(self, store: Store) -> AtomSet:
        return self.elements(store.target, store.index)


def _fault(name: str, summary: str, replacement: type, silent: bool = True) -> Fault:
    return Fault(name, "coroutines", summary, replacement, silent)


COROUTINE_FAULTS = (
    _fault(
        "packed-seed",
        "always loads the old packed word, then clears and sets each stored bit",
        _PackedSeed,
    ),
    _fault(
        "packed-clobber", "builds each packed word from zero, dormant lanes too", _PackedClobber
    ),
    _fault(
        "packed-sticky", "keeps every live lane of the old word, so none can clear", _PackedSticky
    ),
    _fault("packed-input", "does not load a word whose lanes only pass through", _PackedInput),
    _fault(
        "unfrozen-lane", "packs a Boolean that may be poison without freezing it", _UnfrozenLane
    ),
    _fault("lane-wraps", "puts the 33rd Boolean lane back in the first word", _LaneWraps),
    _fault("colour-by-stored", "lets a dormant value share its slot", _ColourByStored),
    _fault("no-reload", "does not reload a value that only some paths write", _NoReload),
    _fault(
        "branch-stores-nothing",
        "saves no state when an ordinary branch enters another scope",
        _BranchStoresNothing,
    ),
    _fault(
        "dead-suspend-token",
        "numbers tokens over all suspends, and stages over the reachable ones",
        _DeadSuspendToken,
        silent=False,
    ),
    _fault(
        "indexed-store-kills",
        "takes a store at a computed index to overwrite the whole array",
        _IndexedStoreKills,
        silent=False,
    ),
)
