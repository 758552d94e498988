import json
import subprocess
import sys
from pathlib import Path

import pytest

from cfgcut.cli.targets import targets
from cfgcut.compiler.errors import UserError
from cfgcut.targets import survey
from cfgcut.targets.table import TARGETS, open_target, runs_only_stock_programs, target_names
from cfgcut.targets.target import TargetSpec


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (TargetSpec("llvm-o3"), "no target is called 'llvm-o3'; choose one of reference, "),
        (TargetSpec("llvm-o2", "epoch-merge"), "takes no fault"),
        (TargetSpec("llvm-o2", None, (("cpu", "x"),)), "no option 'cpu'; it has tool"),
        (TargetSpec("llvm-o2", None, (("tool", "opt-1"),)), "not on the PATH; install LLVM"),
        (TargetSpec("llvm-o2", None, (("tool", "true"),)), "names no version of LLVM"),
        (TargetSpec("llvm-spirv", None, (("level", "4"),)), "level is 0, 1, 2 or 3"),
        (TargetSpec("llvm-amdgpu", None, (("cpu", "x;y"),)), "cpu is a name such as"),
        (TargetSpec("llvm-structurize", None, (("tool", "llvmlite"),)), "choose an opt"),
    ],
)
def test_a_wrong_spec_gets_one_message(spec, message):
    with pytest.raises(UserError, match=message):
        open_target(spec)


@pytest.mark.parametrize(
    ("name", "options", "stock"),
    [
        ("llvm-spirv", {"tool": "llc-22", "validator": "none", "level": "2"}, True),
        ("llvm-spirv", {"tool": "./llc"}, False),
        ("llvm-spirv", {"validator": "rm"}, False),
        ("mine.toml", {}, False),
        ("installed", {}, True),
        ("installed", {"anything": "x"}, False),
    ],
)
def test_what_a_strangers_fixture_may_name(name, options, stock):
    assert runs_only_stock_programs(TargetSpec(name, None, tuple(options.items()))) == stock


def test_an_entry_point_is_a_target(toy):
    assert target_names()[-1] == "toy"
    assert open_target(TargetSpec("toy")).version() == "toy 1"


OPEN_EVERY_TARGET = """
from cfgcut.base.errors import UserError
from cfgcut.targets.table import open_target, target_names
from cfgcut.targets.target import TargetSpec

for name in target_names():
    try:
        assert open_target(TargetSpec(name)).version()
    except UserError as remedy:
        assert str(remedy)
    print(name)
"""


@pytest.fixture
def no_tools(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


def test_with_no_tools_each_target_opens_or_says_what_it_lacks(no_tools):
    """One process opens them all, since a worker for each would mostly time Python's start."""
    words = [sys.executable, "-c", OPEN_EVERY_TARGET]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.stdout.split() == [row.name for row in TARGETS], done.stderr


def test_with_no_tools_the_list_says_what_works_and_what_to_install(no_tools, monkeypatch, capsys):
    names = ["llvm-spirv", "llvm-structurize"]
    monkeypatch.setattr(survey, "target_names", lambda: names)
    targets(as_json=True)
    listed = {row["name"]: row for row in json.loads(capsys.readouterr().out)}
    assert list(listed) == names
    assert listed["llvm-spirv"]["available"]
    assert "not validated" in listed["llvm-spirv"]["version"]
    assert not listed["llvm-structurize"]["available"]
    assert "apt install llvm-22" in listed["llvm-structurize"]["remedy"]
