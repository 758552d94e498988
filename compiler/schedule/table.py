"""The schedulers by name, and one dispatch of a module from start to end."""

from dataclasses import dataclass, replace
from typing import Any

from ..coroutine import lower
from ..devices import Device, Words
from ..devices.dispatch import bind, outputs
from ..errors import UserError
from ..ir import Module
from ..oracle.interpreter import Status
from ..passes import STANDARD, Passes
from ..settings import Schedule, Scheduler, setting_problem
from .base import RESUMPTIONS, BaseScheduler, StateMachineScheduler
from .graph import GraphScheduler
from .kernels import compile_kernels
from .lowered import Counters, Lowered
from .wavefront import WavefrontScheduler

SCHEDULERS: dict[Scheduler, type[BaseScheduler]] = {
    Scheduler.STATE_MACHINE: StateMachineScheduler,
    Scheduler.WAVEFRONT: WavefrontScheduler,
    Scheduler.GRAPH: GraphScheduler,
}


@dataclass(frozen=True, slots=True)
class ScheduledRun:
    schedule: Schedule
    outputs: dict[str, Words]
    stopped: dict[int, Status]
    """The instances that did not return."""
    counters: Counters


def open_scheduler(
    lowered: Lowered[Any], schedule: Schedule, resumptions: int = RESUMPTIONS
) -> BaseScheduler:
    """Makes the scheduler that the schedule names, with a pool of its own if it needs one."""
    return lowered.passes[SCHEDULERS[schedule.scheduler]](lowered, schedule, resumptions)


def run_coroutine(
    module: Module,
    device: Device,
    instances: int,
    seed: int = 0,
    scheduler: str | None = None,
    passes: Passes = STANDARD,
    fuel: int = RESUMPTIONS,
) -> ScheduledRun:
    """Lowers a module and runs one dispatch under its settings, or under the `scheduler` named.

    The pool and the tail are resized to `instances`. Each instance may be resumed often enough for
    `fuel` loop iterations through every stage.
    """
    schedule = replace(Schedule.read(module.settings).resized(instances), matrix=False)
    if scheduler is not None:
        if problem := setting_problem("scheduler", scheduler):
            raise UserError(problem)
        schedule = replace(schedule, scheduler=Scheduler(scheduler))
    kernels = compile_kernels(lower(module, passes), device, [schedule])
    memory = bind(device, module.buffers, instances, seed)
    resumptions = (fuel + 1) * len(kernels.coroutine.stages)
    dispatch = open_scheduler(kernels, schedule, resumptions).dispatch(range(instances), memory)
    return ScheduledRun(
        schedule, outputs(module.buffers, memory), dispatch.stopped, dispatch.counters
    )
