from dataclasses import replace

import pytest

from cfgcut.compiler.coroutine import lower
from cfgcut.compiler.devices import open_device
from cfgcut.compiler.devices.dispatch import bind
from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir.text import load, parse
from cfgcut.compiler.oracle.interpreter import Status
from cfgcut.compiler.oracle.memory import input_word
from cfgcut.compiler.schedule import compile_kernels, open_scheduler, run_coroutine
from cfgcut.compiler.schedule.graph import PATIENCE, automatic_tail
from cfgcut.compiler.settings import PoolLayout, Schedule, Scheduler
from support import ROOT

DORMANT = load(ROOT / "corpus/fixtures/dormant-boolean/module.cfg")


class Recording:
    """A kernel that notes its launches."""

    def __init__(self, kernel, stage, log):
        self.kernel, self.stage, self.log, self.buffers = kernel, stage, log, kernel.buffers

    def launch(self, work, memory):
        self.log.append((self.stage, list(work.instances)))
        return self.kernel.launch(work, memory)


def dispatch(module, schedule, **options):
    device, log = open_device("interp"), []
    kernels = compile_kernels(lower(module), device, [schedule])
    kernels.stages[:] = [Recording(kernel, k, log) for k, kernel in enumerate(kernels.stages)]
    scheduler = open_scheduler(kernels, schedule, **options)
    memory = bind(device, module.buffers, schedule.instances)
    return scheduler, scheduler.dispatch(range(schedule.instances), memory), log


def test_forty_dispatches_of_the_dormant_boolean_in_compiled_code():
    device, dispatches = open_device("cpu"), 0
    schedules = Schedule.read(DORMANT.settings).variants()
    kernels = compile_kernels(lower(DORMANT), device, schedules)
    expected = [[input_word(seed, k, 0) & 3 for k in range(4096)] for seed in range(4)]
    for schedule in schedules:
        scheduler = open_scheduler(kernels, schedule)
        for seed in range(4):
            memory = bind(device, DORMANT.buffers, 4096, seed)
            counters = scheduler.dispatch(range(4096), memory).counters
            assert list(memory["out"].read()) == expected[seed]
            assert counters.tail_ran == schedule.has_tail
            assert (counters.sorts > 0) == schedule.sort
            has_pool = schedule.scheduler is not Scheduler.STATE_MACHINE
            assert counters.peak_frames == (128 if has_pool else 0)
            dispatches += 1
    assert dispatches == 40


@pytest.mark.parametrize("scheduler", [Scheduler.WAVEFRONT, Scheduler.GRAPH])
def test_the_pool_keeps_what_its_last_instances_left(scheduler):
    words = {}
    for layout in PoolLayout:
        schedule = Schedule(scheduler, layout, pool=8, instances=8)
        words[layout] = list(dispatch(DORMANT, schedule)[0].pool.memory.read())
    packed = [input_word(0, instance, 0) & 3 for instance in range(8)]
    assert words[PoolLayout.AOS][3::4] == words[PoolLayout.SOA][24:] == packed


@pytest.mark.parametrize("scheduler", [Scheduler.WAVEFRONT, Scheduler.GRAPH])
def test_sorting_orders_a_launch_by_its_hints(scheduler):
    def hints(sort):
        log = dispatch(DORMANT, Schedule(scheduler, pool=32, instances=32, sort=sort))[2]
        return [(input_word(0, instance, 0) >> 2) % 3 for instance in log[2][1]]

    assert hints(True) == sorted(hints(False)) != hints(False)


def test_compaction_moves_frames_with_their_dormant_fields():
    schedule = Schedule(Scheduler.WAVEFRONT, pool=16, instances=64, compact=True)
    _, done, _ = dispatch(DORMANT, schedule)
    assert done.counters.frames_moved > 0
    assert list(done.memory["out"].read()) == [input_word(0, k, 0) & 3 for k in range(64)]


def test_selective_scheduling_runs_the_longest_queue_but_starves_none():
    module = parse(
        "cfg 1\nvar x: u32\nvar c: bool\n"
        "entry:\n x = id\n c = eq x, 0\n x = copy 100\n branch c, few, many\n"
        "few:\n suspend end\n"
        "many:\n suspend spin\n"
        "spin:\n x = sub x, 1\n c = eq x, 0\n branch c, done, many\n"
        "done:\n return\n"
        "end:\n return\n"
    )
    _, _, log = dispatch(module, Schedule(pool=4, instances=4, selective=True))
    assert [stage for stage, _ in log].index(1) == 1 + PATIENCE
    _, _, log = dispatch(module, Schedule(pool=4, instances=4))
    assert [stage for stage, _ in log[:3]] == [0, 1, 2]


def test_the_automatic_tail_is_three_eighths_in_whole_blocks():
    assert [automatic_tail(size) for size in (8, 64, 128, 1000, 131072)] == [8, 32, 32, 352, 49152]


@pytest.mark.parametrize("scheduler", [Scheduler.WAVEFRONT, Scheduler.GRAPH])
def test_an_instance_that_suspends_for_ever_runs_out_of_fuel(scheduler):
    module = parse("cfg 1\nentry:\n  suspend entry\n")
    _, done, _ = dispatch(module, Schedule(scheduler, pool=2, instances=3), resumptions=5)
    assert done.stopped == dict.fromkeys(range(3), Status.OUT_OF_FUEL)
    assert done.counters.resumptions == 15


def test_a_run_takes_the_modules_settings_or_a_named_scheduler():
    module, device = replace(DORMANT, settings=(("tail", "auto"),)), open_device("interp")
    runs = [run_coroutine(module, device, 20, 1, name) for name in (None, *Scheduler)]
    assert [run.counters.tail_ran for run in runs] == [True, False, False, True]
    for run in runs:
        assert list(run.outputs["out"]) == [input_word(1, k, 0) & 3 for k in range(20)]
    with pytest.raises(UserError, match="scheduler must be"):
        run_coroutine(module, device, 20, scheduler="fifo")
