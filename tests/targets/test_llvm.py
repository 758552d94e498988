"""Real tools on generated modules, and real tools wrapped so that they have a known bug."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.compiler.errors import MissingTool
from cfgcut.compiler.ir.features import Feature
from cfgcut.compiler.ir.text import parse
from cfgcut.fuzz.generator import generate
from cfgcut.fuzz.generator.features import OF_COROUTINES
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Kind, Outcome, failure
from support import needs, needs_package


def target(name, **options):
    return open_target(TargetSpec(name, None, tuple(options.items())))


def module(body):
    return parse(f"cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\n{body}", "test.cfg")


@needs("spirv-val")
def test_a_batch_for_spirv_gives_each_module_its_own_verdict():
    chosen = target("llvm-spirv")
    modules = [generate(seed, 4 + seed % 4, "loops", features=()) for seed in range(48)]
    assert not any("more than once" in each.detail for each in chosen.check_batch(modules))


def counting(step):
    """Adds `step` until it passes 40."""
    return module(
        f"a:\n x = id\n jump b\nb:\n x = add x, {step}\n c = lt x, 40\n branch c, b, e\n"
        "e:\n out[0] = x\n return\n"
    )


def outcomes(verdicts):
    return [verdict.signature or verdict.outcome for verdict in verdicts]


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("llvm-o2", "llvmlite"),
        ("llvm-coro", "llvmlite"),
        ("llvm-amdgpu", "llvmlite"),
        pytest.param("llvm-wasm", "llvmlite", marks=needs_package("wasmtime")),
        pytest.param("llvm-wasm", "opt-19", marks=[needs("llc-19"), needs_package("wasmtime")]),
        pytest.param("llvm-coro", "opt-14", marks=needs("opt-14")),
        pytest.param("llvm-coro", "opt-19", marks=needs("opt-19")),
        pytest.param("llvm-structurize", "opt-14", marks=needs("opt-14")),
        pytest.param("llvm-structurize", "opt-22", marks=needs("opt-22")),
    ],
)
def test_small_plain_modules_pass(name, tool):
    profile = "coroutines" if name == "llvm-coro" else "loops"
    features = set(Feature) - set(OF_COROUTINES)  # LLVM 14 and 19 have bugs in those
    modules = [
        replace(generate(seed, 6, profile, features=features), settings=()) for seed in range(3)
    ]
    verdicts = target(name, tool=tool).check_batch(modules)
    assert outcomes(verdicts) == ["pass"] * 3
    if name != "llvm-amdgpu":
        counters = dict(verdicts[0].counters)
        assert 0 < counters["edges_executed"] <= counters["edges"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("a:\n out[0] = x\n return\n", "undefined"),
        ("a:\n x = freeze x\n out[0] = x\n return\n", "undefined"),
        ("a:\n jump a\n", "does not end"),
        ("a:\n unreachable\n", "unreachable"),
    ],
)
def test_a_module_that_excuses_the_compiler_is_invalid(body, why):
    verdict = target("llvm-o2").check(module(body))
    assert verdict.outcome is Outcome.INVALID
    assert why in verdict.detail


@needs("opt-19")
def test_an_edge_from_a_dead_block_is_no_second_entry():
    looping = module(
        "a:\n c = true\n jump b\nb:\n jump d\nd:\n branch c, e, b\ne:\n return\ndead:\n jump d\n"
    )
    assert target("llvm-structurize", tool="opt-19").check(looping).outcome is Outcome.PASS


@needs("opt-14")
def test_opt_and_the_jit_lay_a_frame_out_alike():
    text = (
        "cfg 1\noutput out[1]\nvar x: u32\nvar w: u64\nvar a: u32[3]\n"
        "a:\n x = id\n a[x] = x\n w = cast x\n w = mul w, 0x100000001\n suspend b\n"
        "b:\n w = shr w, 16\n x = a[x]\n out[x] = x\n x = cast w\n out[0] = x\n return\n"
    )
    assert target("llvm-coro", tool="opt-14").check(parse(text, "a.cfg")).outcome is Outcome.PASS


BUGGY_OPT = """
case "$*" in *--version*) exec opt-22 --version;; esac
file=-; out=/dev/stdout; case "$*" in *" -o "*) file=$3; out=$5; set -- "$1" "$2";; esac
text=$(cat $file)
case "$*" in *unify-loop-exits*)
  case "$text" in *", 13"*) echo "LLVM ERROR: unlucky block %b$$" >&2; exit 1;; esac
  text=$(echo "$text" | sed 's/, 7$/, 8/; s/, 9$/, 0/');;
esac
echo "$text" | opt-22 "$@" > $out
"""


@needs("opt-22", "lli-22")
def test_each_failure_in_a_batch_is_traced_to_its_case_and_pass(script, reproduce):
    tool = script("opt", BUGGY_OPT)
    Path(tool).with_name("lli").symlink_to(shutil.which("lli-22"))
    buggy = target("llvm-structurize", tool=tool)
    modules = [counting(step) for step in (5, 7, 13, 9, 6)]
    verdicts = buggy.check_batch(modules)
    wrong = "unify-loop-exits changes what the function computes"
    assert outcomes(verdicts) == [
        "pass",
        wrong,
        "unlucky block %_ [unify-loop-exits]",
        wrong,
        "pass",
    ]
    assert verdicts[1].detail == "instance 0: out[0] is 0x28, and should be 0x2a"
    assert "does not end" in verdicts[3].detail
    assert buggy.check_for(modules[0], verdicts[1]).outcome is Outcome.PASS
    assert buggy.check_for(modules[1], verdicts[1]) == verdicts[1]
    assert buggy.explain(modules[1], verdicts[1]).startswith("Guilty pass: unify-loop-exits.")
    found = buggy.reproducer(modules[1], verdicts[1])
    assert reproduce(found.files, found.command) == 1
    script("opt", 'exec opt-22 "$@"')
    assert reproduce(found.files, found.command) == 0


@needs("opt-22")
def test_bisection_names_an_optional_pass(script):
    body = (
        'out=$(opt-22 "$@" 2>"$0.log"); cat "$0.log" >&2\n'
        'case "$*" in *limit=[0-9]*) grep -q "T: running.*InstCombine\\|T: running.*instcombine" '
        '"$0.log" && exit 1;; esac; echo "$out"'
    )
    buggy = target("llvm-o2", tool=script("opt", body))
    capture = Capture(".ll", b"define void @f() {\n  ret void\n}\n")
    said = buggy.explain(capture, buggy.check_capture(capture))
    assert said.lower().startswith("guilty pass: instcombine")


@pytest.mark.parametrize(
    "name", ["llvm-coro", pytest.param("llvm-wasm", marks=needs_package("wasmtime"))]
)
def test_a_wrong_results_reproducer_needs_only_pip_and_checks_the_result(name, reproduce):
    sound, verdict = target(name), failure(Kind.WRONG_RESULT, "any")
    right, other = (sound.reproducer(counting(step), verdict) for step in (5, 6))
    assert reproduce(right.files, right.command) == 0
    assert reproduce((other.files[0], *right.files[1:]), right.command) == 1


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("llvm-o2", "llvmlite"),
        ("llvm-amdgpu", "llvmlite"),
        pytest.param("llvm-amdgpu", "llc-14", marks=needs("llc-14")),
        pytest.param("llvm-structurize", "opt-22", marks=needs("opt-22")),
    ],
)
def test_a_capture_is_verified_and_an_endless_one_is_no_failure(name, tool):
    chosen = target(name, tool=tool)
    endless = b"define void @f0() {\na:\n  br label %b\nb:\n  br label %b\n}\n"
    assert chosen.check_capture(Capture(".ll", endless)).outcome is Outcome.PASS
    undominated = b"define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"
    for broken in (b"define", undominated):
        assert chosen.check_capture(Capture(".ll", broken)).outcome is Outcome.INVALID


def test_llvm_spirv_refuses_an_irreducible_graph():
    tangle = module(
        "a:\n c = true\n branch c, b, d\nb:\n jump d\nd:\n branch c, e, b\ne:\n return\n"
    )
    chosen = target("llvm-spirv", validator="none")
    assert outcomes(chosen.check_batch([tangle, counting(5)])) == ["invalid", "pass"]
    assert (
        chosen.check_capture(Capture(".ll", chosen.form.write(tangle))).outcome is Outcome.INVALID
    )


@needs("llc-14")
def test_a_tool_without_the_back_end_is_missing_and_no_finding():
    with pytest.raises(MissingTool, match="cannot compile an empty function"):
        target("llvm-spirv", tool="llc-14")
