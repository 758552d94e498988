"""`--miscompile` with a back end, whose output is run on the host or on a GPU."""

import platform
import subprocess

import pytest
from on_devices import device_or_skip

from cfgcut.reducer.errors import DoesNotFail, ReducerError
from cfgcut.reducer.execution import integers
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning import search
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.miscompile import Miscompile
from cfgcut.targets.outputs import OUTPUT_KINDS
from cfgcut.targets.runners.ptx_code import guarded, reference_ptx
from support import SAMPLES, cfgcut, needs

pytestmark = [
    needs("llc-22", "opt-22", "clang-22", "cc"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the planted bugs are for x86-64"),
]

LLC = "llc-22 -O2 {} -o -"
SHIFT = "%v = lshr i32 %x, 3"


@pytest.fixture
def verdict(monkeypatch):
    """Returns the exit status that a module would get, and the witness or the message."""
    monkeypatch.setattr(search, "_MOST_SEEDS", 32)

    def judged(module, command):
        judge = Miscompile(Command(command, "in.ll"), kinds=OUTPUT_KINDS)
        try:
            document = judge.start(parse_document(module.encode(), "in.ll"))
        except ReducerError as error:
            return 3 if isinstance(error, DoesNotFail) else 2, str(error)
        return 0, str(judge.witness(document))

    return judged


def module(body, result="void", rest=""):
    lines = "\n  ".join(body.split("; "))
    return f"define {result} @f(i32 %x, ptr %p) {{\n  {lines}\n}}\n{rest}\n"


def compiled(source, *flags):
    words = ["clang-22", "-S", "-emit-llvm", *flags, source, "-o", "-"]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


EFFECTS = {
    "the value returned": module(f"{SHIFT}; ret i32 %v", "i32"),
    "left in <argument 2>-4": module(
        f"{SHIFT}; %q = getelementptr i32, ptr %p, i64 -1; store i32 %v, ptr %q; ret void"
    ),
    "left in @g": module(
        "%a = load i32, ptr @e; %v = lshr i32 %a, 3; store i32 %v, ptr @g; ret void",
        rest="@g = thread_local global i32 7\n@e = external global i32",
    ),
    "@write(": module(
        f"{SHIFT}; call void (ptr, ...) @write(ptr %p, double 1.5, i32 %v); ret void",
        rest="declare void @write(ptr, ...)",
    ),
    "@fill(%a": module(
        "%a = alloca i32; call void @fill(ptr %a); %b = load i32, ptr %a; %v = lshr i32 %b, 3; "
        "ret i32 %v",
        "i32",
        "declare void @fill(ptr)",
    ),
    "@pure(": module(
        "%a = call i32 @pure(i32 %x); %v = lshr i32 %a, 3; ret i32 %v",
        "i32",
        "declare i32 @pure(i32) memory(none)",
    ),
    "a heap block": module(
        f"{SHIFT}; call void @free(ptr %p); %h = call ptr @malloc(i64 4); store i32 %v, ptr %h; "
        "ret ptr %h",
        "ptr",
        "declare ptr @malloc(i64)\ndeclare void @free(ptr)",
    ),
    "what is printed": module(
        f"{SHIFT}; call i32 (ptr, ...) @printf(ptr @s, i32 %v); ret ptr @s",
        "ptr",
        '@s = private constant [3 x i8] c"%u\\00"\ndeclare i32 @printf(ptr, ...)',
    ),
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_of_machine_code_is_compared(verdict, effect):
    assert verdict(EFFECTS[effect], LLC)[0] == 3
    status, witness = verdict(EFFECTS[effect], f"{LLC} | sed s/shrl/sarl/")
    assert status == 0 and effect in witness


@pytest.mark.parametrize(
    ("bug", "ending"), [("1: jmp 1b", "is still running"), ("movl 0, %eax", "dies of SIGSEGV")]
)
def test_an_object_that_hangs_or_crashes_is_wrong(verdict, monkeypatch, bug, ending):
    monkeypatch.setattr(search, "FEWEST_SEEDS", 0)
    command = f"{LLC} | sed 's/shrl.*/{bug}/' | cc -c -xassembler - -o x.o && cat x.o"
    status, witness = verdict(EFFECTS["the value returned"], command)
    assert status == 0 and ending in witness


def test_a_function_that_the_back_end_knows_is_no_finding(verdict):
    body = (
        "%d = sitofp i32 %x to double; %a = call i64 @llvm.lround.i64.f64(double %d); "
        "%b = call i64 @strnlen(ptr %p, i64 0); %c = add i64 %a, %b; ret i64 %c"
    )
    rest = "declare i64 @lround(double) memory(none)\ndeclare i64 @strnlen(ptr, i64)"
    assert verdict(module(body, "i64", rest), LLC)[0] in (2, 3)


def test_a_bug_of_the_interpreters_is_not_laid_to_the_back_end(verdict, monkeypatch):
    right = integers.intrinsic
    monkeypatch.setattr(integers, "intrinsic", lambda name, *rest: right("umin", *rest))
    text = module("%v = call i32 @llvm.umax.i32(i32 %x, i32 3); ret i32 %v", "i32")
    status, said = verdict(text, LLC)
    assert status == 2 and "the module itself does not do what cfgcut's interpreter says" in said


@pytest.mark.parametrize(
    ("text", "command", "cause"),
    [
        (EFFECTS["the value returned"], f"{LLC} -mtriple=aarch64", "cannot assemble and link"),
        ("define <8 x i32> @f(<8 x i32> %v) {\n ret <8 x i32> %v\n}", LLC, "passes <8 x i32>"),
        (EFFECTS["the value returned"], f"{LLC} -mtriple=nvptx64", "has no kernel f"),
    ],
)
def test_code_that_cannot_be_called_gets_no_verdict(verdict, text, command, cause):
    status, said = verdict(text, command)
    assert status == 2 and cause in said


def test_ir_that_the_interpreter_cannot_execute_is_run_on_the_host(verdict):
    text = module("%v = add i32 %x, 1; ret i32 %v", "i32")
    asm = """sed 's/add i32 %x, 1/call i32 asm "{} $0", "=r,0,~{{flags}}"(i32 %x)/' in.ll"""
    assert verdict(text, asm.format("incl"))[0] == 3
    assert verdict(text, asm.format("decl"))[0] == 0


def test_isolation_names_the_pass_of_llc(tmp_path):
    """The wrapper plays an `llc` whose `machine-cse` is wrong, if that runs."""
    wrapper = tmp_path / "llc"
    wrapper.write_text(
        '#!/bin/sh\nllc-22 "$@" >out.s 2>log; cat log >&2\n'
        "if grep -q BISECT log && ! grep -q ': running.*machine-cse' log; then cat out.s\n"
        "else sed s/shrl/sarl/ out.s; fi\n"
    )
    wrapper.chmod(0o755)
    (tmp_path / "a.ll").write_text(f"define i32 @f(i32 %x) {{\n {SHIFT}\n ret i32 %v\n}}\n")
    flags = ["--isolate", "--input", '{"arguments": [-1]}']
    done = cfgcut(
        "reduce", "a.ll", "--miscompile", f"{wrapper} -O2 {{}} -o -", *flags, cwd=tmp_path
    )
    assert done.returncode == 0 and "the guilty pass is machine-cse" in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("command", "kept"),
    [(f"{LLC} | sed s/shrl/sarl/", "lshr"), ("opt-22 -O2 -S {} | sed s/umax/umin/", "umax")],
)
def test_a_bug_in_a_whole_program_reduces_to_its_instruction(tmp_path, command, kept):
    text = compiled(SAMPLES / "miscompile/vm.c", "-Xclang", "-disable-O0-optnone")
    (tmp_path / "vm.ll").write_text(text)
    done = cfgcut("reduce", "vm.ll", "--miscompile", command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = parse_document((tmp_path / "vm.reduced.ll").read_bytes())
    assert result.size().instructions <= 3 and kept in result.render().decode()


NVPTX = "llc-22 -O2 -mcpu=sm_80 {} -o -"
ONE_THREAD = """target triple = "nvptx64-nvidia-cuda"
@total = addrspace(1) global i32 5
define ptx_kernel void @f(ptr %out, ptr byval([2 x i32]) align 4 %pair, i32 %x) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = load i32, ptr %pair
  %m = call i32 @llvm.umax.i32(i32 %x, i32 %y)
  %v = add i32 %m, %b
  %at = getelementptr i32, ptr %out, i32 %t
  store i32 %v, ptr %at
  %old = load i32, ptr addrspace(1) @total
  %new = add i32 %old, %t
  store i32 %new, ptr addrspace(1) @total
  ret void
}
"""


def test_the_reference_ptx_is_for_the_same_processor_and_takes_the_guard():
    reference = reference_ptx(ONE_THREAD, ".version 7.8\n.target sm_80\n").decode()
    before, after = guarded(reference, "f").split(".entry f(")
    assert ".target sm_80" in before and ".version 7.8" in before and "cfgcut_choice[2]" in before
    assert after.index("exit;") < after.index("ld.param")


@pytest.mark.gpu
@pytest.mark.parametrize("has_workgroup", [False, True])
def test_ptx_is_run_on_the_gpu(verdict, has_workgroup):
    device_or_skip("cuda")
    text = ONE_THREAD
    if has_workgroup:
        flags = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O1"
        text = compiled(SAMPLES / "miscompile/scan.cu", *flags.split())
    status, said = verdict(text, NVPTX)
    assert status == 3, said
    status, said = verdict(text, f"{NVPTX} | sed s/max.u32/min.u32/")
    assert status == 0 and "differs in the i32 left in" in said, said
    status, said = verdict(text, f"{NVPTX} | sed s/max.u32/oops/")
    assert status == 2 and "the driver refuses" in said, said
