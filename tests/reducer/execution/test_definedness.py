"""What is undefined, what is left open, and what counts as a difference."""

import pytest

from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.execution.comparing import Strength, objection
from cfgcut.reducer.execution.inputs import Inputs
from cfgcut.reducer.execution.machine import Executable
from cfgcut.reducer.execution.promises import without_unchecked
from cfgcut.reducer.execution.witness import choose_entry, compare
from cfgcut.reducer.formats.llvm.library import objection as verifier
from cfgcut.reducer.formats.llvm.reader import read_module
from cfgcut.reducer.meaning.runs import Witness

AROUND = """
@g = global [2 x i32] [i32 1, i32 2]
@k = constant i32 5
@s = private constant [3 x i8] c"a\\0A\\00"
@t = private constant [2 x i8] c"a\\00"
declare i32 @effect(i32)
declare i32 @pure(i32) memory(none)
declare void @reads(ptr)
declare i32 @strict(i32 noundef range(i32 0, 4))
declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @llvm.assume(i1)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare float @llvm.sin.f32(float)
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.amdgcn.ballot.i32(i1)
declare void @takes(ptr byval(i32))
declare i32 @memcmp(ptr, ptr, i64)
define void @drop(ptr dereferenceable(4) %p) { call void @free(ptr %p)  ret void }
define internal fastcc ptr @local() { %a = alloca i32  store i32 1, ptr %a  ret ptr %a }
"""


def load(body):
    lines = body.replace(" | ", "\n")
    last = "" if lines.endswith("unreachable") or "ret " in lines else "ret i32 %r"
    text = f"{AROUND}define i32 @f(i32 %x, ptr %p) {{\n{lines}\n{last}\n}}"
    return Executable(read_module(text, "test.ll"), "")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%r = add nsw i32 2147483647, 1", "returns poison"),
        ("%r = sub nuw i32 0, 1", "returns poison"),
        ("%r = shl i32 1, 32", "returns poison"),
        ("%r = shl nsw i32 1, 31", "returns poison"),
        ("%r = lshr exact i32 3, 1", "returns poison"),
        ("%r = or disjoint i32 3, 1", "returns poison"),
        ("%r = and i32 poison, 0", "returns poison"),
        ("%r = zext nneg i8 -1 to i32", "returns poison"),
        ("%r = trunc nuw i64 -1 to i32", "returns poison"),
        ("%r = fptoui float -1.0 to i32", "returns poison"),
        ("%r = extractelement <2 x i32> zeroinitializer, i32 2", "returns poison"),
        ("%c = icmp samesign ult i8 -1, 1 | %r = zext i1 %c to i32", "returns poison"),
        ("%a = alloca i32 | %r = load i32, ptr %a", "returns undef"),
        ("%r = udiv i32 1, 0", "divides by zero"),
        ("%r = srem i32 -2147483648, -1", "overflows"),
        ("%r = sdiv i32 poison, -1", "overflows"),
        ("br i1 undef, label %a, label %a | a: | ret i32 0", "branches on undef"),
        (
            "%c = freeze i1 poison | br i1 %c, label %a, label %b | a: | ret i32 0 | b: | "
            "unreachable",
            "leaves open",
        ),
        ("%c = icmp ult ptr %p, @g | br i1 %c, label %a, label %a | a: | ret i32 0", "leaves open"),
        ("br label %a | a: | br label %a | b: | unreachable", "still running"),
        ("unreachable", "reaches `unreachable`"),
        ("%r = load i32, ptr getelementptr (i32, ptr @g, i32 2)", "outside @g"),
        ("%r = load i32, ptr getelementptr (i8, ptr @g, i32 1)", "alignment"),
        ("%q = getelementptr inbounds i32, ptr @g, i32 3 | %r = load i32, ptr %q", "poison"),
        ("%r = load i32, ptr null", "through null"),
        ("store i32 1, ptr @k | ret i32 0", "constant"),
        ("store i32 poison, ptr %p | ret i32 0", "leaves poison"),
        ("%q = call fastcc ptr @local() | %r = load i32, ptr %q", "is gone"),
        ("%q = call ptr @local() | ret i32 0", "calling convention"),
        ("%q = call ptr @malloc(i64 4) | call void @free(ptr %q) | %r = load i32, ptr %q", "gone"),
        (
            "%a = alloca i32 | store i32 1, ptr %a | "
            "call void @llvm.lifetime.start.p0(ptr %a) | ret i32 0",
            "lifetime",
        ),
        (
            "call void @llvm.memcpy.p0.p0.i64(ptr @g, ptr getelementptr (i8, ptr @g, i32 1), "
            "i64 4, i1 0) | ret i32 0",
            "overlap",
        ),
        ("%r = load i32, ptr @k, !range !{i32 0, i32 5}", "returns poison"),
        ("%r = call i32 @strict(i32 4)", "poison as `noundef`"),
        ("%r = call i32 @effect(i32 undef)", "undef to @effect"),
        ("call void @llvm.assume(i1 false) | ret i32 0", "llvm.assume"),
        ("%r = call i32 @llvm.amdgcn.ballot.i32(i1 true)", "outside a GPU's workgroup"),
        ("%r = call i32 @llvm.amdgcn.s.getreg(i32 0)", "@llvm.amdgcn.s.getreg"),
        ('%r = call i32 asm "nop", "=r"()', "inline assembly"),
        ("%a = alloca x86_fp80 | ret i32 0", "the type x86_fp80"),
        ("%a = freeze i32 poison | %r = sdiv i32 %a, -1", "leaves open"),
        ("%a = alloca [4 x i8] | store i32 0, ptr %a | ret i32 0", "alignment of 4"),
        ("store i8 0, ptr @g, align 16 | ret i32 0", "alignment of 16"),
        ("call void @reads(ptr byval(i32) %p) | ret i32 0", "another `byval`"),
        ("call void @reads(ptr inalloca(i32) %p) | ret i32 0", "`inalloca`"),
        ("call void @reads(ptr sret([3 x i32]) @g) | ret i32 0", "outside @g"),
        (
            "%q = addrspacecast ptr %p to ptr addrspace(3) | %r = load i32, ptr addrspace(3) %q",
            "leaves open",
        ),
        (
            "%q = call ptr @malloc(i64 4) | call void @drop(ptr %q) | ret i32 0",
            "frees an argument that is `dereferenceable`",
        ),
    ],
)
def test_a_run_that_is_no_ground_for_a_verdict_says_why(body, cause):
    assert cause in objection(load(body).run("@f", Inputs(0), 1000))


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("%r = select i1 true, i32 7, i32 poison", 7),
        ("%a = and i32 undef, -16 | %b = or i32 %a, 5 | %r = and i32 %b, 15", 5),
        (
            "%a = ptrtoint ptr @g to i64 | %b = add i64 %a, 4 | "
            "%q = inttoptr i64 %b to ptr | %r = load i32, ptr %q",
            2,
        ),
        ("%o = atomicrmw add ptr @g, i32 8 monotonic | %r = load i32, ptr @g", 9),
        ("%o = cmpxchg ptr @g, i32 1, i32 6 seq_cst seq_cst | %r = load i32, ptr @g", 6),
        ("%a = fmul fast float 1.5, 4.0 | %r = fptosi float %a to i32", 6),
        ("%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x() | %r = lshr i32 %t, 5", 0),
    ],
)
def test_defined_runs(body, value):
    run = load(body).run("@f", Inputs(0), 1000)
    assert (objection(run), run.value) == (None, value)


BITS = " | %r = bitcast float %a to i32"
BESIDE_A_BYVAL = (
    "%a = alloca [2 x i32] | store [2 x i32] [i32 0, i32 {}], ptr %a | "
    "call void @takes(ptr byval(i32) %a) | ret i32 0"
)
LOCAL = "%a = alloca i32 | store i32 {}, ptr %a | call void @reads(ptr %a) | ret i32 0"


@pytest.mark.parametrize(
    ("source", "compiled", "strength"),
    [
        ("ret i32 %x", "%r = add i32 %x, 1", Strength.VALUE),
        ("store i32 3, ptr @g | ret i32 0", "ret i32 0", Strength.VALUE),
        ("ret i32 0", "store i32 -3, ptr %p | ret i32 0", Strength.VALUE),
        ("%r = call i32 @effect(i32 1) | ret i32 0", "ret i32 0", Strength.VALUE),
        ("%r = call i32 @effect(i32 1)", "%r = call i32 @effect(i32 2)", Strength.VALUE),
        (LOCAL.format(1), LOCAL.format(2), Strength.VALUE),
        ("%r = call i32 @puts(ptr @t) | ret i32 0", "ret i32 0", Strength.VALUE),
        ("ret i32 0", "br label %a | a: | br label %a | b: | unreachable", Strength.ENDLESS),
        ("ret i32 0", "ret i32 poison", Strength.UNDEFINED),
        ("ret i32 0", "unreachable", Strength.UNDEFINED),
        ("ret i32 0", "%a = freeze i32 poison | %q = sdiv i32 %a, -1 | ret i32 0", None),
        (
            "ret i32 0",
            "%a = alloca i32 | store i32 poison, ptr %a | store i8 0, ptr %a | "
            "%v = load i32, ptr %a | %r = and i32 %v, 255",
            None,
        ),
        (
            "ret i32 0",
            "%a = alloca i16 | store i8 0, ptr %a | %c = call i32 @memcmp(ptr %a, ptr @t, i64 2) | "
            "ret i32 0",
            None,
        ),
        ("%b = load i1, ptr @k | %r = zext i1 %b to i32", "ret i32 0", None),
        (BESIDE_A_BYVAL.format(1), BESIDE_A_BYVAL.format(2), None),
        ("%r = call i32 @pure(i32 1) | ret i32 0", "ret i32 0", None),
        ("%r = freeze i32 poison", "ret i32 12", None),
        ("%a = fdiv float 0.0, 0.0" + BITS, "ret i32 -1", None),
        ("%a = fdiv arcp float 1.0, 3.0" + BITS, "ret i32 1051372202", None),
        ("%a = fsub nsz float 1.0, 1.0" + BITS, "ret i32 -2147483648", None),
        ("%a = call float @llvm.sin.f32(float 1.0)" + BITS, "ret i32 1062693541", None),
        ("%r = ptrtoint ptr @g to i32", "ret i32 64", None),
        ("%a = load i32, ptr %p | store i32 %a, ptr %p | ret i32 0", "ret i32 0", None),
        (
            "%r = call i32 (ptr, ...) @printf(ptr @s) | ret i32 0",
            "%r = call i32 @puts(ptr @t) | ret i32 0",
            None,
        ),
    ],
)
def test_only_what_llvm_rules_out_is_a_difference(source, compiled, strength):
    before = load(source).run("@f", Inputs(1), 1000)
    assert objection(before) is None
    found = compare(before, load(compiled), "@f")
    assert (found.difference.strength if isinstance(found, Witness) else None) == strength


def test_promises_that_cannot_be_checked_are_taken_out():
    text = """\
define internal void @f(ptr noalias %readonly, ptr captures(none) %q) #0 {
  call void @g(ptr noalias %q) #1
  store i32 0, ptr %readonly, !tbaa !0
  ret void
}
declare void @g(ptr readonly) #1
attributes #0 = { memory(argmem: write) "denormal-fp-math"="preserve-sign" }
attributes #1 = { memory(read) }
!0 = !{!"noalias"}
"""
    plain, gone = without_unchecked(text, "@f")
    assert plain.splitlines()[:3] == [
        "define void @f(ptr noalias %readonly, ptr %q) #0 {",
        "  call void @g(ptr %q)",
        "  store i32 0, ptr %readonly",
    ]
    assert "@g(ptr readonly) #1" in plain and "#1 = { memory(read) }" in plain
    assert {"!tbaa", "noalias", "memory", '"denormal-fp-math"'} < set(gone)
    assert verifier(plain.encode()) is None and without_unchecked(plain, "@f") == (plain, [])


def test_the_entry_is_the_one_function_that_nothing_calls():
    one = "define void @a() { call void @b()  ret void }\ndefine void @b() { ret void }\n"
    assert choose_entry(read_module(one, ""), None) == "@a"
    two = read_module(one + 'define void @"c d"() { ret void }', "")
    assert choose_entry(two, "b") == "@b" and choose_entry(two, "c d") == two.functions[2].name
    with pytest.raises(ReducerError, match='2 entries; choose with --entry: @a, @"c d"'):
        choose_entry(two, None)
    with pytest.raises(ReducerError, match="defines no @z; it defines @a, @b"):
        choose_entry(two, "z")
