import pytest

from cfgcut.compiler.errors import InvalidModule
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.settings import PoolLayout, Schedule, Scheduler


def test_settings_are_read_as_they_were_written():
    schedules = Schedule(pool=1, tail=1, compact=True, matrix=True, require_tail=True).variants()
    for schedule in (*schedules, Schedule(), Schedule(tail="auto", matrix=True, replays=1)):
        assert Schedule.read((*schedule.settings(), ("style", "7"))) == schedule


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("set scheduler fifo", 15, "scheduler must be state-machine or wavefront or graph"),
        ("set pool 0", 10, "pool must be auto or a number from 1 to"),
        ("set pool " + "9" * 5000, 10, "pool must be"),
        ("set tail ²", 10, "tail must be off or auto or a number"),
        ("set  require-tail  1", 20, "require-tail must be on or off, not 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_is_an_error_at_its_place(line, column, cause):
    with pytest.raises(InvalidModule, match=f"^x.cfg:2:{column}: {cause}"):
        parse(f"cfg 1\n{line}\nentry:\n  return\n", "x.cfg")


def test_the_matrix_has_ten_schedules():
    first, second, *graphs = Schedule(matrix=True).variants()
    assert (first.scheduler, second.scheduler) == (Scheduler.STATE_MACHINE, Scheduler.WAVEFRONT)
    assert [(each.layout, each.sort, each.has_tail) for each in graphs] == [
        (layout, sort, tail)
        for layout in PoolLayout
        for sort in (False, True)
        for tail in (False, True)
    ]


def test_resizing_keeps_the_proportions_and_never_turns_a_tail_off():
    schedule = Schedule(instances=4096, pool=128, tail=32).resized(64)
    assert (schedule.instances, schedule.pool, schedule.tail) == (64, 2, 1)
