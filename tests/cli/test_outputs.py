"""No command's output costs the user a file, or gives away what was private."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture
from support import CFGCUT, cfgcut, eventually, needs, needs_package

pytestmark = pytest.mark.usefixtures("samples")

INPUT = "two-blocks.ll"
REDUCE = ("reduce", INPUT, "--test")
HAS_SDIV = "grep -q sdiv {}"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def succeeds(*arguments):
    done = cfgcut(*arguments)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "arguments",
    [
        (*REDUCE, "./t.sh", "--lit", "t.sh"),
        (*REDUCE, "./t.sh", "--lit", "my helper"),
        (*REDUCE, "./t.sh", "--lit", "two-blocks.reduced.ll"),
        (*REDUCE, "./t.sh", "-o", "new.ll", "--lit", "new.ll.work/t.ll"),
        (*REDUCE, "./t.sh", "-o", "new", "--fixture", "new"),
        ("reduce", "slow.cfg", "--target", "slow.toml", "--lit", "slow.py"),
        ("reduce", "c.log", "--lit", INPUT),
        ("reduce", "c.log", "--test", "./t.sh", "-o", INPUT),
        ("reduce", "power.sh", "--test", "./t.sh", "-o", "everyday.c"),
        ("reduce", "dumps", "--test", "./t.sh", "-o", "dumps/kernel.0b.xir"),
        ("export", "kept", "--as", "lit", "-o", "t.sh"),
        ("export", "kept", "--as", "pytest", "-o", "hard.ll"),
        ("show", INPUT, "-o", "link.svg"),
    ],
)
def test_a_refusal_comes_before_any_test_and_changes_nothing(samples, arguments):
    helper = samples("my helper", "")
    test = samples("t.sh", f"touch {Path('ran').absolute()}; '{helper}'")
    Path("c.log").write_text(f"Stack dump:\n0.\tProgram arguments: opt -O2 {INPUT}\n")
    Path("power.sh").write_text(
        '# Crash reproducer for clang\n# Driver args: "everyday.c"\n "clang" "-cc1" "power.c"\n'
    )
    Path("dumps").mkdir()
    for name in ("power.c", "dumps/kernel.0a.xir", "dumps/kernel.0b.xir"):
        Path(name).write_text("mine")
    fixture = add_fixture(Path("kept"), Fixture(Source(".dot", b"digraph { a }"), test=test))
    Path("hard.ll").hardlink_to(fixture / "module.dot")
    Path("link.svg").symlink_to(INPUT)
    before, done = contents(), cfgcut(*arguments)
    assert done.returncode == 2 and "choose another name" in done.stderr, done.stderr
    assert contents() == before


def test_inputs_of_one_name_do_not_share_a_result(samples):
    for folder, source in (("a", INPUT), ("b", "switches.ll")):
        Path(folder).mkdir()
        shutil.copy(source, f"{folder}/crash.ll")
    here = Path.cwd()
    waits = f'touch {here}/began; until [ -e {here}/go ]; do sleep 0.02; done; grep -q sdiv "$1"'
    second = ("reduce", "b/crash.ll", "--test", "grep -q xor {}")
    with subprocess.Popen(
        [CFGCUT, "reduce", "a/crash.ll", "--test", samples("t.sh", waits)]
    ) as run:
        assert eventually(Path("began").exists)
        at_once = cfgcut(*second), cfgcut("gen", "-o", "crash.reduced.ll")
        Path("go").touch()
    assert run.returncode == 0
    assert all(done.returncode == 2 and "another run" in done.stderr for done in at_once)
    afterwards = cfgcut(*second)
    assert afterwards.returncode == 2 and "reducing another file" in afterwards.stderr
    assert "sdiv" in Path("crash.reduced.ll").read_text()
    shutil.copy("switches.ll", "a/crash.ll")  # a new capture under the old name
    assert "is kept as" in succeeds("reduce", "a/crash.ll", *second[2:]).stderr


def test_a_file_at_the_output_or_the_lit_test_is_kept_and_is_not_taken_for_the_result():
    mine = b"define void @mine() {\n  ret void ; sdiv\n}\n"
    Path("out.ll").write_bytes(mine)
    Path("t.ll").write_bytes(b"my test")
    succeeds(*REDUCE, HAS_SDIV, "-o", "out.ll", "--lit", "t.ll")
    assert b"@mine" not in Path("out.ll").read_bytes()
    assert {path.read_bytes() for path in Path().glob("*.work/previous-*")} == {mine, b"my test"}


def test_a_test_that_accepts_anything_leaves_an_earlier_result_in_place():
    succeeds(*REDUCE, HAS_SDIV)
    first = Path("two-blocks.reduced.ll").read_bytes()
    assert cfgcut(*REDUCE, "! cat --no-such-flag {}").returncode == 2
    assert Path("two-blocks.reduced.ll").read_bytes() == first


@needs("llc-22")
def test_a_command_that_fails_whatever_the_input_exits_with_2():
    Path("t.toml").write_text("input = 'll'\ncommand = 'echo error: no licence; exit 1'\n")
    before = contents()
    for judge in (("--run", "llc-22 -no-such-flag {}"), ("--target", "t.toml")):
        done = cfgcut("reduce", INPUT, *judge)
        assert done.returncode == 2 and "fails whatever" in done.stderr
    assert contents() == before


def test_all_that_comes_from_a_private_input_is_private():
    for name in (INPUT, "slow.cfg"):
        Path(name).chmod(0o600)
    before = set(Path().rglob("*"))
    succeeds(*REDUCE, HAS_SDIV, "--fixture", "kept", "--lit", "suite/t.ll")
    succeeds("export", "kept", "--as", "pytest", "-o", "suite")
    succeeds("convert", INPUT, "-o", "out.dot")
    succeeds("show", INPUT, "-o", "out.svg")
    succeeds("compile", "slow.cfg", "-o", "out.ll")
    made = set(Path().rglob("*")) - before
    assert {path for path in made if path.stat().st_mode & 0o077} <= {Path("kept"), Path("suite")}
    assert len(made) > 15


@needs_package("lit")
@pytest.mark.parametrize(
    "judge",
    [
        ("--test", "TOKEN=hunter2 ./t.sh"),
        ("--run", "env TOKEN=hunter2 ./t.sh"),
        ("--miscompile", "export TOKEN=hunter2; ./t.sh {}"),
    ],
)
def test_no_value_of_the_environment_is_saved_and_the_test_still_works(samples, judge):
    buggy, fixed = {
        "--test": ('grep -q sdiv "$1"', "exit 1"),
        "--run": (
            'grep -q sdiv "$1" && echo "error: $TOKEN is wrong" || echo "error: no $TOKEN"; exit 1',
            "exit 0",
        ),
        "--miscompile": ('sed s/sdiv/srem/ "$1"', 'cat "$1"'),
    }[judge[0]]
    samples("t.sh", buggy)
    before = contents()
    said = succeeds("reduce", INPUT, *judge, "--fixture", "kept", "--lit", "suite/t.ll").stderr
    assert "needs them set: TOKEN" in said
    saved = {path: data for path, data in contents().items() if path not in before}
    assert not [path for path, data in saved.items() if b"hunter2" in bytes(path) + data]

    samples("t.sh", f'[ "$TOKEN" = hunter2 ] || exit 9; {fixed}')
    lit = [Path(CFGCUT).with_name("lit"), "-j1", "suite"]
    environment = os.environ | {"PATH": f"{Path(CFGCUT).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run(lit, env=environment).returncode == 1
    assert subprocess.run(lit, env=environment | {"TOKEN": "hunter2"}).returncode == 0


@pytest.mark.parametrize(
    ("signals", "arguments"),
    [
        (["SIGINT"], ["gen", "-o", "out.cfg"]),
        (["SIGTERM"], ["report", "campaign"]),
        (["SIGHUP", "SIGTERM"], ["convert", INPUT, "-o", "out.dot"]),
        (["SIGHUP"], [*REDUCE, "true", "--fixture", "kept"]),
    ],
)
def test_a_signal_just_before_a_file_is_in_place_leaves_nothing_half_made(signals, arguments):
    if arguments[0] == "report":
        succeeds("fuzz", "--out", "campaign", "--cases", 1, "--blocks", 2, "-j", 1)
    numbers = [int(getattr(signal, name)) for name in signals]
    script = f"""
import os, pathlib, signal
from cfgcut.cli.main import main

def signalled(*_):
    signal.pthread_sigmask(signal.SIG_BLOCK, {numbers})
    for number in {numbers}:
        os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {numbers})

signal.signal(signal.SIGHUP, signal.SIG_DFL)
pathlib.Path.{"rename" if "--fixture" in arguments else "replace"} = signalled
main()
"""
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert done.returncode == 130 and b"Traceback" not in done.stderr
    assert not [*Path().rglob("*partial*"), *Path().rglob(".cfgcut-*")]
