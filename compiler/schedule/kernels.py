"""A lowered coroutine's kernels on one device."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..coroutine import Coroutine
from ..devices import Device, Kernel
from ..settings import Schedule, Scheduler


@dataclass(frozen=True, slots=True)
class Kernels:
    """The compiled stages, state machine and tail. What no schedule needs is left out."""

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
    return Kernels(
        coroutine,
        device,
        kernels[: len(stages)],
        kernels[len(stages)] if machine else None,
        kernels[-1] if tail else None,
    )
