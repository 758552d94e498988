import json
import signal
import subprocess
from pathlib import Path

import pytest

from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.table import read_document
from support import CFGCUT, cfgcut, eventually, is_gone, needs

INPUT = "a capture's é.ll"
SWITCH_ENTERS_CYCLE = """define void @f(i32 %x, i1 %c) {
entry:
  %y = mul i32 %x, 3
  br i1 %c, label %before, label %exit
before:
  switch i32 %y, label %a [ i32 1, label %b
                            i32 2, label %exit ]
a:
  br i1 %c, label %b, label %exit
b:
  br label %a
exit:
  ret void
}
"""


@pytest.fixture(autouse=True)
def capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(INPUT).write_bytes(render_module(generate(1, 40, "switches"), ".ll"))
    return Path(INPUT).read_bytes()


def test_a_script_reduces_a_capture_to_a_fixture(capture):
    test = f"echo >> {Path('calls').absolute()}; grep -q ' switch '"
    done = cfgcut("reduce", INPUT, "--test", test, "-o", "out.ll", "--fixture", "kept", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 0 and result["minimal"]
    assert result["tests"] == len(Path("calls").read_text())
    assert result["before"]["blocks"] >= 40
    assert result["after"]["blocks"] == read_document(Path("out.ll")).size().blocks == 2
    assert Path(result["fixture"], "module.ll").read_bytes() == Path("out.ll").read_bytes()
    assert "\tinput\t" in Path(result["history"]).read_text()
    assert Path(INPUT).read_bytes() == capture


def test_an_input_that_does_not_fail_exits_with_3_and_the_output():
    done = cfgcut("reduce", INPUT, "--test", "echo all is well; false", "-o", "out.ll")
    assert done.returncode == 3 and "all is well" in done.stderr
    assert [path.name for path in Path().iterdir()] == [INPUT]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--test", "true", "-o", INPUT], "this is an input"),
        (["--test", "true", "-o", "nowhere/out.ll"], "its folder does not exist"),
        (["--test", "true", "--target", "reference"], "exactly one of"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    done = cfgcut("reduce", INPUT, *arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_an_unknown_format_is_reduced_by_lines_with_a_notice():
    Path("notes.txt").write_text("one\ntwo\nthree\n")
    done = cfgcut("reduce", "notes.txt", "--run", "cat", "--expect", "^two$")
    assert done.returncode == 0 and "reduced as text" in done.stderr
    assert Path("notes.reduced.txt").read_text() == "two\n"


def test_an_interrupt_keeps_the_best_and_the_same_command_resumes():
    calls, child, wait = (Path(name).absolute() for name in ("calls", "child", "wait"))
    wait.touch()
    hang = f"[ -e {wait} ] && [ $(wc -l < {calls}) -gt 5 ] && echo $$ > {child} && sleep 600"
    test = f'echo >> {calls}; {hang}; grep -q " switch " "$1"'
    arguments = ["reduce", INPUT, "--test", test, "-o", "out.ll", "--timeout", "600", "-j", "2"]
    with subprocess.Popen([CFGCUT, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert eventually(lambda: child.exists() and child.read_text())
        process.send_signal(signal.SIGINT)
        assert "the same command resumes" in process.communicate()[1]
    assert process.returncode == 130 and is_gone(child.read_text())
    assert " switch " in Path("out.ll").read_text()
    wait.unlink()
    done = cfgcut(*arguments)
    assert done.returncode == 0 and "resuming" in done.stderr


@needs("opt-22")
def test_a_real_crash_needs_no_script():
    Path("cycle.ll").write_text(SWITCH_ENTERS_CYCLE)
    tool = "LLVM_DISABLE_SYMBOLIZATION=1 opt-22 -passes=fix-irreducible -disable-output {}"
    done = cfgcut("reduce", "cycle.ll", "--run", tool, "-o", "out.ll", "--json")
    assert done.returncode == 0 and "keeping: " in done.stderr
    assert json.loads(done.stdout)["after"]["blocks"] <= 3
    assert subprocess.run(tool.format("out.ll"), shell=True, capture_output=True).returncode


def test_idioms_are_reduced_with_the_case_and_the_result_is_written_as_source(samples):
    Path("mine.toml").write_text("""input = "glsl"\ncommand = "! grep -q 'while (false)'"\n""")
    Path("m.cfg").write_text(
        "cfg 1\nset recipe.idioms no-for,helper,once-always,else\noutput out[1]\nvar x: u32\n"
        "var c: bool\na:\nx = id\nc = lt x, 5\nbranch c, b, e\nb:\nx = add x, 2\njump e\n"
        "e:\nout[0] = x\nreturn\n"
    )
    for output in ("small.cfg", "small.cu"):
        assert cfgcut("reduce", "m.cfg", "--target", "mine.toml", "-o", output).returncode == 0
    assert "set recipe.idioms once-always\n" in Path("small.cfg").read_text()
    assert "__global__" in (text := Path("small.cu").read_text()) and "while (false)" in text
