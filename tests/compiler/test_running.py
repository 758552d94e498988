import pytest
from arbitrary import arbitrary
from on_devices import COMPILED, device_or_skip

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir.features import PROFILE_NAMES
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.running import run
from cfgcut.fuzz.generator import generate

INTERP = open_device("interp")

SCHEDULES = [
    {"scheduler": "state-machine"},
    {"scheduler": "wavefront", "layout": "soa", "sort": "on"},
    {"scheduler": "graph", "layout": "aos", "pool": "8", "tail": "auto"},
    {"scheduler": "graph", "layout": "soa", "pool": "8", "sort": "on", "compact": "on"},
]


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.parametrize("profile", PROFILE_NAMES)
def test_every_profile_gives_the_interpreters_outputs(name, profile):
    module = generate(7, 20, profile)
    found = run(module, device_or_skip(name), instances=20, seed=5)
    traces = [Interpreter(module).run(instance, 5) for instance in range(20)]
    assert found.outputs and not found.stopped
    assert found.outputs == {key: [t.memory[key] for t in traces] for key in found.outputs}


@pytest.mark.parametrize("name", ["interp", *COMPILED])
def test_instances_that_never_end_stop_at_the_same_point_under_every_scheduler(name):
    for seed in range(200):
        module = arbitrary(seed, 8, suspends=True)
        wanted = run(module, INTERP, instances=24, fuel=3, settings={"scheduler": "none"})
        if module.is_coroutine and Status.OUT_OF_FUEL in wanted.stopped.values():
            break
    else:
        pytest.fail("no seed gave a coroutine that runs out of fuel")
    for settings in SCHEDULES:
        found = run(module, device_or_skip(name), instances=24, fuel=3, settings=settings)
        assert (found.outputs, found.stopped) == (wanted.outputs, wanted.stopped)


def test_a_pool_that_the_caller_sizes_is_not_scaled():
    found = run(generate(1, 10, "coroutines"), INTERP, instances=48, settings=SCHEDULES[2])
    assert found.schedule.pool == 8 and found.counters["peak_frames"] <= 8


def test_only_the_interpreter_runs_an_undefined_module():
    module = parse("cfg 1\noutput out[1]\nvar x: u32\nstart:\n out[0] = x\n return\n")
    assert run(module, INTERP, instances=1).stopped == {0: Status.UNDEFINED}
    with pytest.raises(UserError, match="undefined value as a stored value, at start;"):
        run(module, open_device("cpu"))
