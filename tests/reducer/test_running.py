import subprocess
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from cfgcut.reducer.errors import DoesNotFail, ReducerError
from cfgcut.reducer.formats import lines
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from cfgcut.reducer.running.journal import Journal
from cfgcut.reducer.running.session import Session
from support import eventually, is_gone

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


@pytest.mark.parametrize(("ending", "status"), [("sleep 600", None), ("true", 0)])
def test_children_and_temporary_files_are_gone_afterwards(ending, status):
    body = f"timeout 600 sleep 600 & echo $!; pwd; mktemp; {ending}"
    result = run(script(body), timeout=2 if status is None else None)
    child, folder, temporary = result.output.splitlines()
    assert result.status == status
    assert eventually(lambda: is_gone(child))
    assert not Path(folder).exists() and not Path(temporary).exists()


def test_a_tools_own_failure_is_learnt_and_others_are_reported():
    body = """grep -q 7 "$1" && { echo "error: bad phi in %b$(wc -l < "$1")"; exit 1; }
              grep -q 3 "$1" && kill -SEGV $$; exit 0"""
    with closing(Command(script(body), NAME)) as command:
        test, others = ExternalTest(command, learn=True), []
        test.report_others(lambda _, signature: others.append(signature))
        test.start(DOCUMENT)
        assert [test(lines.read(data)) for data in (b"7\n", b"3\n", b"1\n")] == [True, False, False]
        assert (test.signature, others) == ("bad phi in %_", ["memory fault"])
        for data, status in ((b"7\n", 0), (b"1\n", 1)):
            Path("file").write_bytes(data)
            assert subprocess.run(f"{test.as_shell()} file", shell=True).returncode == status
        with pytest.raises(DoesNotFail, match=r"(?s)does not match 'loop'.*bad phi in %b64"):
            ExternalTest(command, learn=True, expect="loop").start(DOCUMENT)


def session(test, identity="same", retries=0):
    saved, said = [], []
    journal = Journal(Path("work"), identity, resume=True)
    return Session(test, journal, saved.append, said.append, retries), saved, said


def has_both(document):
    return {b"11", b"50"} <= set(document.render().split())


def test_resuming_repeats_no_answer_and_never_saves_a_step_back():
    asked = []

    def test(document):
        if len(asked) == 12 and interrupt:
            raise KeyboardInterrupt
        asked.append(document.render())
        return has_both(document)

    interrupt, (first, saved_first, _) = True, session(test)
    with pytest.raises(KeyboardInterrupt):
        first.reduce(DOCUMENT)
    interrupt, (second, saved, _) = False, session(test)
    assert second.reduce(DOCUMENT).best.render() == b"11\n50\n"
    assert not set(asked[:12]) & set(asked[12:])
    assert saved[0].size() == saved_first[-1].size()
    assert [path.name for path in Path("work").iterdir()] == ["history.tsv"]


def test_answers_to_another_test_are_not_believed():
    Journal(Path("work"), "one", resume=True).add_answer("0" * 32, True)
    assert Journal(Path("work"), "one", resume=True).known
    assert not Journal(Path("work"), "another", resume=True).known


@pytest.mark.parametrize("retries", [0, 1])
def test_a_flaky_test_is_noticed_and_retries_make_up_for_it(retries):
    calls = count()
    flaky, _, said = session(lambda d: has_both(d) and next(calls) % 2 == 0, retries=retries)
    result = flaky.reduce(DOCUMENT)
    assert len(said) == 1 and "flaky" in said[0] and not result.minimal
    assert has_both(result.best)
    assert not retries or result.after.instructions == 2


def test_a_result_that_failed_by_a_fluke_is_not_handed_over():
    calls = count()
    fluky, saved, _ = session(lambda document: has_both(document) or next(calls) == 4)
    result = fluky.reduce(DOCUMENT)
    assert has_both(result.best) and saved[-1] is result.best
    assert "did not fail again" in result.minimality
