import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cfgcut.base.errors import MissingTool, Trouble
from cfgcut.base.forked import each_in_child
from cfgcut.base.process import Run, sandbox
from cfgcut.base.programs import limited, outlasts, require, split_limit
from cfgcut.base.usage import Stopwatch
from cfgcut.targets.chain.stages import tool_failure
from cfgcut.targets.verdict import Kind
from support import eventually, is_gone

ESCAPES = ["sleep 600 &"]
if sys.platform == "linux":  # only there can a process adopt orphans
    ESCAPES += ["setsid sleep 600 &", "(trap '' TERM HUP; exec setsid sleep 600) &"]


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
    assert require("cat").run([], b"x" * 1_000_000).output == b"x" * 1_000_000


@pytest.mark.parametrize("ending", ["wait", "true"])
@pytest.mark.parametrize("escape", ESCAPES)
def test_no_descendant_or_file_outlives_a_run(escape, ending):
    script = f"{escape} echo $!; mktemp; {ending}"
    with sandbox() as box:
        run = box.run(["sh", "-c", script], b"", 0.5 if ending == "wait" else 60)
    child, file = run.text.split()
    assert run.timed_out == (ending == "wait")
    assert is_gone(child) and not Path(file).exists()


@pytest.mark.parametrize("escape", ESCAPES)
def test_nor_a_caller_that_is_killed(escape, tmp_path):
    note = tmp_path / "note"
    script = f"{escape} echo $! $$ $(mktemp) > {note}; wait"
    code = f"from cfgcut.base.programs import require; require('sh').run(['-c', {script!r}])"
    with subprocess.Popen([sys.executable, "-c", code]) as caller:
        try:
            assert eventually(lambda: note.exists() and note.read_text().endswith("\n"))
        finally:
            caller.kill()
    child, shell, file = note.read_text().split()
    assert eventually(lambda: is_gone(child) and is_gone(shell) and not Path(file).exists())


def test_sleep_counts_only_by_its_share():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as sleeper:
        whole, share = Stopwatch(sleeper.pid), Stopwatch(sleeper.pid, idle=0.1)
        time.sleep(0.5)
        share.sample()
        whole.sample()
    assert 0 < share.seconds < whole.seconds / 2


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (Run(127, log="sh: 1: mycc: not found"), "could not start: sh: 1: mycc: not found"),
        (Run(-signal.SIGXFSZ), "ulimit -f"),
        (Run(1, log="LLVM ERROR: IO failure on output stream: No space left on device"), "space"),
        (Run(2, log="python3: can't open file 'cc.py': [Errno 2] No such file"), "cc.py"),
    ],
)
def test_the_machines_trouble_is_told_from_the_tools(run, cause):
    with pytest.raises(Trouble, match=cause):
        run.refuse_trouble("mycc")
    Run(1, log="error: the shader is too large").refuse_trouble("mycc")


def test_a_missing_program_says_what_to_do():
    with pytest.raises(MissingTool, match="no-such-opt is not on the PATH; get it"):
        require("no-such-opt", "get it")


def test_a_script_tells_a_hang_and_ends_all_of_it(tmp_path):
    def status(command):
        return subprocess.run(outlasts(command, 1), shell=True, cwd=tmp_path).returncode

    assert (status("true"), status("false"), status("./missing")) == (1, 2, 2)
    assert status("sh -c 'sleep 600 & echo $! > child; wait'") == 0
    assert eventually(lambda: is_gone((tmp_path / "child").read_text()))


def test_a_limited_shell_keeps_its_status_and_ends_with_its_children(tmp_path):
    def status(command):
        assert split_limit(limited(command, 1)) == (1, command)
        return subprocess.run(limited(command, 1), shell=True, cwd=tmp_path).returncode

    assert [status(f"sh -c '{end}'") for end in ("true", "exit 3", "kill -SEGV $$")] == [0, 3, 139]
    assert status("sh -c 'sleep 600 & echo $! > child; wait'") == 124
    assert eventually(lambda: is_gone((tmp_path / "child").read_text()))
