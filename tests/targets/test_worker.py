import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from toy_target import BAD, GOOD, parent, pid

from cfgcut.compiler.errors import UserError
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import PASSED, Kind
from cfgcut.targets.workers.worker import Limits, Worker
from support import eventually, is_gone

pytestmark = pytest.mark.usefixtures("toy")


def worker_for(limits=None, **options):
    return Worker(TargetSpec("toy", None, tuple(options.items())), limits or Limits())


@pytest.mark.parametrize(
    ("how", "signature"),
    [
        ("abort", "assertion in Toy::lower: no switches"),
        ("segfault", "memory fault in __init__.string_at"),
        ("throw", "KeyError in throw"),
    ],
)
def test_a_death_is_a_verdict_and_the_host_stays_warm(how, signature):
    with worker_for(how=how) as worker:
        host = worker.call(parent, seconds=30)
        for _ in range(2):
            verdict = worker.check(BAD)
            assert (verdict.kind, verdict.signature) == (Kind.CRASH, signature)
            assert worker.check(GOOD) == PASSED
        assert worker.call(parent, seconds=30) == host


def test_a_target_with_threads_is_opened_afresh_and_never_forked():
    with worker_for(threads="yes") as worker:
        keeper = worker.call(parent, seconds=30)
        assert "no switches" in worker.check(BAD).signature
        assert worker.check(GOOD) == PASSED
        assert worker.call(parent, seconds=30) != keeper


def test_a_hang_takes_its_tools_and_files_with_it(tmp_path):
    with worker_for(how="hang", note=str(tmp_path / "note")) as worker:
        assert worker.check(GOOD) == PASSED
        verdict = worker.check(BAD, seconds=1)
        runner, tool, file = (tmp_path / "note").read_text().split()
        assert verdict.kind is Kind.HANG
        assert "toy_target.hang" in verdict.detail
        assert eventually(lambda: is_gone(runner) and is_gone(tool))
        assert not Path(file).exists()
        assert worker.check(GOOD) == PASSED


def test_spinning_counts_towards_a_hang():
    with worker_for(how="spin") as worker:
        assert worker.check(GOOD) == PASSED
        assert worker.check(BAD, seconds=0.1).kind is Kind.HANG


def test_the_memory_limit():
    with worker_for(Limits(memory=100 << 20), how="hog") as worker:
        assert worker.check(BAD).signature == "over the memory limit"


def test_a_leaking_runner_is_replaced():
    with worker_for(how="leak") as worker:
        first = worker.call(pid, seconds=30)
        assert [worker.check(BAD) for _ in range(3)] == [PASSED] * 3
        assert worker.call(pid, seconds=30) != first


def test_an_idle_runner_that_is_killed_is_no_finding_and_user_errors_come_through():
    with worker_for() as worker:
        runner = worker.call(pid, seconds=30)
        os.kill(runner, signal.SIGKILL)
        assert eventually(lambda: is_gone(runner))
        assert worker.check(GOOD) == PASSED
        with pytest.raises(UserError, match=r"does not read \.ll files"):
            worker.check(Capture(".ll", b""))


def test_nothing_outlives_a_caller_that_is_killed(tmp_path):
    note = tmp_path / "note"
    script = f"""
from toy_target import BAD
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.workers.worker import Worker
Worker(TargetSpec("toy", None, (("how", "hang"), ("note", {str(note)!r})))).check(BAD, 600)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as caller:
        try:
            assert eventually(lambda: note.exists() and note.read_text().endswith("\n"))
        finally:
            caller.kill()
    runner, tool, file = note.read_text().split()
    assert eventually(lambda: is_gone(runner) and is_gone(tool) and not Path(file).exists())


def test_the_working_folder_is_not_imported_from(tmp_path, monkeypatch):
    for name in ("compiler", "fuzz", "cfgcut", "tempfile"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with worker_for() as worker:
        assert worker.check(GOOD) == PASSED
