"""A workgroup runs in lockstep, and a race is undefined."""

import subprocess

import pytest

from cfgcut.reducer.execution.comparing import objection
from cfgcut.reducer.execution.inputs import Inputs
from cfgcut.reducer.execution.machine import Executable
from cfgcut.reducer.formats.llvm.reader import read_module
from support import SAMPLES, needs

O2 = "opt-22 -O2 -S {}"
TARGETS = {
    "nvptx64": (
        "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
        "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
        '"nvvm.reqntid"="{}"',
    ),
    "amdgcn": (
        "call i32 @llvm.amdgcn.workitem.id.x()",
        "call void @llvm.amdgcn.s.barrier()",
        '"amdgpu-flat-work-group-size"="{0},{0}" "target-cpu"="gfx900"',
    ),
    "spirv": (
        "call i32 @llvm.spv.thread.id.in.group.i32(i32 0)",
        "call void @llvm.spv.group.memory.barrier.with.group.sync()",
        '"hlsl.numthreads"="{},1,1"',
    ),
    "spir64": ("call i32 @_Z12get_local_idj(i32 0)", "call void @_Z7barrierj(i32 1)", "nounwind"),
}
OPENCL = "declare i32 @_Z12get_local_idj(i32) memory(none)\ndeclare void @_Z7barrierj(i32)\n"


def kernel(body, triple="nvptx64", threads=8):
    """Each thread has its id in %t, and stores %r at its own place."""
    thread, barrier, size = TARGETS[triple]
    lines = body.replace(" | ", "\n").replace("BARRIER", barrier)
    return f"""\
target triple = "{triple}"
@tile = internal addrspace(3) global [256 x i32] undef
{OPENCL if triple == "spir64" else ""}
define void @k(ptr %out) {size.format(threads)} {{
top:
%t = {thread}
%own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
%u = xor i32 %t, 1
%other = getelementptr i32, ptr addrspace(3) @tile, i32 %u
{lines}
%slot = getelementptr i32, ptr %out, i32 %t
store i32 %r, ptr %slot
ret void
}}
"""


def run(text):
    return Executable(read_module(text, "test.ll"), "").run("@k", Inputs(0), 10**5)


def results(text):
    ended = run(text)
    assert objection(ended) is None
    out = ended.arguments[0].region
    words = range(0, len(ended.memory.written[out]), 4)
    return [ended.memory.peek(out, at)[0] for at in words]


PUT, GET = "store i32 %t, ptr addrspace(3) %own", "%r = load i32, ptr addrspace(3) %other"
ODD = "%c = trunc i32 %t to i1"
SHUFFLE = "%r = call i32 @llvm.nvvm.shfl.sync.{}.i32(i32 -1, i32 %t, i32 {}, i32 {})"
BALLOT = "call i64 @llvm.amdgcn.ballot.i64(i1 {})"
IN_ODD_LANES = (
    f"{ODD} | br i1 %c, label %a, label %b | a: | {{}} | br label %b | b: | "
    "%r = phi i32 [%v, %a], [0, %top]"
)


@pytest.mark.parametrize(
    ("triple", "body", "expected"),
    [
        ("nvptx64", SHUFFLE.format("up", 2, 0), [0, 1, 0, 1, 2, 3, 4, 5]),
        ("nvptx64", SHUFFLE.format("down", 1, 0x1C1F), [1, 2, 3, 3, 5, 6, 7, 7]),
        ("nvptx64", SHUFFLE.format("bfly", 4, 31), [4, 5, 6, 7, 0, 1, 2, 3]),
        ("nvptx64", SHUFFLE.format("idx", 1, 0x1C1F), [1, 1, 1, 1, 5, 5, 5, 5]),
        ("nvptx64", f"{ODD} | %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %c)", [170] * 8),
        ("nvptx64", "%r = call i32 @llvm.nvvm.redux.sync.add(i32 %t, i32 -1)", [28] * 8),
        ("nvptx64", "%r = call i32 @llvm.nvvm.barrier0.popc(i32 %t)", [7] * 8),
        (
            "nvptx64",
            f"{PUT} | call void @llvm.nvvm.bar.warp.sync(i32 -1) | {GET}",
            [1, 0, 3, 2, 5, 4, 7, 6],
        ),
        (
            "nvptx64",
            "%z = icmp eq i32 %t, 0 | br i1 %z, label %a, label %b | a: | "
            f"{PUT} | br label %b | b: | BARRIER | "
            "atomicrmw add ptr addrspace(3) @tile, i32 %t monotonic | BARRIER | "
            "%r = load i32, ptr addrspace(3) @tile",
            [28] * 8,
        ),
        (
            "amdgcn",
            IN_ODD_LANES.format(f"%w = {BALLOT.format('true')} | %v = trunc i64 %w to i32"),
            [0, 170] * 4,
        ),
        (
            "amdgcn",
            IN_ODD_LANES.format("%v = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t)")
            + f" | {BALLOT.format('true')}",
            [0, 1] * 4,
        ),
        ("spirv", "%r = call i32 @llvm.spv.wave.reduce.sum.i32(i32 %t)", [28] * 8),
    ],
)
def test_cross_lane_operations(triple, body, expected):
    assert results(kernel(body, triple)) == expected


@pytest.mark.parametrize(
    ("triple", "body", "cause"),
    [
        ("nvptx64", f"{PUT} | {GET} | BARRIER", "thread 0 reads @tile+4 and thread 1 writes"),
        ("nvptx64", f"{PUT} | BARRIER | {GET} | {PUT}", "has a race"),
        ("nvptx64", f"{PUT} | %s = {SHUFFLE[5:].format('up', 0, 0)} | {GET}", "has a race"),
        (
            "nvptx64",
            "store i32 %t, ptr %out | BARRIER | %r = add i32 0, 0",
            "threads 0 and 1 write",
        ),
        ("nvptx64", IN_ODD_LANES.format("BARRIER | %v = add i32 0, 0"), "and thread 0 does not"),
        ("nvptx64", SHUFFLE.format("up", 1, 0).replace("-1", "1"), "leaves its lane out"),
        (
            "amdgcn",
            "br label %h | h: | %r = phi i32 [0, %top], [%n, %l] | %n = add i32 %r, 1 | "
            "%c = icmp eq i32 %r, %t | br i1 %c, label %a, label %l | a: | "
            f"{BALLOT.format('true')} | "
            "br label %l | l: | %e = icmp eq i32 %n, 8 | br i1 %e, label %x, label %h | x:",
            "it is open which lanes meet",
        ),
    ],
)
def test_a_group_that_is_no_ground_for_a_verdict_says_why(triple, body, cause):
    assert cause in objection(run(kernel(body, triple)))


@pytest.mark.parametrize("triple", TARGETS)
def test_a_dropped_barrier_is_found(verdict, triple):
    text = kernel(f"{PUT} | BARRIER | {GET.replace('%r', '%v')} | %r = mul i32 %v, 3", triple)
    found = verdict(text, "sed '/^call.*barrier/d' {}")
    assert found.kind == "blamed"
    assert "has a race" in str(found.judge.witness(found.document))


def test_a_load_that_races_and_is_not_used_is_no_miscompilation(verdict):
    text = kernel(f"{PUT} | BARRIER | {GET}")
    hoists = "sed 's/^store i32 %t.*/& %unused = load i32, ptr addrspace(3) %other/' {}"
    assert verdict(text, hoists).kind == "same"


def test_a_kernel_that_races_blames_nobody(verdict):
    found = verdict(kernel(f"BARRIER | {PUT} | {GET}"), "sed 's/xor i32 %t, 1/xor i32 %t, 2/' {}")
    assert found.kind == "undecided" and "has a race" in found.said


@needs("opt-22")
def test_a_barrier_that_is_dropped_after_optimising_is_found(verdict):
    text = (SAMPLES / "miscompile" / "dropped-barrier-nvptx.ll").read_text()
    assert verdict(text, f"{O2} | sed /call.*barrier/d").kind == "blamed"


@needs("opt-22", "clang-22")
def test_a_wrong_scan_is_found(verdict):
    flags = "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 -O1 -w"
    flags += " -Xclang -target-feature -Xclang +ptx70 -S -emit-llvm -o -"
    source = SAMPLES / "miscompile" / "scan.cu"
    text = subprocess.check_output(["clang-22", *flags.split(), source], text=True)
    assert verdict(text, f"{O2} | sed s/umax/umin/").kind == "blamed"
