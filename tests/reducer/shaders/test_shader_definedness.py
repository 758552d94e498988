"""Where the SPIR-V interpreter finds a shader undefined, cannot tell, or refuses it."""

import subprocess
from array import array
from contextlib import suppress
from random import Random

import pytest
from shader_support import STEPS, compiled, meaning, needs_glslang, run, sample, shader, words

from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.meaning.given import GivenInput, input_of
from cfgcut.reducer.meaning.runs import End
from cfgcut.reducer.meaning.stale import Scratch, search_scratch

pytestmark = needs_glslang

SHARED = "shared uint s[4];"
COHERENT = "layout(std430, binding = 4) coherent buffer C { uint c[]; };"
EXCHANGE = "{0}[id] = id; {1} a[id] = {0}[1u - id];"


@pytest.mark.parametrize(
    ("body", "size", "cause", "place"),
    [
        ("uint u; if (a[0] > 9u) u = 1u; o[0] = u;", 1, "uninitialised read of u at", "OpStore"),
        ("uint u[2]; u[0] = 1u; if (u[a[1]] > 0u) o[0] = 1u;", 1, "read of u at `%", "OpBranchC"),
        ("o[0] = s[1];", 1, "an uninitialised read of s", "OpStore"),
        ("uint u[2] = uint[](1u, 2u); o[0] = u[a[2]];", 1, "with 2 of 2", "OpAccessChain"),
        ("o[0] = a[4];", 1, "reads A.a[4], past the buffer's 16 bytes", "OpLoad"),
        ("o[a[0] - 1u] = 1u;", 1, "writes O.o[4294967295], past", "OpStore"),
        ("o[0] = a[1] / a[0];", 1, "divides by zero", "OpUDiv"),
        ("o[0] = 1u << (a[2] * 16u);", 1, "a shift by the operand's width", "OpStore"),
        ("o[0] = uint((int(a[0]) - 7) % 3);", 1, "a remainder with a negative", "OpStore"),
        ("o[0] = id;", 2, "race: invocation 1 writes O.o[0], which another writes", "OpStore"),
        (EXCHANGE.format("s", ""), 2, "a race", "OpStore"),
        ("atomicAdd(o[0], 1u); a[id] = o[0];", 2, "a race", "OpAtomicIAdd"),
        ("if (id == 0u) barrier();", 2, "invocation 0 to a barrier without 1", "OpControlB"),
        ("for (uint k = 0u; k < 2u; k++) if (k == id) barrier();", 2, "barrier", "OpControlB"),
    ],
)
def test_undefined_behaviour_is_named_with_its_place(body, size, cause, place):
    found = run(shader(body, size, SHARED), a=[0, 1, 2, 3])
    assert found.end is End.UNDEFINED
    assert cause in found.cause and place in found.place and "of main" in found.place


@pytest.mark.parametrize(
    "body",
    [
        EXCHANGE.format("s", "barrier();"),
        EXCHANGE.format("c", "memoryBarrierBuffer(); barrier();"),
        "uint other = a[1u - id]; barrier(); a[id] = other;",
        "uvec2 v; v.x = 1u - id; uvec2 w = v; a[id] = w.x | (w.y & 0u);",
    ],
)
def test_what_is_ordered_or_unused_is_defined(body):
    assert words(run(shader(body, 2, SHARED + COHERENT), a=[0, 1]), 0) == [1, 0]


def test_a_barrier_orders_nothing_between_workgroups():
    body = "c[gl_WorkGroupID.x] = 1u; memoryBarrierBuffer(); barrier(); o[gl_WorkGroupID.x] = c[0];"
    found = run(shader(body, 1, COHERENT), {"workgroups": [2, 1, 1]})
    assert found.end is End.UNDEFINED and "a race" in found.cause


@pytest.mark.parametrize(
    ("body", "size", "cause"),
    [
        ("if (x[0] / 3.0 * 3.0 < x[0]) o[0] = 1u;", 1, "rounding may turn either way"),
        ("o[1u + atomicAdd(a[0], 1u)] = id;", 2, "the order of atomic operations"),
        ("if (id == 0u) while (atomicOr(a[0], 0u) == 0u); else atomicOr(a[0], 1u);", 2, "waits"),
        (EXCHANGE.format("o", "barrier();"), 2, "may have a race"),
        (EXCHANGE.format("s", "subgroupBarrier();"), 2, "subgroup barrier"),
        ("s[id] = id; subgroupBarrier(); o[s[1u - id]] = 1u;", 2, "subgroup barrier"),
        ("if (subgroupElect()) s[gl_SubgroupID] = 1u;", 32, "every subgroup size, since with 4"),
        (
            "if (id == 0u) return; if (id == 1u) a[0] = 1u; o[id] = subgroupAdd(id);",
            4,
            "need not have reconverged",
        ),
    ],
)
def test_what_is_up_to_the_driver_decides_nothing(body, size, cause):
    own = meaning(shader(body, size, SHARED))
    found = own.run(own.checked(input_of({"buffers": {"a": [0, 0], "x": [1.0]}})), 20_000)
    assert found.end is End.UNSURE and cause in found.cause and found.place


def test_an_endless_shader_is_stopped():
    counting = meaning(shader("while (a[0] == a[0]) atomicAdd(o[0], 1u);", 2))
    assert counting.run(GivenInput(), 5_000).end is End.RUNNING
    assert (
        meaning(shader("while (a[0] == a[0]) o[0]++;")).run(GivenInput(), 5_000).end is End.RUNNING
    )


IMAGE = "layout(binding = 4, r32ui) uniform uimage2D picture;"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: compiled("#version 450\nvoid main() {}", "frag"), "the Fragment shader main"),
        (
            lambda: shader("o[0] = imageLoad(picture, ivec2(0)).x;", 1, IMAGE),
            "picture.*image.*OpLoad",
        ),
        (
            lambda: shader("o[0] = b[1].n;", 1, "layout(binding = 4) buffer B { uint n; } b[2];"),
            "array of",
        ),
    ],
)
def test_what_is_not_executed_is_refused_by_name(make, message):
    with pytest.raises(ReducerError, match=f"cannot execute .*{message}"):
        meaning(make())


def test_a_damaged_module_gets_an_answer_or_one_message():
    code, rng, ends = array("I", sample("collatz.comp")), Random(1), set()
    for _ in range(150):
        damaged = array("I", code)
        damaged[rng.randrange(5, len(code))] = rng.choice([0, 1, 7, 2**31, rng.choice(code)])
        with suppress(ReducerError):
            own = meaning(damaged.tobytes())
            found = own.run(GivenInput(), 2_000)
            ends.add((found.end, bool(own.account(found).end)))
    assert {(End.RETURNED, True), (End.UNSUPPORTED, True)} <= ends


def test_an_image_that_is_not_used_does_no_harm():
    assert words(run(shader("o[0] = 3u;", 1, IMAGE))) == [3]


def test_debug_information_gives_the_line_and_any_entry_name_will_do():
    source = "#version 450\nlayout(binding = 0) buffer B { uint n; };\nvoid main() {\nn = 1u / n; }"
    code = compiled(source, flags="-V -g -e other --source-entrypoint main")
    found = run(code, n=[0])
    assert meaning(code).entry == "other" and found.place.endswith("a.comp:4")
    assert words(run(compiled(source, flags="-V -gVS"), n=[1]), 0) == [1]


def test_assembly_and_either_byte_order_mean_the_same():
    code = sample("collatz.comp")
    swapped = array("I", code)
    swapped.byteswap()
    text = subprocess.check_output(["spirv-dis", "-"], input=code)
    runs = [run(each, src=[24] * 8) for each in (code, swapped.tobytes(), text)]
    assert [words(each) for each in runs] == [[178050] * 8] * 3
    outline = meaning(text).document.outline()
    assert runs[2].entered < {(f.name, block.label) for f in outline for block in f.blocks}


def test_drawn_inputs_use_the_constants_and_have_lengths_that_fit():
    own = meaning(shader("if (a[700] == 123456u) o[5000] = 1u;"))
    runs = [own.run(GivenInput(seed), STEPS) for seed in range(64)]
    assert all(each.end is End.RETURNED for each in runs)
    hit = next(each for each in runs if each.execution.regions[0, 1].written)
    assert len(words(hit)) == 5001
    assert words(own.run(own.input_of(hit), STEPS)) == words(hit)


def test_a_candidate_gets_no_longer_buffers_than_the_input_needed():
    first = meaning(shader("o[3] = 1u;"))
    candidate = first.of(meaning(shader("o[4] = 1u;")).document)
    assert candidate.run(GivenInput(), STEPS).end is End.UNDEFINED


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"buffers": {"nothing": [1]}}, r"no buffer nothing; it has .*O \(binding 0.1\)"),
        ({"buffers": {"o": {"size": 10**12}}}, "o is longer than"),
        ({"arguments": [1]}, "takes no `arguments`"),
        ({"values": {"workgroups": [0, 1, 1]}}, "three counts"),
        ({"values": {"subgroup_size": 3}}, "is one of"),
        ({"values": {"thread": 3}}, "'thread'"),
    ],
)
def test_a_bad_input_is_refused(fields, message):
    with pytest.raises(ReducerError, match=message):
        meaning(shader("o[3] = 1u;")).checked(input_of(fields))


@pytest.mark.parametrize("name", ["Pool", "pool", "binding 0.4"])
def test_a_stale_bit_is_named_with_its_field_and_its_read(name):
    pool = """struct Frame { uint pc; vec2 at; uint flags; };
        layout(std430, binding = 4) buffer Pool { Frame frames[]; } pool;"""
    body = """pool.frames[1].pc = 2u; pool.frames[1].flags |= 1u;
        o[0] = pool.frames[1].pc + ((pool.frames[1].flags & 5u) == 5u ? 1u : 0u);"""
    scratch = Scratch(meaning(shader(body, 1, pool)), name)
    (word,) = scratch.fewest(search_scratch(scratch).witnesses[0]).words
    assert (word.offset, word.mask, word.read.field) == (40, 4, "pool.frames[1].flags")
    assert "OpLoad" in word.read.place
