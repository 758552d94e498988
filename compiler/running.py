"""Runs one module on one device, with the same result whichever device that is.

Each device counts fuel on its own form of a module. So the module gets its loop guards here first,
as it was written, and an instance that never ends stops at the same point everywhere.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from .devices import BeyondLimits, Device
from .devices.dispatch import dispatch
from .devices.guard import guard, stopped
from .emit.shader import structured
from .errors import UserError
from .ir import Module
from .ir.groups import WORKGROUP, refuse_cooperation
from .ir.validate import SETTING
from .oracle.floats import float_hazard
from .oracle.interpreter import Interpreter, Status
from .passes import STANDARD, Passes
from .schedule import run_coroutine
from .settings import Schedule, setting_problem, unknown_setting
from .unwinding.flatten import flattened

INSTANCES = 64
"""How many instances run by default: one workgroup of the usual size."""
FUEL = 1_000
"""How many loop iterations an instance may make by default. Every device allows this many."""
UNSPLIT = "none"
"""The scheduler's name that asks for none, so that each suspend is a jump."""

_INTERPRETED_INSTANCES, _INTERPRETED_FUEL = 256, 10_000
"""How many instances are interpreted before a device runs them, and for how many blocks each. More
would find more undefined modules, and delay every run."""
_MAX_WORDS = 1 << 26
"""The most words of all buffers together, which is 256 MiB. The results are Python lists, and take
several times that."""


@dataclass(frozen=True, slots=True)
class Results:
    """What a run gave."""

    outputs: dict[str, list[list[int]]]
    """For each output buffer, each instance's words."""
    stopped: dict[int, Status]
    """The instances that did not return."""
    schedule: Schedule | None
    counters: dict[str, int]


def run(
    module: Module,
    device: Device,
    *,
    instances: int | None = None,
    seed: int = 0,
    fuel: int = FUEL,
    settings: Mapping[str, str] | None = None,
    passes: Passes = STANDARD,
) -> Results:
    """Runs the module's instances on the device, with inputs filled from `seed`.

    `fuel` is the loop iterations that each instance may make, and `settings` override the module's.
    A coroutine goes through its scheduler, as does any module when `settings` names one.
    """
    changes = dict(settings or {})
    scheduled = module.is_coroutine or "scheduler" in changes
    if changes.get("scheduler") == UNSPLIT:
        scheduled = False
        del changes["scheduler"]
    module, instances = _configured(module, instances, changes)
    if instances * sum(buffer.length for buffer in module.buffers) > _MAX_WORDS:
        raise BeyondLimits(f"the buffers would hold over {_MAX_WORDS:,} words; use fewer instances")
    guarded = guard(flattened(module, passes), fuel, exact=True)
    if device.name != "interp":
        refuse_cooperation(module, f"the {device.name} device")
        _refuse_undefined(guarded, device, instances, seed)
    schedule, counters = None, {}
    if scheduled:
        done = run_coroutine(guarded, device, instances, seed, passes=passes, fuel=fuel)
        words, halted, schedule = done.outputs, done.stopped, done.schedule
        counters = {**asdict(done.counters), "tail_ran": done.counters.tail_ran}
    else:
        compiled = guarded if passes == STANDARD else structured(guarded, passes)
        words, halted = dispatch(device, device.compile([compiled], passes)[0], instances, seed)
    if passes == STANDARD and Status.OUT_OF_FUEL in halted.values():
        raise BeyondLimits(
            f"an instance needs more than the {device.limits.fuel:,} loop iterations that this "
            f"{device.name} device allows; lower --fuel, or choose another device"
        )
    statuses = stopped(words.pop(guarded.buffers[-1].name)) | halted
    outputs = {}
    for name, flat in words.items():
        length = len(flat) // instances
        outputs[name] = [flat[k : k + length].tolist() for k in range(0, len(flat), length)]
    return Results(outputs, dict(sorted(statuses.items())), schedule, counters)


def with_settings(module: Module, changes: Mapping[str, str]) -> Module:
    """Returns the module with some settings changed. Raises `UserError` for a bad key or value."""
    for key, value in changes.items():
        if not SETTING.fullmatch(value):
            raise UserError(f"the value of {key} must be one word")
        if problem := unknown_setting(key) or setting_problem(key, value):
            raise UserError(problem)
    return replace(module, settings=tuple({**dict(module.settings), **changes}.items()))


def _configured(
    module: Module, instances: int | None, changes: dict[str, str]
) -> tuple[Module, int]:
    """Returns the module with the changed settings, and how many instances are to run.

    The module's own pool and tail grow with the instances. Those in `changes` stay as they are
    given.
    """
    changed = dict(with_settings(module, changes).settings)
    instances = instances or int(
        changed.get("instances", max(INSTANCES, int(changed.get(WORKGROUP, 0))))
    )
    resized = dict(Schedule.read(module.settings).resized(instances).settings())
    return with_settings(module, resized | changes | {"instances": str(instances)}), instances


def _refuse_undefined(guarded: Module, device: Device, instances: int, seed: int) -> None:
    """Interprets the first instances, and raises `UserError` if one is undefined. Native code may
    do anything then, so its outputs would mean nothing."""
    interpreter, count = Interpreter(guarded), min(instances, _INTERPRETED_INSTANCES)
    for instance in range(count):
        trace = interpreter.run(instance, seed, _INTERPRETED_FUEL)
        if trace.status is Status.UNDEFINED:
            raise UserError(
                f"instance {instance} uses an undefined value as {trace.poison}, at "
                f"{trace.path[-1]}; only the interp device gives such a module a meaning"
            )
    if hazard := float_hazard(guarded, device.float_rules, count, _INTERPRETED_FUEL, seed):
        raise UserError(f"on the {device.name} device, {hazard}")
