"""A pass says what was checked, and a check that could not be made is never a pass."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

from cfgcut.corpus.fixture import Status
from cfgcut.corpus.store import BUILT_IN, add_fixture, read_fixture
from support import cfgcut, needs

pytestmark = pytest.mark.usefixtures("samples")

MISCOMPILED = BUILT_IN / "spirv-cross-dropped-merge"
NO_DRIVER = os.environ | {"VK_DRIVER_FILES": "/none", "VK_ICD_FILENAMES": "/none"}
needs_spirv_cross = needs("spirv-cross", "glslangValidator", "spirv-val")


def test_the_version_is_the_changelogs_first():
    assert cfgcut("--version").stdout == f"cfgcut {version('cfgcut')}\n"
    lines = (Path(__file__).parents[2] / "CHANGELOG.md").read_text().splitlines()
    assert next(line for line in lines if line.startswith("## ")) == f"## {version('cfgcut')}"


@needs_spirv_cross
def test_a_miscompile_does_not_pass_for_want_of_a_driver():
    done = cfgcut("check", MISCOMPILED / "module.cfg", "--target", "spirv-cross", env=NO_DRIVER)
    assert (done.returncode, done.stdout) == (2, "") and "--adapter none" in done.stderr
    done = cfgcut("fuzz", "--target", "spirv-cross", "--out", "x", "--cases", 1, env=NO_DRIVER)
    assert done.returncode == 2 and not Path("x").exists()


@needs_spirv_cross
@pytest.mark.parametrize(
    "more", [NO_DRIVER, {"CFGCUT_FLAGS": "--adapter none"}], ids=["lost", "off"]
)
def test_nor_does_its_exported_test(more):
    cfgcut("export", MISCOMPILED, "--as", "pytest", "-o", "test_it.py")
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_it.py"]
    done = subprocess.run(words, env=os.environ | more, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "not run" in done.stdout


@needs("spirv-opt")
def test_a_crash_is_still_found_with_no_driver(samples):
    tool = samples("spirv-opt", '[ "$1" = --version ] && exec spirv-opt --version; kill -SEGV $$')
    done = cfgcut("check", "slow.cfg", "--target", "spirv-opt", "--tool", tool, env=NO_DRIVER)
    assert done.returncode == 1 and done.stdout.startswith("fail: crash"), done.stderr


def test_a_missing_validator_is_trouble_unless_it_is_turned_off():
    words, bare = ("check", "slow.cfg", "--target", "llvm-spirv"), os.environ | {"PATH": "/none"}
    done = cfgcut(*words, env=bare)
    assert done.returncode == 2 and "validator=none" in done.stderr
    verdict = json.loads(cfgcut(*words, "--option", "validator=none", "--json", env=bare).stdout)
    assert (verdict["verdict"], verdict["checked"]) == ("pass", ["compiled"])
    assert "validator=none" in verdict["unchecked"]["validated"]


def test_a_target_file_with_no_output_says_that_nothing_ran():
    Path("t.toml").write_text('input = "ll"\ncommand = "cat"')
    done = cfgcut("check", "slow.cfg", "--target", "t.toml")
    assert done.stdout.startswith("pass\nchecked: compiled\n") and "no `output` key" in done.stdout
    assert cfgcut("check", "slow.cfg", "--target", "t.toml", "--require", "ran").returncode == 2


@needs("spirv-opt")
def test_reduce_says_what_a_passing_capture_was_not_checked_for():
    cfgcut("convert", "slow.cfg", "-o", "x.spv")
    done = cfgcut("reduce", "x.spv", "--target", "spirv-opt", "--adapter", "none")
    assert done.returncode == 3 and "not run: the option adapter=none" in done.stderr


def test_a_tool_that_refuses_everything_gives_no_verdict():
    Path("t.toml").write_text("input = 'll'\ncommand = 'echo error: no licence >&2; exit 1'")
    for command in ("check", "reduce"):
        done = cfgcut(command, "slow.cfg", "--target", "t.toml")
        assert (done.returncode, done.stdout) == (2, "") and "no licence" in done.stderr


@pytest.fixture
def corpus():
    """It holds one fixed fixture that passes."""
    return Path(shutil.copytree(BUILT_IN / "eight-block-return", "corpus/passes")).parent


@pytest.mark.parametrize(
    ("status", "flags", "exit_status"),
    [
        (Status.FIXED, [], 2),
        (Status.FIXED, ["--allow-skips"], 0),
        (Status.OPEN, [], 0),
        (Status.OPEN, ["--strict"], 2),
    ],
)
def test_a_skipped_regression_test_is_not_green(corpus, status, flags, exit_status):
    fixture = read_fixture(BUILT_IN / "fix-irreducible-self-loop")
    add_fixture(corpus, replace(fixture, status=status, options=(("tool", "opt-0"),)))
    done = cfgcut("replay", corpus, *flags)
    assert done.returncode == exit_status and "1 skipped" in done.stdout


@pytest.mark.parametrize(
    "mishap", ["link", "dangling", "Fixture.toml", "fixture.toml.txt", "record"]
)
def test_nor_is_one_that_the_corpus_has_lost_sight_of(corpus, mishap):
    other = Path(shutil.copytree(BUILT_IN / "eight-block-unreachable", corpus / "other"))
    if mishap in ("link", "dangling"):
        other.rename("elsewhere")
        other.symlink_to(Path("elsewhere" if mishap == "link" else "nowhere").absolute())
    else:
        (other / "fixture.toml").rename(other / mishap)
    done = cfgcut("replay", corpus, "--allow-skips")
    assert done.returncode == 2 and "corpus/other" in done.stderr
