"""`cfgcut run` on a capture, `--input`, `--keep-defined`, and targets that run a capture."""

import json

import pytest

from cfgcut.base.progress import Progress
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import parse_inputs
from cfgcut.reducer.meaning.table import meaning_of
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Check, Kind, Outcome
from support import SAMPLES, cfgcut, needs

DIVIDE = """define i32 @f(i32 %x, ptr %p) {
entry:
  %d = load i32, ptr %p
  %q = udiv i32 %x, %d
  store i32 %q, ptr %p
  br label %loop
loop:
  %again = icmp eq i32 %q, 99
  br i1 %again, label %loop, label %done
done:
  ret i32 %q
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.ll").write_text(DIVIDE)
    return tmp_path


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ([5], 0, "leaves <argument 2>+0 = i32 19\nreturns 19"),
        ([0], 1, "divides by zero, in %entry of @f"),
        ([], 1, "loads outside <argument 2>"),
        ([1], 1, "does not end"),
    ],
)
def test_run_says_what_a_capture_does(folder, words, status, said):
    (folder / "in.json").write_text(json.dumps({"arguments": [99], "buffers": {"p": words}}))
    done = cfgcut("run", "a.ll", "--input", "in.json", "--steps", "1000")
    assert done.returncode == status and said in done.stdout, done.stdout + done.stderr


def test_run_gives_no_verdict_on_what_it_cannot_execute(folder):
    (folder / "a.ll").write_text('define void @f() {\ne:\n call void asm "", ""()\n ret void\n}')
    done = cfgcut("run", "a.ll")
    assert done.returncode == 2 and "inline assembly (in %e of @f)" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n oops", "in.json:2:2: not JSON"),
        ("[]", "holds no input"),
        ('{"argument": []}', "'argument' is none of"),
        ('{"buffers": {"p": [4294967296]}}', "no 32-bit integer"),
        ('{"buffers": {"p": {"2": 0}}}', "not the byte offset of a word"),
        ('{"buffers": {"q": []}}', "has no buffer q"),
        ('{"arguments": [1, null, 3]}', "takes 2 arguments"),
        ('{"arguments": [1.5]}', "argument 1 of @f is i32"),
    ],
)
def test_a_bad_input_is_refused_with_its_cause(text, cause):
    meaning = meaning_of(parse_document(DIVIDE.encode()), None, "")
    with pytest.raises(ReducerError, match=cause):
        [*map(meaning.checked, parse_inputs(text, "in.json"))]


def test_a_given_input_shows_what_drawn_ones_do_not_and_goes_into_the_fixture(folder):
    text = "define i1 @f(i32 %x) {\n %h = mul i32 %x, 77777\n %c = icmp eq i32 %h, 960157065\n"
    (folder / "a.ll").write_text(f"{text} ret i1 %c\n}}\n")
    command = ["--miscompile", "sed s/960157065/960157067/ {}"]
    assert cfgcut("reduce", "a.ll", *command).returncode == 3
    saving = ["--fixture", "kept", "--witness", "w.json"]
    done = cfgcut("reduce", "a.ll", *command, "--input", '{"arguments": [12345]}', *saving)
    assert done.returncode == 0 and "again with: --input" in done.stdout, done.stderr
    assert json.loads((folder / "w.json").read_text())["arguments"] == [12345]
    replayed = cfgcut("replay", "kept", *command)
    assert replayed.returncode == 0 and "1 open" in replayed.stdout, replayed.stdout


LOCAL = """define i32 @main() {
  %a = alloca i32
  store volatile i32 7, ptr %a
  %v = load volatile i32, ptr %a
  ret i32 %v
}
"""


def test_keep_defined_hides_undefined_candidates_and_their_absence_is_said(folder):
    (folder / "a.ll").write_text(LOCAL)
    test = ["--test", "grep -q alloca {} && grep -q 'load volatile' {} && grep -q 'ret i32 %' {}"]
    loose = cfgcut("reduce", "a.ll", *test, "-o", "loose.ll")
    assert "the input was defined, but in the result" in loose.stderr
    kept = cfgcut("reduce", "a.ll", *test, "-o", "kept.ll", "--keep-defined")
    assert kept.returncode == 0 and "was defined" not in kept.stderr
    assert [cfgcut("run", name).returncode for name in ("loose.ll", "kept.ll")] == [1, 0]
    refused = cfgcut("reduce", "loose.ll", *test, "--keep-defined")
    assert refused.returncode == 2 and "needs an input that is defined" in refused.stderr


def test_progress_is_reported_ever_more_seldom():
    said, times = [], iter(range(200))
    progress = Progress(said.append, lambda: next(times))
    for _ in range(199):
        progress("working")
    assert [int(line.split()[0]) for line in said] == [3, 9, 21, 45, 93, 153]


CLAMP = b"""define i32 @clamp(i32 %x, i32 %limit) {
  %over = icmp ugt i32 %x, %limit
  %r = select i1 %over, i32 %limit, i32 %x
  ret i32 %r
}
"""


def own_target(folder, command, output="ll"):
    (folder / "t.toml").write_text(f'input = "ll"\noutput = "{output}"\ncommand = "{command}"')
    return open_target(TargetSpec(str(folder / "t.toml")))


@needs("opt-22", "llc-22", "cc")
def test_targets_run_the_captures_that_they_take(folder):
    capture = Capture(".ll", CLAMP)
    assert Check.RAN in open_target(TargetSpec("llvm-o2")).check_capture(capture).checked
    planted = "opt-22 -O2 -S {input} | sed s/umin/umax/"
    for command, output in (f"{planted} > ", "ll"), (f"{planted} | llc-22 -filetype=obj -o ", "o"):
        verdict = own_target(folder, command + "{output}", output).check_capture(capture)
        assert verdict.kind is Kind.WRONG_RESULT and "inputs: @clamp(" in verdict.detail


@needs("opt-22")
@pytest.mark.parametrize("name", ["noalias-result", "strcmp-tail", "reassoc-const"])
def test_a_target_makes_the_control_runs(name):
    capture = Capture(".ll", (SAMPLES / "sound" / f"{name}.ll").read_bytes())
    verdict = open_target(TargetSpec("llvm-o2")).check_capture(capture)
    assert verdict.outcome is not Outcome.FAIL, verdict.detail
