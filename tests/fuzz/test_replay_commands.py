"""`replay` judges the fixture of a command by that command, given as it was to `reduce`."""

import shlex
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.base.errors import Trouble
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture, read_fixture
from cfgcut.fuzz.replay import Request, Result, replay
from cfgcut.fuzz.replay_commands import Given
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from cfgcut.reducer.running.miscompile import Miscompile
from cfgcut.reducer.running.recorded import JudgeOption
from cfgcut.reducer.running.trivial import trivial_module
from support import ROOT, SAMPLES, cfgcut, needs

DATA = (SAMPLES / "two-blocks.ll").read_bytes()
REPORTS = 'grep -q sdiv "$1" || exit 0; echo "error: cannot select"; exit 1'


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tool(body, name="cc"):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)


def stored(option, text, here=False, **options):
    with closing(Command(text, "in.ll", here)) as command:
        if option == "miscompile":
            judge = Miscompile(command)
        else:
            judge = ExternalTest(command, learn=option == "run", **options)
        document = judge.start(parse_document(DATA))
        if option == "test":
            assert not judge(parse_document(trivial_module("ll")))
        fixture = Fixture(Source(".ll", document.render()), **judge.facts(document))
    return add_fixture(Path("kept"), fixture)


def results(folders, option, *texts):
    commands = tuple(Given(JudgeOption(option), text) for text in texts)
    return [each.result for each in replay(folders, Request(commands=commands))]


@pytest.mark.parametrize(
    ("option", "text", "buggy", "fixed", "options"),
    [
        ("run", "./cc {}", REPORTS, "exit 0", {}),
        ("run", "./cc", "[ $# = 0 ] || exit 9; ! grep sdiv", "[ $# = 0 ]", {}),
        ("run", "./cc {}", 'cat "$1"', "echo fine", {"expect": "sdiv"}),
        ("run", "./cc {}", 'grep -q sdiv "$1" && sleep 60; true', "true", {"timeout": 0.3}),
        ("test", "./cc", 'cat "$1"', "echo fine", {"expect": "sdiv"}),
        ("test", "./cc", 'grep -q sdiv "$1" || exit 77', "exit 77", {}),
        ("test", "./cc", 'test -x cc && grep -q sdiv "$1"', "exit 1", {"here": True}),
        pytest.param(
            "miscompile",
            "./cc {}",
            'sed s/sdiv/srem/ "$1"',
            'cat "$1"',
            {},
            marks=needs("opt-22"),
        ),
    ],
)
def test_the_command_alone_replays_it(option, text, buggy, fixed, options):
    tool(buggy)
    folder = stored(option, text, **options)
    assert results([folder], option, text) == [Result.OPEN]
    (skipped,) = replay([folder], Request())
    flag, suggested = shlex.split(skipped.note.partition(" add ")[2])
    assert (flag, suggested) == (f"--{option}", f"{Path.cwd()}{text[1:]}")
    tool(fixed)
    assert results([folder], option, text) == [Result.NOW_PASSES]


def test_only_success_is_a_fix_of_a_tool():
    tool(REPORTS)
    folder = stored("run", "./cc {}")
    tool("kill -SEGV $$")
    assert results([folder], "run", "./cc {}") == [Result.FAILED]
    with pytest.raises(Trouble, match=r"SIGSEGV"):
        results([folder], "run", "./cc {} | cat")
    tool("exit 127")
    with pytest.raises(Trouble, match="could not start"):
        results([folder], "run", "./cc {}")


def test_a_fixture_is_not_judged_by_the_command_of_another():
    tool(REPORTS, "one")
    tool(REPORTS, "two")
    folders = [stored("run", f"./{name} {{}}") for name in ("one", "two")]
    tool("exit 0", "one")
    assert results(folders, "run", "./one {}") == [Result.NOW_PASSES, Result.SKIPPED]
    assert results(folders, "run", "./two", "./one {}") == [Result.NOW_PASSES, Result.OPEN]
    assert results(folders, "run", "true {}") == [Result.NOW_PASSES] * 2
    assert results(folders, "miscompile", "cat {}") == [Result.SKIPPED] * 2


def test_the_recorded_test_may_still_be_pasted():
    tool('cat "$1"')
    folder = stored("test", "./cc", expect="sdiv")
    assert results([folder], "test", read_fixture(folder).test) == [Result.OPEN]


def test_a_record_of_the_last_release_needs_no_pasted_test():
    folder = ROOT / "tests/released/0.2.0/by-command"
    judge = read_fixture(folder).judge
    assert (judge.option, judge.command, judge.expect) == ("run", "/usr/bin/cat {}", "sdiv")
    assert results([folder], "run", "cat {}") == [Result.OPEN]
    assert results([folder], "run", "wc {}") == [Result.NOW_PASSES]


def test_a_record_runs_nothing_of_its_own():
    tool(REPORTS)
    fixture = read_fixture(stored("run", "./cc {}"))
    judge = replace(fixture.judge, command=f"touch {Path.cwd()}/ran")
    folder = add_fixture(Path("other"), replace(fixture, judge=judge, test=judge.command))
    assert results([folder], "run", "./cc {}") == [Result.OPEN] and not Path("ran").exists()


def test_from_the_command_line():
    tool(REPORTS)
    shutil.copy(SAMPLES / "two-blocks.ll", "in.ll")
    assert cfgcut("reduce", "in.ll", "--run", "./cc {}", "--fixture", "kept").returncode == 0
    done = cfgcut("replay", "kept", "--run", "./cc {}")
    assert done.returncode == 0 and "1 fixture: 1 open" in done.stdout
    (report,) = Path("kept").glob("*/report.md")
    assert "cfgcut replay . --run '../../cc {}'" in report.read_text()
