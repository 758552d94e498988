import os
import signal

import pytest

from cfgcut.compiler.errors import MissingTool
from cfgcut.fuzz.targets.tools.forked import each_in_child
from cfgcut.fuzz.targets.tools.programs import require, run_command
from cfgcut.fuzz.targets.tools.run import tool_failure
from cfgcut.fuzz.targets.verdict import Kind
from support import eventually, is_gone


def act(word):
    os.write(2, f"error: {word}\n".encode())
    if word == "abort":
        os.abort()
    while word == "spin":
        pass
    return word.upper()


def test_a_death_costs_one_item():
    a, aborted, b, spun, c = each_in_child(act, ["a", "abort", "b", "spin", "c"], lambda _: 0.1)
    assert (a, b, c) == ("A", "B", "C")
    assert (aborted.status, aborted.log) == (-signal.SIGABRT, "error: abort\n")
    assert tool_failure(aborted).signature == "SIGABRT: abort"
    assert tool_failure(spun).kind is Kind.HANG


def test_an_exception_in_the_child_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        each_in_child(lambda n: 1 // n, [1, 0], lambda _: 1)


def test_a_program_gets_all_of_a_large_input():
    assert run_command(["cat"], b"x" * 1_000_000).output == b"x" * 1_000_000


def test_a_hang_takes_its_children_with_it(tmp_path):
    run = run_command(["sh", "-c", "sleep 600 & echo $! > pid; wait"], seconds=0.1, folder=tmp_path)
    assert run.timed_out
    assert eventually(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_a_missing_program_says_what_to_do():
    with pytest.raises(MissingTool, match="no-such-opt is not on the PATH; get it"):
        require("no-such-opt", "get it")
