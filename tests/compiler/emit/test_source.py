"""Printed source reads as it should, is defined, and computes what the interpreter does."""

import re
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest
from on_devices import device_or_skip
from printed import (
    IDIOM_PATTERNS,
    cases,
    through_glslang,
    tool,
    with_idioms,
    wrong_on_host,
    wrong_on_vulkan,
    wrong_on_wgpu,
)

from cfgcut.compiler.emit.source import LANGUAGES, emit_source
from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir import Block, Branch, Compute, Op, Return, u32
from cfgcut.compiler.ir.text import load, parse
from cfgcut.compiler.recipe import Idiom
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.generator import generate
from cfgcut.targets.oracles.expectation import expect
from support import needs


@cache
def sample(size):
    return list(islice(cases(), size))


@needs("gcc", "clang-22")
@pytest.mark.parametrize(("suffix", "size"), [(".c", 60), (".cu", 15), (".cl", 15)])
def test_it_is_defined_and_agrees_with_the_interpreter_on_the_host(suffix, size):
    compilers = ["clang-22", "gcc"] if suffix == ".c" else ["clang-22"]
    assert wrong_on_host(sample(size), suffix, *compilers) == []


@needs("gcc")
def test_that_check_can_fail():
    right, wrong = (module_of(f"a:; out[0] = {n}; return") for n in (1, 2))
    assert wrong_on_host([(7, wrong, expect(right))], ".c", "gcc") == [7]


@needs("clang-22")
def test_opencl_is_valid():
    texts = [emit_source(module, LANGUAGES[".cl"], f"k{seed}") for seed, module, _ in sample(15)]
    tool(["clang-22", "-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-"], "\n".join(texts))


@needs("glslangValidator", "spirv-val")
def test_glsl_runs_on_the_vulkan_device():
    """Seed 7 reduces to the bug of `lavapipe-22-divergent-loop`, which Mesa 22.3 has.

    So it must be wrong on just the drivers that get that fixture wrong, and no other seed may be.
    """
    device = device_or_skip("vulkan")
    known = load(BUILT_IN / "lavapipe-22-divergent-loop" / "module.cfg")
    has_the_bug = wrong_on_vulkan([("known", known, expect(known))], device) == ["known"]
    assert wrong_on_vulkan(sample(10), device) == ([7] if has_the_bug else [])


def test_wgsl_runs_on_the_wgpu_device():
    assert wrong_on_wgpu(sample(8), device_or_skip("wgpu")) == []


def module_of(blocks):
    """`if N a b` stands for a branch on `x < N`, and `x+N` for an addition."""
    blocks = re.sub(r"if (\d) (\w+) (\w+)", r"c = lt x, \1; branch c, \2, \3", blocks)
    blocks = re.sub(r"\b([xi])\+(\d)", r"\1 = add \1, \2", blocks)
    blocks = blocks.replace("END", "out[0] = x; return")
    return parse(f"cfg 2; output out[1]; var x, i: u32; var c: bool; {blocks}".replace(";", "\n"))


def printed(blocks, idioms="", suffix=".hlsl"):
    """From after `x` is set, on one line."""
    module = with_idioms(module_of(f"s:; x = id; out[0] = x; jump a; {blocks}"), idioms)
    text = " ".join(emit_source(module, LANGUAGES[suffix]).split())
    return re.sub(r"out_\[\w+\] = x;", "OUT", text).partition("OUT ")[2].removesuffix(" }")


COUNTED = "a:; i = 0; jump h; h:; c = lt i, 3; branch c, b, e; b:; x+2; i+1; jump h; e:; END"
REPEATED = "a:; x+2; if 9 a e; e:; END"
BOTH = "a:; if 5 b e; b:; if 3 e d; d:; x+2; jump e; e:; END"
SKIPPED = "a:; if 5 b d; b:; x+2; if 3 e d; d:; x+3; jump e; e:; END"
PLAIN_IF = "a:; if 5 b e; b:; x+2; jump e; e:; END"
PICKED = "a:; if 5 b d; b:; x = 1; jump e; d:; x+3; jump e; e:; END"
FALLING = "a:; index x, 0: b, 1: d, default: e; b:; x+2; jump d; d:; x+3; jump e; e:; END"
ONE_CASE = "a:; index x, 0: b, default: e; b:; x+2; jump e; e:; END"
THREE_WAYS = (
    "a:; index x, 0: b, 1: e, 2: f, default: d; b:; x+2; jump e; d:; x+3; jump e; e:; END; "
    "f:; return"
)
CONTINUED = (
    "a:; if 9 b e; b:; index x, 0: d, default: f; d:; x+2; if 3 a g; f:; x+3; jump g; "
    "g:; x+4; jump a; e:; END"
)
TANGLED = "a:; if 5 b d; b:; x+2; jump d; d:; x+3; if 9 b e; e:; END"


@pytest.mark.parametrize(
    ("blocks", "idioms", "text"),
    [
        (COUNTED, "", "for (uint i = 0u; i < 3u; i++) { x += 2u; } OUT"),
        (COUNTED, "no-for", "uint i = 0u; while (i < 3u) { x += 2u; i++; } OUT"),
        (
            COUNTED,
            "no-for,no-while,no-scoped,no-compound",
            "i = 0u; for (;;) { if (i >= 3u) break; x = x + 2u; i = i + 1u; } OUT",
        ),
        (REPEATED, "", "do { x += 2u; } while (x < 9u); OUT"),
        (REPEATED, "no-do-while", "for (;;) { x += 2u; if (x >= 9u) break; } OUT"),
        (BOTH, "", "if (x < 5u && x >= 3u) { x += 2u; } OUT"),
        (BOTH, "no-logic", "if (x < 5u) { if (x >= 3u) { x += 2u; } } OUT"),
        (
            SKIPPED,
            "",
            "do { if (x < 5u) { x += 2u; if (x < 3u) break; } x += 3u; } while (false); OUT",
        ),
        (
            SKIPPED,
            "no-once",
            "bool skip = false; if (x < 5u) { x += 2u; if (x < 3u) { skip = true; } } "
            "if (!skip) { x += 3u; } OUT",
        ),
        (PLAIN_IF, "no-nested", "bool c = x < 5u; if (c) { x += 2u; } OUT"),
        (PLAIN_IF, "once-always", "do { if (x >= 5u) break; x += 2u; } while (false); OUT"),
        (
            PLAIN_IF,
            "once-always,once-continue",
            "do { if (x >= 5u) continue; x += 2u; } while (false); OUT",
        ),
        (PICKED, "", "x = x < 5u ? 1u : x + 3u; OUT"),
        (PICKED, "no-ternary", "if (x < 5u) { x = 1u; } else { x += 3u; } OUT"),
        (FALLING, "", "switch (x) { case 0u: x += 2u; case 1u: x += 3u; break; } OUT"),
        (ONE_CASE, "", "switch (x) { case 0u: x += 2u; break; } OUT"),
        (ONE_CASE, "fall-always", "switch (x) { case 0u: x += 2u; default: OUT return; }"),
        (
            THREE_WAYS,
            "default-middle",
            "switch (x) { case 0u: x += 2u; break; default: x += 3u; break; case 1u: break; "
            "case 2u: return; } OUT",
        ),
        (
            CONTINUED,
            "",
            "while (x < 9u) { switch (x) { case 0u: x += 2u; if (x < 3u) continue; break; "
            "default: x += 3u; break; } x += 4u; } OUT",
        ),
        ("a:; if 5 b d; b:; return; d:; x+2; END", "", "if (x < 5u) return; out_[id] = x + 2u;"),
        (
            "a:; if 5 b d; b:; return; d:; x+2; END",
            "no-early-return",
            "if (x >= 5u) { out_[id] = x + 2u; }",
        ),
    ],
)
def test_idioms(blocks, idioms, text):
    assert printed(blocks, idioms) == text


def test_a_flag_that_is_set_inside_its_own_guard_is_tested_again():
    blocks = (
        "a:; if 1 b d; b:; x+2; if 2 e d; d:; x+3; if 3 f g; f:; x+4; if 4 e g; "
        "g:; x+5; jump e; e:; END"
    )
    assert printed(blocks, "no-once").endswith("} if (!skip) { x += 5u; } OUT")


def test_a_cycle_keeps_its_two_entries_only_where_there_is_goto():
    assert printed(TANGLED, suffix=".c").count("goto") == 1
    for text in (printed(TANGLED), printed(TANGLED, "no-goto", ".c")):
        assert "goto" not in text
        assert "entry = " in text


def test_a_language_that_lacks_an_idiom_gets_another():
    assert Idiom.FALL_THROUGH in LANGUAGES[".wgsl"].lacks
    assert printed(FALLING, suffix=".wgsl").count("x += 3u") == 1
    assert "continuing { break if x >= 9u; }" in printed(REPEATED, suffix=".wgsl")


def test_a_small_module_has_no_boilerplate():
    module = module_of("a:; x = id; x = sdiv x, 3; x = mul x, 5; x+1; END")
    assert emit_source(module, LANGUAGES[".cl"]) == (
        "kernel void compute(global const uint *work, global uint *out_) {\n"
        "  uint thread = get_global_id(0);\n"
        "  if (thread >= work[0]) return;\n"
        "  uint id = work[thread + 3u];\n"
        "  out_[id] = (uint)((int)id / 3) * 5u + 1u;\n"
        "}\n"
    )


@needs("gcc")
def test_no_name_is_a_keyword_a_macro_or_another_name():
    names = ["int", "linux", "NULL", "id", "work", "a.1", "a1", "a_1", "é", "u32", "kernel", "skip"]
    code = "".join(f"{name} = id\nout[0] = {name}\nout[1] = {name}\n" for name in names)
    module = parse(f"cfg 1\noutput out[2]\nvar {', '.join(names)}: u32\na:\n{code}return")
    assert wrong_on_host([(0, module, expect(module))], ".c", "gcc") == []


@needs("glslangValidator", "spirv-val")
def test_no_name_is_reserved_in_glsl_or_too_long():
    names = ["gl", "gl_x", "x" * 2000]
    code = "".join(f"{name} = id\nout[0] = {name}\nout[1] = {name}\n" for name in names)
    assert through_glslang(
        parse(f"cfg 1\noutput out[2]\nvar {', '.join(names)}: u32\na:\n{code}return")
    )


def test_an_unknown_idiom_is_refused():
    with pytest.raises(UserError, match=r"may list no-for, .*, not 'for'"):
        parse("cfg 1\nset recipe.idioms once-always,for\na:\nreturn")


def test_nesting_is_not_bounded_by_the_stack():
    depth, module = 1500, module_of("a:; END")
    step = Compute("x", Op.ADD, ("x", u32(1))), Compute("c", Op.LT, ("x", u32(9)))
    down = [Block(f"d{k}", step, Branch("c", f"d{k + 1}", f"u{k}")) for k in range(depth)]
    up = [Block(f"u{k}", step, Branch("c", *[f"u{k - 1}"] * 2)) for k in range(1, depth)]
    last = Block(f"d{depth}", step, Branch("c", *[f"u{depth - 1}"] * 2))
    module = replace(module, blocks=(*down, last, *up, Block("u0", step, Return())))
    assert emit_source(module, LANGUAGES[".glsl"]).count("if (x < 9u) {") == 2 * depth


def test_generated_graphs_often_fit_each_idiom():
    texts = [emit_source(generate(seed, 40, "reducible"), LANGUAGES[".glsl"]) for seed in range(60)]
    for name, pattern in IDIOM_PATTERNS.items():
        assert sum(bool(re.search(pattern, text)) for text in texts) >= 4, name
