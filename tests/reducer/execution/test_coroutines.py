"""A coroutine means the same before and after it is split."""

import subprocess

import pytest

from cfgcut.reducer.execution.comparing import objection
from cfgcut.reducer.execution.inputs import Inputs
from cfgcut.reducer.execution.machine import Executable
from cfgcut.reducer.execution.module import layout_of
from cfgcut.reducer.formats.llvm.reader import read_module
from support import SAMPLES, needs

COUNTER = """\
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @note(i32)
define ptr @count(i32 %from) presplitcoroutine {
top:
  %local = alloca i32
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %h = call ptr @llvm.coro.begin(token %id, ptr %memory)
  store i32 %from, ptr %local
  br label %wait
wait:
  %s = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %s, label %leave [i8 0, label %go  i8 1, label %drop]
go:
  %old = load i32, ptr %local
  %new = add i32 %old, 3
  store i32 %new, ptr %local
  call void @note(i32 %new)
  br label %wait
drop:
  %block = call ptr @llvm.coro.free(token %id, ptr %h)
  call void @free(ptr %block)
  br label %leave
leave:
  call void @llvm.coro.end(ptr %h, i1 false, token none)
  ret ptr %h
}
"""
RESUME, DESTROY = (f"call void @llvm.coro.{each}(ptr %h)\n" for each in ("resume", "destroy"))


def run(text):
    program = read_module(text, "test.ll")
    return Executable(program, layout_of(program)).run("@main", Inputs(0), 10**6)


def with_main(steps, text=COUNTER):
    return f"{text}define i32 @main() {{\n%h = call ptr @count(i32 5)\n{steps}ret i32 0\n}}"


def test_a_local_lives_from_one_resumption_to_the_next():
    ended = run(with_main(RESUME + RESUME + DESTROY))
    assert objection(ended) is None and not ended.heap
    assert [call.arguments for call in ended.calls] == [(8,), (11,)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_main(DESTROY + RESUME), "whose frame is gone"),
        (with_main(RESUME, COUNTER.replace("none, i1 false", "none, i1 true")), "final suspension"),
        (with_main("", COUNTER.replace("malloc(i64 %size)", "malloc(i64 0)")), "llvm.coro.size"),
        (with_main("", COUNTER.replace(" presplitcoroutine", "")), "no `presplitcoroutine`"),
        (with_main("load i32, ptr %h\n"), "whose layout is the compiler's"),
    ],
)
def test_a_run_that_is_no_ground_for_a_verdict_says_why(text, cause):
    assert cause in objection(run(text))


@needs("opt-22")
@pytest.mark.parametrize("passes", ["default<O0>", "default<O2>", "sroa", "coro-early"])
def test_a_coroutine_that_the_entry_returns_is_resumed(verdict, passes):
    command = f"opt-22 -S '-passes={passes}' {{}}"
    assert verdict(COUNTER, command).kind == "same"
    assert verdict(COUNTER, f"{command} | sed 's/= add i32/= sub i32/'").kind == "blamed"


@needs("opt-22", "clang-22", "lli-22")
def test_coroutines_of_cpp_print_the_same_whole_split_and_natively():
    flags = "-std=c++20 -O1 -fno-exceptions -Xclang -disable-llvm-passes -S -emit-llvm -o -"
    source = SAMPLES / "miscompile" / "tasks.cpp"
    whole = subprocess.check_output(["clang-22", *flags.split(), source], text=True)
    split = subprocess.check_output(["opt-22", "-S", "-O1"], input=whole, text=True)
    real = subprocess.check_output(["lli-22", "-"], input=split.encode())
    assert real.endswith(b"done\n")
    for text in (whole, split):
        ended = run(text)
        assert (objection(ended), bytes(ended.printed)) == (None, real)


LICM = "-S '-passes=function(loop-mssa(licm))' {}"


@needs("opt-19")
def test_a_pass_is_blamed_for_what_shows_only_after_splitting(verdict):
    found = verdict((SAMPLES / "miscompile" / "coro-licm.ll").read_text(), f"opt-19 {LICM}")
    assert found.kind == "blamed"
    assert "%lo, which is gone" in str(found.judge.witness(found.document))


@needs("opt-19")
def test_a_pass_is_not_blamed_for_a_module_that_is_split_wrongly_anyway(verdict):
    source = SAMPLES / "miscompile" / "coro-licm.ll"
    hoisted = subprocess.check_output(f"opt-19 {LICM.format(source)}", shell=True, text=True)
    found = verdict(hoisted, "opt-19 -S {}")
    assert found.kind == "undecided" and "has split its coroutines" in found.said
