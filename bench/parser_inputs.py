"""The valid files from which `parsers.py` makes broken ones."""

import json
from pathlib import Path

from cfgcut.corpus.fixture import Fixture, Size, Source
from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce

TESTS = Path(__file__).parent.parent / "tests"
TARGET = b"""version = 1
input = "ll"
command = "mycc {input} -o {output}"
validator = 'check {here}/x {output}'
output = "ll"
profiles = ["loops", "switches"]
reducible = true
timeout = 2.5
invalid_status = 3
"""
FIXTURE = Fixture(
    Source(".ll", b""),
    "llvm-o2",
    options=(("tool", "opt-19"),),
    fault="f",
    kind="crash",
    test_input="a.ll",
    diagnosis="a\nb",
    output="x",
    before=Size(9, 9),
    original=Source(".ll", b""),
    reproducer_files=(("input.ll", b""),),
    reproducer_command="opt input.ll",
)
STAGES = b"""version = 2
input = "ll"
batch = 16
llvm = 19
platform = "host"
version_command = "mycc --version"

[[stage]]
name = "simplify"
command = "mycc -S {input} -o {output}"
output = "bc"

[[stage]]
name = "lower"
command = "{here}/lower"
"""
CFG_CALLS = b"""cfg 2
set destroy-after 0,3,never
set recipe.branch.c callbr
function next(x: u8, f: f32): u32, bool noinline {
var y, k: u32
var c: bool
entry: unroll 4
  guard x
  y = catch
  c = flt f, -3f32
  throw c, 7
  end
  k = suspend
  y = sext x
  return y, c
}
uniform u[2]
output cleanups[1]
var n: u32
var c: bool
var h: u16[3]
entry:
  n, c = next(200u8, undef.f32)
  h[n] = 0xffff
  n = smin n, -1
  suspend last, hint n
last: nounroll
  branch c, last, exit
exit:
  return
"""
CFG_CONVERGENT = b"""cfg 2
set workgroup-size 8
set subgroup-size 4
output out[1]
shared s[2]
var n, m: u32
var c: bool
entry:
  n = id
  s[n] = n
  barrier
  c = slt n, 3
  if c, some, exit, merge exit
some:
  m = ballot c
  c = any c
  m = shuffle m, 1
  n = reduce.add m
  jump exit
exit:
  out[0] = n
  return
"""
EXECUTED = b"""target datalayout = "e-p:64:64-p3:32:32-i64:64-v96:128"
%pair = type <{ i8, [2 x i32] }>
@g = global %pair <{ i8 1, [2 x i32] [i32 2, i32 -3] }>, align 4
@s = private constant [4 x i8] c"%d\\0A\\00"
@p = global ptr getelementptr (i8, ptr @g, i64 1)
declare i32 @printf(ptr, ...)
declare range(i32 0, 9) i32 @read(i32) #0
define noundef i32 @f(ptr noalias align 4 %a, i32 %n, double %d) #0 {
entry:
  %slot = alloca [4 x i32], i32 2, align 16
  call void @llvm.memset.p0.i64(ptr %slot, i8 0, i64 16, i1 false)
  %x = fmul double %d, 2.5e+01
  %y = fadd double %x, 0x3FF0000000000000
  %v = add <2 x i8> splat (i8 3), <i8 1, i8 2>
  %w = bitcast <2 x i8> %v to i16
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %q = load ptr, ptr @p, !tbaa !0
  %e = getelementptr inbounds [4 x i32], ptr %slot, i32 0, i32 %i
  %old = load i32, ptr %q, align 1, !range !0
  %r = call i32 @read(i32 %old)
  %m = call i32 @llvm.fshl.i32(i32 %r, i32 %n, i32 3)
  store i32 %m, ptr %e
  %next = add nuw i32 %i, 1
  switch i32 %next, label %loop [ i32 3, label %exit ]
exit:
  store i16 %w, ptr %a
  %printed = call i32 (ptr, ...) @printf(ptr @s, i32 %m)
  ret i32 %m
}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i32 @llvm.fshl.i32(i32, i32, i32)
attributes #0 = { nounwind norecurse "denormal-fp-math"="ieee,ieee" }
!0 = !{i32 0, i32 7}
"""
FUNCTION = b"""define i32 @f(i32 %x) #0 !dbg !3 {
  %y = call i32 (i32, ...) @g(i32 %x, ptr @v), !dbg !4
  ret i32 %y
}
"""
STACK_DUMP = b"""PLEASE submit a bug report
Stack dump:
0.\tProgram arguments: opt -passes=a,b -print-changed gone.ll -o kept.bc
1.\tRunning pass "b" on function "f"
"""
LOGS = [
    b"make: building\n[3/9] /nowhere/llc -O1 -mtriple nvptx64 'a.ll' -o a.s && echo done\n",
    b"; RUN: not --crash opt -passes=a < %s 2>&1 | FileCheck %s\n" + FUNCTION,
    b"$ opt -S -O2 gone.ll\n" + FUNCTION + STACK_DUMP,
    b"clang: note: diagnostic msg: /gone/a.c\nclang: note: diagnostic msg: /gone/a.sh\n",
]
PASS_DUMPS = [
    b"*** IR Dump At Start ***\n; ModuleID = 'm'\ndefine void @f() {\n  ret void\n}\n"
    b"*** IR Dump After a on f ***\n" + FUNCTION + b"*** IR Dump After b on f omitted ***\n",
    b"; *** IR Dump After a on f ***\n" + FUNCTION + STACK_DUMP,
]
CLANG_SCRIPT = b"""# Crash reproducer for clang version 22.1.0
# Driver args: "-O2" "a.c"
 "/nowhere/clang" "-cc1" "-triple" "nvptx64" "-emit-obj" "-O2" "-mllvm" "-x=1" "-o" "a.o" "a.c"
"""
PIPELINE = b"a,function<eager-inv>(b<x;y>,loop(c,d)),function(e),cgscc(devirt<4>(f))"


def generated(suffix: str) -> list[bytes]:
    profiles = ("switches", "loops", "coroutines")
    return [render_module(generate(seed, 4, p), suffix) for seed, p in enumerate(profiles)]


def samples(*names: str) -> list[bytes]:
    return [(TESTS / "reducer/formats/samples" / name).read_bytes() for name in names]


def stripped(data: bytes) -> bytes:
    """A smaller seed puts more of the mutations on control flow."""
    document = parse_document(data)
    size = document.size()
    return reduce(
        document,
        lambda d: d.size().blocks == size.blocks and d.size().instructions > size.blocks + 6,
    ).best.render()


def xir_dumps() -> list[bytes]:
    nested, flat = samples("structured-phi.xir", "flat.xir")
    envelope = {"schema": "luisa.xir.debug", "version": 1, "text": flat.decode()}
    return [nested, flat, json.dumps(envelope).encode()]


def matching(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(TESTS.glob(pattern))]
