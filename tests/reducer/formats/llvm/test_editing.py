import re
import subprocess
import zlib
from pathlib import Path

import pytest

from cfgcut.reducer.edits import Abstract, Aspect, Simplify, Strength
from cfgcut.reducer.formats.llvm import dialect as llvm_dialect
from cfgcut.reducer.formats.llvm import library, other_form
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.passes.planning import Planner
from cfgcut.reducer.reduction import reduce
from support import needs

FEATURES = Path(__file__).with_name("features.ll").read_bytes()
SOURCE = """
struct Guard { ~Guard(); };
struct Pair { int a; double b; };
int step(int); Pair make(int);
int f(int *v, int n) {
  Guard g;
  for (int i = 0; i < n; i++) {
    try {
      switch (step(v[i])) { case 1: continue; case 2: return i; case 7: n /= make(i).a; }
    } catch (int x) { if (x) break; }
  }
  return n;
}
"""
SHADER = b"""@in = internal addrspace(10) global i32 1

define void @main() #0 {
entry:
  %x = load i32, ptr addrspace(10) @in, align 4
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %latch ]
  %j = add nuw i32 %i, %x
  %small = icmp ult i32 %j, 9
  br i1 %small, label %latch, label %exit
latch:
  store i32 %j, ptr addrspace(10) @in, align 4
  br i1 true, label %loop, label %exit
exit:
  ret void
}

attributes #0 = { nounwind "hlsl.numthreads"="4,1,1" "hlsl.shader"="compute" }
"""


def assert_valid(document):
    complaint = library.ask("verify", document.render())
    assert complaint == b"", f"{complaint}\n{document.render().decode()}"


def compiled(compiler, *flags):
    command = [compiler, "-xc++", "-S", "-emit-llvm", *flags, "-o", "-", "-"]
    return subprocess.run(command, input=SOURCE.encode(), capture_output=True, check=True).stdout


def wander(data, check, salts):
    """Reduces under tests that accept at random, so that every pass meets odd inputs."""
    original = parse_document(data)
    for salt in salts:

        def test(candidate, salt=salt):
            check(candidate)
            return candidate is original or zlib.crc32(candidate.render(), salt) % 4 == 0

        assert reduce(original, test, max_tests=60).after < original.size()


@pytest.fixture
def unaided(monkeypatch):
    """The repairs must be right without LLVM's verifier to turn their mistakes away."""
    monkeypatch.setattr(llvm_dialect, "_NEEDS_VERIFIER", ())


def test_every_candidate_is_valid():
    wander(FEATURES, assert_valid, range(6))


def test_each_part_can_go_on_its_own():
    document = parse_document(FEATURES)
    edits = [Simplify(aspect, (part,)) for aspect in Aspect for part in document.parts(aspect)]
    candidates = [document.apply(edit) for edit in edits]
    assert candidates.count(None) < len(candidates) // 4
    for candidate in filter(None, candidates):
        assert_valid(candidate)


@needs("clang++-22")
@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-g"]])
def test_candidates_from_clang_are_valid(flags, unaided):
    wander(compiled("clang++-22", *flags), assert_valid, range(2))


@needs("clang++-22")
def test_candidates_with_funclets_are_valid():
    module = compiled("clang++-22", "-O1", "-fexceptions", "--target=x86_64-pc-windows-msvc")
    assert b"catchswitch" in module
    wander(module, assert_valid, range(2))


@needs("clang++-14", "opt-14")
def test_typed_pointers_stay_typed(unaided):
    def llvm_14_reads(candidate):
        command = ["opt-14", "-passes=verify", "-disable-output"]
        subprocess.run(command, input=candidate.render(), check=True)

    document = parse_document(compiled("clang++-14", "-O1"))
    llvm_14_reads(document.apply(Abstract(Strength.VALUES)))
    llvm_14_reads(reduce(document, lambda candidate: b" sdiv " in candidate.render()).best)


@pytest.mark.parametrize("strength", Strength)
def test_an_abstraction_keeps_the_graph_and_constant_predicates(strength):
    document = parse_document(SHADER)
    abstraction = document.apply(Abstract(strength))
    assert_valid(abstraction)
    (before,), (after,) = document.outline(), abstraction.outline()
    assert after.graph() == before.graph()
    assert [block.constant for block in after.blocks] == [None, None, 0, None]
    if strength is Strength.PAYLOAD:
        assert [b.payload for b in after.blocks] == [b.payload for b in before.blocks]


def test_a_result_keeps_its_entry_point_and_a_real_condition():
    def has_loop_exit(candidate):
        return re.search(rb"br i1 %\w+, label (%\w+), label (?!\1)", candidate.render()) is not None

    best = reduce(parse_document(SHADER), has_loop_exit).best
    assert_valid(best)
    text = best.render().decode()
    assert "define void @main() #0" in text and '"hlsl.shader"="compute"' in text
    assert " = load " in text
    assert not re.search(r"poison|undef|nounwind|align", text)


def test_a_bypassed_block_hands_its_value_on_to_a_phi():
    document = parse_document(b"""define i32 @f(i1 %c, i32 %x, i32 %y) {
      a: br i1 %c, label %b, label %m
      b: br label %m
      m: %p = phi i32 [ %x, %a ], [ %y, %b ]
         br label %e
      e: %q = phi i32 [ %p, %m ]
         ret i32 %q
    }""")
    edited = document.apply(Planner(document.outline()[0]).redirect("m", "e"))
    assert b"%q = phi i32 [ %x, %a ], [ %y, %b ]" in edited.render()


def test_a_landing_pad_can_outlive_its_invokes():
    def keeps_the_handler(candidate):
        return b"extractvalue { ptr, i32 }" in candidate.render()

    best = reduce(parse_document(FEATURES), keeps_the_handler).best
    assert_valid(best)
    assert best.size()[:2] == (1, 2)


def test_bitcode_is_reduced_as_bitcode():
    data = other_form(parse_document(SHADER), ".bc")
    document = parse_document(data)
    assert (document.format, document.render(), document.size().blocks) == ("bc", data, 4)
    best = reduce(document, lambda candidate: b"phi" in other_form(candidate, ".ll")).best
    assert parse_document(best.render()).size().blocks == 2


@needs("clang++-14", "llvm-dis-14", "llvm-as-14")
def test_old_bitcode_stays_readable_by_the_llvm_that_wrote_it():
    command = ["llvm-as-14", "-o", "-"]
    text = compiled("clang++-14", "-O1")
    data = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    smaller = parse_document(data).apply(Abstract(Strength.GRAPH))
    subprocess.run(["llvm-dis-14"], input=smaller.render(), capture_output=True, check=True)
