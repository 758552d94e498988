"""The edits of the shared core, on each format, and what they leave of a failure in the payload."""

import re
import subprocess

import pytest
from formats_support import sample, tool
from xir_support import verify

from cfgcut.reducer import parse_document, reduce
from cfgcut.reducer.edits import Abstract, Aspect, Simplify, Strength
from cfgcut.reducer.errors import InvalidCandidate, ReducerError
from cfgcut.reducer.formats.llvm import dialect, library
from cfgcut.reducer.formats.verifiers import objection
from support import ROOT, needs

# An aspect, a module, and the body or other text that simplifying all its parts gives.
LLVM = {
    "a call with two returns": (
        Aspect.CALLS,
        """define internal i32 @g(i1 %c, i32 %x) { br i1 %c, label %a, label %b
           a: ret i32 %x  b: ret i32 7 }
           define i32 @f(i1 %k, i32 %y) { %r = call i32 @g(i1 %k, i32 %y) ret i32 %r }""",
        "%4 = phi i32 [ %y, %1 ], [ 7, %2 ]|ret i32 %4",
    ),
    "a zero that would be a divisor": (
        Aspect.CALLS,
        """define i32 @g(i32 %x) { %q = udiv i32 9, %x ret i32 %q }
           define i32 @f() { %r = call i32 @g(i32 0) ret i32 %r }""",
        "udiv i32 9, 1",
    ),
    "an index that would be out of range": (
        Aspect.CALLS,
        """define ptr @g(ptr %p, i8 %i) { %q = getelementptr [2 x i8], ptr %p, i8 0, i8 %i
           ret ptr %q } define ptr @f(ptr %p) { %r = call ptr @g(ptr %p, i8 5) ret ptr %r }""",
        "ptr %p, i8 0, i8 0",
    ),
    "a variable in a loop": (
        Aspect.LOCALS,
        """define i32 @f(i1 %c) { e: %v = alloca i32 store i32 1, ptr %v br label %l
           l: %x = load i32, ptr %v %y = add i32 %x, %x store i32 %y, ptr %v
           br i1 %c, label %l, label %o  o: %z = load i32, ptr %v ret i32 %z }""",
        "l:|%0 = phi i32 [ 1, %e ], [ %y, %l ]|%y = add i32 %0, %0|br i1 %c, label %l, label %o",
    ),
    "constants and identities": (
        Aspect.CONSTANTS,
        """define i8 @f(ptr %p, i8 %x) { %a = add i8 0, -1  %b = icmp slt i8 %a, 0
           %c = select i1 %b, i8 %x, i8 3  %d = and i8 %a, %c  %q = getelementptr i8, ptr %p, i8 0
           %e = lshr i8 %a, 4  store i8 %e, ptr %q  ret i8 %d }""",
        "{|store i8 15, ptr %p|ret i8 %x",
    ),
    "a triangle": (
        Aspect.SELECTS,
        """define i8 @f(i1 %c, i8 %x) { e: br i1 %c, label %m, label %n
           n: %y = sub i8 0, %x br label %m  m: %z = phi i8 [%y, %n], [%x, %e] ret i8 %z }""",
        "%0 = select i1 %c, i8 %x, i8 %y|ret i8 %0",
    ),
    "an unused parameter and result": (
        Aspect.ARGUMENTS,
        """define noundef i8 @g(i8 %a, ptr %p) { store i8 1, ptr %p ret i8 0 }
           define void @f(ptr %p) { %r = call noundef i8 @g(i8 4, ptr %p) ret void }""",
        "call void @g(ptr %p)",
    ),
    "a global": (
        Aspect.INPUTS,
        "@g = global i8 0 define void @f() { store i8 1, ptr @g ret void }",
        "define void @f(ptr %0) {|store i8 1, ptr %0",
    ),
}


@pytest.mark.parametrize("name", LLVM)
def test_an_edit_of_llvm_ir(name):
    aspect, text, expected = LLVM[name]
    document = parse_document(text.encode(), "x.ll")
    edited = document.apply(Simplify(aspect, tuple(document.parts(aspect))))
    lines = filter(None, map(str.strip, edited.render().decode().splitlines()))
    assert expected in "|".join(lines)
    assert library.objection(edited.render()) is None


def reduced(text, pattern, **options):
    def test(candidate):
        return re.search(pattern, candidate.render().decode(), re.DOTALL) is not None

    return reduce(parse_document(text.encode(), "x.ll"), test, strict=True, **options)


def test_a_chain_of_calls_and_an_idle_kernel_go():
    text = """@g = addrspace(1) global float 0.0
    define internal float @root(float %x) { %r = fdiv float 1.0, %x ret float %r }
    define void @middle(i32 %n) { %x = load float, ptr addrspace(1) @g
      %r = call float @root(float %x) store float %r, ptr addrspace(1) @g ret void }
    define ptx_kernel void @idle(ptr %p) { ret void }"""
    best = reduced(text, r"(%\w+) = fdiv float 1.0, %.*(store|ret) float \1").best
    assert best.size()[:2] == (1, 2)
    assert b"@g" not in best.render()


def test_inlining_that_grows_the_file_is_judged_after_its_clean_up():
    text = """declare void @a() declare void @b()
    define void @g(i1 %c) { br i1 %c, label %x, label %y
      x: call void @a() br label %z  y: call void @b() br label %z  z: ret void }
    define void @f() { call void @g(i1 true) call void @g(i1 false) call void @g(i1 true)
      ret void }"""
    document = parse_document(text.encode(), "x.ll")
    assert document.apply(Simplify(Aspect.CALLS, ("g",))).size() > document.size()

    def trace(candidate):
        functions = candidate.program.bodies()

        def run(function, arguments):
            values, block = (
                dict(zip(function.definitions(), arguments, strict=False)),
                function.entry,
            )
            while block:
                for call in function.blocks[block].statements:
                    name, *rest = call.operands
                    yield from run(functions[name[1:]], rest) if name[1:] in functions else [name]
                way = function.blocks[block].exit
                block = way.targets and way.targets[values.get(way.value, way.value) == "false"]

        return "f" in functions and list(run(functions["f"], ())) == ["@a", "@b", "@a"]

    steps = []
    result = reduce(document, trace, on_step=lambda _, step: steps.append(step.size))
    assert result.after[:2] == (1, 4)
    assert steps == sorted(steps, reverse=True)


def test_no_candidate_follows_null_or_uses_poison():
    text = """define i32 @f(ptr addrspace(3) %base, i32 %n) {
      %slot = load ptr addrspace(1), ptr addrspace(3) %base
      %d = load i32, ptr addrspace(1) %slot  %q = sdiv i32 %n, %d  ret i32 %q }"""
    seen = []
    reduce(
        parse_document(text.encode(), "x.ll"),
        lambda c: seen.append(c.render()) or b"sdiv" in seen[-1],
    )
    assert len(seen) > 5
    assert not re.search(rb"null|poison|undef|sdiv i32 \S+, 0", b"".join(seen))


def test_a_type_shrinks_only_as_far_as_its_accesses_allow():
    text = """%pair = type { i8, [3 x i16], i64 }
    define void @f() { %v = alloca %pair
      %p = getelementptr %pair, ptr %v, i32 0, i32 2  store i64 1, ptr %p ret void }"""
    best = reduced(text, r"(%\w+) = alloca.*store i64 1").best.render()
    assert b"alloca i64" in best


def test_instcombine_sees_only_part_of_a_function():
    text = """define i32 @f(i32 %x) { %a = add i32 %x, 5  %b = add i32 %a, 6
      %c = mul i32 %b, 3  %d = mul i32 %c, 7  ret i32 %d }"""
    document = parse_document(text.encode(), "x.ll")
    apart = document.apply(Simplify(Aspect.COMBINATIONS, (("f", "%c"),))).render()
    assert re.findall(rb"(mul|add) i32 \S+ (\d+)", apart) == [
        (b"mul", b"3"),
        (b"add", b"33"),
        (b"mul", b"7"),
    ]


def test_a_chain_of_exception_pads_is_bypassed():
    text = """declare i32 @p(...) declare void @may() declare void @last()
    define void @f() personality ptr @p { invoke void @may() to label %ok unwind label %a
      a: %x = cleanuppad within none [] cleanupret from %x unwind label %b
      b: %y = cleanuppad within none [] cleanupret from %y unwind label %c
      c: %z = cleanuppad within none [] call void @last() [ "funclet"(token %z) ] unreachable
      ok: ret void }"""
    assert reduced(text, r"invoke.*funclet").after.blocks == 3
    assert reduced(text, r"call void @last").after[:2] == (1, 2)


def test_the_strict_mode_stops_at_an_invalid_candidate(monkeypatch):
    monkeypatch.setattr(dialect.Llvm, "zero", lambda self, type_: "1.5")
    with pytest.raises(InvalidCandidate, match="floating point constant invalid") as caught:
        reduced(
            "define i8 @f() { %x = add i8 1, 2 ret i8 %x }", "add", skip=["flatten", "constants"]
        )
    assert b"1.5" in caught.value.data
    with pytest.raises(ReducerError, match="needs a valid input"):
        reduced("define i8 @f() { ret i16 0 }", "ret")


@needs("spirv-as", "spirv-val")
@pytest.mark.parametrize("name", ["shader.spvasm", "constructs.interchange.xir"])
@pytest.mark.parametrize("strength", Strength)
def test_every_format_has_every_stand_in(name, strength):
    document = sample(name)
    abstraction = document.apply(Abstract(strength))
    assert [f.graph() for f in abstraction.outline()] == [f.graph() for f in document.outline()]
    assert objection(abstraction) is None
    if name.endswith(".xir"):
        verify(abstraction.render().decode())


@needs("glslangValidator", "spirv-val")
def test_a_shader_is_inlined_down_to_the_instruction_that_matters(tmp_path):
    source, binary = ROOT / "bench/programs/terrain.frag", tmp_path / "terrain.spv"
    subprocess.run(
        ["glslangValidator", "-V", source, "-o", binary], check=True, capture_output=True
    )
    query = bytes([105, 0, 5, 0])  # OpImageQueryLod
    result = reduce(parse_document(binary.read_bytes()), lambda c: query in c.render(), strict=True)
    assert result.after.blocks == 1 and result.after.instructions <= 4


@needs("clang-22", "opt-22")
def test_debug_information_stays_valid_through_inlining_and_thinning():
    source = (ROOT / "bench/programs/packets.c").read_bytes()
    flags = ["-xc", "-S", "-emit-llvm", "-g", "-O1", "-Xclang", "-disable-llvm-passes"]
    document = parse_document(tool("clang-22", *flags, "-o", "-", "-", data=source).stdout)
    for aspect in (Aspect.CALLS, Aspect.METADATA, Aspect.NAMES):
        document = document.apply(
            Simplify(
                aspect,
                tuple(p for p in document.parts(aspect) if isinstance(p, str) and p != "!dbg"),
            )
        )
        assert (
            tool("opt-22", "-passes=verify", "-disable-output", data=document.render()).stderr
            == b""
        )
    assert len(document.outline()) == 1
    assert b"inlinedAt" in document.render() and b"DILexicalBlock" not in document.render()


def test_values_that_feed_each_other_in_dead_code_can_be_forwarded():
    text = b"""define i8 @f() { ret i8 0
      dead: %a = add i8 %b, 0  %b = add i8 %a, 0  ret i8 %b }"""
    document = parse_document(text, "x.ll")
    edited = document.apply(Simplify(Aspect.OPERANDS, tuple(document.parts(Aspect.OPERANDS))))
    assert edited.size().instructions == 2 and objection(edited) is None
