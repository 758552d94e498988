"""What the SPIR-V interpreter computes, held to lavapipe and SwiftShader."""

import sys
from random import Random

import pytest
from shader_support import (
    STEPS,
    compiled,
    drivers,
    edited,
    meaning,
    needs_glslang,
    run,
    shader,
    words,
)

from cfgcut.reducer.meaning.given import GivenInput
from cfgcut.reducer.meaning.runs import Agreement, Doubt, End, Witness
from cfgcut.reducer.shaders.devices import Mishap, NoResult, departure
from cfgcut.reducer.shaders.values import Unknown
from support import ROOT

sys.path.append(str(ROOT / "bench"))
import random_shaders

pytestmark = needs_glslang


def assert_drivers_agree(code, seeds=8):
    """Returns the runs. Each must end, and be the same on every driver that can run the shader."""
    own, confirmed = meaning(code), 0
    runs = [own.run(GivenInput(seed), STEPS) for seed in range(seeds)]
    assert [each.cause for each in runs if each.end is not End.RETURNED] == []
    for device in drivers():
        for each in runs:
            found = departure(device, each.module, each.execution)
            assert found is None or (isinstance(found, NoResult) and found.mishap is Mishap.UNFIT)
            confirmed += 1 if found is None else 0
    assert confirmed >= seeds
    return runs


@pytest.mark.parametrize("type_", "uifv")
def test_every_form_of_expression_is_within_its_bounds_on_the_drivers(type_):
    forms, rng = random_shaders.forms(type_, is_wide=False), Random(1)
    forms = [form for form in forms if "int(F)" not in form and "uint(abs" not in form]
    body = "".join(
        f"o{type_}[{k}] = {random_shaders.filled(form, rng, 0, False)};"
        for k, form in enumerate(forms)
    )
    runs = assert_drivers_agree(compiled(f"{random_shaders.HEAD}void main() {{ {body} }}"), 16)
    regions = [each.execution.regions[0, 1] for each in runs]
    known = {
        start
        for region in regions
        for start in region.written
        if start not in region.marks or not isinstance(region.marks[start].value, Unknown)
    }
    assert known == regions[0].written  # so no form agrees only by being left open


LAYOUTS = """
    struct Inner { vec3 v; uint n; mat2x3 m; };
    layout(std140, set = 2, binding = 5) uniform U { float f[3]; layout(row_major) mat3x2 r;
                                                     Inner i; } u;
    layout(std430, set = 1, binding = 0) buffer S { uvec2 head; Inner items[]; } s;
    layout(push_constant) uniform P { layout(offset = 8) ivec2 k; } p;
    layout(constant_id = 3) const uint N = 5u;
    const uint M = N * 2u + 1u;
    uint table[M];
    void bump(inout uint n, out vec2 halves) { n += M; halves = vec2(n) * 0.5; }
"""
NARROW = """
    layout(std430, binding = 4) buffer Narrow { int8_t b[6]; uint16_t h[3]; float16_t f[2];
                                                int64_t w; double d; } n;
"""
SHARED = "shared uint sums[8]; shared uint total;"


@pytest.mark.parametrize(
    ("body", "size", "declarations"),
    [
        (
            """Inner copy = u.i; vec2 halves; bump(copy.n, halves); s.items[1] = copy;
            s.items[0].m[1].yz = u.r * copy.v + halves + u.f[p.k.y & 1] + u.r[2];
            for (uint k = 0u; k < M; k++) table[k] = k * k;
            s.head = uvec2(table[a[0] % M], s.items.length());""",
            1,
            LAYOUTS,
        ),
        (
            """uint carry, high, low; o[0] = uaddCarry(a[0], a[1], carry); o[1] = carry;
            o[2] = usubBorrow(a[0], a[1], carry); o[3] = carry; umulExtended(a[2], a[3], high, low);
            o[4] = high; o[5] = low; int e; y[0] = frexp(x[0], e); o[6] = uint(e);
            y[1] = modf(x[1], y[2]);
            switch (a[4] & 7u) { case 1u: o[7] = 5u; case 4u: o[8] = 6u; }""",
            1,
            "",
        ),
        (
            """n.b[1] = n.b[0] * int8_t(3) - n.b[5]; n.h[2] = uint16_t(n.b[2]) >> 3;
            n.f[1] = n.f[0] * float16_t(x[0]); n.w = n.w * int64_t(n.b[3]) + (n.w >> 40);
            n.d = n.d * 0.5lf + double(n.f[0]); o[0] = unpackUint2x32(uint64_t(n.w)).y;""",
            1,
            NARROW,
        ),
        (
            """if (id == 0u) total = 0u; sums[id] = a[id]; barrier();
            atomicMax(total, sums[7u - id]); barrier();
            for (uint k = 4u; k > 0u; k >>= 1) { if (id < k) sums[id] += sums[id + k]; barrier(); }
            atomicAdd(o[0], sums[0] + total); atomicOr(o[1], 1u << id);""",
            8,
            SHARED,
        ),
        (
            """uint v = a[id]; o[id] = subgroupShuffleXor(v, 1u) + subgroupQuadSwapDiagonal(v);
            if (subgroupElect()) atomicOr(o[8], 1u);
            atomicXor(o[9], subgroupShuffle(v, gl_SubgroupInvocationID));
            uint sum = subgroupAdd(v); if (subgroupElect()) atomicAdd(o[10], sum);""",
            8,
            "",
        ),
    ],
    ids=["layouts and calls", "two results", "narrow and wide", "shared memory", "subgroups"],
)
def test_drivers_agree(body, size, declarations):
    assert_drivers_agree(shader(body, size, declarations), 4)


def test_a_driver_that_computes_something_else_departs():
    code = shader("o[0] = a[0] + 1u; y[0] = x[0] / 3.0;")
    expected = run(code, a=[4], x=[1.0]).execution
    for old, new in (("OpIAdd", "OpISub"), ("OpConstant %float 3", "OpConstant %float 3.0001")):
        assert departure(drivers()[0], meaning(edited(code, old, new)).module, expected)


def compared(first, second, **buffers):
    before = run(shader(first), **buffers)
    return meaning(shader(first)).of(meaning(shader(second)).document).compare(before)


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("y[0] = (x[0] + x[1]) + x[2];", "y[0] = x[0] + (x[1] + x[2]);", Agreement),
        ("y[0] = x[2] / 3.0;", "y[0] = x[2] * 0.33333334;", Agreement),
        ("y[0] = x[2] * 0.0;", "y[0] = -0.0;", Agreement),
        ("y[0] = x[2] / 3.0;", "y[0] = x[2] * 0.3334;", Witness),
        ("y[0] = x[2] + 0.1;", "y[0] = x[2] + 0.10000001;", Agreement),
        ("y[0] = x[2] + 1.0;", "y[0] = x[2] + 1.0000002;", Witness),
        ("y[0] = max(-3e38, x[2]);", "y[0] = 2.0;", Witness),
        ("y[0] = sin(x[0]);", "y[0] = 7.0;", Doubt),
        ("o[0] = uint(x[2] * 6.0 / 3.0);", "o[0] = 1u;", Doubt),
    ],
)
def test_floats_match_within_what_vulkan_allows(first, second, kind):
    assert type(compared(first, second, x=[2.0**30, -(2.0**30), 1.0])) is kind


def test_a_sum_that_is_exact_only_in_this_order_is_exact_only_if_precise():
    body = "float sum = (x[0] + x[1]) + x[2]; o[0] = uint(sum + 999.0);"
    inputs = {"x": [2.0**30, -(2.0**30), 1.0]}
    assert words(run(shader(body), **inputs)) == [None]
    assert words(run(shader(f"precise {body}"), **inputs)) == [1000]


def test_what_depends_on_the_order_of_atomics_is_open():
    body = """o[4u + id] = atomicAdd(o[0], id + 1u); atomicExchange(o[1], id);
        atomicExchange(o[2], 9u); atomicAdd(o[3], 1u); atomicMin(o[3], id);
        o[8u + id] = atomicAdd(o[6u + id], 5u);"""
    found = words(run(shader(body, 2), o=[0] * 10))
    assert found == [3, None, 9, None, None, None, 5, 5, 0, 0]


def test_what_depends_on_the_subgroups_is_open_unless_their_size_is_given():
    body = """o[id] = subgroupInclusiveAdd(a[id]); o[8u + id] = subgroupClusteredMax(a[id], 2u);
        o[16u + id] = subgroupBallotBitCount(subgroupBallot(a[id] > 3u));"""
    code, a = shader(body, 8), list(range(1, 9))
    pairs = [2, 2, 4, 4, 6, 6, 8, 8]
    assert words(run(code, a=a)) == [None] * 8 + pairs + [None] * 8
    scans, counts = [1, 3, 6, 10, 5, 11, 18, 26], [1] * 4 + [4] * 4
    assert words(run(code, {"subgroup_size": 4}, a=a)) == scans + pairs + counts


def test_at_relaxed_precision_only_small_integers_are_known():
    body = """mediump uint small = a[0], large = a[1]; mediump float f = x[0];
        o[0] = small * small; o[1] = large >> 8; o[2] = small << 14; o[3] = uint(f);"""
    assert words(run(shader(body), a=[3, 70000], x=[2.0])) == [9, None, None, None]


def test_workgroups_get_their_own_ids_and_shared_memory():
    body = "s = gl_WorkGroupID.y; o[gl_GlobalInvocationID.y * 2u + gl_WorkGroupID.x] = s + 7u;"
    code = shader(body, 1, "shared uint s;")
    assert words(run(code, {"workgroups": [2, 2, 1]})) == [7, 7, 8, 8]
