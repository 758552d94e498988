"""A lowered coroutine's kernels on one device."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..coroutine import Coroutine
from ..devices import Device, Kernel
from ..settings import Schedule, Scheduler


@dataclass(frozen=True, slots=True)
class Kernels:
    coroutine: Coroutine
    device: Device
    stages: list[Kernel]
    state_machine: Kernel | None
    tail: Kernel | None


def compile_kernels(
    coroutine: Coroutine,
    device: Device,
    schedules: Iterable[Schedule],
    cleared: Collection[int] = (),
) -> Kernels:
    """Those that the schedules need, in one batch. `cleared` fields start as zero in each frame."""
    schedules = list(schedules)
    joined = [schedule.scheduler is Scheduler.STATE_MACHINE for schedule in schedules]
    stages = [] if all(joined) else [stage.module for stage in coroutine.stages]
    machine = [coroutine.state_machine] if any(joined) else []
    tail = [coroutine.tail] if any(schedule.has_tail for schedule in schedules) else []
    if cleared:
        clearing = coroutine.materializer.clearing
        for modules, in_pool in ((stages, True), (machine, False), (tail, False)):
            modules[:1] = [clearing(first, cleared, in_pool) for first in modules[:1]]
    kernels = device.compile([*stages, *machine, *tail], coroutine.passes)
    return Kernels(
        coroutine,
        device,
        kernels[: len(stages)],
        kernels[len(stages)] if machine else None,
        kernels[-1] if tail else None,
    )
