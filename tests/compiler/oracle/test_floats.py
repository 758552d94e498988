"""Which modules keep their meaning under each language's rules for floats."""

import subprocess

import pytest
from on_devices import device_or_skip
from printed import through_glslang

from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir import Type
from cfgcut.compiler.ir.text import load, parse
from cfgcut.compiler.oracle.floats import FloatRules, float_hazard
from cfgcut.compiler.running import run
from cfgcut.fuzz.generator import generate
from cfgcut.targets.forms import render_module
from cfgcut.targets.oracles.expectation import Expectation, expect
from support import SAMPLES, needs

REASSOCIATED = load(SAMPLES / "float-reassociated.cfg")
STORED = "h = ftoi f; out[0] = h"


def kernel(code):
    """`f` starts as -3, which no compiler can know."""
    text = (
        "cfg 2; set workgroup-size 2; function plus(x: f32, y: f32): f32 {; a:; x = fadd x, y;"
        "return x; }; output out[1]; var h: u32; var f, g, unset: f32; var c: bool; var a: f32[2];"
        f"entry:; h = id; h = shr h, 20; h = sub h, 3; f = itof h; {code}; return"
    )
    return parse(text.replace(";", "\n"))


def rules_that_object(module):
    assert isinstance(expect(module), Expectation)
    return {rules for rules in FloatRules if float_hazard(module, rules, 4, 1000)}


@pytest.mark.parametrize(
    "code",
    [
        f"f = fadd f, 16777216; f = fadd f, 1; {STORED}",
        f"f = fsub 16777215, 16777214; g = itof h; f = fmul f, g; {STORED}",
        f"g = fmul f, 0; g = fmul g, 5001; f = fmul g, 5001; {STORED}",
        f"f = fadd f, 4100; f = fsub f, 4096; f = fmul f, 4097; {STORED}",
        f"f = fadd f, 16777000; a[1] = f; g = a[1]; f = fneg g; f = fsub f, 215; {STORED}",
        f"f = fadd f, 16777000; g = f; f = select true, g, 0; f = plus(f, 215); {STORED}",
        f"f = fadd f, 16777000; g = freeze f; barrier; f = fadd f, 215; {STORED}; barrier",
        "f = fadd f, 16777000; c = flt f, -999; h = cast c; out[0] = h",
        "jump b; b:; f = fadd f, 4000000; f = fsub f, 3999999; c = flt f, 3; branch c, b, e; e:",
    ],
    ids=[
        *("sum", "cancellation", "factor of zero", "multiplied out", "through an array"),
        *("through a call", "in lockstep", "comparison", "round a loop"),
    ],
)
def test_floats_that_could_round_in_another_order(code):
    assert rules_that_object(kernel(code)) == {FloatRules.REARRANGED}


@pytest.mark.parametrize(
    "code", ["f = fmul f, 16777216; f = fmul f, f; h = ftoi f", "f = itof 0x7fffffff; h = ftoi f"]
)
def test_a_conversion_that_may_overflow_counts_even_if_nothing_reads_it(code):
    assert rules_that_object(kernel(code)) == {FloatRules.IN_ORDER, FloatRules.REARRANGED}


@pytest.mark.parametrize(
    "code",
    [
        f"f = fadd f, 16777212; f = fadd f, 1; {STORED}",
        f"f = fmul f, 4000; f = fmin f, 9; f = fmax f, -9; f = fmul f, 1000000; {STORED}",
        "c = flt -16777216, 16777216; h = cast c; out[0] = h",
        f"g = fmul f, 16777216; {STORED}",
        "h = ftoi unset",
    ],
    ids=["at the limit", "clamped", "leaves compared", "unused overflow", "unwritten"],
)
def test_floats_that_are_exact_in_any_order(code):
    assert rules_that_object(kernel(code)) == set()


def test_generated_floats_are_exact_in_any_order():
    modules = [generate(seed, 30, features=["floats", "signed", "calls"]) for seed in range(100)]
    assert sum(Type.F32 in module.types() for module in modules) > 25
    assert not any(float_hazard(module, FloatRules.REARRANGED, 8, 5000) for module in modules)


@needs("glslangValidator", "spirv-val", "spirv-dis")
@pytest.mark.parametrize("idioms", ["", "no-scoped,no-compound"])
def test_all_float_arithmetic_is_precise_in_glsl_and_spirv(idioms):
    text = (
        "cfg 2; function both(x: f32): f32, f32 {; a:; x = fmul x, 3; x = fneg x; return x, x; };"
        f"{'set recipe.idioms ' + idioms if idioms else ''}; output out[1]; var h: u32;"
        "var f, g: f32; var c: bool; entry:; h = id; f = itof h; f = fadd f, 2; f, g = both(f);"
        "f = fsub f, g; c = flt f, 1; branch c, a, b; a:; g = fadd g, 1; jump e; b:;"
        "g = fmul g, 2; jump e; e:; g = fsub g, 5; h = ftoi g; out[0] = h; return"
    )
    module = parse(text.replace(";", "\n"))
    for code in (through_glslang(module), render_module(module, ".spv")):
        lines = subprocess.check_output(["spirv-dis", "-"], input=code).decode().splitlines()
        words = [line.split() for line in lines]
        arithmetic = {w[0] for w in words if {"OpFAdd", "OpFSub", "OpFMul", "OpFNegate"} & set(w)}
        assert len(arithmetic) == 7
        assert {w[1] for w in words if "NoContraction" in w} == arithmetic
    assert b"precise float g" in render_module(module, ".hlsl")


def test_run_gives_the_right_floats_or_refuses():
    found = run(REASSOCIATED, device_or_skip("vulkan"), instances=4).outputs["out"]
    assert found == [[(1 << 24) - 1 - instance] for instance in range(4)]
    with pytest.raises(UserError, match="may rearrange"):
        run(REASSOCIATED, device_or_skip("wgpu"), instances=4)
