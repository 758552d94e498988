"""A command from a log or a reproducer keeps only the options that are known to write nothing."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.intake.logs import command_in
from cfgcut.reducer.intake.options import screen
from cfgcut.reducer.intake.table import starts
from support import cfgcut, needs

MODULE = "define void @f() {\n  ret void\n}\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.ll").write_text(MODULE)


def kept(tool, options, program=None):
    words = [program or f"{tool}-22", *shlex.split(options)]
    return shlex.join(screen(tool, words, str).kept)


@needs("opt-22")
@pytest.mark.parametrize(
    "option",
    [
        "-wholeprogramdevirt-write-summary=/a/b",
        "--lowertypetests-write-summary out.ll",
        "-debugify-export=name",
        "-exec-on-ir-change=/bin/true",
        "-o/a/b",
        "-save-stats",
        "-time-trace",
        "-attributor-dump-dep-graph",
        "-view-block-freq-propagation-dags=count",
        "-print-changed=dot-cfg",
        "-inline-threshold=/a/b",
        "-no-such-option",
    ],
)
def test_an_option_of_opt_that_may_write_is_dropped(option):
    assert kept("opt", f"-O2 {option} a.ll") == "-O2 a.ll"


@needs("opt-22", "llc-22")
def test_passes_numbers_and_choices_stay():
    options = "-load-store-vectorizer -inline-threshold=-5 -enable-vplan-native-path=true -S"
    assert kept("opt", options) == options
    options = "-O3 -mattr=+sse4.2 -regalloc=fast -stop-after=greedy,1 -global-isel-abort=2"
    assert kept("llc", f"{options} -tail-dup-size 4") == f"{options} -tail-dup-size=4"


@pytest.mark.parametrize(
    ("pipeline", "left"),
    [
        ("function(loop-unroll<O2;full-unroll-max=4>,print<loops>)",) * 2,
        ("function(sroa,dot-cfg),insert-gcov-profiling,gvn", "function(sroa),gvn"),
        ("sroa,mine<out=/a/b>,view-cfg", "sroa"),
    ],
)
def test_a_pipeline_loses_the_passes_that_may_write(pipeline, left):
    assert kept("opt", shlex.quote(f"-passes={pipeline}")) == shlex.quote(f"-passes={left}")


@needs("clang-22")
@pytest.mark.parametrize(
    "option",
    [
        "-dependency-file /a/b",
        "-dump-minimization-hints=/a/b",
        "-fthin-link-bitcode=a.bc",
        "-as-secure-log-file name",
        "-analyzer-dump-egraph /a/b",
        "-fmodules-cache-path=name",
        "-working-directory /a",
        "-fixit",
        "-o/a/b",
        "-D -stats-file=/a/b",
        "-Xclang -header-include-file -Xclang /a/b",
        "-mllvm -info-output-file=/a/b",
        "-mllvm -pass-remarks-output -mllvm /a/b",
    ],
)
def test_an_option_of_clang_that_may_write_is_dropped(option):
    assert kept("clang", f"-cc1 {option} -O2") == "-cc1 -O2"


@needs("clang-22")
@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -g -Wall -ffast-math -fsanitize=address -DA=/b -I/usr -mllvm -inline-threshold=5",
        "-xcuda --cuda-gpu-arch=sm_80 -nocudalib -nocudainc --cuda-device-only",
        "--target=riscv64 -march=rv64gcv -msave-restore -mno-relax",
    ],
)
def test_the_command_of_clangs_driver_loses_only_its_output(flags):
    Path("a.c").touch()
    words = ["clang-22", "-###", "-S", *flags.split(), "a.c", "-o", "a.s"]
    printed = subprocess.run(words, capture_output=True, text=True).stderr.splitlines()[-1]
    assert screen("clang", shlex.split(printed)[:-1], str).dropped == ["-o a.s"]


def test_the_spirv_tools():
    options = "--target-env vulkan1.1 -O --scalar-replacement=100 a.spv"
    assert kept("spirv-opt", f"-Oconfig=flags -o /a/b {options} --new=/a/b") == options
    options = "--msl --entry main --msl-capture-output a.spv"
    assert kept("spirv-cross", f"--output name {options}") == options


@pytest.mark.parametrize("word", ["@flags", "-load-pass-plugin=x.so", "--load x.so"])
def test_other_code_is_refused(word):
    Path("a.log").write_text(f"$ opt {word} a.ll\n")
    with pytest.raises(ReducerError, match="can load other code"):
        list(starts(Path("a.log"), True, print))


@pytest.mark.parametrize(
    "line",
    [
        '0.\tProgram arguments: opt -O2 "a $b\\303\\251\\".ll"',
        '+ opt -O2 "a \\$bé\\".ll" 2>&1 | tee log',
        "; RUN: opt -O2 \\\n; RUN:   <'a $bé\".ll' | FileCheck %s",
    ],
)
def test_each_kind_of_log_quotes_in_its_own_way(line):
    assert command_in(line, Path("a.log")).words == ("opt", "-O2", 'a $bé".ll')


@needs("clang-22")
def test_clangs_reproducer_keeps_its_macros(tmp_path):
    Path("dollar.c").write_text(
        "int a$b;\nint f(void) { return NAME; }\n#pragma clang __debug parser_crash\n"
    )
    words = ["clang-22", "-c", "-DNAME=a$b", '-DOTHER="x\\y `z`"', "dollar.c"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "LLVM_DISABLE_SYMBOLIZATION": "1"}
    subprocess.run(words, env=environment, capture_output=True)
    (script,) = Path().glob("dollar-*.sh")
    (start,) = starts(script, True, print)
    assert {"NAME=a$b", 'OTHER="x\\y `z`"'} <= set(start.words)
    script.write_text(script.read_text().replace('" "', '"\N{NO-BREAK SPACE}"'))
    assert list(starts(script, True, print)) == [start]


@needs("opt-22")
def test_a_dropped_option_is_named_writes_nothing_and_leaves_the_input_unjudged():
    Path("mine").write_text("mine")
    option = f"-wholeprogramdevirt-write-summary={Path('mine').absolute()}"
    Path("a.log").write_text(f"$ opt-22 -passes=wholeprogramdevirt {option} a.ll\n")
    done = cfgcut("reduce", "a.log")
    assert done.returncode == 2 and option in done.stderr and "with --run" in done.stderr
    assert Path("mine").read_text() == "mine"
