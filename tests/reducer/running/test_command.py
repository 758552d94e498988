import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from cfgcut.base.process import Run
from cfgcut.reducer.errors import DoesNotFail, ReducerError
from cfgcut.reducer.formats import lines
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.crashes import is_crash
from cfgcut.reducer.running.external import ExternalTest

NAME = "it's é.txt"
DOCUMENT = lines.read(b"".join(b"%d\n" % number for number in range(64)))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(body, name="my test.sh", first_line="#!/bin/sh\n"):
    Path(name).write_text(first_line + body)
    Path(name).chmod(0o755)
    return name


def run(text, data=b"needle\n", timeout=None, **options):
    with closing(Command(text, NAME, **options)) as command:
        return command.run(data, timeout)


@pytest.mark.parametrize("source", ['"$1"', f'"{NAME}"', ""])
def test_the_candidate_comes_as_an_argument_a_base_name_and_standard_input(source):
    command = script(f"grep -q needle {source}")
    assert (run(command).status, run(command, b"hay\n").status) == (0, 1)


@pytest.mark.parametrize(
    "text", ["grep -q needle", "grep -q needle {}", "cat {} | grep -q needle", "sh t.sh", "./t.sh"]
)
def test_commands_take_many_forms(text):
    script('grep -q needle "$1"', "t.sh", first_line="")
    assert (run(text).status, run(text, b"hay\n").status) == (0, 1)


@pytest.mark.parametrize(
    ("text", "appends"),
    [
        ("grep -q needle", True),
        ("true && grep -q needle", True),
        ("grep -q needle {}", False),
        ("sort | grep -q needle", False),
        ("sort > sorted && grep -q needle sorted", False),
    ],
)
def test_a_command_knows_whether_it_is_given_the_path_last(text, appends):
    assert Command(text, NAME).appends_path == appends


def test_relative_paths_in_a_script_need_the_callers_folder():
    Path("pattern").write_text("needle\n")
    command = script('grep -qf pattern "$1"')
    assert (run(command).status, run(command, here=True).status) == (2, 0)


def test_an_unusable_command_is_named():
    Path("plain.sh").write_text("true")
    with pytest.raises(ReducerError, match=r"chmod \+x plain\.sh"):
        run("plain.sh")
    with pytest.raises(ReducerError, match="no-such-tool: no such program"):
        run("no-such-tool -O2")


def test_a_tools_own_failure_is_learnt_and_others_are_reported():
    body = """grep -q 7 "$1" && { echo "error: bad phi in %b$(wc -l < "$1")"; exit 1; }
              grep -q 3 "$1" && kill -SEGV $$; exit 0"""
    with closing(Command(script(body), NAME)) as command:
        test, others = ExternalTest(command, learn=True), []
        test.on_other = lambda _, signature: others.append(signature)
        test.start(DOCUMENT)
        assert [test(lines.read(data)) for data in (b"7\n", b"3\n", b"1\n")] == [True, False, False]
        assert (test.signature, others) == ("bad phi in %_", ["memory fault"])
        for data, status in ((b"7\n", 0), (b"1\n", 1)):
            Path("file").write_bytes(data)
            assert subprocess.run(f"{test.as_shell()} file", shell=True).returncode == status
        with pytest.raises(DoesNotFail, match=r"(?s)does not match 'loop'.*bad phi in %b64"):
            ExternalTest(command, learn=True, expect="loop").start(DOCUMENT)


def test_a_crash_is_told_where_there_are_no_real_time_signals(monkeypatch):
    monkeypatch.delattr("signal.SIGRTMIN", raising=False)
    statuses = (-11, 1, 128, 134, 139, 159, 200, 255)
    assert [each for each in statuses if is_crash(Run(each))] == [-11, 134, 139, 159]


@pytest.mark.parametrize(
    "text", ["sort {} -o out.txt", "sort {} > out.txt && grep -q needle out.txt"]
)
def test_a_commands_scratch_file_is_not_the_callers_file_of_that_name(text):
    Path("out.txt").write_text("mine\n")
    assert run(text).ok and Path("out.txt").read_text() == "mine\n"
