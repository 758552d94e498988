"""From what a user has to one pass: `--miscompile`, `--isolate`, logs, dumps and reproducers."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.intake.table import starts
from cfgcut.reducer.isolation.table import isolate
from cfgcut.reducer.pipelines.opt import OptPipeline
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest
from cfgcut.reducer.running.miscompile import Miscompile
from support import ROOT, cfgcut, needs

pytestmark = pytest.mark.usefixtures("samples")

STRUCTURIZE = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
SLOW = "statements,operands,blocks,edges"
SUM = """\
define i32 @f(i32 %x, i32 %y) {
  %odd = or i32 %y, 1
  %sum = add i32 %x, %odd
  %r = udiv i32 %sum, %odd
  ret i32 %r
}
"""
POWER = "float f(float a, int n) { while (n--) a += __builtin_elementwise_pow(a, a); return a; }"


def reduced(*arguments, **options):
    done = cfgcut("reduce", *arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def status_of(result):
    words = shlex.split(result["command"].replace("{}", result["output"]))
    return subprocess.run(words, capture_output=True, check=False).returncode


def lit(path):
    command = [Path(sys.executable).with_name("lit"), "-v", path]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def found(name, wants_command=True):
    return list(starts(Path(name), wants_command, lambda message: None))


def isolated(command, data, name="in.ll"):
    judge = ExternalTest(Command(command, name), learn=True)
    document, passes = isolate(judge, judge.start(parse_document(data, name)), is_last=True)
    assert judge(document)
    return passes, judge.command.text, document


@needs("opt-22", "lli-22")
def test_a_wrong_result_of_five_passes_becomes_a_test_of_one():
    command = f"opt-22 -S -passes={STRUCTURIZE} {{}}"
    result, _ = reduced(
        "hoisted.ll", "--miscompile", command, "--isolate", "--lit", "suite/t.ll", "--skip", SLOW
    )
    assert result["command"] == "opt-22 -S -passes=structurizecfg {}"
    assert result["after"]["blocks"] <= 6
    witness = result["witness"]
    assert witness["arguments"] and witness["before"]["value"] != witness["after"]["value"]
    assert "lli-22" in Path("suite/t.ll").read_text() and "FAIL: " in lit("suite")
    Path("suite/t.ll").write_text(Path("suite/t.ll").read_text().replace("=structurizecfg", "=dce"))
    assert "PASS: " in lit("suite")


@needs("opt-22", "clang-22")
def test_a_sound_pipeline_exits_with_3():
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm"]
    subprocess.run(["clang-22", *flags, "everyday.c", "-o", "c.bc"], check=True)
    for name, passes in (("c.bc", "default<O3>"), ("hoisted.ll", "instcombine,simplifycfg")):
        done = cfgcut("reduce", name, "--miscompile", f"opt-22 '-passes={passes}'")
        assert done.returncode == 3 and "does the same after it" in done.stderr


def test_a_large_module_first_loses_the_blocks_that_a_failing_input_never_enters():
    chain = "".join(
        f"b{k}:\n  %c{k} = icmp eq i32 %x, {k % 10}\n  br i1 %c{k}, label %exit, label %b{k + 1}\n"
        for k in range(120)
    )
    text = SUM.replace("{\n", f"{{\n  br label %b0\n{chain}b120:\n  ret i32 0\nexit:\n")
    judge = Miscompile(Command("sed s/udiv/urem/ {}", "in.ll"))
    smaller = next(judge.narrowed(judge.start(parse_document(text.encode(), "in.ll"))))
    assert smaller.size().blocks < 15 and judge(smaller)


def test_a_reduction_does_not_slip_into_undefined_behaviour():
    Path("sum.ll").write_text(SUM)
    done = cfgcut("reduce", "sum.ll", "--miscompile", "sed s/udiv/urem/ {}", "-o", "-")
    assert done.returncode == 0 and "before: " in done.stderr and "after:  " in done.stderr
    divisor = done.stdout.partition("udiv")[2].splitlines()[0].split()[-1]
    assert divisor not in done.stdout.partition("{")[0] and divisor != "0"


@pytest.mark.parametrize(
    ("module", "command", "message"),
    [
        (SUM + SUM.replace("@f", "@g"), "cat", "choose with --entry: @f, @g"),
        (
            SUM.replace("or i32 %y, 1", "va_arg ptr null, i32"),
            "cat",
            "execute the instruction `va_arg`",
        ),
        (SUM.replace("%sum, %odd", "%sum, 0"), "cat", "divides by zero (in %0 of @f)"),
        (SUM, "true", "prints nothing"),
        (SUM, "echo mov eax", "must print LLVM IR"),
        (SUM, "false", "give it as --run"),
        (SUM.replace(") {", ") norecurse {"), "sed -e '/norecurse/,$s/udiv/urem/'", "cannot check"),
        ("digraph { a -> b }", "cat", "runs LLVM IR"),
    ],
)
def test_what_cannot_be_judged_is_named(module, command, message):
    Path("in").write_text(module)
    done = cfgcut("reduce", "in", "--miscompile", command)
    assert done.returncode == 2 and message in done.stderr


def test_a_pipeline_is_cut_between_its_adaptors():
    text = "a,function<eager-inv>(b<x;y>,loop(c,d)),function(e),cgscc(devirt<4>(f))"
    pipeline = OptPipeline.parse(text)
    assert pipeline.text() == text
    assert pipeline.prefix(5).after(3).text() == "function<eager-inv>(loop(d)),function(e)"


@needs("opt-22")
def test_a_level_of_opt_is_expanded():
    judge = ExternalTest(Command("opt-22 -O2 -S {}", "in.ll"), True, "norecurse")
    document, passes = isolate(judge, judge.start(parse_document(SUM.encode())), is_last=False)
    assert passes == ["function-attrs"] and "-O2" not in judge.command.text and judge(document)


@needs("llc-14")
def test_a_machine_pass_of_llc_gets_machine_ir():
    command = (
        "llc-14 -opaque-pointers -O2 -verify-machineinstrs -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030"
    )
    result, _ = reduced(
        "liveness.ll", "--run", f"{command} -o /dev/null", "--isolate", "--skip", SLOW
    )
    assert "-run-pass=" in result["command"] and result["output"] == "liveness.reduced.mir"
    assert status_of(result) < 0


@needs("spirv-opt")
def test_the_passes_before_spirv_opts_guilty_one_go_into_the_input():
    data = (
        ROOT / "corpus/fixtures/spirv-opt-peeling-pointer-phi/reproducer/input.spv"
    ).read_bytes()
    flags = "--validate-after-all --strip-debug --redundancy-elimination --loop-peeling -O"
    passes, command, document = isolated(f"spirv-opt {flags} {{}} -o out.spv", data, "in.spv")
    assert passes == ["loop-peeling"] and document.render() != data
    assert command == "spirv-opt --validate-after-all -o out.spv --loop-peeling {}"


@needs("clang-22", "llc-22")
def test_clangs_reproducer_becomes_a_lit_test_of_one_pass(tmp_path):
    Path("power.c").write_text(POWER)
    Path("crash").mkdir()
    words = ["clang-22", "--target=nvptx64", "-march=sm_80", "-O2", "-S", "power.c"]
    words.append("-fcolor-diagnostics")
    environment = os.environ | {
        "TMPDIR": str(tmp_path / "crash"),
        "LLVM_DISABLE_SYMBOLIZATION": "1",
    }
    log = subprocess.run(words, env=environment, capture_output=True, check=False).stderr
    Path("build.log").write_bytes(log)
    (script,) = Path("crash").glob("*.sh")
    result, said = reduced(script, "--isolate", "--lit", "suite/t.ll", env=environment)
    assert "-start-before=nvptx-isel -stop-after=nvptx-isel" in result["command"]
    assert f"module: the IR of {script.with_suffix('.c')}" in said and "command: " in said
    assert result["after"]["blocks"] < result["before"]["blocks"] and "Cannot select" in lit(
        "suite"
    )
    script.write_text(script.read_text(), "utf-8-sig", newline="\r\n")
    for name in ("build.log", "crash", script.with_suffix(".c")):
        assert found(name, wants_command=name != "crash")[0].path.stem == script.stem


@needs("opt-22")
def test_a_log_from_ci_has_a_time_before_each_line():
    lines = f"+ opt-22 -O2 gone.ll\n; *** IR Dump After SROAPass on f ***\n{SUM}".splitlines()
    Path("ci.log").write_text("".join(f"2026-03-04T05:06:07.123Z {line}\n" for line in lines))
    start = found("ci.log")[0]
    assert start.words[:2] == ("opt-22", "-O2") and start.data.decode().strip() == SUM.strip()


@needs("opt-19")
@pytest.mark.parametrize("flags", ["-print-changed -print-module-scope", "-print-after-all"])
def test_a_log_with_dumps_needs_no_other_file(flags):
    Path("gone.ll").write_text(Path("broken-phi.ll").read_text())
    command = f"opt-19 -passes=lower-switch,fix-irreducible {flags} gone.ll -o kept.bc"
    environment = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    log = subprocess.run(command.split(), env=environment, capture_output=True, check=False).stderr
    Path("crash.log").write_bytes(log)
    assert found("crash.log")[0].path.name == "gone.ll"
    Path("gone.ll").unlink()
    Path("kept.bc").write_text("the user's")
    result, said = reduced("crash.log", env=environment)
    assert "module: dump " in said and "print" not in result["command"] and status_of(result) < 0
    assert Path("kept.bc").read_text() == "the user's"


@needs("llc-22")
def test_a_command_in_a_log_is_data():
    Path("a.ll").write_text(SUM)
    Path("one.log").write_text(
        "make: building\n$ llc-22 -O1 '$(touch made)' a.ll -o a.s; touch made\n"
    )
    (start,) = found("one.log")
    assert start.words[:3] == ("llc-22", "-O1", "$(touch made)") and start.path.name == "a.ll"
    cfgcut("reduce", "one.log", "--skip", SLOW)
    assert not Path("made").exists() and not Path("a.s").exists()
    for log, message in {
        "+ llc-22 -O1 a.ll\n+ llc-22 -O2 a.ll\n": "2 commands, and nothing says which",
        "$ llc-22 -load=./x.so a.ll\n": "can load other code",
        "$ llc-22 -O1 b.ll\n": "reads b.ll, which is neither",
        "$ rm a.ll\n": "holds no command",
    }.items():
        Path("bad.log").write_text(log)
        with pytest.raises(ReducerError, match=message):
            found("bad.log")
    Path("test.ll").write_text(f"; RUN: llc-22 -O0 < %s | FileCheck %s\n{SUM}")
    assert found("test.ll")[0].words == ("llc-22", "-O0", "-o", "/dev/null", "{}")


def test_of_luisas_dumps_the_last_stage_that_fails_is_taken():
    Path("dumps").mkdir()
    with_switch = render_module(generate(1, 8, "switches", features=()), ".xir")
    without = render_module(generate(1, 3, "loops"), ".xir")
    for name, data in {
        "0a": with_switch,
        "0a.opt": with_switch,
        "0a.opt.rq": without,
        "0b": without,
    }.items():
        Path(f"dumps/kernel.{name}.xir").write_bytes(data)
    test = "grep -qE 'switch|indexed_branch'"
    result, _ = reduced("dumps", "--test", test, "--skip", SLOW)
    assert result["module"].startswith("dumps/kernel.0a.opt.xir")
    shutil.copy("dumps/kernel.0a.xir", "dumps/kernel.0b.xir")
    done = cfgcut("reduce", "dumps", "--test", test)
    assert done.returncode == 2 and "2 kernels fail" in done.stderr
