"""Tests as people write them, and files as they save them. Nothing of theirs is ever lost."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cfgcut.reducer.formats.table import read_document
from support import CFGCUT, cfgcut, eventually, is_gone, needs

pytestmark = pytest.mark.usefixtures("samples")

RESULT = Path("two-blocks.reduced.ll")
HAS_SWITCH = 'grep -q " switch " "$1"'


def reduced(*arguments, **options):
    done = cfgcut("reduce", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def stalling(condition):
    """Shell text that waits for ever, once the condition holds and while the file `wait` exists."""
    Path("wait").touch()
    calls, wait, stalled = (Path(name).absolute() for name in ("calls", "wait", "stalled"))
    escape = "setsid" if sys.platform == "linux" else ""
    stall = f"{{ {escape} sleep 600 & echo $! $PWD > {stalled}; wait; }}"
    return f"echo >> {calls}; n=$(wc -l < {calls}); [ -e {wait} ] && {condition} && {stall}"


@contextmanager
def stopped_by(number, *arguments):
    words = [CFGCUT, "reduce", *arguments, "--timeout", "600"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            assert eventually(lambda: Path("stalled").exists() and Path("stalled").read_text())
        finally:
            process.send_signal(number)
    Path("wait").unlink()
    yield Path("stalled").read_text().split()


@needs("opt-22")
@pytest.mark.parametrize(
    "test",
    [
        'opt-22 -S -passes=instcombine | grep -q "icmp eq"',
        'opt-22 -S -passes=instcombine 2>&1 | cat | grep -q "icmp eq"',
        'opt-22 -S -passes=instcombine > out.ll && grep -q "icmp eq" out.ll',
        'opt-22 -S -passes=instcombine two-blocks.ll | grep -q "icmp eq"',
    ],
)
def test_the_end_of_a_pipeline_reads_the_pipe(test):
    reduced("two-blocks.ll", "--test", test)
    words = ["opt-22", "-S", "-passes=instcombine", RESULT]
    assert "icmp eq" in subprocess.run(words, capture_output=True, text=True).stdout


def test_a_script_that_takes_no_arguments():
    reduced("two-blocks.ll", "--test", "./no-arguments.sh")
    assert "sdiv" in RESULT.read_text() and read_document(RESULT).size().blocks == 1


@pytest.mark.parametrize(("misses", "retries"), [(30, 3), (0, 0)])
def test_a_flaky_script(misses, retries):
    test = f"./flaky.sh {misses} 2 1 {Path('state').absolute()}"
    result = json.loads(
        reduced("switches.ll", "--test", test, "--retries", retries, "--json").stdout
    )
    assert result["after"]["blocks"] <= 5
    assert subprocess.run(["./flaky.sh", "0", "0", "1", "state", result["output"]]).returncode == 0


def test_a_false_yes_is_not_what_a_signal_leaves(samples):
    lied = Path("lied").absolute()
    lie = f"{HAS_SWITCH} || {{ [ $n -ge 3 ] && mkdir {lied}; }}"
    test = samples("t.sh", f"{stalling(f'[ -e {lied} ]')}; {lie}")
    with stopped_by(signal.SIGTERM, "switches.ll", "--test", test):
        assert " switch " in Path("switches.reduced.ll").read_text()


def test_answers_go_when_the_script_changes(samples):
    stall, words = stalling("[ $n = 12 ]"), ("switches.ll", "--test", "./t.sh {} 2>/dev/null")
    samples("t.sh", f"{stall}; {HAS_SWITCH}")
    with stopped_by(signal.SIGINT, *words):
        samples("t.sh", 'grep -q " xor " "$1"')
    said = reduced(*words).stderr
    assert "flaky" not in said and "resuming" not in said
    assert " xor " in Path("switches.reduced.ll").read_text()
    assert read_document(Path("switches.reduced.ll")).size().blocks == 1


def test_a_second_run_never_costs_the_first_ones_result(samples):
    words = ("switches.ll", "--test", samples("t.sh", HAS_SWITCH), "-o", "out.ll")
    reduced(*words)
    first = Path("out.ll").read_bytes()
    samples("t.sh", f"{stalling('[ $n = 4 ]')}; {HAS_SWITCH}")
    with stopped_by(signal.SIGINT, *words):
        assert Path("out.ll").read_bytes() == first
    reduced("two-blocks.ll", "--test", "grep -q sdiv", "-o", "out.ll")
    assert [path.read_bytes() for path in Path("out.ll.work").glob("previous-*")] == [first]


@pytest.mark.parametrize(
    "arguments",
    [
        ["reduce", "two-blocks.ll", "--test", "./no-arguments.sh", "-o", "no-arguments.sh"],
        ["reduce", "two-blocks.ll", "--test", "sh no-arguments.sh 2>&1", "-o", "no-arguments.sh"],
        ["reduce", "slow.cfg", "--target", "slow.toml", "-o", "slow.py"],
        ["reduce", "slow.cfg", "--target", "slow.toml", "-o", "slow.toml"],
        ["convert", "slow.cfg", "-o", "slow.cfg"],
        ["compile", "slow.cfg", "-o", "slow.cfg"],
    ],
)
def test_no_output_replaces_an_input(arguments):
    before, done = Path(arguments[-1]).read_bytes(), cfgcut(*arguments)
    assert done.returncode == 2 and "this is an input" in done.stderr
    assert Path(arguments[-1]).read_bytes() == before


def test_sigkill_leaves_no_process_or_folder(samples):
    test = samples("t.sh", f"{stalling('[ $n = 3 ]')}; {HAS_SWITCH}")
    with stopped_by(signal.SIGKILL, "switches.ll", "--test", test) as (child, folder):
        assert eventually(lambda: is_gone(child) and not Path(folder).parent.parent.exists())


def test_extensions_in_capitals_and_standard_output():
    words = ("two-blocks.ll", "--test", "grep -q sdiv", "-o")
    for name, start in (("R.BC", b"BC"), ("R.DOT", b"digraph")):
        reduced(*words, name)
        assert Path(name).read_bytes().startswith(start)
    assert reduced(*words, "-").stdout.startswith("define") and not Path("-").exists()
    Path("temp-name.toml").rename("T.TOML")
    assert cfgcut("check", "switches.ll", "--target", "T.TOML").returncode == 1


@pytest.mark.parametrize("test", ["./t.sh", "sh t.sh", "./t.sh {} 2>/dev/null"])
def test_a_script_with_windows_line_ends_is_named(samples, test):
    Path(samples("t.sh", "")).write_bytes(b'#!/bin/sh\r\ngrep -q sdiv "$1"\r\n')
    done = cfgcut("reduce", "two-blocks.ll", "--test", test)
    assert done.returncode == 2 and "CRLF" in done.stderr


def test_a_corpus_that_is_a_file_is_refused_before_the_run():
    test = f"touch {Path('ran').absolute()}"
    done = cfgcut("reduce", "two-blocks.ll", "--test", test, "--fixture", "slow.py")
    assert done.returncode == 2 and "a folder is needed" in done.stderr and not Path("ran").exists()


@needs("opt-22")
def test_the_first_test_sees_the_users_own_bytes():
    Path("marked.ll").write_bytes(b"\xef\xbb\xbf" + Path("two-blocks.ll").read_bytes())
    said = reduced("marked.ll", "--run", "opt-22 -disable-output").stderr
    assert "only the file as it is saved fails" in said and "expected top-level entity" in said


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_every_command_reads_a_module_alike(encoding):
    text = Path("latin1-comment.cfg").read_bytes().decode("latin-1")
    Path("m.cfg").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert [cfgcut(name, "m.cfg").returncode for name in ("check", "run", "show")] == [0, 0, 0]


def test_any_locale_and_a_colourful_compiler():
    said = r"printf '\033[1;31merror:\033[0m größe\n' >&2"
    Path("t.toml").write_text(
        f"input = 'll'\ncommand = '''! grep -q ' switch ' {{input}} || ({said}; exit 1)'''"
    )
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    reduced("switches.ll", "--target", "t.toml", "--fixture", "kept", env=plain)
    (report,) = (path.read_text() for path in Path("kept").glob("*/report.md"))
    assert "error: größe" in report and "\x1b" not in report


def test_input_past_a_limit_is_refused_before_it_is_read():
    blocks = "".join(f"b{k}:\n  br label %b{k + 1}\n" for k in range(1_000_000))
    Path("huge.ll").write_text(f"define void @f() {{\n{blocks}b1000000:\n  ret void\n}}\n")
    with Path("huge.txt").open("wb") as file:
        file.truncate(513 << 20)
    for arguments, limit in ((["huge.ll"], "1,000,000"), (["huge.txt", "--lines"], "512 MiB")):
        done = cfgcut("reduce", *arguments, "--test", "true")
        assert done.returncode == 2 and limit in done.stderr


def test_a_module_that_lies_at_the_output_is_kept():
    before = Path("switches.ll").read_bytes()
    reduced("two-blocks.ll", "--test", "grep -q sdiv {}", "-o", "switches.ll")
    assert [path.read_bytes() for path in Path("switches.ll.work").glob("previous-*")] == [before]


def test_the_result_of_another_test_is_kept():
    reduced("two-blocks.ll", "--test", "grep -q sdiv {}")
    first = RESULT.read_bytes()
    reduced("two-blocks.ll", "--test", "grep -q icmp {}")
    assert b"icmp" in RESULT.read_bytes()
    assert [path.read_bytes() for path in Path(f"{RESULT}.work").glob("previous-*")] == [first]


def test_a_script_that_reads_the_original_is_refused(samples):
    script = samples("t.sh", "grep -q sdiv two-blocks.ll")
    done = cfgcut("reduce", "two-blocks.ll", "--test", script, "--here")
    assert done.returncode == 2 and "does it read its input?" in done.stderr
    assert not list(Path().glob("*.reduced.*"))
    assert "does it read" not in reduced("two-blocks.ll", "--test", "grep -q sdiv {}").stderr


def test_the_passes_account_for_all_that_was_won():
    done = reduced("switches.ll", "--test", "grep -q ' xor ' {}", "--stats", "--json")
    header, *rows = (line.split() for line in done.stderr.splitlines())
    total = {key: sum(float(row[k]) for row in rows) for k, key in enumerate(header) if k}
    result = json.loads(done.stdout)
    assert 0 < total["steps"] <= total["tests"] < result["tests"]
    for key in ("blocks", "instructions"):
        assert total[key] == result["before"][key] - result["after"][key] > 0
