"""One module, run on one device, with the same result whichever device that is.

Devices count their own fuel on different forms of a module. So the module is guarded here first,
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
FUEL = 1_000
UNSPLIT = "none"
"""In the place of a scheduler: each suspend is a jump."""

_SCREENED, _SCREENED_BLOCKS = 256, 10_000
"""How many instances are interpreted before a device runs them, and for how long."""
_MAX_WORDS = 1 << 26


@dataclass(frozen=True, slots=True)
class Results:
    outputs: dict[str, list[list[int]]]
    """By buffer, each instance's words."""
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
    """`fuel` is the loop iterations that each instance may make. `settings` override the module's.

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
    for key, value in changes.items():
        if not SETTING.fullmatch(value):
            raise UserError(f"the value of {key} must be one word")
        if problem := unknown_setting(key) or setting_problem(key, value):
            raise UserError(problem)
    return replace(module, settings=tuple({**dict(module.settings), **changes}.items()))


def _configured(
    module: Module, instances: int | None, changes: dict[str, str]
) -> tuple[Module, int]:
    """The module's own pool and tail grow with the instances. Those in `changes` are as given."""
    changed = dict(with_settings(module, changes).settings)
    instances = instances or int(
        changed.get("instances", max(INSTANCES, int(changed.get(WORKGROUP, 0))))
    )
    resized = dict(Schedule.read(module.settings).resized(instances).settings())
    return with_settings(module, resized | changes | {"instances": str(instances)}), instances


def _refuse_undefined(guarded: Module, device: Device, instances: int, seed: int) -> None:
    """Native code may do anything then, so its outputs would mean nothing."""
    interpreter, screened = Interpreter(guarded), min(instances, _SCREENED)
    for instance in range(screened):
        trace = interpreter.run(instance, seed, _SCREENED_BLOCKS)
        if trace.status is Status.UNDEFINED:
            raise UserError(
                f"instance {instance} uses an undefined value as {trace.poison}, at "
                f"{trace.path[-1]}; only the interp device gives such a module a meaning"
            )
    if hazard := float_hazard(guarded, device.float_rules, screened, _SCREENED_BLOCKS, seed):
        raise UserError(f"on the {device.name} device, {hazard}")
