"""Holds a case to the float rules of the device that ran it."""

from ...compiler.devices import Device
from ...compiler.ir import Module
from ...compiler.settings import Schedule
from ..languages import inexact_floats
from ..oracles.coroutines.oracles import replay_seeds
from ..verdict import Kind, Outcome, Verdict, invalid
from .oracle import INTERPRETED


def excusing_floats(
    module: Module, verdict: Verdict, device: Device, instances: int, scale: int
) -> Verdict:
    """Gives `invalid` in place of the verdict if the device was free to round one of the floats.

    A failure is checked on all the `instances`, or for a coroutine on `scale` times its own number
    if that is more. This takes seconds, so a pass is checked on only a few.
    """
    if verdict.outcome is Outcome.INVALID or verdict.kind is Kind.CRASH:
        return verdict
    seeds = [0]
    if module.is_coroutine:
        schedule = Schedule.read(module.settings)
        instances = max(instances, schedule.instances * scale)
        seeds = sorted(set(replay_seeds(schedule.replays)))
    if not verdict.failed:
        instances = INTERPRETED
    hazard = inexact_floats(module, device.float_rules, instances, seeds)
    return invalid(hazard) if hazard else verdict
