"""Faults in the coroutine schedulers."""

from functools import partial

from ...compiler.coroutine.certificate import Scope
from ...compiler.coroutine.materialize import Materializer
from ...compiler.schedule.graph import GraphScheduler
from ...compiler.schedule.kernels import Kernels
from ...compiler.schedule.pool import Pool
from ...compiler.settings import PoolLayout
from .fault import Fault, listing

SCHEDULER_FAULTS: list[Fault] = []
_fault = partial(listing, SCHEDULER_FAULTS, "schedulers")


@_fault("tail-drops-dormant", "the tail takes only the next stage's input fields out of the pool")
class _TailDropsDormant(Materializer):
    def tail_inputs(self, scope: Scope) -> list[int]:
        return self.inputs(scope)


@_fault("compaction-drops-dormant", "compaction moves only the next stage's input fields")
class _CompactionDropsDormant(Kernels):
    def relocated(self, scope: Scope) -> list[int]:
        return self.coroutine.projection.inputs(scope)


@_fault(
    "early-release", "pushes a finished slot on the free stack while the entry stage still reads it"
)
class _EarlyRelease(GraphScheduler):
    def release(self, slot: int) -> None:
        self.free.append(slot)


@_fault("early-tail", "starts the tail before every instance has started")
class _EarlyTail(GraphScheduler):
    def tail_is_due(self, live: int, waiting: int) -> bool:
        return 0 < live <= self.tail_threshold


@_fault("sort-drops-ties", "sorts by scattering on the hint, so equal hints collide")
class _SortDropsTies(GraphScheduler):
    def by_hint(self, slots: list[int]) -> list[int]:
        by_key = {self.hints[slot]: slot for slot in slots}
        return [by_key[hint] for hint in sorted(by_key)]


@_fault(
    "stride-counts-fields",
    "spaces AoS frames by their fields, although a u64 takes two words",
    silent=False,
)
class _StrideCountsFields(Pool):
    def strides(self, layout: PoolLayout) -> tuple[int, int]:
        return (len(self.frame.fields), 1) if layout is PoolLayout.AOS else (1, self.capacity)
