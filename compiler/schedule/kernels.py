"""The reference compiler's lowering of a coroutine, compiled for one device."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..coroutine import Coroutine
from ..coroutine.certificate import Scope
from ..coroutine.layout import HINT, TOKEN
from ..devices import Device, Kernel, Work
from ..settings import PoolLayout, Schedule, Scheduler
from .lowered import BadToken, Dispatch, Lowered, Move
from .pool import Pool


@dataclass
class Kernels(Lowered[Pool]):
    """The compiled stages, state machine and tail. What no schedule needs is left out."""

    coroutine: Coroutine
    device: Device
    stages: list[Kernel]
    state_machine: Kernel | None
    tail: Kernel | None

    def __post_init__(self) -> None:
        self.passes = self.coroutine.passes

    def relocated(self, scope: Scope) -> list[int]:
        """Returns the fields that compaction moves for a frame that waits for this scope."""
        return self.coroutine.projection.relocated(scope)

    def open_pool(self, capacity: int, layout: PoolLayout) -> Pool:
        return self.passes[Pool](self.device, self.coroutine.layout, capacity, layout)

    def run_whole(self, dispatch: Dispatch, instances: Sequence[int]) -> None:
        assert self.state_machine
        dispatch.stopped |= self.state_machine.launch(Work(instances), dispatch.memory)

    def advance(
        self,
        dispatch: Dispatch,
        pool: Pool,
        token: int,
        instances: Sequence[int],
        slots: Sequence[int],
    ) -> list[tuple[int, int]]:
        _launch(self.stages[token], dispatch, pool, instances, slots)
        headers = pool.headers(slots)
        for instance, (following, _) in zip(instances, headers, strict=True):
            if following >= len(self.stages) and instance not in dispatch.stopped:
                raise BadToken(f"stage {token} gave instance {instance} token {following:#x}")
        return headers

    def finish(
        self, dispatch: Dispatch, pool: Pool, instances: Sequence[int], slots: Sequence[int]
    ) -> None:
        assert self.tail
        _launch(self.tail, dispatch, pool, instances, slots)

    def move(self, pool: Pool, moves: Sequence[Move]) -> None:
        fields = {
            token: (TOKEN, HINT, *self.relocated(self.coroutine.stages[token].scope))
            for token in {move.token for move in moves}
        }
        pool.move([(source, target, fields[token]) for source, target, token in moves])


def _launch(
    kernel: Kernel, dispatch: Dispatch, pool: Pool, instances: Sequence[int], slots: Sequence[int]
) -> None:
    """Launches a kernel whose last buffer is the frame."""
    dispatch.memory[kernel.buffers[-1].name] = pool.memory
    dispatch.stopped |= kernel.launch(pool.work(instances, slots), dispatch.memory)


def compile_kernels(
    coroutine: Coroutine,
    device: Device,
    schedules: Iterable[Schedule],
    cleared: Collection[int] = (),
) -> Kernels:
    """Compiles, in one batch, the kernels that the schedules need. The `cleared` fields start as
    zero in each frame."""
    schedules = list(schedules)
    is_machine = [schedule.scheduler is Scheduler.STATE_MACHINE for schedule in schedules]
    stages = [] if all(is_machine) else [stage.module for stage in coroutine.stages]
    machine = [coroutine.state_machine] if any(is_machine) else []
    tail = [coroutine.tail] if any(schedule.has_tail for schedule in schedules) else []
    if cleared:
        clearing = coroutine.materializer.clearing
        for modules, in_pool in ((stages, True), (machine, False), (tail, False)):
            if modules:
                modules[0] = clearing(modules[0], cleared, in_pool)
    kernels = device.compile([*stages, *machine, *tail], coroutine.passes)
    return coroutine.passes[Kernels](
        coroutine,
        device,
        kernels[: len(stages)],
        kernels[len(stages)] if machine else None,
        kernels[-1] if tail else None,
    )
